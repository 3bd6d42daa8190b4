"""The linear model beside a test score."""

from tests.trainer.made_up import TINY_CNN, network_option, run, write_patients, write_random_labels


def test_it_beats_a_network_that_has_learnt_nothing(texts, tmp_path):
    run("gated-cnn", "--data", texts, *TINY_CNN, "--learning-rate=0", "--epochs=1", "--out", tmp_path)
    (record,) = run("test", tmp_path)
    assert record["accuracy"] < 0.7 and record["linear"] == {"accuracy": 1, "macroF1": 1}


def test_it_never_learns_a_test_row_or_its_copies(tmp_path):
    table = write_random_labels(tmp_path / "table.csv", copies=2)
    run("gated-cnn", "--data", table, *TINY_CNN[:3], "--epochs=1", "--out", tmp_path)
    assert run("test", tmp_path)[0]["linear"]["accuracy"] < 0.7


def test_for_new_rows_it_learns_from_the_models_own_table_or_is_left_out(tmp_path, capsys):
    table, new = write_patients(tmp_path / "table.csv"), tmp_path / "new.csv"
    run("nuclei", "--data", table, network_option(1), "--epochs=1", "--out", tmp_path)
    new.write_text("ward,pulse,visits,age,label\neast,70,1,50,ill\nwest,,1,50,ill\nwest,70,1,50,well\n")
    (record,) = run("test", tmp_path, "--data", new)
    assert record.pop("linear")["accuracy"] == 1
    table.unlink()
    assert run("test", tmp_path, "--data", new) == [record]
    assert "No linear baseline is shown" in capsys.readouterr().err
