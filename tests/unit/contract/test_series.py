"""Logs that put a second number under the score's name: each gives the right score, or none and a choice."""

import pytest

from evosearch.contract.log_reader import LogReader
from evosearch.specfile.init.listing import series_in
from tests.builders import spec
from tests.unit.contract.logs import epochs

CURVE, VALIDATED = epochs("epoch <e> acc: <s>"), epochs("epoch <e> acc: 0.9<e> val acc: <s>")
FOLDS = epochs("Fold <e> val acc: <s>")


def read(log, series=None, parameters=None, **objective):
    fields = {"parameters": parameters} if parameters else {}
    reader = LogReader(spec(objective={"metric": "acc"} | objective, **fields), series=series)
    reader.feed(log.encode())
    return reader.close()


@pytest.mark.parametrize(
    ("log", "score"),
    [
        (CURVE + "did not reach target acc: 0.99", 0.64),
        (CURVE + "baseline acc: 0.5", 0.64),
        (CURVE + "worst acc: 0.35", 0.64),
        (CURVE + "Best acc: 0.810", 0.81),
        (CURVE + "Final acc: 0.7\nFinal acc: 0.7", 0.7),
        (CURVE + "Final train acc: 0.99", 0.64),
        (CURVE + "saved a model with acc 0.64", 0.64),
        ("Loaded a checkpoint with acc: 0.99\n" + CURVE, 0.64),
        ("Loaded a checkpoint with acc: 0.99\n" + epochs("Epoch <e> [80/80] acc: <s>"), 0.64),
        (epochs("epoch <e> acc: <s>", (0.3, 0.5, 0.8, 0.6)) + "Best acc: 0.5", 0.5),
        ("Namespace(acc=0.99)\nacc=0.5", 0.5),
        (VALIDATED + "Final test acc: 0.1", 0.64),
        (VALIDATED + "Final acc: 0.93", 0.64),
        (epochs("epoch <e> train acc: 1 test acc: <s>"), 0.64),
        (epochs("epoch <e> acc: <s> on the validation set\nepoch <e> acc: 1 on the training set"), 0.64),
        (epochs("epoch <e> acc: <s> (target acc: 0.99)"), 0.64),
        ('{"acc": 0.7}\ntarget acc: 0.99', 0.7),
        ('{"evosearch": 1, "acc": 0.7}\nval acc: 0.99\nFinal acc: 0.98', 0.7),
        ('val acc: 0.99\n{"evosearch": 1, "acc": 0.7}', 0.7),
        (FOLDS + "Mean CV acc: 0.6 +/- 0.19", 0.6),
        (
            epochs("Evaluating on dev\nEval results\nacc = <s>") + "On test data\nEval results\nacc = 0.1",
            0.64,
        ),
        (FOLDS + "acc: 0.60 (+/- 0.19)", 0.6),
        (epochs("Fold <e>\nepoch 1 val acc: 0.1\nepoch 2 val acc: <s>") + "Average acc: 0.6", 0.6),
        (epochs("seed <e> acc: <s>") + "mean acc: 0.6", 0.6),
    ],
)
def test_the_choice_is_certain(log, score):
    readings = read(log)
    assert readings.metrics().get("acc") == score
    assert read(log, readings.state.series).metrics()["acc"] == score


@pytest.mark.parametrize(
    ("log", "scores"),
    [
        (CURVE + "Test acc: 0.5", {0.64, 0.5}),
        (CURVE + "best acc: 0.95", {0.64, 0.95}),
        (CURVE + "the paper's acc: 0.95", {0.64, 0.95}),
        (CURVE + "acc 0.95", {0.64, 0.95}),
        (VALIDATED + "Final acc: 0.2", {0.93, 0.64, 0.2}),
        ("val acc: 0.1\n" + CURVE, {0.1, 0.64}),
        ("source acc: 0.9\ntarget acc: 0.7", {0.9, 0.7}),
        (epochs("epoch <e> source acc: 0.9<e> target acc: <s>"), {0.93, 0.64}),
        (epochs("[raw] epoch <e> acc: <s>\n[ema] epoch <e> acc: 0.9<e>"), {0.93, 0.64}),
        (epochs("epoch <e> acc: <s> (raw)\nepoch <e> acc: 0.9<e> (ema)"), {0.93, 0.64}),
        (epochs('{"acc": <s>, "data": "cifar"}\n{"acc": 0.9<e>, "data": "svhn"}'), {0.93, 0.64}),
        (epochs("epoch <e> val acc: <s>\nepoch <e> val ood acc: 0.9<e>"), {0.93, 0.64}),
        ("acc: 0.9\n" + epochs("class <e> acc: <s>"), {0.9, 0.64, 0.6}),
        (FOLDS, {0.64, 0.6}),
        (epochs("epoch <e> acc: 0.1 val target acc: <s>", (0.5, 0.5, 0.5, 0.7)), {0.1, 0.7}),
        ("target acc: 0.99", {0.99}),
    ],
)
def test_otherwise_each_candidates_setting_gives_its_value(log, scores):
    readings = read(log)
    assert "acc" not in readings.metrics()
    assert {round(candidate.last, 6) for candidate in readings.candidates} == scores
    for candidate in readings.candidates:
        assert read(log, **candidate.setting).metrics()["acc"] == candidate.last


def test_the_mean_of_the_folds_is_also_their_best_and_every_individual_must_print_it():
    first = read(FOLDS + "Mean CV acc: 0.6", aggregate="Best")
    assert first.metrics()["acc"] == 0.6
    assert "acc" not in read(FOLDS, first.state.series).metrics()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Mon 09:00 [brisk-sun-12] epoch 1 acc: 0.5", "Tue 10:00 [calm-dew-13] epoch 9 acc: 0.7"),
        ("optimizer=adam lr=0.1 acc=0.5", "optimizer=sgd lr=1e-05 momentum=0.9 acc=0.7"),
        ("Forest acc: 0.5", "Boosting acc: 0.7"),
        ("epoch 1 acc: 0.5", "epoch 1 acc: 0.7 (new best)\nconverged, with the oracle's acc: 1"),
    ],
)
def test_the_chosen_series_is_found_in_another_individuals_log(first, second):
    models = [{"name": "model", "type": "Choice", "values": ["forest", "boosting"]}]
    assert read(second, read(first, parameters=models).state.series, models).metrics()["acc"] == 0.7


def test_every_series_of_a_log_is_listed_with_its_setting():
    listed = series_in((VALIDATED + '{"evosearch": 1, "val": {"f1": 0.5}}\nsize 1.5\n').encode())
    assert [(each.setting, each.last, each.label, each.is_chosen) for each in listed] == [
        ({"metric": "acc", "series": "epoch N val acc"}, 0.64, "validation", True),
        ({"metric": "acc", "series": "epoch N acc"}, 0.93, "", False),
        ({"metric": "size", "series": "size"}, 1.5, "", True),
        ({"metric": "val/f1"}, 0.5, "", True),
    ]


def test_a_log_of_endless_places_keeps_the_state_small():
    words = (a + b + c for a in "bcdfg" for b in "aeiou" for c in "klmnp")
    reader = LogReader(spec(objective={"metric": "acc"}))
    reader.feed("".join(f"{word * 30} {word} acc=0.{n}\n" for n, word in enumerate(words)).encode())
    assert len(reader.save()) < 12_000 and "acc" not in reader.close().metrics()
