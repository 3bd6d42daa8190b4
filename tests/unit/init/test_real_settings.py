"""The settings that `init --run` searches, and those that it leaves alone."""

import json
import os
from pathlib import Path

import pytest

from tests.unit.init import test_command_lines as scripts
from tests.unit.init.projects import received, spec_for, write
from tests.unit.init.runs import RATE, first_score, init, watched


@pytest.mark.parametrize(
    ("script", "words", "tuned"),
    [
        (scripts.ARGPARSE, [], "learning-rate weight_decay dropout warmup-steps gamma bs depth hidden"),
        (scripts.SUBCOMMANDS, ["train"], "width lr"),
        (scripts.TYPER, ["train"], "batch-size rate dropout act"),
        (scripts.CLICK, ["fit"], "lr noise"),
    ],
    ids=["argparse", "subcommands", "typer", "click"],
)
def test_the_options_are_those_of_the_parser_that_was_built(script, words, tuned):
    # Reading this source finds nothing.
    spec, said = watched("exec(open('hidden.txt').read())", *words, files={"hidden.txt": script})
    assert list(spec["initial"][0]) == tuned.split()
    first, second = received(2)
    assert first != second and first == json.loads(said.splitlines()[1])


def test_absl():
    script = scripts.ABSL.replace("0.01", "float('0.02')")
    assert watched(script)[0]["initial"] == [{"lr": 0.02, "batch_size": 32, "act": "relu"}]


CONSTANTS = """
    import json
    out_dir = "out"
    learning_rate = 6e-4
    n_head, dropout = 2, 0.1
    n_layer = 12
    batch_size = 12
    weight_decay = 1e-1
    exec(open("configurator.py").read())
    weight_decay = 0.0
    hidden = 4
    print(json.dumps([learning_rate, n_layer, batch_size]))
    print(f"step 0: train loss 1.5, val loss {learning_rate:.4f}")
"""
CONFIGURATOR = """
    import ast, sys
    for word in sys.argv[1:]:
        if "=" not in word:
            exec(open(word).read())
        else:
            key, value = word[2:].split("=")
            globals()[key] = value if isinstance(globals()[key], str) else ast.literal_eval(value)
"""


@pytest.mark.parametrize("write_the_spec", [watched, spec_for])
def test_constants_that_the_command_line_overrides(write_the_spec):
    files = {"configurator.py": CONFIGURATOR, "small.py": "n_layer = 4"}
    spec, _ = write_the_spec(CONSTANTS, "small.py", "--batch_size=2", files=files)
    assert spec["initial"] == [{"learning_rate": 6e-4, "n_layer": 4}]
    assert "--out_dir=$(EVOSEARCH_OUTPUT)" in spec["trainer"]["args"]
    assert received() == [[6e-4, 4, 2]] and first_score() == 6e-4


SAVING = """
    import argparse, json, os
    parser = argparse.ArgumentParser()
    parser.add_argument("-l", "--lr", type=float, required=True)
    parser.add_argument("--batch_size", type=int, default=64)
    parser.add_argument("--label_smoothing", type=float, default=0.1)
    for name in ("model_dir", "weights", "data_dir", "vectors"):
        parser.add_argument("--" + name, default=name)
    args = parser.parse_args()
    for folder in (args.model_dir, args.data_dir, args.vectors):
        os.makedirs(folder, exist_ok=True)
        open(folder + "/new", "w").close()
    open(args.weights, "w").close()
    print(json.dumps([args.lr, args.batch_size]))
    print("val_loss:", args.lr)
"""


def test_the_command_gives_a_rate_to_start_from_and_each_trainer_saves_in_its_own_folder():
    words = ["-l", "0.02", "--batch_size=8", "--model_dir", "mine"]
    write({"vectors/old": ""})
    os.utime("vectors/old", (0, 0))
    trainer = watched(SAVING, *words)[0]["trainer"]
    assert trainer["command"][2:] == ["-l", "$(lr)", "--batch_size=8", "--model_dir", "$(EVOSEARCH_OUTPUT)"]
    assert trainer["args"] == ["--weights=$(EVOSEARCH_OUTPUT)/weights"]
    assert received() == [[0.02, 8]] and len(list(Path("runs/train/individuals").glob("*/weights"))) == 1


