from tests.unit.cli.commands import evosearch, numbers, results, shell, spec_file


def trainer(script):
    return shell(f'cd "$EVOSEARCH_OUTPUT"; echo score=99; {script}', "$(x)", metricsFile="**/m.csv")


def test_scores_come_from_the_file_and_each_repeat_has_its_own(tmp_path):
    script = 'case $PWD in *repeat*) s=4;; *) s=2;; esac; printf "epoch,score\\n1,0\\n2,$s" >m.csv'
    (found,) = results(tmp_path, individuals=1, repeats=2, trainer=trainer(script))
    assert (found["phase"], found["score"]) == ("Succeeded", 3)


def test_the_file_is_read_while_the_trainer_runs(tmp_path):
    # Whoever is worse than the first never ends, unless it is stopped.
    script = 'printf "epoch,score\\n1,$1\\n2,$1\\n" >m.csv; [ $1 = 9 ] || exec sleep 600'
    fields = {"parameters": numbers(0, 9), "initial": [{"x": 9}], "earlyStopping": {"reductionFactor": 2}}
    found = results(tmp_path, individuals=2, trainer=trainer(script), **fields)
    assert [individual["phase"] for individual in found] == ["Succeeded", "Stopped"]


def test_a_missing_file_is_asked_about_with_what_is_there(tmp_path):
    (found,) = results(tmp_path, individuals=1, trainer=trainer("touch other.csv"))
    assert (
        found["reason"] == "ScoreUnclear"
        and "**/m.csv" in found["message"]
        and "other.csv" in found["message"]
    )


def test_a_crash_is_blamed_before_the_missing_file(tmp_path):
    assert results(tmp_path, individuals=1, trainer=trainer("exit 3"))[0]["reason"] == "TrainerFailed"


def test_validate_tries_a_file_or_a_folder(tmp_path):
    file = spec_file(tmp_path, trainer=trainer(""))
    (tmp_path / "m.csv").write_text("epoch,score\n1,0.25\n")
    for log in (tmp_path / "m.csv", tmp_path):
        assert "score = 0.25" in evosearch("validate", file, "--log", log).out
    (tmp_path / "m.csv").write_text("epoch,score\n1,0.25\n2,0,5\n")
    outcome = evosearch("validate", file, "--log", tmp_path)
    assert outcome.code == 1 and "more cells than its header" in outcome.err


def test_a_file_past_the_limit_ends_its_trainer_at_once(tmp_path):
    (found,) = results(tmp_path, individuals=1, trainer=trainer("truncate -s 65M m.csv; exec sleep 600"))
    assert found["reason"] == "MetricsTooLarge" and "m.csv is larger than 64 MiB" in found["message"]
