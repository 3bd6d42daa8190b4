"""The metric, its direction and the ranges."""

from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evosearch.specfile.init.option import Option
from evosearch.specfile.init.ranges import Loader, parameters_for
from tests.unit.cli.commands import evosearch
from tests.unit.init.projects import init, spec_for, write

OPTION = "parser.add_argument('--lr', type=float, default=0.1)\n"
KERAS = "import keras\nmodel.compile(loss='mse', metrics={})\nmodel.fit(x, y, validation_split=0.1)"
TRAINER = (
    "import transformers\ndef score(p): return {'f1': 1}\nTrainer(eval_dataset=d, compute_metrics=score)"
)


@pytest.mark.parametrize(
    ("script", "metric", "direction"),
    [
        ("print(f'train_acc={a} val_wer={b}')", "val_wer", "Minimize"),
        ("print(f'{val_perplexity=:.2f}')", "val_perplexity", "Minimize"),
        ("print('train loss: %.3f val loss: %.3f' % (a, b))", "val loss", "Minimize"),
        ("print('Test accuracy:', a)", "Test accuracy", "Maximize"),
        ("log.info('loss_val: {:.3f} acc_val: {:.3f}'.format(a, b))", "acc_val", "Maximize"),
        ("row = {'epoch': 1, 'val/rmse': a}\nprint(json.dumps(row))", "val/rmse", "Minimize"),
        ("print('Error:', e)\nprint(f'mean_reward={r}')", "mean_reward", "Maximize"),
        ("print(f'neg_log_loss={r}')", "neg_log_loss", "Maximize"),
        ("print(f'Fold {k} val accuracy: {a}')\nprint(f'Mean CV accuracy: {m}')", "accuracy", "Maximize"),
        (KERAS.format("['accuracy']"), "val_accuracy", "Maximize"),
        (KERAS.format("[]"), "val_loss", "Minimize"),
        (TRAINER, "eval_f1", "Maximize"),
    ],
)
def test_the_metric_and_its_direction(script, metric, direction):
    spec, warnings = spec_for(OPTION + script)
    assert spec["objective"] == {"metric": metric} and "warning" not in warnings
    assert f"{direction.lower()}s {metric}" in evosearch("validate", "search.yaml").out


@pytest.mark.parametrize("printed", ["f'step {i}: train loss {a:.4f}, val loss {b:.4f}'", "'val loss', b"])
def test_a_score_after_a_mere_space_is_read(printed):
    spec_for(f"{OPTION}print({printed})")
    write({"train.log": "step 5: train loss 1.2500, val loss 1.7500\n"})
    outcome = evosearch("validate", "search.yaml", "--log", "train.log")
    assert outcome.code == 0 and "1.75" in outcome.out


def test_single_episodes_are_averaged():
    spec, _ = spec_for(OPTION + "print(f'global_step={step}, episodic_return={r}')")
    assert spec["objective"] == {"metric": "episodic_return", "aggregate": "Mean", "window": 20}


def test_a_score_that_goes_only_to_a_logger():
    script = "import lightning\nself.log('val_loss', loss)"
    assert "val_loss does not seem to be printed" in spec_for(OPTION + script)[1]


def test_neither_a_metric_nor_a_direction_is_invented():
    assert "--run" in init(OPTION + "print('computing the loss', end='')\nprint(result)").err
    assert "spec.objective" in evosearch("validate", "search.yaml").err
    file = Path("search.yaml")
    file.write_text(file.read_text().replace("metric:", "metric: rmse"))
    assert "minimizes rmse" in evosearch("validate", "search.yaml").out


