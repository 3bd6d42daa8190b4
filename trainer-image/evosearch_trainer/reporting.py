"""Tell evosearch a trainer's metrics. This file needs the standard library alone and can be copied as it is.

Each report goes three ways, so that no single outage loses a result: to standard output, to the pod's
termination message and, under `trainer.report: Status`, to the status of the trainer's own Individual.
"""

import atexit
import contextlib
import json
import math
import os
import ssl
import threading
import urllib.request
from pathlib import Path
from typing import SupportsFloat, SupportsInt

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TERMINATION_MESSAGE = Path("/dev/termination-log")
_REQUEST_SECONDS = 5
_EXIT_SECONDS = 1
_CURVE_POINTS, _METRICS = 1000, 64


def report(*, step: SupportsInt | None = None, **metrics: SupportsFloat) -> None:
    """Report metrics, such as `report(accuracy=0.93, step=4)`. The last value of each is the result.

    `step` counts epochs or any other unit of training, and early stopping compares individuals at equal
    steps. The call returns at once and raises nothing; a value that is not a number is left out.
    """
    numbers = {}
    for name, value in {**metrics, "step": step}.items():
        with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):
            numbers[name] = float(value)  # type: ignore[arg-type]
    shown = {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
    with contextlib.suppress(OSError, ValueError):
        print(json.dumps(shown), flush=True)
    _reporter.add(numbers)


class _Reporter:
    """Keeps what has been reported, and sends the newest state from a thread of its own."""

    def __init__(self) -> None:
        self.metrics: dict[str, float] = {}
        self.curve: list[dict[str, float]] = []
        self.extremes: dict[int, tuple[float, float, dict[str, float]]] = {}
        """The highest evaluation under 1 and the lowest under -1: its signed score, step and metrics."""
        self.scores_seen = 0
        self.unsent = False
        self.sender: threading.Thread | None = None
        self.lock = threading.Lock()

    def add(self, numbers: dict[str, float]) -> None:
        step = numbers.pop("step", numbers.get("epoch", math.nan))
        score = numbers.get(os.environ.get("EVOSEARCH_METRIC", ""))
        with self.lock:
            self.metrics |= numbers
            if score is not None:
                self.scores_seen += 1
                self.add_evaluation(step if math.isfinite(step) else self.scores_seen, score)
            with contextlib.suppress(OSError):
                if _TERMINATION_MESSAGE.exists():
                    _TERMINATION_MESSAGE.write_text(json.dumps(self.metrics))
            self.unsent = True
            if self.sender is None and "EVOSEARCH_STATUS_PATH" in os.environ:
                self.sender = threading.Thread(target=self.send, daemon=True)
                self.sender.start()

    def add_evaluation(self, step: float, score: float) -> None:
        if not math.isfinite(score):
            return
        for sign in (1, -1):
            if sign not in self.extremes or sign * score > self.extremes[sign][0]:
                finite = [(name, value) for name, value in self.metrics.items() if math.isfinite(value)]
                self.extremes[sign] = sign * score, step, dict(finite[:_METRICS])
        if len(self.curve) >= _CURVE_POINTS:
            kept = {step for _, step, _ in self.extremes.values()}
            self.curve = [p for place, p in enumerate(self.curve) if place % 2 == 0 or p["step"] in kept]
            del self.curve[: -_CURVE_POINTS + 1]
        self.curve.append({"step": step, "score": score})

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
            state = {
                "job": os.environ.get("EVOSEARCH_JOB", ""),
                # JSON has no NaN, and null removes the value reported before it.
                "metrics": {name: v if math.isfinite(v) else None for name, v in self.metrics.items()},
                "curve": self.curve,
                "extremes": [{"step": step, "metrics": m} for _, step, m in self.extremes.values()],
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
