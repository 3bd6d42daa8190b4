"""Scripts that are configured by a YAML or JSON file."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from tests.unit.cli.commands import evosearch
from tests.unit.init.projects import init, received, spec_for, write
from tests.unit.init.test_command_lines import HUGGING_FACE

SCRIPT = """
    import argparse, json, yaml
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", default="configs/base.yaml")
    parser.add_argument("--lr", type=float)
    print(json.dumps(yaml.safe_load(open(parser.parse_args().config))))
    print("val_loss:", 1)
"""
CONFIG = """\
# Größe: costs $5, $$6 or $(HOME).
seed: 7
optimizer: {lr: &lr 1e-5, weight_decay: 0, name: adam}
again: *lr
model:
  dropout: 0.0   # after each layer
  blocks:
    - width: 1_024
  sizes: [1, 2]
  version: "2.0"
  note: ${oc.env:HOME} and $(seed)
"""
FILES = {"configs/base.yaml": CONFIG}


@pytest.mark.parametrize(
    "words", [[], ["--config", "configs/base.yaml"], ["--config=configs/base.yaml"], ["configs/base.yaml"]]
)
def test_the_script_gets_its_own_file_with_other_numbers(words):
    spec, _ = spec_for(SCRIPT, *words, files=FILES)
    tuned = ["optimizer.lr", "optimizer.weight_decay", "model.dropout", "model.blocks.0.width"]
    assert list(spec["initial"][0]) == tuned and spec["trainer"]["args"] == []
    assert "# after each layer" in spec["trainer"]["files"]["base.yaml"]
    first, second = received(2)
    assert first == yaml.safe_load(CONFIG.replace("1e-5", "1.0e-5"))
    assert second["again"] == second["optimizer"]["lr"] != 1e-5


def test_json_that_is_indented_with_tabs():
    script = "import json, sys; print(json.dumps(json.load(open(sys.argv[1])))); print('acc:', 1)"
    values = {"learning_rate": 2e-5, "names": ["a"], "dropout": 0.0}
    spec, _ = spec_for(script, "args.json", files={"args.json": json.dumps(values, indent="\t")})
    assert spec["initial"] == [{"learning_rate": 2e-5, "dropout": 0}] and received() == [values]


def test_a_hugging_face_script_gets_its_file_and_nothing_else():
    files = {"args.json": '{"output_dir": "out", "learning_rate": 2e-5}'}
    trainer = spec_for(HUGGING_FACE, "args.json", files=files)[0]["trainer"]
    assert trainer["command"][2:] + trainer["args"] == ["$(EVOSEARCH_FILES)/args.json"]
    assert trainer["files"] == {
        "args.json": '{"output_dir": "$(EVOSEARCH_OUTPUT)", "learning_rate": $(learning_rate)}\n'
    }


def test_a_file_as_windows_saves_it():
    write({"train.py": SCRIPT})
    Path("C.YAML").write_bytes(b"\xef\xbb\xbfname: a\r\nlr: '1e-1'\r\n\r\n\r\n")
    assert evosearch("init", "--", sys.executable, "train.py", "C.YAML").code == 0
    assert received() == [{"name": "a", "lr": 0.1}]


def test_a_file_alone_goes_to_the_script_beside_it():
    write({"train.py": SCRIPT, "c.yaml": "lr: 0.1"})
    outcome = evosearch("init", "c.yaml", "-f", "-")
    assert "[python, train.py, --config, $(EVOSEARCH_FILES)/c.yaml]" in outcome.out
    assert "no script was named" in outcome.err


def test_a_script_that_would_ignore_its_copy_is_refused():
    outcome = init("config = yaml.safe_load(open('c.yaml'))", "c.yaml", files={"c.yaml": "lr: 0.1"})
    assert outcome.code == 2 and "reads c.yaml from a fixed path" in outcome.err


def test_a_setting_in_the_command_stays_fixed_in_the_file():
    assert "optimizer.lr" not in spec_for(SCRIPT, "--lr=0.1", files=FILES)[0]["initial"][0]


def test_a_path_from_the_files_own_folder_is_named():
    files = {"configs/base.yaml": "_base_: shared.yaml\nlr: 0.1", "configs/shared.yaml": ""}
    assert "names shared.yaml beside it" in spec_for(SCRIPT, files=files)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n b: 2", "base.yaml: line 2"),
        ("", "has no number to tune"),
        ("seed: 1", "has no number to tune"),
        ("[" * 2000, "cannot be read as YAML"),
    ],
    ids=["indented", "empty", "only a seed", "too deep"],
)
def test_a_file_that_gives_no_search(text, message):
    outcome = init(SCRIPT, files={"configs/base.yaml": text})
    assert outcome.code == 2 and message in outcome.err
