"""Where a script saves its work."""

from pathlib import Path

import pytest

from tests.unit.init.projects import received, spec_for

RATE = "parser.add_argument('--lr', type=float, default=0.1)\n"
SAVING = """
    import argparse, json, os
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--save-dir", default="checkpoints/")
    options = parser.parse_args()
    os.makedirs(options.save_dir, exist_ok=True)
    open(options.save_dir + "model.txt", "w").write(str(options.lr))
    print(json.dumps(options.lr))
    print("val_loss:", options.lr)
"""


def test_no_trainer_overwrites_the_model_of_another():
    spec_for(SAVING)
    rates = received(2)
    models = sorted(Path("runs/train/individuals").glob("*/model.txt"))
    assert [float(model.read_text()) for model in models] == rates


@pytest.mark.parametrize(
    ("declaration", "argument"),
    [
        ("'--output_dir', default='out'", "--output_dir=$(EVOSEARCH_OUTPUT)"),
        ("'--outDir', type=Path, default=Path('out')", "--outDir=$(EVOSEARCH_OUTPUT)"),
        ("'--logdir', required=True", "--logdir=$(EVOSEARCH_OUTPUT)"),
        ("'--save', default='models/best.pt'", "--save=$(EVOSEARCH_OUTPUT)/best.pt"),
        ("'--save_path', default='./saved/'", "--save_path=$(EVOSEARCH_OUTPUT)/"),
        ("'--output_dir'", None),
        ("'--output', default='softmax'", None),
        ("'--output', default='nn.Softmax'", None),
        ("'--log', default='INFO'", None),
        ("'--save', action='store_true'", None),
        ("'--data_dir', default='data/'", None),
        ("'--checkpoint', default='pretrained.pt'", None),
        ("'--out_dir', default='runs/{time}'", None),
    ],
)
def test_only_a_place_to_write_to_is_moved(declaration, argument):
    spec, _ = spec_for(f"{RATE}parser.add_argument({declaration})")
    assert spec["trainer"]["args"][1:] == ([argument] if argument else [])


def test_a_folder_that_the_command_names_is_kept_with_a_warning():
    spec, warnings = spec_for(f"{RATE}parser.add_argument('--out_dir')", "--out_dir", "mine")
    assert spec["trainer"]["args"] == ["--lr=$(lr)"] and "share --out_dir" in warnings


def test_a_folder_in_a_config_file():
    files = {"c.yaml": "out_dir: out\ndata: {output_dir: prepared}\n"}
    spec, _ = spec_for(f"{RATE}parser.add_argument('--config')", "--config", "c.yaml", files=files)
    assert spec["trainer"]["files"] == {
        "c.yaml": 'out_dir: "$(EVOSEARCH_OUTPUT)"\ndata: {output_dir: prepared}\n'
    }
