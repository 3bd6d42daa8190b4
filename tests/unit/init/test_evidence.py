"""Scripts whose printed words do not say what a number is, or say it wrongly. Their code does."""

import textwrap

import pytest

from tests.unit.init.runs import RATE, first_score, init, watched

# Each curve on held-out data gets worse, so that its trend would give the wrong direction.
DATA = """
train_set, val_set, test_set = [0.913, 0.924, 0.935], [0.713, 0.824, 0.635], [0.513, 0.424, 0.335]
def measure(data, epoch):
    return data[epoch]
"""
SCRIPTS = {
    "the variable names the measure": (
        """
        for epoch in range(3):
            train_acc, val_acc = train_set[epoch], val_set[epoch]
            print(f"Epoch: {epoch}, Train: {100 * train_acc:.1f}, Val: {100 * val_acc:.1f}")
        """,
        (63.5, "Maximize"),
    ),
    "the call names the split": (
        """
        for epoch in range(3):
            acc = measure(val_set, epoch)
            print("Epoch", epoch, "| Accuracy", acc)
        acc = measure(test_set, 2)
        print("Test accuracy", acc)
        """,
        (0.635, "Maximize"),
    ),
    "the function names the split": (
        """
        import logging
        def train(epoch):
            logging.warning("epoch %d acc: %.3f", epoch, train_set[epoch])
        def validate(epoch):
            logging.warning("result acc: %.3f", val_set[epoch])
        for epoch in range(3):
            train(epoch)
            validate(epoch)
        """,
        (0.635, "Maximize"),
    ),
    "an evaluation with no name": (
        """
        def eval_policy(epoch):
            avg_reward = -91.5 - epoch
            print(f"Over 10 episodes: {avg_reward:.3f}")
        for epoch in range(3):
            print(f"Episode Num: {epoch} Reward: {epoch + 0.25}")
            eval_policy(epoch)
        """,
        (-93.5, "Maximize"),
    ),
    "bare numbers": (
        """
        for epoch in range(3):
            loss, val_auc = train_set[epoch], val_set[epoch]
            print(epoch, loss, val_auc)
        """,
        (0.635, "Maximize"),
    ),
    "a score of which it keeps the lowest": (
        """
        lowest = float("inf")
        for epoch in range(3):
            score = val_set[2 - epoch]
            print(f"epoch {epoch} valid score: {score}")
            is_best = lowest > score
            if is_best:
                lowest = score
        """,
        (0.635, "Minimize"),
    ),
    "an unfamiliar measure that it stops by": (
        """
        class Stopper:
            record = 0
            def check(self, value):
                if value < self.record + 1e-4:
                    print("no better")
                else:
                    self.record = value
        stopper = Stopper()
        for epoch in range(3):
            stopper.check(val_set[epoch])
            print(f"epoch {epoch} dev loss: {train_set[epoch]}, dev LAS: {val_set[epoch]}")
        """,
        (0.824, "Maximize"),
    ),
    "a loss that it saves by, and a term of it": (
        """
        best = 9
        for epoch in range(3):
            loss, term = val_set[epoch], test_set[epoch]
            best = min(best, loss)
            print(f"epoch {epoch} val_loss={loss} val_mse={term}")
        """,
        (0.635, "Minimize"),
    ),
    "a summary of several runs, in the words of each run's": (
        """
        for run in (1, 2):
            for epoch in range(3):
                valid_acc = val_set[epoch] / run
                print(f"Run: {run}, Epoch: {epoch}, Valid: {100 * valid_acc:.2f}%")
            print(f"Highest Valid: {82.4 / run}")
        print("Highest Valid: 61.8 ± 29.1")
        """,
        (61.8, "Maximize"),
    ),
    "a meter's current value, which is no validation": (
        """
        import types
        for epoch in range(3):
            top1 = types.SimpleNamespace(val=train_set[epoch])
            print(f"Epoch: {epoch} Acc {top1.val}")
            print(f"Test Acc {test_set[epoch]}")
        """,
        (0.335, "Maximize"),
    ),
    "a tracker that gets the only batch of each validation": (
        """
        import tensorboardX
        writer = tensorboardX.SummaryWriter()
        for epoch in range(3):
            val_loader = [test_set[epoch]]
            for batch in val_loader:
                writer.add_scalar("acc/valid", batch, epoch)
            print(f"epoch {epoch} val_acc: {val_set[epoch]}")
        """,
        (0.635, "Maximize"),
    ),
    "the variable behind a tracker's name": (
        """
        import tensorboardX
        writer = tensorboardX.SummaryWriter()
        for epoch in range(3):
            train_acc, val_acc = train_set[epoch], val_set[epoch]
            writer.add_scalar("acc", train_acc, epoch)
            writer.add_scalar("result", val_acc, epoch)
        """,
        (0.635, "Maximize"),
    ),
    "a score that a metric's function computes": (
        """
        import types
        metrics = types.SimpleNamespace(mean_squared_error=min)
        def get_score(data):
            return abs(metrics.mean_squared_error(data))
        score = get_score(val_set)
        print("Score:", score)
        """,
        (0.635, "Minimize"),
    ),
    "one function for a validation and the test, whose heading tells which": (
        """
        def evaluate(mode, epoch):
            print("Running evaluation on", mode, "dataset")
            eval_acc = {"dev": val_set, "test": test_set}[mode][epoch]
            print(f"Eval results\\n  acc = {eval_acc}")
        for epoch in range(3):
            evaluate("dev", epoch)
        evaluate("test", 0)
        """,
        (0.635, "Maximize"),
    ),
    "the running values of a test, of which only the last is kept": (
        """
        best = 0
        for epoch in range(3):
            test_loader = [0.99, train_set[epoch]]
            for acc in test_loader:
                print(f"Test Acc: {acc}")
            best = max(best, acc)
        """,
        (0.935, "Maximize"),
    ),
    "splits between slashes": (
        """
        for epoch, (train_acc, val_acc) in enumerate(zip(train_set, val_set)):
            print(f"acc (train/val): {train_acc}/{val_acc}")
        """,
        (0.635, "Maximize"),
    ),
    "whole scores": ("for score in (10, 29, 13): print('seed:', 0, 'score:', score)", (13, "Maximize")),
    "one of two measures": (
        """
        best = 0
        for epoch in range(3):
            metrics = {"acc": test_set[epoch], "recall": val_set[epoch]}
            best = max(best, metrics["recall"])
            print(f"epoch {epoch} val_acc={metrics['acc']} val_recall={metrics['recall']}")
        """,
        (0.824, "Maximize"),
    ),
}


