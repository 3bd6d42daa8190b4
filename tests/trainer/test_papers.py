"""The examples at the papers' scale, and the command that reruns them at a smaller one."""

import json
from datetime import UTC, datetime

import pytest
import torch
import yaml

from benchmarks.papers.experiments import EXAMPLES, EXPERIMENTS, PAPERS_TABLE, Scale, Schedule
from benchmarks.papers.individuals import Trainer
from benchmarks.papers.results import finished_runs, result_path, write_result
from benchmarks.papers.searches import reproduce
from benchmarks.papers.tables import markdown_tables
from evosearch.contract.invocation import invocation
from evosearch.search import Search, checked_spec
from tests.trainer.made_up import graph, run

CPU = torch.device("cpu")


def test_an_individual_scores_as_it_does_in_a_process_of_its_own(digit_corpus):
    network = graph(7, a=["input"], out=["a", "frame2"])
    scores = Trainer(digit_corpus, Schedule(2, 64), CPU).scores({"network": network}, 5)
    options = ["--epochs=2", "--batch-size=64", "--seed=5", "--device=cpu"]
    alone = run("nuclei", "--data", digit_corpus, "--network", json.dumps(network), *options)[-1]
    assert scores == pytest.approx({name: alone[name] for name in ("accuracy", "macroF1", "map", "size")})


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_examples_first_individual_trains(example, digit_corpus, texts, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    for name, target in {"digits": digit_corpus, "phones": digit_corpus, "tweets.tsv": texts}.items():
        (tmp_path / "data" / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    spec = checked_spec(yaml.safe_load(example.read_text())["spec"] | {"parallelism": 1})
    (first,) = Search(spec, spec.seed, str).plan(datetime.now(UTC), 0, set()).start
    (metrics,) = run(*invocation(spec, first, spec.seed, "out").args, "--epochs=1")
    assert metrics.keys() >= set(spec.needed_metrics)


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda experiment: experiment.name)
def test_searches_on_one_task_have_equal_budgets(experiment):
    budget = checked_spec(experiment.spec(Scale())).budget
    assert budget.max_individuals == (10 if experiment.task == "tweets" else 160)


def test_the_reproduction_fills_the_papers_table_and_goes_further(digit_corpus, tmp_path, monkeypatch):
    def rerun(generations, epochs=1):
        trainer = Trainer(digit_corpus, Schedule(epochs, 256, 4), CPU)
        reproduce(PAPERS_TABLE, 1, Scale(2, generations), trainer, tmp_path)
        (result,) = finished_runs(tmp_path, PAPERS_TABLE)
        return result

    monkeypatch.setattr("benchmarks.papers.searches.FULL", Schedule(1, 256))
    short = rerun(generations=1)
    assert f"| MFCC | {short['tests']['fixed']['test']['mfccMap']:.3f} |" in markdown_tables(tmp_path)
    short["individuals"][0]["metrics"]["map"] += 1e-9  # Training it again would lose this mark.
    write_result(result_path(tmp_path, PAPERS_TABLE, 1), short)
    longer = [entry["metrics"] for entry in rerun(generations=2)["individuals"]]
    assert len(longer) == 4
    assert longer[:2] == [entry["metrics"] for entry in short["individuals"]]
    with pytest.raises(SystemExit, match="give another --out"):
        rerun(generations=2, epochs=2)
