"""When `init --run` takes a series without a question, and when it asks."""

import sys
import textwrap

import pytest

from evosearch.specfile.init.listing import score_under
from evosearch.specfile.init.real_run import RealRun, watched
from evosearch.specfile.init.scores import Scores
from evosearch.specfile.init.script import Script
from tests.unit.init.logs import DOUBTFUL, LOGS
from tests.unit.init.projects import write


@pytest.mark.parametrize(("log", "expected"), LOGS.values(), ids=LOGS)
def test_a_log_that_needs_no_question(log, expected):
    choices = Scores(RealRun(log.encode(), [], 0), None, None).choices()
    score = choices.scores[0]
    assert choices.doubt is None and (score.objective["direction"], score.has_a_curve) == expected[1:]
    assert score_under(score.objective, log.encode(), False) == pytest.approx(expected[0])


@pytest.mark.parametrize(("log", "offered"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_log_that_needs_one(log, offered):
    choices = Scores(RealRun(log.encode(), [], 0), None, None).choices()
    assert choices.doubt and any(offered.lower() in score.answer.lower() for score in choices.scores)


def test_a_score_that_is_not_read_back_as_it_was_meant(monkeypatch):
    monkeypatch.setattr("evosearch.specfile.init.scores.score_under", lambda *_: 0.25)
    assert "read back" in Scores(RealRun(b"val_acc: 0.5", [], 0), None, None).choices().doubt


DATA = """
train_loader, val_loader, test_loader = (0.913, 0.924, 0.935), (0.713, 0.824, 0.635), (0.513, 0.424, 0.335)
def fit(): pass
def accuracy_score(data, at=2): return data[at]
"""
# Each with its score, or with None if it needs a question.
SCRIPTS = {
    "a sum over a loader": (
        """
        for epoch in range(3):
            print("loss", 1.5 - epoch / 4)
            right = 0
            for batch in val_loader:
                right += batch * epoch
            share = right / 6
            print(f"acc {share:.3f}")
        """,
        0.724,
    ),
    "the function names the measure": ("print(accuracy_score(test_loader))", 0.335),
    "a cross-validation of the training data, before a test": (
        """
        def cross_val_score(data): return val_loader
        found = cross_val_score(train_loader)
        print("Mean accuracy: %.3f" % (sum(found) / 3))
        print("Test accuracy:", test_loader[2])
        """,
        0.724,
    ),
    "an evaluation that is the test": (
        """
        print("val loss", val_loader[2])
        acc = accuracy_score(test_loader)
        print("Eval accuracy:", acc)
        """,
        0.635,
    ),
    "an evaluation of the training data": (
        """
        for epoch in range(3):
            print("Evaluating...")
            result = accuracy_score(train_loader, epoch)
            print("acc", result)
        print("test acc", test_loader[2])
        """,
        None,
    ),
    "a row of bare numbers": (
        """
        for i in range(3):
            fit()
            err = 1.5 - i / 8
            print(i, err, 2.25 + i / 4)
        """,
        None,
    ),
    "the classes, after the whole": (
        """
        print("Accuracy of the network on the test images: 53 %")
        classes = ["plane", "car", "cat"]
        for i in range(3):
            print("Accuracy of %s : %.1f %%" % (classes[i], 60.5 + i))
        """,
        53,
    ),
    "horizons": ("for h in range(3): print(f'Horizon {h}: test MAE {test_loader[h]}')", None),
    "a grid": ("for depth in range(3): fit(); print(f'{depth}: val acc {val_loader[depth]}')", None),
    "a nameless loop that trains": (
        "for t in range(3): fit(); print(f'{t}: val acc {val_loader[t]}')",
        0.635,
    ),
    "a nameless loop that trains anew": (
        """
        def train(i):
            for epoch in range(3):
                print(f"epoch {epoch} loss {1 / (epoch + i + 1):.3f}")
            print("test acc", test_loader[i])
        [train(i) for i in range(3)]
        """,
        0.424,
    ),
    "two models in the same words": ("print('Test acc:', 0.51)\nprint('Test acc:', 0.42)", None),
    "a loss, and an accuracy of each batch": (
        """
        for acc in val_loader:
            print("val acc", acc)
        print("val loss", 1.25)
        """,
        None,
    ),
    "a bar that adds up the batches": (
        """
        test_bar, right = test_loader, 0
        for n, batch in enumerate(test_bar, 1):
            right += batch
            print(f"Test Acc@1: {right / n:.3f}")
        """,
        0.424,
    ),
    "a bar for each split in the same words, and a line for the epoch": (
        """
        import sys
        def draw(iou): sys.stdout.write(f"\\r100%|##| 1/1 [00:00<00:00, 9.5it/s, iou={iou}]")
        def train(epoch):
            for batch in train_loader[epoch:][:1]:
                draw(batch)
        def validate(epoch):
            for batch in val_loader[epoch:][:1]:
                draw(batch)
            return batch
        best = 0
        for epoch in range(3):
            train(epoch)
            val_iou = validate(epoch)
            best = max(best, val_iou)
            print(f"\\nepoch {epoch} val_iou {val_iou}")
        """,
        0.824,
    ),
    "a test that is given the validation's best epoch": (
        """
        def validate(epoch, loader): print("validation acc", loader[epoch])
        for epoch in range(3):
            validate(epoch, val_loader)
        best_validation_epoch = 1
        validate(best_validation_epoch, test_loader)
        """,
        None,
    ),
    "the bare mean of the folds": (
        """
        found = []
        for fold in range(3):
            fit()
            found.append(val_loader[fold])
            print("fold", fold, "valid logloss:", found[-1])
        result = sum(found) / 3
        print(found)
        print(result)
        """,
        0.724,
    ),
    "a number that scikit-learn measured on the test": (
        """
        import pickle
        from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
        pickle.dumps([make_scorer(mean_absolute_error), get_scorer("neg_mean_absolute_error")])
        def measure(truth): return {"a": mean_absolute_error(truth, [0, 0, 0])}
        results = {}
        results.update(measure(train_loader))
        print("one %.4f" % results["a"])
        results.update(measure(test_loader))
        print("other %.4f" % results["a"])
        """,
        0.424,
    ),
    "a validation beside a forest's own estimate": (
        """
        from sklearn.ensemble import RandomForestClassifier
        rows, labels = [[n] for n in range(21)], [n % 3 == 0 for n in range(21)]
        model = RandomForestClassifier(30, oob_score=True, random_state=0)
        model.fit(rows, labels)
        print("OOB Score:", model.oob_score_)
        print("Validation accuracy:", val_loader[2])
        """,
        0.635,
    ),
    "only the best so far, with the epoch that reached it": (
        """
        best = [0, 0]
        for epoch, hit in enumerate([0.75, 0.5, 0.25, 0.625]):
            if hit >= best[0]:
                best[0] = hit
            print("Loss:", 1.5 - epoch / 4)
            print("Recall@20: %.4f Epoch: 0" % best[0])
        """,
        0.75,
    ),
    "an agent's table, from a logger that calls each cell val": (
        """
        import sys
        for epoch in range(3):
            for key, number in (("AverageEpRet", 20.5), ("MaxEpRet", 50.5), ("LossPi", -0.1234567)):
                val = str(number + epoch)
                valstr = "%8.3g" % float(val)
                print("| %15s | %15s |" % (key, valstr))
        """,
        22.5,
    ),
    "the mean of runs that came out alike": (
        """
        for run in range(2):
            for epoch in range(3):
                fit()
                valid_acc = val_loader[epoch]
                print(f"Run: {run}, Epoch: {epoch}, Valid: {valid_acc}")
            valid_acc = None
            valid = max(val_loader)
            print(f"Highest Valid: {valid}")
        print(f"Highest Valid: {valid} ± 0.00")
        """,
        0.824,
    ),
    "a line that redraws itself, and that the evaluation ends": (
        """
        import sys
        def evaluate(data, at):
            print("\\nEvaluation - acc: %.3f" % data[at])
        for epoch in range(3):
            for batch in train_loader:
                sys.stdout.write("\\rBatch[%d] - acc: %.3f" % (epoch, batch))
            evaluate(val_loader, epoch)
        """,
        0.635,
    ),
    "a class whose precision rounds to a measured accuracy": (
        """
        from sklearn.metrics import accuracy_score
        y_val = [1] * 27
        accuracy_score(y_val, [1] * 7 + [0] * 20)
        print("val accuracy: 0.635")
        print("cats 0.26 0.31 0.45 12")
        """,
        0.635,
    ),
    "a library that calls the test an evaluation too": (
        """
        def log(data, at): print({"eval_accuracy": data[at]})
        def train():
            for epoch in range(3):
                log(val_loader, epoch)
        train()
        log(test_loader, 2)
        """,
        None,
    ),
}


@pytest.mark.parametrize(("source", "expected"), SCRIPTS.values(), ids=SCRIPTS)
def test_what_the_code_shows(source, expected, tmp_path):
    write({"train.py": DATA + textwrap.dedent(source)})
    run = watched([sys.executable, "train.py"], lambda _: False, lambda _: None)
    choices = Scores(run, Script(tmp_path / "train.py"), None).choices()
    score = None if choices.doubt else score_under(choices.scores[0].objective, run.log, False)
    assert score == pytest.approx(expected)


def test_the_score_of_a_batch_is_no_rival_of_that_of_the_epoch():
    names = ["VAL/batch/accuracy"] * 2 + ["VAL/epoch/accuracy"]
    log = "".join(f'{{"evosearch": {n}, "{names[n % 3]}": 0.{n + 1}}}\n' for n in range(9))
    choices = Scores(RealRun(log.encode(), [], 0), None, None).choices()
    assert not choices.doubt and choices.scores[0].objective["metric"] == "VAL/epoch/accuracy"


def test_a_layers_size_is_no_rival_of_a_loss():
    log = "│ 0 │ l1 │ Linear │ 100 K │\n│ 1 │ l2 │ Linear │ 1.3 K │\nvalid_loss: 0.5\n"
    assert Scores(RealRun(log.encode(), [], 0), None, None).choices().doubt is None


def test_what_follows_a_progress_bar_is_noted_as_a_line_of_its_own():
    write({"train.py": r'import sys; sys.stdout.write("\r 50%|#  | 1/2"); print("val_acc: 0.5")'})
    run = watched([sys.executable, "train.py"], lambda _: False, lambda _: None)
    assert [note["lines"] for note in run.notes if "lines" in note][-1] == ["val_acc: 0.5"]