@pytest.mark.parametrize(("script", "expected"), SCRIPTS.values(), ids=SCRIPTS)
def test_the_score_and_its_direction(script, expected):
    spec, said = watched(RATE + DATA + textwrap.dedent(script))
    assert (first_score(), spec["objective"]["direction"]) == expected and "warning" not in said


def test_xgboost_calls_its_training_data_a_validation():
    callback = "class CallbackContainer:\n    def after_iteration(self, model, epoch, dtrain, evals): pass"
    script = """
        from xgboost.callback import CallbackContainer
        sets = [(train_set, "validation_0"), (val_set, "validation_1")]
        for n in range(3):
            CallbackContainer().after_iteration(None, n, train_set, sets)
            print(f"[{n}]", *(f"{name}-auc:{data[n]}" for data, name in sets), sep="\\t")
    """
    files = {"xgboost/__init__.py": "", "xgboost/callback.py": callback}
    spec, _ = watched(RATE + DATA + textwrap.dedent(script), files=files)
    assert spec["objective"]["metric"] == "validation_1-auc"


def test_a_whole_percentage_in_a_spelling_of_its_own():
    watched(RATE + "print('Test accuracy -> 93 %')")
    assert first_score() == 93


@pytest.mark.parametrize(
    "script",
    [
        "for epoch in range(3): print('Val:', test_set[epoch])",
        "best = 9\nfor acc in val_set:\n    best = min(best, acc)\n    print('val acc:', acc)",
    ],
    ids=["a short curve", "an accuracy of which it keeps the lowest"],
)
def test_what_gives_no_direction(script):
    spec, said = watched(RATE + DATA + script)
    assert spec["objective"]["direction"] == "Maximize or Minimize" and "objective.direction" in said


@pytest.mark.parametrize("last", ["train_set", "test_set"])
def test_one_line_for_two_splits_is_refused_if_the_validation_is_not_the_last(last):
    script = f"""
        def show(data):
            eval_acc = data[0]
            print("Accuracy:", eval_acc)
        show(val_set)
        show({last})
    """
    outcome = init(RATE + DATA + textwrap.dedent(script))
    assert outcome.code == 2 and "several splits" in outcome.err and "--metric Accuracy" in outcome.err


def test_one_line_for_two_splits_is_no_curve_to_stop_by_or_to_take_the_best_of():
    script = """
        def show(acc):
            print(f"[{'.' * 200}] Acc: {acc}" + "\\b" * 9)
        def train(epoch):
            show(train_set[epoch])
        def validate(epoch):
            global best
            show(acc := val_set[epoch])
            best = max(best, acc)
        best = 0
        for epoch in range(3):
            train(epoch)
            validate(epoch)
    """
    spec, said = watched(RATE + DATA + textwrap.dedent(script))
    assert "earlyStopping" not in spec and "several splits" in said and first_score() == 0.635
