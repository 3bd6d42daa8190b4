"""States as the Trainer of Transformers 5.27 saves them, for three epochs of four steps."""

import pytest

from tests.unit.contract.metrics_files.following import Following


def state(saved_at, evaluated_at, *closing, stops=None, **fields):
    history = [{"step": step, "epoch": step / 4, "eval_loss": 1 / step} for step in evaluated_at]
    control = {"should_training_stop": saved_at == 12 if stops is None else stops}
    return {
        "best_metric": None,
        "eval_steps": 500,
        "global_step": saved_at,
        "log_history": [*history, *closing],
        "max_steps": 12,
        "stateful_callbacks": {"TrainerControl": {"args": control}},
    } | fields


def fault(folder, *states, **objective):
    following = Following(folder, "**/trainer_state.json", "eval_loss", **objective)
    for position, each in enumerate(states):
        following.write(f"checkpoint-{position}/trainer_state.json", each)
    return following.end().fault


@pytest.mark.parametrize(
    "states",
    [
        [state(12, [4, 8])],
        [state(5, [4]), state(12, [4, 8])],
        [state(12, [4, 8], eval_steps=4)],
        [state(12, [])],
        [state(8, [4, 8], best_metric=1 / 8)],
    ],
    ids=["default saving", "saving by steps", "epochs as long as eval_steps", "one epoch", "saving the best"],
)
def test_a_state_that_lacks_the_last_evaluation_gives_no_score(tmp_path, states):
    message = fault(tmp_path, *states)
    assert "before the training's last evaluation" in message and "--save_strategy" in message


@pytest.mark.parametrize(
    "states",
    [
        [state(4, [4]), state(12, [4, 8, 12])],
        [state(12, [4, 8]), state(12, [4, 8, 12], {"step": 12, "train_runtime": 1})],
        [state(12, [5, 10], eval_steps=5)],
        [state(8, [4, 8], stops=True)],
    ],
    ids=["saving by epochs", "save_state", "evaluating by steps", "its own early stop"],
)
def test_a_whole_state_is_read(tmp_path, states):
    assert fault(tmp_path, *states) is None


def test_the_best_checkpoint_is_enough_for_the_best_score(tmp_path):
    assert fault(tmp_path / "a", state(8, [4, 8], best_metric=1 / 8), aggregate="Best") is None
    assert fault(tmp_path / "b", state(12, [4, 8]), aggregate="Best")
