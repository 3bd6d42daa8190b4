"""`init --run`, on scripts that write their score to a file."""

from pathlib import Path

import pytest

from tests.unit.init.runs import RATE, first_score, init, watched

SCRIPT = (
    RATE.replace("args =", "parser.add_argument('--output_dir', default='out')\nargs =")
    + """
import json, logging, os, time
os.makedirs(args.output_dir, exist_ok=True)
print("train loss: 0.75")
def save(path, text):
    with open(path, "w") as file:
        file.write(text)
"""
)
CURVE = r"epoch,loss,val_acc\n1,0.9,0.25\n2,0.8,0.5\n3,0.7,0.625\n"
WRITTEN = {
    "a result at a fixed path": ("save('results.json', json.dumps({'test': {'rmse': 0.625}}))", "Minimize"),
    "a curve in the output folder": (f"save(args.output_dir + '/log.csv', '{CURVE}')", "Maximize"),
    "a name that varies": (f"save(f'log-{{time.time()}}-{{rate}}.csv', '{CURVE}')", "Maximize"),
    "a history": ("save('h.json', json.dumps({'loss': [2.5, 1.5], 'val_loss': [0.75, 0.625]}))", "Minimize"),
    "a log that earlier trainings wrote to": (
        "logging.basicConfig(filename='old.log', level='INFO'); logging.info('test accuracy: 0.625')",
        "Maximize",
    ),
}


@pytest.mark.parametrize(("line", "direction"), WRITTEN.values(), ids=WRITTEN)
def test_the_search_reads_the_file(line, direction):
    earlier = {"results.json": '{"val_acc": 0.125}', "old.log": "val accuracy: 0.125\n"}
    spec, _ = watched(SCRIPT + line, files=earlier)
    assert spec["objective"]["direction"] == direction and first_score() == 0.625
    assert {name: Path(name).read_text() for name in earlier} == earlier


def test_a_printed_score_comes_first():
    spec, _ = watched(SCRIPT + f"save('log.csv', '{CURVE}'); print('val_loss: 0.5')")
    assert spec["objective"]["metric"] == "val_loss" and "metricsFile" not in spec["trainer"]


@pytest.mark.parametrize(
    "line",
    [
        r"save('classes.csv', 'name,val_acc\ncat,0.5\ndog,0.625\n')",
        """save('a.json', '{"val_acc": 0.5}'); save('b.json', '{"val_acc": 0.625}')""",
    ],
)
def test_several_rows_or_files_of_one_name_need_a_question(line):
    outcome = init(SCRIPT + line)
    assert outcome.code and "--metric" in outcome.err and "which the script writes to" in outcome.err


def test_the_answer_names_the_file():
    line = """save('a.json', '{"val_acc": 0.5}'); save('b.json', '{"val_acc": 0.625}')"""
    watched(SCRIPT + line, flags=["--metric", "val_acc in b.json"])
    assert first_score() == 0.625
