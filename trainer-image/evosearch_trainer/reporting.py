"""Tell evosearch a trainer's metrics. This file needs the standard library alone and can be copied as it is.

Each report goes three ways, so that no single outage loses a result: to standard output, to the pod's
termination message and, under `trainer.report: Status`, to the status of the trainer's own Individual.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import math
import os
import re
import ssl
import threading
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import SupportsFloat, SupportsInt

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TERMINATION_MESSAGE = Path("/dev/termination-log")
_REQUEST_SECONDS = 5
_EXIT_SECONDS = 1
_CURVE_POINTS, _METRICS, _DEEPEST, _STEPS_NOT_FINITE = 1000, 64, 7, 64
# The names that count a training's progress, by kind. Where several could be the step, the earlier one is.
_COUNTERS = {
    "epoch": r"epoch(_(num|idx|id))?|ep",
    "global_step": r"global[_ ]?steps?|(num_)?updates?|total[_ ](time)?steps",
    "step": r"step",
    "iteration": r"iter(ation)?|itr",
    "round": r"round|episode",
}
_COUNTER_PREFIX = r"((cur|current|train|training|trainer)[_/])?"


def report(*, step: SupportsInt | None = None, **metrics: SupportsFloat | Mapping[str, object]) -> None:
    """Report metrics, such as `report(accuracy=0.93, step=4)`. The last value of each is the result.

    `step` counts epochs or any other unit of training, and early stopping compares individuals at equal
    steps. `val={"loss": 0.2}` is the metric `val/loss`. The call returns at once and raises nothing; a value
    that is not a number is left out.
    """
    numbers = _numbers_in({**metrics, "step": step})
    score_name = os.environ.get("EVOSEARCH_METRIC", "")
    nested = [name for name in numbers if name.endswith(f"/{score_name}") and name not in metrics]
    if len(nested) == 1:
        numbers.setdefault(score_name, numbers[nested[0]])
    shown = {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
    with contextlib.suppress(OSError, ValueError):
        print(json.dumps(shown), flush=True)
    _reporter.add(numbers, numbers.get(score_name))


def _numbers_in(values: Mapping[str, object], prefix: str = "") -> dict[str, float]:
    numbers = {}
    for name, value in values.items():
        if isinstance(value, Mapping) and prefix.count("/") < _DEEPEST:
            numbers.update(_numbers_in(value, f"{prefix}{name}/"))
        else:
            with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):
                numbers[f"{prefix}{name}"] = float(value)  # type: ignore[arg-type]
    return numbers


class _Steps:
    """Finds each score's step, by the rules that evosearch applies to the printed lines."""

    def __init__(self, name: str | None) -> None:
        """`name` is the search's `objective.step`."""
        self.name = name
        self.chosen = "count" if name == "" else None
        self.latest: dict[str, float] = {}
        """By kind, with the steps of earlier epochs added. The one that was reported last comes last."""
        self.carried: dict[str, float] = {}
        self.epoch_of: dict[str, float] = {}
        self.first: dict[str, float] | None = None
        """The counters of the first score, while it is not known which of them is the step."""
        self.prefers_step = False

    def note(self, numbers: dict[str, float], has_score: bool) -> list[str]:
        """Returns the kinds of counter among the numbers."""
        own = {
            kind: value
            for name, value in numbers.items()
            if (kind := self.kind_of(name)) and 0 <= value < math.inf
        }
        epoch = own.get("epoch", self.latest.get("epoch", math.nan))
        for kind, value in own.items():
            carried = self.carried.get(kind, 0)
            before = self.latest.pop(kind, value) - carried
            starts_again = value < before or (value == before and has_score and not self.chosen)
            if kind != "epoch" and epoch > self.epoch_of.get(kind, math.nan) and starts_again:
                carried = self.carried[kind] = carried + before + (value == 0)
            self.latest[kind], self.epoch_of[kind] = carried + value, epoch
        return list(own)

    def kind_of(self, name: str) -> str | None:
        if self.name:
            return "named" if name.lower() == self.name.lower() else None
        kinds = (
            k
            for k, spelling in _COUNTERS.items()
            if re.fullmatch(f"{_COUNTER_PREFIX}({spelling})", name.lower())
        )
        return next(kinds, None)

    def choose(self, own: list[str], is_new_score: bool) -> None:
        """At a score. The first decides if it came with one counter, and else the next shows which moves."""
        kinds = [kind for kind in ["named", *_COUNTERS] if kind in self.latest]
        if self.first is None:
            kinds = [kind for kind in kinds if not own or kind in own or kind == "epoch"]
            self.first = {kind: self.latest[kind] for kind in kinds}
            self.prefers_step = "step" in kinds and ("step" in own or list(self.latest)[-1] == "step")
            if (own or "named" in kinds) and (len(kinds) == 1 or "epoch" not in kinds):
                self.chosen = kinds[0]
        elif moved := [kind for kind in kinds if self.latest[kind] != self.first.get(kind)]:
            is_step = self.prefers_step and "step" in moved and "step" not in self.carried
            self.chosen = (
                "step" if is_step else next((kind for kind in moved if kind in self.first), moved[0])
            )
        elif is_new_score:
            self.chosen = "count" if not own else "step" if self.prefers_step else kinds[0]


