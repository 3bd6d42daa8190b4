"""Which options are worth tuning, and over what range. Both are guessed from a name and a default."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from evosearch.api.base import Json
from evosearch.api.parameters import Parameter
from evosearch.specfile.init.names import is_a_loss
from evosearch.specfile.init.option import Option

MOST_PARAMETERS = 12
# An option with an unfamiliar name may change the task itself, so it is tuned only to reach this many.
_FEWEST_PARAMETERS = 2
_MOST_CHOICES = 8
_UNFAMILIAR = 3
# BatchNorm fails on a batch of one, which batches of two or three often leave over.
_SMALLEST_BATCH = 4
_NARROWEST = 8


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({'|'.join(words)})\d*($|_)")


# These set the length of a training, its hardware, its records, or the task itself.
_NOT_TUNED = _words(
    r"\w*seed|random_state|n?epochs?|n?iters?|iterations|(max|total|num|n|train|training)_(time)?steps|^steps$",
    r"workers|n?threads?|jobs|n?gpus?|cpus?|devices?|cuda|accelerator|nodes|(local|global|node)_rank|world_size",
    r"port|backend|precision|dtype|timeout|log|logging|logger|wandb|verbose|verbosity|debug|print|version",
    r"bar|interval|every|freq|save|checkpoint|ckpt|resume|callbacks|patience|early_stop\w*|eval|(val|valid|validation|test|dev)(set|size|ratio)?|holdout",
    r"classes|labels|vocab|dataset|task|mode|splits?|[kn]?folds?|samples|limit|id|idx|index|sample_rate|sr",
    r"(in|input|out|output)_(dim|size|features|channels)|obs_dim|action_dim|timesteps",
    r"(max|seq|sequence|context|source|target|answer)_len(gth)?|block_size|(img|image|crop)_size|resolution",
    r"(img|image|input)_(width|height)|train(ing)?_(size|ratio|frac|fraction|rate|percent)|runs|trials",
    r"episodes|top_?[kp]|beam|gen|generate|infer|inference|predict|pred|data|ema",
    r"(primary|main|target|best)_metric|monitor",
)
_TUNED_EVEN_SO = re.compile(r"warmup|per_(device|gpu)_(train_)?batch|min_samples")
_RATE = _words("lr", "learning_rate", "eta")
_SHARE = re.compile(r"drop|momentum|smoothing|(?<!mlp_)ratio$|prob$|fraction|subsample|colsample")
_PENALTY = _words(
    "decay",
    "wd",
    "wdecay",
    "l1",
    "l2",
    "l2reg",
    "reg",
    "regularization",
    "lambda",
    "lamda",
    "alpha",
    "penalty",
    "noise",
)
_WIDTH = re.compile(
    r"hid|width|layer_?size|dim|d_model|d_ff|emb|emsize|units|channels|filters|neurons|(lin|fc|dense)\d"
)
_DEPTH = re.compile(r"layer(?!s?_?(size|dim|width|units|neurons))|depth|blocks")
_BATCH = re.compile(r"batch_?(size|sz)|(^|_)(batch|bsz?)$")
_HEADS = _words("n?heads?")
# These may pass 1, whatever their default.
_FACTOR = re.compile(r"norm|clip|coef|weight$|temp|scale|std|sigma|margin")
_STRENGTH = _words("l1", "l2", "l2reg", "reg", "regularization", "penalty", "c")
_PENALISED_MODEL = re.compile(r"ElasticNet|Lasso|Ridge|(SGD|MLP)(Classifier|Regressor)|NB$")
_FAMILIAR = re.compile(
    r"batch_?size|^(rate|beta\d|batch|c|tau|model|arch|act|kernel)$|(^|_)bsz?$|warmup|optim|sched|activation|gamma|discount"
    r"|clip|coef|grad_norm|estimators|leaves|min_child|min_samples|neighbors|max_features"
)
# The details of a schedule, which often do nothing unless another option turns them on.
_LESSER = _words("(min|final|warmup)_lr", "lr_(min|end)", "^lr_[a-z]+_[a-z]+", "min_scale", "eps", "epsilon")
# These change what a loss measures, so losses under different values do not compare.
_PART_OF_THE_LOSS = re.compile(
    r"smoothing|loss|criterion|margin|temp|lamb?da|^beta$|(^|_)kl|weight$|coef|mask|noise|sigma"
)


class Loader(NamedTuple):
    """One of PyTorch's, as a real run made it."""

    samples: int
    batch_size: int
    drops_last: bool


