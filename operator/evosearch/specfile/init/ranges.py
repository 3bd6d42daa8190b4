"""Which options are worth tuning, and over what range. Both are guessed from a name and a default."""

import math
import re
from typing import Any

from evosearch.api.base import Json
from evosearch.api.parameters import Parameter
from evosearch.specfile.init.option import Option

MOST_PARAMETERS = 12


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({'|'.join(words)})\d*($|_)")


# These set the length of a training, its hardware, its records, or the task itself.
_NOT_TUNED = _words(
    r"\w*seed|random_state|n?epochs?|n?iters?|iterations|(max|total|num|n|train|training)_(time)?steps|^steps$",
    r"workers|threads|jobs|n?gpus?|cpus?|devices?|cuda|accelerator|nodes|(local|global|node)_rank|world_size",
    r"port|backend|precision|dtype|timeout|log|logging|logger|wandb|verbose|verbosity|debug|print|version",
    r"bar|interval|every|freq|save|checkpoint|ckpt|resume|callbacks|patience|eval|val|valid|validation|test",
    r"classes|labels|vocab|dataset|task|mode|splits?|k?folds?|samples|limit|id|idx|index|sample_rate|sr",
    r"(in|input|out|output)_(dim|size|features|channels)|obs_dim|action_dim|timesteps",
    r"(max|seq|sequence|context|source|target|answer)_len(gth)?|block_size|(img|image|crop)_size|resolution",
)
_TUNED_EVEN_SO = re.compile(r"warmup|per_(device|gpu)_(train_)?batch|min_samples")
_RATE = _words("lr", "learning_rate", "eta")
_SHARE = re.compile(r"drop|momentum|smoothing|ratio$|prob$|fraction|subsample|colsample")
_PENALTY = _words("decay", "wd", "l1", "l2", "reg", "regularization", "lambda", "alpha", "penalty", "noise")
_WIDTH = re.compile(r"hidden|width|dim|d_model|embed|embd|units|channels|filters")
_HEADS = _words("n?heads?")
_FAMILIAR = re.compile(r"batch_size|warmup|layers|depth|optim|sched|^model$|activation")


def parameters_for(options: list[Option]) -> list[tuple[Option, Json]]:
    """Those with familiar names first, if there are too many."""
    # Attention needs a width that the number of heads divides.
    heads = [o.default for o in options if _HEADS.search(_spelt(o.last_name)) and type(o.default) is int]
    guesses: dict[str, tuple[Option, Json]] = {}
    for option in options:
        if (parameter := _parameter(option, math.lcm(*heads) or 1)) is not None:
            guesses.setdefault(parameter["name"], (option, parameter))
    found = list(guesses.values())
    if len(found) > MOST_PARAMETERS:
        found.sort(key=lambda guess: _unfamiliarity(guess[0]))
    return found


def is_tunable(option: Option) -> bool:
    name = _spelt(option.name)
    # In `dataset.batch_size`, the group says nothing of the setting.
    name = re.sub(r"^(dataset|task)_", "", name) if "." in option.name else name
    return bool(_TUNED_EVEN_SO.search(name)) or not (_NOT_TUNED.search(name) or _HEADS.search(name))


def holds(parameter: Json, default: Any) -> bool:
    if parameter["type"] == "Choice":
        return default in parameter["values"]
    return default is not None


