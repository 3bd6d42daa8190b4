"""`report: Calls`, with the real trackers. They work offline, and write to the test's folder."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from evosearch.contract.calls import loading_the_hook
from tests.unit.cli.commands import choice, results

OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_TRACKING_URI": "mlruns",
}


@pytest.fixture(autouse=True)
def offline_in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in (OFFLINE | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


def printed(script, **variables):
    """The tagged records, which are numbered without a gap, and the other lines."""
    environment = os.environ | variables
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, env=environment | loading_the_hook(environment), capture_output=True, text=True
    )
    assert done.returncode == 0 and "sitecustomize" not in done.stderr, done.stderr
    lines = done.stdout.splitlines()
    records = [json.loads(line) for line in lines if line.startswith('{"evosearch": ')]
    assert [record.pop("evosearch") for record in records] == list(range(1, len(records) + 1))
    return records, [line for line in lines if not line.startswith('{"evosearch": ')]


def test_wandb():
    records, rest = printed("""
        import numpy, wandb
        run = wandb.init()
        wandb.log({"val": {"acc": numpy.float32(0.5)}, "note": "0.7", "spread": wandb.Histogram([1, 2])})
        run.log(data={"loss": float("inf"), "epoch": 2}, step=7)
        run.summary["loss"] = 0.1
        run.summary["test_acc"] = 0.75
        print(run.summary["test_acc"], run.step)
        run.finish()
        wandb.init(mode="disabled")
        wandb.log({"loss": 3}, 8)
    """)
    assert records == [
        {"val": {"acc": 0.5}},
        {"loss": float("inf"), "epoch": 2, "step": 7},
        {"test_acc": 0.75},
        {"loss": 3, "step": 8},
    ]
    assert rest == ["0.75 7"]


def test_mlflow():
    records, rest = printed("""
        import mlflow
        from mlflow.entities import Metric
        with mlflow.start_run() as run:
            mlflow.log_metric("acc", 0.25)
            mlflow.log_metrics({"acc": 0.5, "loss": 2}, step=1)
            client, run_id = mlflow.MlflowClient(), run.info.run_id
            client.log_metric(run_id, "acc", 0.625, step=2)
            client.log_batch(run_id=run_id, metrics=[Metric("acc", 0.75, 0, 3), Metric("acc", 1, 0, 4)])
        print([metric.value for metric in client.get_metric_history(run_id, "acc")])
    """)
    steps = [(record.get("step"), record["acc"]) for record in records]
    assert steps == [(None, 0.25), (1, 0.5), (2, 0.625), (3, 0.75), (4, 1)]
    assert sorted(json.loads(rest[-1])) == [0.25, 0.5, 0.625, 0.75, 1]


def test_what_mlflow_logs_again_with_a_model_is_not_heard_again():
    records, _ = printed("""
        import mlflow, types
        flavor = types.SimpleNamespace(__name__="flavor", save_model=lambda path, mlflow_model: (
            __import__("os").mkdir(path), mlflow_model.save(path + "/MLmodel")
        ))
        with mlflow.start_run():
            for step, loss in enumerate([0.9, 0.1]):
                mlflow.log_metric("loss", loss, step=step)
            mlflow.models.Model.log(None, flavor, name="model")
    """)
    assert [record["loss"] for record in records] == [0.9, 0.1]


@pytest.mark.parametrize("library", ["torch.utils.tensorboard", "tensorboardX"])
def test_tensorboard(library):
    records, rest = printed(f"""
        import contextlib, io, numpy
        from {library} import SummaryWriter
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
        with SummaryWriter("runs/test") as writer, contextlib.redirect_stdout(io.StringIO()):
            writer.add_scalar("hp_metric", -1, 0)
            writer.add_scalar("return", numpy.array(13.0), global_step=40)
            writer.add_scalars("loss", {{"train": 1, "val": 2}}, 41)
            writer.add_hparams({{"lr": 0.1}}, {{"return": 99, "hparam/acc": 0.5}})
        for split in [SummaryWriter("logs/a_train"), SummaryWriter("logs/a_val")]:
            split.add_scalar("acc", 0.5)
        print([event.value for event in EventAccumulator("runs/test").Reload().Scalars("return")])
    """)
    assert records == [
        {"return": 13, "step": 40},
        {"loss/train": 1, "loss/val": 2, "step": 41},
        {"hparam/acc": 0.5},
        {"train/acc": 0.5},
        {"val/acc": 0.5},
    ]
    assert rest == ["[13.0]"]


@pytest.mark.parametrize("package", ["lightning/pytorch", "pytorch_lightning"])
def test_lightning_is_heard_once_whichever_loggers_it_has(package, tmp_path):
    """Lightning is too large to install for this, so a stand-in has its one method."""
    module = f"{package}/trainer/connectors/logger_connector/logger_connector"
    (tmp_path / module).parent.mkdir(parents=True)
    (tmp_path / f"{module}.py").write_text(
        "class _LoggerConnector:\n"
        "    def log_metrics(self, metrics, step=None):\n"
        "        for logger in self.trainer.loggers: logger(metrics)\n"
    )
    records, _ = printed(f"""
        import tensorboardX
        from types import SimpleNamespace as Of
        from {module.replace("/", ".")} import _LoggerConnector
        connector, loop = _LoggerConnector(), Of(epoch_loop=Of(_batches_that_stepped=40))
        connector.trainer = trainer = Of(loggers=[], current_epoch=3, fit_loop=loop, is_global_zero=True)
        connector.log_metrics(dict(acc=0.25))
        connector.log_metrics(dict())
        connector.log_metrics(dict(acc=0.375, step=5))
        trainer.loggers = [lambda metrics: tensorboardX.SummaryWriter().add_scalar("acc", metrics["acc"])]
        connector.log_metrics(dict(acc=0.5), step=7)
        trainer.is_global_zero = False
        connector.log_metrics(dict(acc=0.75))
    """)
    assert records == [
        {"epoch": 3, "acc": 0.25, "step": 40},
        {"acc": 0.375, "step": 5},
        {"acc": 0.5, "step": 7},
    ]


def test_only_the_first_rank_speaks():
    assert printed("import tensorboardX; tensorboardX.SummaryWriter().add_scalar('a', 1)", RANK="1")[0] == []


def test_the_path_and_the_sitecustomize_that_python_had_still_count_and_no_tracker_is_imported(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('mine ran'); MARK = 7")
    script = """
        import json, sys, sitecustomize
        print(sitecustomize.MARK, sorted({"wandb", "mlflow", "torch", "tensorboardX"} & sys.modules.keys()))
        print(json.dumps(sys.path))
    """
    own = {"PYTHONPATH": str(tmp_path / "own")}
    alone = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], env=os.environ | own)
    rest = printed(script, **own)[1]
    assert rest[:2] == ["mine ran", "7 []"] and rest == alone.decode().splitlines()


TRAINER = """
import json, sys, mlflow, wandb
run = wandb.init(mode="disabled")
with mlflow.start_run() as tracked:
    for epoch in (10, 20):
        mlflow.log_metric("score", epoch * int(sys.argv[1]), step=epoch)