def parameters_for(
    options: list[Option], metric: str = "", loaders: Collection[Loader] = (), calls: Collection[str] = ()
) -> list[tuple[Option, Json]]:
    """A parameter for each option that can be tuned. `metric` names the score, `calls` the script's."""
    # Attention needs a width that the number of heads divides.
    heads = [o.default for o in options if _HEADS.search(_spelt(o.last_name)) and type(o.default) is int]
    guesses: dict[str, tuple[Option, Json]] = {}
    for option in options:
        changes_the_score = is_a_loss(metric) and _PART_OF_THE_LOSS.search(_spelt(option.last_name))
        parameter = _parameter(_as_a_strength(option, calls), math.lcm(*heads) or 1, loaders)
        if parameter and not changes_the_score:
            guesses.setdefault(parameter["name"], (option, parameter))
    return list(guesses.values())


def most_promising(guesses: list[tuple[Option, Json]]) -> list[tuple[Option, Json]]:
    """Those that a first search tunes, in their own order."""
    ranked = sorted(guesses, key=lambda guess: _unfamiliarity(guess[0]))
    familiar = sum(_unfamiliarity(option) < _UNFAMILIAR for option, _ in ranked)
    kept = ranked[: min(max(familiar, _FEWEST_PARAMETERS), MOST_PARAMETERS)]
    return [guess for guess in guesses if guess in kept]


def count_familiar(options: list[Option]) -> int:
    """How many of them can be tuned, and have a name that is known to matter."""
    return sum(_unfamiliarity(option) < _UNFAMILIAR for option, _ in parameters_for(options))


def _as_a_strength(option: Option, calls: Collection[str]) -> Option:
    """An `alpha` of 0.9 is mostly a share, but scikit-learn's models take it as the weight of a penalty."""
    is_one = option.last_name == "alpha" and option.high is None and any(map(_PENALISED_MODEL.search, calls))
    return replace(option, high=math.inf) if is_one else option


def is_a_rate(option: Option) -> bool:
    return bool(_RATE.search(_spelt(option.last_name))) and type(option.default) is float


def is_a_width(option: Option) -> bool:
    return bool(_WIDTH.search(_spelt(option.last_name))) and type(option.default) is int


def is_tunable(option: Option) -> bool:
    *groups, last = option.name.split(".")
    name = _spelt(".".join([*(group for group in groups if group not in option.variants), last]))
    # In `dataset.batch_size`, the group says nothing of the setting.
    name = re.sub(r"^(data|dataset|task)_", "", name) if "." in option.name else name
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
    if (_RATE.search(name) and not _LESSER.search(name)) or (option.choices and not option.prefix):
        return 0
    if _LESSER.search(name):
        return _UNFAMILIAR
    if re.search(r"batch_?size|weight_decay|dropout", name):
        return 1
    kinds = (_SHARE, _PENALTY, _WIDTH, _DEPTH, _FAMILIAR)
    return 2 if any(kind.search(name) for kind in kinds) else _UNFAMILIAR


def _parameter(option: Option, heads: int, loaders: Collection[Loader]) -> Json | None:
    if not is_tunable(option) or not (guess := _range(option, heads, loaders)):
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


def _range(option: Option, heads: int, loaders: Collection[Loader]) -> Json | None:
    name, default = _spelt(option.last_name), option.default
    # A search cannot leave an option unset, so the default would be lost.
    if option.kind == "bool" or (default is None and not option.is_required):
        return None
    if option.choices:
        values = [value for value in option.choices if value is not None]
        is_text = all(isinstance(value, str) for value in values)
        can_be_passed = is_text or (option.kind != "str" and bool not in map(type, values))
        # A long list is a library's catalogue, of which many entries need more settings or packages.
        is_handy = len(values) > 1 and not (is_text and option.prefix and len(values) > _MOST_CHOICES)
        return {"type": "Choice", "values": values} if can_be_passed and is_handy else None
    if isinstance(default, str) and (_WIDTH.search(name) or "layer" in name):
        return _widths_in_text(default)
    if option.kind not in (None, "int", "float"):
        return None
    if option.takes_several:
        return _layers(default) if _WIDTH.search(name) or "layer" in name else None
    if default is None:
        return {"type": "Real", "min": 1e-5, "max": 0.1, "scale": "Log"} if _RATE.search(name) else None
    if type(default) not in (int, float) or not 0 <= default < 1e15:
        return None
    # Its parser would refuse the fractions that it needs, as under `type=int, default=0.99`.
    if option.kind == "int" and (isinstance(default, float) or (default == 1 and _SHARE.search(name))):
        return None
    sounds_real = any(kind.search(name) for kind in (_RATE, _SHARE, _PENALTY)) and "step" not in name
    if (
        option.kind == "float"
        or isinstance(default, float)
        or (sounds_real and not option.kind and default < 2)
    ):
        return _real(name, default, option.high == math.inf or bool(_STRENGTH.search(name)))
    return _batch_sizes(default, loaders) if _BATCH.search(name) else _integer(name, default, heads)


