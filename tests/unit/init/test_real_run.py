"""`init --run`, on scripts as people write them."""

import fcntl
import os
import re
import shlex
import shutil
import signal
import sys
import termios
from pathlib import Path

import pytest

from evosearch.specfile.documents import documents_in
from evosearch.specfile.init import real_run
from tests.unit.cli.commands import evosearch, start
from tests.unit.init.logs import EPOCHS, LOGS
from tests.unit.init.projects import write
from tests.unit.init.runs import RATE, first_score, init, watched


def printing(log):
    return f"{RATE}print({log!r})"


@pytest.mark.parametrize(
    "name", ["a fraction", "a spelling that needs a pattern", "a list of folds", "folds alone"]
)
def test_the_search_reads_the_right_score(name):
    log, (score, direction, has_a_curve) = LOGS[name]
    spec, _ = watched(printing(log))
    assert (spec["objective"]["direction"], "earlyStopping" in spec) == (direction, has_a_curve)
    assert first_score() == pytest.approx(score) and "report" not in spec["trainer"]


def test_a_cell_of_a_report_is_not_taken_for_the_variable_that_it_rounds_to():
    script = """
acc = 0.9561
print(f"Test Accuracy: {acc:.4f}")
def test(): print("precision recall f1-score support\\n\\nmacro avg 0.96 0.95 0.95 114")
test()
"""
    assert watched(RATE + script)[0]["objective"]["metric"] == "Accuracy"


AGENT = """
    import argparse, numpy, tensorboardX
    parser = argparse.ArgumentParser()
    defaults = {"lr": 0.1, "max-grad-norm": 0.5, "batch-size": 64, "hidden": 8, "momentum": 0.9}
    for name, default in defaults.items():
        parser.add_argument("--" + name, type=type(default), default=default)
    args = parser.parse_args()
    if args.hidden:
        args.batch_size = 16 * 4
    args.lr *= 2
    vars(args).update(momentum=0.5)
    agent = args.max_grad_norm, args.batch_size
    writer = tensorboardX.SummaryWriter("runs/agent")
    for episode in range(60):
        reward = numpy.array([float(episode % 2 * 10 + episode // 40)])
        print(f"global_step={episode * 7}, episodic_return={reward}")
        writer.add_scalar("charts/episodic_return", reward[0], episode * 7)
        writer.add_scalar("losses/value_loss", 1 / (episode + 1), episode * 7)
        if episode % 20 == 19:
            writer.add_scalar("losses/explained_variance", episode / 100, episode * 7)
"""


def test_an_agent_that_overwrites_options_and_logs_single_episodes():
    spec, said = watched(AGENT)
    assert spec["initial"] == [{"lr": 0.1, "max-grad-norm": 0.5, "hidden": 8}]
    assert "not searched: batch-size, momentum" in said and 'evosearch": ' not in said
    assert spec["parameters"][1]["min"] > 0 and spec["parameters"][1]["max"] > 1
    assert spec["objective"] == {
        "metric": "charts/episodic_return",
        "direction": "Maximize",
        "aggregate": "Mean",
        "window": 20,
    }
    assert spec["trainer"]["report"] == "Calls" and first_score() == 6


@pytest.mark.parametrize(
    ("call", "score"),
    [
        ("import tensorboardX; tensorboardX.SummaryWriter().add_scalar('loss', 0.25)", 1.5),
        ("from evosearch_trainer import report; report(loss=0.25)", 0.25),
    ],
    ids=["a tracker", "report()"],
)
def test_only_report_hides_a_printed_series_of_its_name(call, score):
    spec, _ = watched(f"{printing('val loss: 1.5')}\n{call}")
    assert first_score() == score and ("series" in spec["objective"]) == (score == 1.5)


def test_a_launcher_and_its_options_are_looked_through():
    launcher = """
        import argparse, subprocess, sys
        parser = argparse.ArgumentParser()
        parser.add_argument("--monitor_decay", type=float, default=0.1)
        parser.add_argument("rest", nargs=argparse.REMAINDER)
        subprocess.run([sys.executable, *parser.parse_args().rest], check=True)
    """
    write({"launch": launcher, "train.py": printing("acc=1")})
    outcome = evosearch("init", "--run", "-f", "-", "--", sys.executable, "launch", "train.py")
    assert "    - {lr: 0.1}\n" in outcome.out and "acc=1" not in outcome.out


ENDLESS = f"""{RATE}
import itertools, time
for epoch in itertools.count(1):
    print(f"epoch={{epoch}} train_loss={{1 / epoch}}" + f" val_loss={{2 / epoch}}" * (epoch > FROM))
    time.sleep(0.01)
"""


def test_a_long_run_is_ended_once_it_has_given_held_out_scores(monkeypatch):
    monkeypatch.setattr(real_run, "SHORTEST_SECONDS", 0.01)
    spec, _ = watched(ENDLESS.replace("FROM", "30"))
    assert spec["objective"]["metric"] == "val_loss" and "earlyStopping" in spec