print("score=999")
with open("groups", "a") as groups:
    tag = mlflow.get_run(tracked.info.run_id).data.tags["evosearch.search"]
    print(json.dumps([run.group, run.name, tag]), file=groups)
"""


def test_a_search_takes_its_scores_from_the_calls_and_is_one_group_in_the_trackers(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    # Through a shell, as a launcher would start it.
    command = ["sh", "-c", '"$$@"; true', "sh", sys.executable, "train.py", "$(x)"]
    trainer = {"command": command, "report": "Calls", "gpus": 0}
    initial = [{"x": 1}, {"x": 2}]
    found = results(tmp_path, individuals=2, trainer=trainer, parameters=choice(1, 2), initial=initial)
    assert [individual["score"] for individual in found] == [20, 40]
    groups = [json.loads(line) for line in (tmp_path / "groups").read_text().splitlines()]
    assert groups == [["t", individual["name"], "t"] for individual in found]


def test_the_users_own_group_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_GROUP", "3")
    script = "echo score=$$WANDB_RUN_GROUP$$WANDB_NAME $(x)"
    trainer = {"command": ["sh", "-c", script], "env": [{"name": "WANDB_NAME", "value": "4"}], "gpus": 0}
    assert results(tmp_path, individuals=1, trainer=trainer)[0]["score"] == 34
