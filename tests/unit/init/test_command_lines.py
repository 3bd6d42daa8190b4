"""Scripts that take their settings from the command line, through one library or another."""

import json
import subprocess
import sys

import pytest

from tests.unit.cli.commands import evosearch
from tests.unit.init.projects import init, received, spec_for, write

ARGPARSE = """
    import argparse, json
    RATE = 3e-4
    parser = argparse.ArgumentParser()
    group = parser.add_argument_group("optimizer")
    group.add_argument("-l", "--learning-rate", type=float, default=RATE)
    group.add_argument("--weight_decay", type=float, default=0)
    parser.add_argument("--dropout", type=float, default=0.0)
    parser.add_argument("--warmup-steps", type=int, default=0)
    parser.add_argument("--gamma", type=float, default=0.99)
    parser.add_argument("-bs", type=int, default=16)
    parser.add_argument("--depth", type=int, choices=range(1, 4), default=2)
    parser.add_argument("--scheduler", choices=["cosine", "step"])
    parser.add_argument("--shuffle", type=bool, default=True, choices=[True, False])
    parser.add_argument("--amp", action="store_true")
    parser.add_argument("--betas", type=float, nargs=2, default=[0.9, 0.999])
    parser.add_argument("--hidden", type=int, nargs="+", default=[64, 32])
    parser.add_argument("--untyped", default=0.5)
    parser.add_argument("--max-steps", type=int, default=-1)
    parser.add_argument("--nEpochs", type=int, default=3)
    parser.set_defaults(bs=64)
    print(json.dumps(vars(parser.parse_args())))
    print(f"val_loss={0.5:.3f}")
"""
LOOP = """
    import argparse, dataclasses, json
    @dataclasses.dataclass
    class Base:
        lr: float = 0.1
        seed: int = 1
    @dataclasses.dataclass
    class Config(Base):
        lr: float = 0.01
        weight_decay: float = dataclasses.field(default=0.0)
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for f in dataclasses.fields(Config):
        parser.add_argument(f"--{f.name.replace('_', '-')}", type=f.type, default=f.default)
    print(json.dumps(vars(parser.parse_args())))
    print("acc:", 1)
"""
SUBCOMMANDS = """
    import argparse, json
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--width", type=int, default=8)
    parser = argparse.ArgumentParser()
    parser.add_argument("--outer", type=int, default=2)
    commands = parser.add_subparsers()
    p = commands.add_parser("predict", parents=[common])
    p.add_argument("--beam", type=int, default=4)
    p = commands.add_parser("train", parents=[common])
    p.add_argument("--lr", type=float, default=0.1)
    print(json.dumps(vars(parser.parse_args())))
    print("acc:", 1)
"""
TYPER = """
    import enum, json, typer
    from typing import Annotated
    class Act(str, enum.Enum):
        relu = "relu"
        gelu = "gelu"
    app = typer.Typer()
    @app.command()
    def train(
        size: int = typer.Argument(3),
        batch_size: int = 32,
        lr: float = typer.Option(0.01, "--rate", max=0.02),
        drop: Annotated[float, typer.Option("--dropout")] = 0.0,
        act: Act = Act.gelu,
    ):
        print(json.dumps([size, batch_size, lr, drop, act]))
        print("acc:", 1)
    @app.command()
    def predict(beam: int = 4): ...
    app()
"""
CLICK = """
    import click, json
    @click.group()
    def cli(): ...
    @cli.command("fit")
    @click.option("--lr", type=click.FloatRange(0, 0.2), default=0.1)
    @click.option("--noise", default=0.0)
    def fitting(**given):
        print(json.dumps(given))
        print("acc:", 1)
    @cli.command()
    @click.option("--beam", default=4)
    def predict(beam): ...
    cli()
"""
DATACLASSES = """
    from dataclasses import dataclass, field
    from typing import ClassVar, Literal, Optional
    @dataclass
    class Optim:
        lr: float = 0.1
        weight_decay: float = 0.0
    @dataclass
    class Config:
        optim: Optim = field(default_factory=lambda: Optim(lr=0.01))
        act: Literal["relu", "gelu"] = "relu"
        clip: Optional[float] = None
        amp: bool = False
    def main(config: Config): print("acc:", 1)
"""
FUNCTION = """
    def train(lr=0.01, weight_decay=0, epochs=3): print("acc:", 1)
    def predict(beam=4): ...
"""
ABSL = """
    from absl import app, flags
    flags.DEFINE_float("lr", 0.01, "")
    flags.DEFINE_integer("batch_size", 32, "", lower_bound=16)
    flags.DEFINE_enum("act", "relu", ["relu", "gelu"], "")
    flags.DEFINE_boolean("amp", False, "")
    app.run(lambda _: print("acc:", 1))
"""
NESTED = {"optim.lr": 0.01, "optim.weight_decay": 0, "act": "relu"}
LIBRARIES = {
    "tyro": (
        DATACLASSES + "    import tyro; main(tyro.cli(Config))",
        {"optim.lr": 0.01, "optim.weight-decay": 0, "act": "relu"},
    ),
    "draccus": (DATACLASSES + "    import draccus; main(draccus.parse(Config))", NESTED),
    "draccus.wrap": (
        DATACLASSES.replace("def main", "import draccus\n    @draccus.wrap()\n    def main") + "    main()",
        NESTED,
    ),
    "jsonargparse": (DATACLASSES + "    import jsonargparse; main(jsonargparse.CLI(Config))", NESTED),
    "simple_parsing": (
        DATACLASSES + "    import simple_parsing; main(simple_parsing.parse(Config))",
        {"lr": 0.01, "weight_decay": 0, "act": "relu"},
    ),
    "fire": (FUNCTION + "    import fire; fire.Fire(train)", {"lr": 0.01, "weight_decay": 0}),
    "fire's commands": (FUNCTION + "    import fire; fire.Fire()", {"lr": 0.01, "weight_decay": 0}),
    "absl": (ABSL, {"lr": 0.01, "batch_size": 32, "act": "relu"}),
}
HUGGING_FACE = """
    from dataclasses import dataclass, field
    from typing import Optional
    from transformers import HfArgumentParser, Trainer, TrainingArguments
    @dataclass
    class ModelArguments:
        model_name_or_path: str = field(metadata={"help": "Where it is."})
        dropout: float = field(default=0.0, metadata={"help": "After pooling."})
        pooling: str = field(default="cls", metadata={"choices": ["cls", "mean"]})
        torch_dtype: Optional[str] = field(default=None, metadata={"choices": ["auto", "float16"]})
        max_train_samples: Optional[int] = None
    @dataclass
    class Unused:
        size: int = 3
    model_args, args = HfArgumentParser((ModelArguments, TrainingArguments)).parse_args_into_dataclasses()
    trainer = Trainer(model, args, train_dataset=a, eval_dataset=b)
    if args.do_train:
        trainer.train()
    if args.do_eval:
        trainer.evaluate()
"""
LIGHTNING = """
    import lightning as L
    from lightning.pytorch.cli import LightningCLI
    class Model(L.LightningModule):
        def __init__(self, lr: float = 1e-3, dropout: float = 0.0): ...
        def validation_step(self, batch): self.log("val_loss", 1, prog_bar=True); self.log("val_acc", 1)
    class Data(L.LightningDataModule):
        def __init__(self, batch_size: int = 32, num_workers: int = 2): ...
    LightningCLI(Model, Data)
"""


