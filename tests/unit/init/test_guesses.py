"""The metric, its direction and the ranges."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.specfile.init.option import Option
from evosearch.specfile.init.ranges import parameters_for
from tests.unit.cli.commands import evosearch
from tests.unit.init.projects import spec_for, write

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
        (KERAS.format("['accuracy']"), "val_accuracy", "Maximize"),
        (KERAS.format("[]"), "val_loss", "Minimize"),
        (TRAINER, "eval_f1", "Maximize"),
    ],
)
def test_the_metric_and_its_direction(script, metric, direction):
    spec, warnings = spec_for(OPTION + script)
    assert spec["objective"] == {"metric": metric, "direction": direction} and "warning" not in warnings


@pytest.mark.parametrize("printed", ["f'step {i}: train loss {a:.4f}, val loss {b:.4f}'", "'val loss', b"])
def test_a_score_after_a_mere_space_gets_a_pattern(printed):
    spec_for(f"{OPTION}print({printed})")
    write({"train.log": "step 5: train loss 1.2500, val loss 1.7500\n"})
    outcome = evosearch("validate", "search.yaml", "--log", "train.log")
    assert outcome.code == 0 and "1.75" in outcome.out


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("print('computing the loss', end='')\nprint(result)", "no printed score was found"),
        ("import lightning\nself.log('val_loss', loss)", "val_loss does not seem to be printed"),
    ],
)
def test_a_script_that_prints_no_score(script, warning):
    assert warning in spec_for(OPTION + script)[1]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(["lr", "dropout", "momentum", "weight_decay", "gamma", "warmup_steps", "d_model", "x"]),
    st.integers(0, 10**6) | st.just(0.0) | st.floats(1e-12, 1e6) | st.floats(0.5, 1.0),
    st.booleans(),
)
def test_a_range_holds_its_default_and_something_else(name, default, is_typed):
    option = Option(name, default, type(default).__name__ if is_typed else None)
    [(_, parameter)] = parameters_for([option, Option("n_heads", 4, "int")])
    values = parameter.get("values") or [parameter["min"], parameter["max"]]
    assert min(values) <= default <= max(values) and min(values) < max(values)
    assert (default - values[0]) % parameter["step"] == 0 if "step" in parameter else True
    assert parameter["type"] == "Integer" or option.kind != "int"


def test_of_very_many_options_the_familiar_ones_are_kept():
    others = "".join(f"parser.add_argument('--k{n}', type=int, default=3)\n" for n in range(20))
    spec, warnings = spec_for(others + OPTION)
    assert len(spec["parameters"]) == 12 and "lr" in spec["initial"][0] and "k19" in warnings