@pytest.mark.parametrize("ending", ["", "; json.dump({'lr': args.lr}, open(args.config, 'w'))"])
def test_an_option_that_the_config_overwrites_is_searched_in_the_config(ending):
    script = RATE.replace("args =", "parser.add_argument('--config', default='c.json')\nargs =")
    script += "import json; vars(args).update(json.load(open(args.config))); print('acc:', args.lr)"
    spec, _ = watched(script + ending, files={"c.json": '{"lr": 0.5}'})
    assert spec["trainer"]["files"] == {"c.json": '{"lr": $(lr)}\n'} and first_score() == 0.5


OWN_CONFIG = """
    import argparse, json, pathlib
    parser = argparse.ArgumentParser()
    parser.add_argument("--experiment", default="base")
    name = parser.parse_args().experiment
    json.load(open("model.json"))
    lr = json.loads(pathlib.Path(CONFIG).read_text())["lr"]
    pathlib.Path(SAVED).touch()
    print(json.dumps(lr))
    print(__name__, "val_loss:", lr)
"""


@pytest.mark.parametrize(
    ("config", "saved", "own_models"),
    [('f"configs/{name}.json"', '"weights"', 0), ('f"{name}/params.json"', 'f"{name}/weights"', 2)],
    ids=["by its name", "in the folder of its results"],
)
def test_a_config_that_the_command_does_not_name_is_searched(config, saved, own_models):
    files = dict.fromkeys(["configs/base.json", "base/params.json"], '{"lr": 0.5}')
    pretrained = {"model.json": '{"hidden_size": 64, "n_layers": 2, "dropout": 0.1}'}
    script = OWN_CONFIG.replace("CONFIG", config).replace("SAVED", saved)
    assert watched(script, files=files | pretrained)[0]["initial"] == [{"lr": 0.5}]
    first, second = received(2)
    assert first == 0.5 != second and len(list(Path("runs").rglob("weights"))) == own_models
    assert {name: Path(name).read_text() for name in files} == files


def test_of_a_second_config_for_many_models_only_the_chosen_one_is_searched():
    script = """
        import argparse, json
        parser = argparse.ArgumentParser()
        parser.add_argument("--config")
        parser.add_argument("--model")
        data = json.load(open(parser.parse_args().config))["data"]
        parser.add_argument("--params", default="params.json")
        args = parser.parse_args()
        params = json.load(open(args.params))[data][args.model]
        print("val_loss:", params["lr"] if params["depth"] else 0)
    """
    models = {"mlp": {"lr": 0.1}, "trees": {"lr": 0.5, "depth": 4}, "knn": {"neighbors": 5}}
    files = {"c.json": '{"data": "b", "model": "mlp"}', "params.json": json.dumps({"a": models, "b": models})}
    spec, _ = watched(script, "--config", "c.json", "--model", "trees", files=files)
    assert spec["initial"] == [{"b.trees.lr": 0.5, "b.trees.depth": 4}] and first_score() == 0.5


@pytest.mark.parametrize(
    ("use", "tuned"),
    [
        ("print(args); model = args.lr, args.hidden", "lr hidden"),
        ("name = f'run-{args.dropout}'; model = args.lr, args.hidden", "lr hidden"),
        ("command = f'fit {args.lr} {args.hidden} {args.dropout}'", "lr hidden dropout"),
        ("print(vars(args)); model = args.lr, args.hidden", "lr hidden"),
        ("rate = args.lr, args.hidden; (lambda dropout, **rest: 0)(**vars(args))", "lr hidden dropout"),
        ("a = args.lr, args.hidden; argparse.Namespace(**vars(args)).dropout", "lr hidden dropout"),
        ("dict(**vars(args))", "lr hidden dropout"),
    ],
)
def test_an_option_that_the_run_never_uses_is_not_searched(use, tuned):
    script = f"""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--lr", type=float, default=0.1)
        parser.add_argument("--hidden", type=int, default=8)
        parser.add_argument("--dropout", type=float, default=0.1)
        args = parser.parse_args()
        {use}
        print("acc=0.5")
    """
    spec, said = watched(script)
    assert list(spec["initial"][0]) == tuned.split() and ("never used" in said) == ("dropout" not in tuned)


