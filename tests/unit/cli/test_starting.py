"""init, validate and schema."""

import jsonschema
import pytest

from evosearch.specfile.documents import documents_in
from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch, numbers, shell, spec_file

CLICK_SCRIPT = """
import click
raise SystemExit("never run")
@click.option("-n", "--n", default=64)
@click.option("--act", type=click.Choice(["on", "1e3"]), default="relu")
@click.option("--weight_decay", type=float, default=0.0)
@click.option("--dropout", default=0.1)
@click.option("--num-workers", default=4)
@click.option("--data", required=True)
def main(): print(f"loss: {1}"); report(val_acc=1)
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_init_writes_a_spec_that_runs_and_starts_from_the_defaults(tmp_path):
    assert evosearch("init", "--", ROOT / "manifests/examples/train.py", "--epochs=2").code == 0
    checked = evosearch("validate", "search.yaml")
    assert (
        checked.err == "" and "--epochs=2 --lr=0.01 --width=8 --optimizer=sgd --momentum=0.9" in checked.out
    )
    assert evosearch("run", "search.yaml", "--set", "budget.maxIndividuals=2").code == 0
    objective = evosearch("status", "--dir", "runs/train", "-o", "json").json["objective"]
    assert (objective["metric"], objective["direction"]) == ("val_loss", "Minimize")


def test_init_reads_click_and_quotes_what_yaml_would_change(tmp_path):
    (tmp_path / "My Script.py").write_text(CLICK_SCRIPT)
    assert "requires --data" in evosearch("init", "My Script.py").err
    [search] = documents_in(tmp_path / "search.yaml")
    spec = search["spec"]
    assert [parameter["name"] for parameter in spec["parameters"]] == ["act", "weight_decay", "dropout"]
    assert spec["parameters"][0]["values"] == ["on", "1e3"]
    assert spec["initial"] == [{"weight_decay": 0, "dropout": 0.1}]
    assert spec["objective"] == {"metric": "val_acc"}
    assert evosearch("validate", "search.yaml").code == 0


def test_init_has_an_example_for_any_program_and_overwrites_nothing(tmp_path):
    assert "as an example" in evosearch("init", "--metric", "top-1 (%)", "./train.sh").err
    written = (tmp_path / "search.yaml").read_text()
    checked = evosearch("validate", "search.yaml", "--set", "objective.direction=Maximize")
    assert "./train.sh --lr=0.001" in checked.out
    again = evosearch("init")
    assert again.code == 2 and "exists" in again.err and (tmp_path / "search.yaml").read_text() == written


def test_validate_gives_every_mistake(tmp_path):
    outcome = evosearch(
        "validate", spec_file(tmp_path, paralelism=2, parameters=numbers(2, 1)), "absent.yaml"
    )
    assert outcome.code == 2 and outcome.err.count("error: ") == 3
    for part in ("did you mean parallelism?", "spec.parameters[0].min", "absent.yaml: No such file"):
        assert part in outcome.err


@pytest.mark.parametrize(
    ("word", "warning"),
    [
        (
            "--rate=$(rte)",
            "args[1]: $(rte) matches no parameter or variable, and is passed on as it is; did you mean rate?",
        ),
        ("${rate}", "args[1]: ${rate} is not replaced; write $(rate)"),
        ("{{ rate }}", "write $(rate)"),
        ("--fast", "spec.parameters[1]: no $(rate) passes it to the trainer"),
        ("$(rate) $(OWN) $(TEMPLATED) $(EVOSEARCH_SEED) $$(date)", ""),
    ],
)
def test_validate_warns_of_placeholders(tmp_path, word, warning):
    container = {"name": "trainer", "env": [{"name": "TEMPLATED", "value": "1"}]}
    template = {"spec": {"template": {"spec": {"containers": [container]}}}}
    trainer = shell('true "$@"', "$(x)", word, env=[{"name": "OWN", "value": "1"}], jobTemplate=template)
    file = spec_file(tmp_path, parameters=numbers(0, 9) + numbers(0, 9, "rate"), trainer=trainer)
    outcome = evosearch("validate", file)
    assert outcome.code == 0 and warning in outcome.err and bool(outcome.err) == bool(warning)


@pytest.mark.parametrize(
    ("log", "code", "message"),
    [
        (b"\xef\xbb\xbfscore=1\r\nscore=0.25\r\n", 0, "score = 0.25"),
        ("score=0.25\r\n".encode("utf-16"), 1, "no metric was found"),
        (b"val_score=1\n", 1, "did you mean val_score?"),
        (b"score=nan", 1, "NaN"),
    ],
)
def test_validate_tries_a_saved_log(tmp_path, log, code, message):
    (tmp_path / "train.log").write_bytes(log)
    outcome = evosearch("validate", spec_file(tmp_path, repeats=2), "--log", "train.log")
    assert outcome.code == code and message in outcome.out + outcome.err


def test_validate_as_json(tmp_path):
    [finding] = evosearch("validate", spec_file(tmp_path, initial=[{"x": 7}]), "-o", "json").json
    assert (finding["name"], finding["errors"], len(finding["samples"])) == ("t", [], 3)
    assert finding["samples"][0] == "sh -c 'echo score=$1' sh 7"


def test_the_schema_takes_every_example_and_finds_a_misspelt_field():
    schema = evosearch("schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    examples = [d for file in (ROOT / "manifests/examples").rglob("*.yaml") for d in documents_in(file)]
    searches = [example for example in examples if example["kind"] == "EvolutionSearch"]
    for search in searches:
        validator.validate(search)
    searches[0]["spec"]["budget"]["maxTrials"] = 3
    with pytest.raises(jsonschema.ValidationError, match="maxTrials"):
        validator.validate(searches[0])


def test_validate_shows_the_curve_of_a_log_and_its_series(tmp_path):
    lines = (f"epoch {epoch} train score=1 val score=0.{epoch}\n" for epoch in (5, 7))
    (tmp_path / "train.log").write_text("".join(lines))
    words = ("validate", spec_file(tmp_path), "--log", "train.log")
    told, [finding] = evosearch(*words), evosearch(*words, "-o", "json").json
    assert told.out.split()[-6:] == ["step", "score", "5", "0.5", "7", "0.7"] and "val score" in told.out
    assert finding["log"]["curve"] == [{"step": 5, "score": 0.5}, {"step": 7, "score": 0.7}]
    assert finding["log"]["series"] == "epoch N val score"
