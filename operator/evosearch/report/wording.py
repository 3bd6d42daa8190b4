"""Numbers, times and parameters, written for people."""

from typing import Any

from evosearch.api.base import Json, Parameters
from evosearch.api.finals import Finalist, FinalRun
from evosearch.api.individual import CurvePoint
from evosearch.api.status import Counts
from evosearch.contract.references import spelt


def number(value: float) -> str:
    if abs(value) < 1e15 and (float(value).is_integer() or abs(value) >= 1e5):
        return f"{value:.0f}"
    return f"{value:.5g}"


def with_spread(mean: float, spread: float | None) -> str:
    return number(mean) + ("" if spread is None else f" ± {spread:.2g}")


def score_or_phase(run: FinalRun) -> str:
    return run.phase if run.score is None else number(run.score)


def mean_and_seeds(finalist: Finalist) -> str:
    """As in `0.752 ± 0.0071  (0.747, 0.757, Running)`."""
    mean = "no score" if finalist.score is None else with_spread(finalist.score, finalist.spread)
    return f"{mean}  ({', '.join(map(score_or_phase, finalist.runs))})"


def percent(share: float) -> str:
    """A share that is not whole never reads as 100%."""
    return f"{share if share >= 1 else min(share, 0.99):.0%}"


def score_at_step(point: CurvePoint) -> str:
    return f"{number(point.score)} at step {number(point.step)}"


def duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minute:02d}m"
    if minute:
        return f"{minute}m{second:02d}s"
    return f"{second}s"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def counts_in_words(counts: Counts) -> list[str]:
    """As in `14 succeeded`, for each kind that occurs."""
    words = {"inherited": "from warm start"}
    return [
        counted(count, kind[:-1])
        if kind in ("finals", "duplicates")
        else f"{count:,} {words.get(kind, kind)}"
        for kind, count in counts.to_json().items()
        if count
    ]


def brief(value: Any) -> str:
    """A parameter's or metric's value in a few characters. Of a graph, only the sizes of its nuclei."""
    match value:
        case {"nuclei": list(nuclei)} if all(isinstance(nucleus, dict) for nucleus in nuclei):
            return "+".join(str(nucleus.get("size", "softmax")) for nucleus in nuclei)
    return number(value) if isinstance(value, float) else spelt(value)


def in_one_line(values: Parameters) -> str:
    return " ".join(f"{name}={brief(value)}" for name, value in values.items())


def in_full(parameters: Parameters) -> list[str]:
    """A line for each parameter, and for each nucleus of a graph."""
    lines = []
    for name, value in parameters.items():
        if isinstance(value, dict):
            lines += [f"{name}:", *(f"  {_nucleus(nucleus)}" for nucleus in value["nuclei"])]
        else:
            lines.append(f"{name}: {spelt(value)}")
    return lines


def _nucleus(nucleus: Json) -> str:
    kind = f"{nucleus['size']} sigmoid" if "size" in nucleus else "softmax"
    rate = f"{nucleus['learningRate']:.5f}"
    return f"{nucleus['name']:<8} {kind:>12}   rate {rate}   from {', '.join(nucleus['inputs'])}"
