"""Whether the trainer_state.json of Hugging Face's Trainer has every evaluation of its training.

The file is written with each checkpoint, and so lacks what was evaluated after the last one. By default that
is the last epoch's evaluation, since the last checkpoint is saved just before it.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from evosearch.contract.metrics_files.rows import Wanted

NAME = "trainer_state.json"


def what_is_missing(path: Path, wanted: Wanted) -> str | None:
    """Call it on the newest such file, once the trainer has ended. The text goes on from the file's name."""
    # Another program may write a file of this name, with other contents.
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        state = json.loads(path.read_bytes())
        if _lacks_the_end(state, wanted):
            return (
                f"was saved at step {state['global_step']}, before the training's last evaluation. Give the"
                " trainer a --save_strategy like its --eval_strategy, or call trainer.save_state() at its"
                " end, or remove trainer.metricsFile so that the log is read."
            )
    return None


def _lacks_the_end(state: Any, wanted: Wanted) -> bool:
    history, saved_at = state["log_history"], state["global_step"]
    scores = {record["step"]: record[wanted.score] for record in history if wanted.score in record}
    is_saved_after_training = any("train_runtime" in record for record in history)
    if is_saved_after_training or wanted.score == "best_metric":
        return False
    control = (state.get("stateful_callbacks") or {}).get("TrainerControl", {}).get("args", {})
    if saved_at < state["max_steps"] and not control.get("should_training_stop"):
        # Where only the best checkpoint is kept, what came after it was worse.
        return not (wanted.takes_the_best and state["best_metric"] in scores.values())
    if not wanted.score.startswith("eval_"):
        return False
    last, interval = max(scores, default=0), state.get("eval_steps") or 1
    is_next_one_later = bool(scores) and last % interval == 0 and saved_at < last + interval
    return last < saved_at and not is_next_one_later