def _real(name: str, default: float, is_a_strength: bool) -> Json:
    is_rate = _RATE.search(name) and not re.search("decay|gamma|factor", name)
    looks_like_a_share = _SHARE.search(name) or (0.5 <= default < 1 and not is_a_strength)
    is_a_share = looks_like_a_share and not is_rate and not _FACTOR.search(name)
    if is_a_share and 0.9 < default < 1 - 1e-9:
        gap = 1 - default
        return {"type": "Real", "min": round(max(1 - 10 * gap, 0.5), 12), "max": round(1 - gap / 10, 12)}
    if is_a_share and default <= 1:
        if default > 0.5 or (default == 0.5 and "drop" not in name):
            highest = max(0.8 if "drop" in name else 0.99, default)
            return {"type": "Real", "min": round(default / 2, 12), "max": highest}
        usual = 0.99 if "momentum" in name else 0.7 if "drop" in name or default > 0.2 else 0.3
        return {"type": "Real", "min": 0, "max": usual}
    if default == 0:
        # A Log scale cannot reach 0.
        return {"type": "Choice", "values": [0.0, 1e-5, 1e-4, 1e-3, 0.01, 0.1]}
    reach = 4 if _FACTOR.search(name) and default >= 0.1 else 10
    low, high = (float(f"{default * factor:.2g}") for factor in (1 / reach, reach))
    # A step of more than the whole way diverges.
    return {
        "type": "Real",
        "min": low,
        "max": min(high, 1.0) if is_rate and default < 1 else high,
        "scale": "Log",
    }


def _integer(name: str, default: int, heads: int) -> Json | None:
    if default == 0:
        # Anywhere else, 0 stands for "off" or "work it out", and says nothing of the size.
        return {"type": "Integer", "min": 0, "max": 500} if re.search("warmup_(step|iter)", name) else None
    if re.search("channels|dim", name) and default <= 4:  # those of an image, or the classes
        return None
    if _WIDTH.search(name) and (heads > 1 or default % 32 == 0) and default % heads == 0:
        # Heads and groups must divide a width, and rotary positions need each head's share to be even.
        steps = (math.lcm(2 * heads, (default & -default) // 4 or 1), 2 * heads, heads)
        step = next(step for step in steps if default % step == 0)
        return {
            "type": "Integer",
            "min": max(default // 2 // step, 1) * step,
            "max": default * 2,
            "step": step,
        }
    if _DEPTH.search(name) and default > 16 and "max" not in name:
        # Such a depth names one of a few published networks, as in ResNet-50.
        return None
    # The cost of a training grows with the depth, and with the square of the width.
    reach = 2 if _DEPTH.search(name) or (_WIDTH.search(name) and default > 16) else 4
    return {"type": "Integer", "min": max(default // reach, 1), "max": default * reach, "scale": "Log"}


def _batch_sizes(default: int, loaders: Collection[Loader]) -> Json | None:
    """Halves and doubles keep the factors that a script may count on, such as the number of its GPUs."""

    def fits(size: int, loader: Loader) -> bool:
        left, left_by_default = loader.samples % size, loader.samples % default
        if size > loader.samples >= default:
            return False
        # A size such as 100 that leaves no sample over was probably chosen for that.
        must_divide = not left_by_default and default.bit_count() > 1
        return loader.drops_last or (not left if must_divide else left != 1 or left_by_default == 1)

    sizes = [default * quarters // 4 for quarters in (1, 2, 4, 8, 16) if default * quarters % 4 == 0]
    own = [loader for loader in loaders if loader.batch_size == default]
    sizes = [size for size in sizes if size >= min(default, _SMALLEST_BATCH) and size]
    sizes = [size for size in sizes if all(fits(size, loader) for loader in own)]
    return {"type": "Choice", "values": sizes} if len(sizes) > 1 else None


def _widths_in_text(default: str) -> Json | None:
    """As in `--hidden "256,128"`, which the script splits itself."""
    widths = list(map(int, re.findall(r"\d+", default)))
    if not re.fullmatch(r"[\[(]?[\d, -]+[\])]?", default) or min(widths, default=0) < _NARROWEST:
        return None
    halved, doubled = (re.sub(r"\d+", lambda width: str(int(width[0]) * n // 2), default) for n in (1, 4))  # noqa: B023
    return {"type": "Choice", "values": [halved, default, doubled]}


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