def test_an_option_that_the_script_always_overwrites_is_not_searched():
    sizes = "".join(f"parser.add_argument('--{name}', type=int, default=8)\n" for name in ("bs", "hidden"))
    changes = "args.bs = 4 * args.steps\nargs.lr = args.lr * 2\nif args.debug:\n  args.hidden = 1\n"
    spec, warnings = spec_for(OPTION + sizes + changes)
    assert list(spec["initial"][0]) == ["lr", "hidden"] and "not searched: bs" in warnings


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(["lr", "dropout", "momentum", "weight_decay", "gamma", "warmup_steps", "d_model", "x"]),
    st.integers(1, 10**6) | st.just(0.0) | st.floats(1e-12, 1e6) | st.floats(0.5, 1.0),
    st.booleans(),
)
def test_a_range_holds_its_default_and_something_else(name, default, is_typed):
    option = Option(name, default, type(default).__name__ if is_typed else None)
    assume(not (name in ("dropout", "momentum") and default == 1 and option.kind == "int"))
    [(_, parameter)] = parameters_for([option, Option("n_heads", 4, "int")])
    values = parameter.get("values") or [parameter["min"], parameter["max"]]
    assert min(values) <= default <= max(values) and min(values) < max(values)
    assert (default - values[0]) % parameter["step"] == 0 if "step" in parameter else True
    assert parameter["type"] == "Integer" or option.kind != "int"


def test_of_very_many_options_the_familiar_ones_are_kept():
    names = ["horizon", "lr-noise-std", *(f"width{n}" for n in range(20))]
    others = "".join(f"parser.add_argument('--{name}', type=int, default=3)\n" for name in names)
    spec, warnings = spec_for(others + OPTION)
    assert (
        len(spec["parameters"]) == 12
        and "lr" in spec["initial"][0]
        and "horizon, lr-noise-std, width11" in warnings
    )


@pytest.mark.parametrize("name", ["batch_size", "train-batchSize", "bs"])
@pytest.mark.parametrize(("default", "least"), [(1, 1), (2, 2), (5, 5), (64, 16)])
def test_a_batch_is_never_made_too_small_for_batch_norm(name, default, least):
    assert parameters_for([Option(name, default, "int")])[0][1]["values"][0] == least


@pytest.mark.parametrize(
    ("loader", "sizes"),
    [
        (Loader(1000, 100, False), [25, 50, 100, 200]),
        (Loader(129, 48, False), [12, 24, 48, 96]),
        (Loader(97, 20, False), [5, 10, 20, 40, 80]),
        (Loader(161, 64, False), [64, 128]),
        (Loader(161, 64, True), [16, 32, 64, 128]),
    ],
)
def test_a_batch_fits_into_the_data_and_leaves_no_single_sample(loader, sizes):
    assert (
        parameters_for([Option("batch_size", loader.batch_size, "int")], "", [loader])[0][1]["values"]
        == sizes
    )


def test_widths_in_a_text_are_halved_and_doubled():
    assert parameters_for([Option("layers", "[64,32]", "str")])[0][1]["values"] == [
        "[32,16]",
        "[64,32]",
        "[128,64]",
    ]


@pytest.mark.parametrize(
    ("name", "default", "is_tuned"),
    [("valset_ratio", 0.2, False), ("label_dim", 3, False), ("layer_size", 500, True)],
)
def test_a_width_is_tuned_but_no_split_and_no_number_of_classes(name, default, is_tuned):
    assert bool(parameters_for([Option(name, default)])) == is_tuned


@pytest.mark.parametrize(("name", "default"), [("gamma", 0.99), ("subsample", 1), ("dropout", 1)])
def test_a_fraction_that_is_declared_an_integer_is_left_alone(name, default):
    assert parameters_for([Option(name, default, "int")]) == []


@pytest.mark.parametrize(("default", "highest"), [(0.01, 0.1), (0.5, 1), (1.0, 10)])
def test_a_rate_passes_1_only_if_its_default_reaches_it(default, highest):
    assert parameters_for([Option("eta", default, "float")])[0][1]["max"] == highest


@pytest.mark.parametrize(("name", "is_tuned"), [("primary_metric", False), ("distance_metric", True)])
def test_the_choice_of_the_score_is_not_tuned(name, is_tuned):
    assert bool(parameters_for([Option(name, "a", "str", ["a", "b"])])) == is_tuned