class _Extreme:
    def __init__(
        self, score: float, step: float, place: int, metrics: dict[str, float], settled: set[str]
    ) -> None:
        """`place` counts the scores, and `settled` are the metrics that no later value replaces."""
        self.score, self.step, self.place, self.metrics, self.settled = score, step, place, metrics, settled

    def as_json(self) -> dict[str, object]:
        finite = [(name, value) for name, value in self.metrics.items() if math.isfinite(value)]
        return {"step": self.step, "metrics": dict(finite[:_METRICS])}


class _Reporter:
    """Keeps what has been reported, and sends the newest state from a thread of its own."""

    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}
        self.steps = _Steps(os.environ.get("EVOSEARCH_STEP"))
        self.first_score = math.nan
        self.curve: list[dict[str, float]] = []
        self.extremes: dict[int, _Extreme] = {}
        """The highest evaluation under 1, and the lowest under -1."""
        self.trailing: set[str] = set()
        """Metrics that this trainer reports after the score that they go with."""
        self.steps_not_finite: list[float] = []
        self.scores_seen = 0
        self.unsent = False
        self.sender: threading.Thread | None = None
        self.lock = threading.Lock()

    def add(self, numbers: dict[str, float], score: float | None) -> None:
        with self.lock:
            own = self.steps.note(numbers, score is not None)
            numbers.pop("step", None)
            if score is None and self.scores_seen:
                self.trailing |= numbers.keys() - self.metrics.keys()
            self.metrics |= numbers
            if score is None:
                self.add_beside_score(numbers, own)
            else:
                self.add_evaluation(score, numbers, own)
            with contextlib.suppress(OSError):
                if _TERMINATION_MESSAGE.exists():
                    _TERMINATION_MESSAGE.write_text(json.dumps(self.metrics))
            self.unsent = True
            is_first_node = os.environ.get("NODE_RANK", "0") == "0"
            if self.sender is None and "EVOSEARCH_STATUS_PATH" in os.environ and is_first_node:
                self.sender = threading.Thread(target=self.send, daemon=True)
                self.sender.start()

    def add_evaluation(self, score: float, numbers: dict[str, float], own: list[str]) -> None:
        steps = self.steps
        self.scores_seen += 1
        if self.scores_seen == 1:
            self.first_score = score
        if not steps.chosen:
            steps.choose(own, is_new_score=repr(score) != repr(self.first_score))
            if steps.chosen and self.scores_seen > 1:
                self.place_first_score()
        step = steps.latest.get(steps.chosen or "", self.scores_seen)
        if not math.isfinite(score):
            self.steps_not_finite = [*self.steps_not_finite, step][-_STEPS_NOT_FINITE:]
            return
        self.steps_not_finite = []
        for sign in (1, -1):
            if sign not in self.extremes or sign * score > sign * self.extremes[sign].score:
                self.extremes[sign] = _Extreme(
                    score, step, self.scores_seen, dict(self.metrics), set(numbers)
                )
        if len(self.curve) >= _CURVE_POINTS:
            kept = {extreme.step for extreme in self.extremes.values()}
            self.curve = [p for place, p in enumerate(self.curve) if place % 2 == 0 or p["step"] in kept]
            del self.curve[: -_CURVE_POINTS + 1]
        self.curve.append({"step": step, "score": score})

    def place_first_score(self) -> None:
        """It was counted until the step was chosen. Without such a step, it came before training began."""
        if self.steps.chosen == "count":
            return
        step = (self.steps.first or {}).get(self.steps.chosen or "")
        self.curve = [] if step is None else [{**point, "step": step} for point in self.curve[:1]]
        for extreme in self.extremes.values():
            extreme.step = step or 0

    def add_beside_score(self, numbers: dict[str, float], own: list[str]) -> None:
        """They go with the score of their step, or without one as they did at the first score."""
        step = self.steps.latest[self.steps.chosen] if self.steps.chosen in own else None
        for extreme in self.extremes.values():
            names = numbers.keys() - extreme.settled
            if step is None and extreme.place == self.scores_seen:
                names &= self.trailing
                extreme.settled |= names
            elif step != extreme.step:
                continue
            extreme.metrics |= {name: numbers[name] for name in names}

    def send(self) -> None:
        while body := self.take_unsent():
            # The next report repeats everything, and the termination message holds the last.
            with contextlib.suppress(Exception):
                _patch_status(body)

    def take_unsent(self) -> bytes | None:
        with self.lock:
            if not self.unsent:
                self.sender = None
                return None
            self.unsent = False
            step_is_open = not self.steps.chosen and (self.steps.first or self.steps.name)
            state = {
                "job": os.environ.get("EVOSEARCH_JOB", ""),
                # JSON has no NaN, and null removes the value reported before it.
                "metrics": {name: v if math.isfinite(v) else None for name, v in self.metrics.items()},
                "curve": [] if step_is_open else self.curve,
                "extremes": [extreme.as_json() for extreme in self.extremes.values()],
                "stepsNotFinite": self.steps_not_finite,
            }
            return json.dumps({"status": {"report": state}}).encode()

    def flush(self) -> None:
        if sender := self.sender:
            sender.join(_EXIT_SECONDS)


def _patch_status(body: bytes) -> None:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    request = urllib.request.Request(
        f"https://{address}{os.environ['EVOSEARCH_STATUS_PATH']}",
        data=body,
        method="PATCH",
        headers={
            "Authorization": f"Bearer {(_ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json",
        },
    )
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=_ACCOUNT / "ca.crt"))
    # A proxy set for downloads cannot reach the API server, and must not see the token.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
    opener.open(request, timeout=_REQUEST_SECONDS).close()


_reporter = _Reporter()
atexit.register(_reporter.flush)