def test_an_option_that_another_choice_uses_is_searched_under_that_choice():
    script = """
        import argparse, json
        parser = argparse.ArgumentParser()
        parser.add_argument("--optimizer", choices=["sgd", "heavy", "adam"], default="sgd")
        parser.add_argument("--momentum", type=float, default=0.9)
        parser.add_argument("--adam_decay", type=float, default=0.9)
        args = parser.parse_args()
        if args.optimizer == "sgd":
            used = None
        elif args.optimizer in ("adam",):
            used = args.adam_decay
        else:
            used = args.momentum
        print(json.dumps(used), "\\nval_acc: 0.5")
    """
    spec, said = watched(script)
    conditions = {parameter["name"]: parameter.get("when") for parameter in spec["parameters"]}
    assert conditions["momentum"] == {"optimizer": ["heavy"]} and conditions["adam_decay"] == {
        "optimizer": ["adam"]
    }
    assert spec["initial"] == [{"optimizer": "sgd"}] and "never used" not in said and received() == [None]
    Path("search.yaml").unlink()
    assert "never used these" in init(script, "--optimizer", "sgd").err


def test_the_keys_of_a_config_that_nothing_reads_are_not_searched():
    script = """
        import json
        config = json.load(open("c.json"))
        own, name = config["train"], config["train"]["model"]
        trees = dict(**config["trees"]) if name == "trees" else {}
        model = dict(**config[name]) if name != "knn" else None
        print("val_loss:", own["lr"] * own["batch_size"], "max_depth, subsample")
    """
    config = {
        "train": {"model": "trees", "lr": 0.1, "batch_size": 8, "momentum": 0.9},
        "trees": {"max_depth": 4, "subsample": 0.8, "num_leaves": 9},
        "knn": {"neighbors": 5},
    }
    spec, said = watched(script, files={"c.json": json.dumps(config)})
    assert "not searched: train.momentum" in said
    tuned = "train.lr train.batch_size trees.max_depth trees.subsample trees.num_leaves"
    assert list(spec["initial"][0]) == tuned.split()


def test_the_options_of_a_model_that_was_not_chosen_are_not_searched():
    script = """
        import click
        @click.command()
        @click.option("--model", type=click.Choice(["tree", "knn"]))
        @click.option("--knn-neighbors", default=5)
        @click.option("--tree-depth", default=4)
        def main(**options): print("acc=0.5")
        main()
    """
    assert watched(script, "--model", "tree")[0]["initial"] == [{"tree-depth": 4}]


def test_a_batch_size_fits_the_loaders_that_the_run_made():
    loaders = """
        class IterableDataset: pass
        class DataLoader:
            def __init__(self, dataset, batch_size):
                self.dataset = self.sampler = dataset
                self.batch_size, self.drop_last = batch_size, False
    """
    script = RATE.replace("args =", "parser.add_argument('--batch_size', type=int, default=16)\nargs =")
    script += "from torch.utils.data.dataloader import DataLoader\nprint('acc=1')\n"
    script += "DataLoader(range(905), args.batch_size), DataLoader(range(40), args.batch_size)"
    spec, _ = watched(script, files={"torch/__init__.py": "", "torch/utils/data/dataloader.py": loaders})
    assert spec["parameters"][1]["values"] == [16, 32]