def test_ctrl_c_ends_the_run_and_keeps_what_it_showed():
    write({"train.py": ENDLESS.replace("FROM", "1e9")})
    with start("init", "--run", "--", sys.executable, "train.py") as process:
        assert any("epoch=5 " in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "measured on the training data" in process.stderr.read()
    assert documents_in(Path("search.yaml"))[0]["spec"]["objective"]["metric"] == "train_loss"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (printing("acc=1") + "\nraise SystemExit(3)", "exited with 3"),
        (printing("done"), "Let the script print its score"),
        (printing("value=0.3 steps=4"), "--metric value  # as in 'value=0.3 steps=4'\n"),
        (printing("train: 900 valid: 24"), "only train, valid"),
        (
            printing("".join(f"Reward: {n}.5\nEvaluation over 10 episodes: {n}.25\n" for n in EPOCHS)),
            "episodes  # as in 'Evaluation over 10 episodes: 3.25'",
        ),
        (printing("".join(f"epoch {n} loss: 1.{n} ROC: 0.{n}\n" for n in EPOCHS)), "--metric ROC"),
        (printing("".join(f"epoch {n} d_loss: 1.{n} g_loss: 0.{n}\n" for n in EPOCHS)), "--metric g_loss"),
        (printing("".join(f"epoch {n} acc 0.9{n} vacc 0.{n}\n" for n in EPOCHS)), "--metric vacc"),
        (printing("acc=1").replace("parse_args()", "parse_args([])"), "no option was found"),
        ("print('acc=1')", "no option was found"),
    ],
)
def test_a_run_that_gives_no_search_writes_no_spec(script, message):
    outcome = init(script)
    assert outcome.code == 2 and message in outcome.err and not Path("search.yaml").exists()


@pytest.mark.parametrize("log", ["value=0.3", "score=0.3", "MSE=-23.4", "ELBO=121.3"])
def test_no_search_starts_before_an_uncertain_direction_is_chosen(log):
    _, said = watched(printing(log), flags=["--metric", log.partition("=")[0]])
    outcome = evosearch("run", "search.yaml")
    assert "objective.direction" in said and outcome.code == 2 and "objective.direction" in outcome.err


def test_a_shell_script_must_pass_its_words_on():
    write({"train.py": printing("acc=1"), "closed.sh": f"{sys.executable} train.py"})
    assert '"$@"' in evosearch("init", "--run", "sh", "closed.sh").err
    write({"open.sh": f'{sys.executable} train.py "$@"'})
    assert "--lr=$(lr)" in evosearch("init", "--run", "-f", "-", "sh", "open.sh").out


@pytest.mark.parametrize(
    ("names", "typed", "chosen"),
    [
        (("loss", "spread"), b"\n7\n2\n2\n", ("spread", "Minimize")),
        (("val_acc", "val_loss"), b"\n", ("val_acc", "Maximize")),
        (("val_acc", "val_loss"), b"2\n", ("val_loss", "Minimize")),
    ],
    ids=["what the run does not show", "Enter", "another score"],
)
def test_a_terminal_is_asked(names, typed, chosen):
    write({"train.py": printing("".join(f"epoch {n} {names[0]}: 1.{n} {names[1]}: 0.{n}\n" for n in EPOCHS))})
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    words = ["init", "--run", "--", sys.executable, "train.py"]
    options = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with start(*words, stdin=terminal, **options) as process:
        assert f"  2. {names[1]}, as in 'epoch 3 " in process.stderr.read()
    os.close(keyboard)
    os.close(terminal)
    objective = documents_in(Path("search.yaml"))[0]["spec"]["objective"]
    assert (objective["metric"], objective["direction"]) == chosen


def test_with_nobody_to_ask_a_certain_score_is_taken_and_the_others_are_named():
    script = printing("val accuracy: 0.7\ntrain accuracy: 0.9\ntest accuracy: 0.6")
    spec, said = watched(script)
    [flags] = re.findall("^  (--metric .*)", said, re.M)
    assert spec["objective"]["series"] == "val accuracy"
    Path("search.yaml").unlink()
    assert (
        watched(script, flags=shlex.split(flags, comments=True))[0]["objective"]["series"] == "test accuracy"
    )


@pytest.mark.parametrize(
    "line",
    [
        "epoch {n} teacher acc: 0.9{n} student acc: 0.{n}",
        "epoch {n} val_acc_teacher=0.9{n} val_acc_student=0.{n}",
        "epoch {n} acc 0.9{n} v_acc 0.{n}",
        "epoch {n} teacher acc -> 0.9{n}\nepoch {n} student acc -> 0.{n}",
        "update {n} policy_loss=0.9{n} explained_variance=0.{n}",
    ],
)
def test_with_nobody_to_ask_each_candidate_comes_with_the_flag_that_chooses_it(line):
    script, found = printing("\n".join(line.format(n=n) for n in EPOCHS)), set()
    for flags in re.findall("^error: (--metric .*)", init(script).err, re.M):
        watched(script, flags=shlex.split(flags, comments=True))
        found.add(first_score())
        Path("search.yaml").unlink()
        shutil.rmtree("runs")
    assert found == {0.93, 0.3}


def test_a_number_takes_no_direction_from_another_of_its_name():
    script = (
        RATE
        + """
import json
for epoch in range(1, 4):
    test_loss, correct = 2.125 / epoch, 27 * epoch
    print(f"Test set: loss: {test_loss:.4f}, Accuracy: {correct}/200 ({correct // 2}%)")
    print(json.dumps({"metric": "Eval - NLL Loss", "value": test_loss, "epoch": epoch}))
    print(json.dumps({"metric": "Eval - Accuracy", "value": correct / 2, "epoch": epoch}))
"""
    )
    assert watched(script)[0]["objective"]["direction"] == "Maximize" and first_score() in (0.405, 40.5)