@pytest.mark.parametrize(
    ("script", "tuned", "subcommand"),
    [
        (ARGPARSE, "learning-rate weight_decay dropout warmup-steps gamma bs depth hidden", []),
        (LOOP, "lr weight-decay", []),
        (SUBCOMMANDS, "width lr", ["train"]),
        (TYPER, "batch-size rate dropout act", ["train"]),
        (CLICK, "lr noise", ["fit"]),
    ],
    ids=["argparse", "a loop over fields", "subcommands", "typer", "click"],
)
def test_the_first_individual_is_the_script_as_it_is_and_the_next_runs_too(script, tuned, subcommand):
    spec, _ = spec_for(script)
    assert [parameter["name"] for parameter in spec["parameters"]] == tuned.split()
    alone = subprocess.check_output([sys.executable, "train.py", *subcommand], text=True)
    first, second = received(2)
    assert first == json.loads(alone.splitlines()[0]) and second != first


@pytest.mark.parametrize(
    ("declaration", "default"),
    [
        ("type=float, default=Config.lr", 0.1),
        ("type=float, default=config.lr", 0.2),
        ("type=int, default=2**7", 128),
        ("type=float, default=1 / 4", 0.25),
        ("type=float, default='1e-3'", 0.001),
        ("type=positive_int, default=3", 3),
        ("type=lambda text: float(text), default=0.1", 0.1),
    ],
)
def test_a_default_or_a_type_that_is_not_spelt_out(declaration, default):
    script = f"class Config:\n  lr = 0.1\nconfig = Config(lr=0.2)\nparser.add_argument('--x', {declaration})"
    assert spec_for(script)[0]["initial"] == [{"x": default}]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_that_builds_the_command_line(library):
    script, defaults = LIBRARIES[library]
    spec, _ = spec_for(script)
    assert spec["initial"] == [defaults]
    assert spec["trainer"]["args"] == [f"--{name}=$({name})" for name in defaults]