def test_a_rate_whose_default_is_kept_outside_the_parser():
    script = RATE.replace(", default=0.1", "") + "print('val_loss', rate or 0.25)"
    spec, _ = watched(script)
    assert spec["trainer"]["args"] == ["--lr=$(lr)"] and 1e-5 <= first_score() <= 0.1


@pytest.mark.parametrize("section", ["test", "debug"])
def test_the_name_of_the_chosen_section_does_not_keep_it_from_being_tuned(section):
    script = f"""
        import argparse, json
        parser = argparse.ArgumentParser()
        parser.add_argument("--config", default="{section}")
        print("val_loss", json.load(open("all.json"))[parser.parse_args().config]["lr"])
    """
    config = {section: {"lr": 0.25, "nfolds": 5}, "full": {"lr": 0.5}}
    spec, _ = watched(script, files={"all.json": json.dumps(config)})
    assert spec["initial"] == [{f"{section}.lr": 0.25}]


@pytest.mark.parametrize(("flag", "is_moved"), [("--experiment_root", True), ("--train_root", False)])
def test_a_root_is_moved_only_if_it_is_that_of_the_results(flag, is_moved):
    script = RATE.replace("args =", f"parser.add_argument('{flag}', dest='root', default='new')\nargs =")
    script += "import os; os.mkdir(args.root); open(args.root + '/file', 'w'); print('val_loss', rate)"
    spec, _ = watched(script)
    assert (f"{flag}=$(EVOSEARCH_OUTPUT)" in spec["trainer"]["args"]) == is_moved


@pytest.mark.parametrize(
    ("config", "tuned"),
    [
        ({"use_lora": False, "lora_dropout": 0.1}, []),
        ({"use_lora": True, "lora_dropout": 0.1}, ["lora_dropout"]),
        ({"lora": {"enabled": False, "dropout": 0.1}}, []),
        ({"batch_norm": False, "batch_size": 8}, ["batch_size"]),
    ],
)
def test_the_settings_of_a_feature_that_is_off_are_not_searched(config, tuned):
    script = f"import json; json.load(open('c.json')); print('val_acc: 0.5')  # lr, wd, {config}"
    spec, _ = watched(script, files={"c.json": json.dumps({"lr": 0.1, "wd": 0.01} | config)})
    assert list(spec["initial"][0]) == ["lr", "wd", *tuned]


@pytest.mark.parametrize(
    ("name", "model", "highest"),
    [("alpha", "ElasticNet", 9), ("alpha", "RMSprop", 0.99), ("l2", "Net", 9), ("l1_ratio", "Lasso", 0.99)],
)
def test_the_weight_of_a_penalty_is_no_share(name, model, highest):
    script = RATE.replace("--lr", f"--{name}").replace("0.1", "0.9").replace(".lr", f".{name}")
    spec, _ = watched(f"{script}{model} = dict\n{model}(alpha=rate)\nprint('val_acc: 0.5')")
    assert spec["parameters"][0]["max"] == highest


@pytest.mark.parametrize(
    ("file", "is_searched"), [("config.json", False), ("glove.6B.48d.txt", False), ("sizes.txt", True)]
)
def test_a_width_that_a_pretrained_model_fixes_is_not_searched(file, is_searched):
    script = RATE.replace("args =", "parser.add_argument('--dim', type=int, default=48)\nargs =")
    script += f"open('{file}').read(args.dim)\nprint('val_acc: 0.5')"
    spec, _ = watched(script, files={file: '{"model_type": "bert", "hidden_size": 48}'})
    assert list(spec["initial"][0]) == ["lr"] + ["dim"] * is_searched


def test_an_output_of_an_earlier_step_stays_where_it_is():
    script = """
        import json
        config = json.load(open("c.json"))
        print("val_loss:", config["lr"] * float(open(config["download"]["output_path"]).read()))
    """
    config = {"lr": 0.25, "download": {"output_path": "data.csv"}}
    watched(script, files={"c.json": json.dumps(config), "data.csv": "2"})
    assert first_score() == 0.5