def _spelt(name: str) -> str:
    """`max_epochs` for `maxEpochs`, `max-epochs` and `max.epochs`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-./]", "_", name).lower()


def _unfamiliarity(option: Option) -> int:
    name = _spelt(option.last_name)
    # Others may depend on a choice, so it must not be the one that is left out.
    if _RATE.search(name) or (option.choices and not option.prefix):
        return 0
    return 1 if any(kind.search(name) for kind in (_SHARE, _PENALTY, _WIDTH, _FAMILIAR)) else 2


def _parameter(option: Option, heads: int) -> Json | None:
    if not is_tunable(option) or not (guess := _range(option, heads)):
        return None
    name = re.sub(r"[^\w.-]", "_", option.name, flags=re.ASCII)[-62:]
    parameter = {"name": re.sub(r"^(?![A-Za-z_])", "_", name)} | _within_bounds(guess, option)
    if option.when:
        parameter["when"] = option.when
    try:
        Parameter.model_validate(parameter)
    except ValueError:
        return None
    return parameter


def _range(option: Option, heads: int) -> Json | None:
    name, default = _spelt(option.last_name), option.default
    # A search cannot leave an option unset, so the default would be lost.
    if option.kind == "bool" or (default is None and not option.is_required):
        return None
    if option.choices:
        values = [value for value in option.choices if value is not None]
        is_text = all(isinstance(value, str) for value in values)
        can_be_passed = is_text or (option.kind != "str" and bool not in map(type, values))
        return {"type": "Choice", "values": values} if can_be_passed and len(values) > 1 else None
    if option.kind not in (None, "int", "float"):
        return None
    if option.takes_several:
        return _layers(default) if _WIDTH.search(name) or "layer" in name else None
    if default is None:
        return {"type": "Real", "min": 1e-5, "max": 0.1, "scale": "Log"} if _RATE.search(name) else None
    if type(default) not in (int, float) or not 0 <= default < 1e15:
        return None
    sounds_real = any(kind.search(name) for kind in (_RATE, _SHARE, _PENALTY)) and "step" not in name
    if (
        option.kind == "float"
        or isinstance(default, float)
        or (sounds_real and not option.kind and default < 2)
    ):
        return _real(name, default)
    return _integer(name, default, heads)


def _real(name: str, default: float) -> Json:
    is_rate = _RATE.search(name) and not re.search("decay|gamma|factor", name)
    if not is_rate and 0.9 < default < 1 - 1e-9:
        gap = 1 - default
        return {"type": "Real", "min": round(1 - 10 * gap, 12), "max": round(1 - gap / 10, 12)}
    if not is_rate and default <= 1 and (_SHARE.search(name) or 0.5 <= default < 1):
        if default == 1:
            return {"type": "Real", "min": 0.5, "max": 1}
        usual = (
            0.99 if default > 0.5 or "momentum" in name else 0.7 if "drop" in name or default > 0.2 else 0.3
        )
        return {"type": "Real", "min": 0, "max": max(usual, default)}
    if default == 0:
        # A Log scale cannot reach 0.
        return {"type": "Choice", "values": [0.0, 1e-5, 1e-4, 1e-3, 0.01, 0.1]}
    low, high = (float(f"{default * factor:.2g}") for factor in (0.1, 10))
    return {"type": "Real", "min": low, "max": high, "scale": "Log"}


def _integer(name: str, default: int, heads: int) -> Json:
    if default == 0:
        return {"type": "Integer", "min": 0, "max": 500 if re.search("warmup_(step|iter)", name) else 5}
    if heads > 1 and _WIDTH.search(name) and default % heads == 0:
        # Rotary positions also need each head's share to be even.
        step = 2 * heads if default % (2 * heads) == 0 else heads
        return {
            "type": "Integer",
            "min": max(default // 2 // step, 1) * step,
            "max": default * 2,
            "step": step,
        }
    return {"type": "Integer", "min": max(default // 4, 1), "max": default * 4, "scale": "Log"}


def _layers(default: Any) -> Json | None:
    if not isinstance(default, list | tuple) or not default or set(map(type, default)) != {int}:
        return None
    sizes = sorted({*default, max(min(default) // 2, 1), max(default) * 2})
    return {"type": "Sequence", "values": sizes, "maxLength": len(default) + 1}


def _within_bounds(guess: Json, option: Option) -> Json:
    low = option.low if isinstance(option.low, int | float) else -math.inf
    high = option.high if isinstance(option.high, int | float) else math.inf
    if "min" in guess:
        return guess | {"min": max(guess["min"], low), "max": min(guess["max"], high)}
    return guess | {"values": [v for v in guess["values"] if isinstance(v, str) or low <= v <= high]}