def test_hugging_face():
    spec, warnings = spec_for(HUGGING_FACE)
    usual = {"learning_rate": 5e-5, "per_device_train_batch_size": 8, "weight_decay": 0, "warmup_steps": 0}
    assert spec["initial"] == [usual | {"dropout": 0}] and "keep their values: pooling" in warnings
    assert spec["objective"] == {"metric": "eval_loss"}
    assert spec["trainer"]["command"][2:] == ["--do_train", "--do_eval"]
    assert "--output_dir=$(EVOSEARCH_OUTPUT)" in spec["trainer"]["args"]
    assert "requires --model_name_or_path" in warnings


def test_a_subclass_of_training_arguments_has_its_own_defaults():
    script = """
        import dataclasses, transformers
        @dataclasses.dataclass
        class TrainingArguments(transformers.TrainingArguments):
            learning_rate: float = 2e-4
        parser = transformers.HfArgumentParser(TrainingArguments)
    """
    spec, warnings = spec_for(script, "--weight-decay", "0.1", "--warmup_ratio=0.1", "--output_dir", "out")
    assert spec["initial"] == [{"learning_rate": 2e-4, "per_device_train_batch_size": 8}]
    assert spec["trainer"]["command"][-1] == "--eval_strategy=epoch" and "share --output_dir" in warnings


def test_lightning_cli():
    spec, _ = spec_for(LIGHTNING)
    assert spec["initial"] == [{"model.lr": 1e-3, "model.dropout": 0, "data.batch_size": 32}]
    assert spec["trainer"]["command"][2:] == ["fit"] and spec["objective"]["metric"] == "val_loss"


def test_only_what_is_used_of_a_neighbouring_module_counts():
    options = """
        import argparse
        def parse():
            parser = argparse.ArgumentParser()
            parser.add_argument("--lr", type=float, default=0.1)
        def main():
            argparse.ArgumentParser().add_argument("--unused", type=int, default=1)
        if __name__ == "__main__":
            argparse.ArgumentParser().add_argument("--guarded", type=int, default=1)
    """
    write({"pkg/options.py": options, "pkg/train.py": "from . import options\noptions.parse()"})
    assert "- {lr: 0.1}\n" in evosearch("init", "-f", "-", "--", "python", "-m", "pkg.train").out


def test_an_option_in_the_command_stays_fixed_under_any_of_its_names():
    spec, warnings = spec_for(ARGPARSE, "-l", "0.1", "--dropout=0.2")
    assert not {"learning-rate", "dropout"} & spec["initial"][0].keys()
    assert "--untyped is not tuned" in warnings


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("print('acc', 1)", "no option was found"),
        (DATACLASSES, "no option was found"),
        ("parser.add_argument('--seed', type=int, default=1)", "no option to tune among --seed"),
        (FUNCTION.replace("train", "tune") + "    fire.Fire()", "has the commands tune, predict"),
        ("parser.add_argument('--x', type=int, default=9**99999999999)", "no option to tune among --x"),
        ("def (", "cannot be read as Python"),
    ],
)
def test_no_option_is_made_up(tmp_path, script, message):
    outcome = init(script)
    assert outcome.code == 2 and message in outcome.err and not (tmp_path / "search.yaml").exists()
