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
import ssl
import sys
import threading
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, SupportsFloat, SupportsInt

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_TERMINATION_MESSAGE = Path("/dev/termination-log")
_REQUEST_SECONDS = 5
_EXIT_SECONDS = 1
_MOST_RECORDS, _MOST_CHARACTERS, _DEEPEST = 1000, 200_000, 7
# How many records on each side of a score that is kept may hold its step or its other metrics.
_BESIDE, _BESIDE_EXTREMES = 1, 4


def report(*, step: SupportsInt | None = None, **metrics: SupportsFloat | Mapping[str, object]) -> None:
    """Report metrics, such as `report(accuracy=0.93, step=4)`. The last value of each is the result.

    `step` counts epochs or any other unit of training, and early stopping compares individuals at equal
    steps. `val={"loss": 0.2}` is the metric `val/loss`. The call returns at once and raises nothing; a value
    that is not a number is left out.
    """
    _reporter.add(_numbers_in({**metrics, "step": step}))


def _numbers_in(values: Mapping[str, object], depth: int = 0) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, Mapping) and depth < _DEEPEST:
            numbers[str(name)] = _numbers_in(value, depth + 1)
        else:
            with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):
                number = float(value)  # type: ignore[arg-type]
                numbers[str(name)] = int(number) if number.is_integer() else number
    return numbers


def _leaves(record: dict[str, Any], prefix: str = "") -> dict[str, float]:
    leaves: dict[str, float] = {}
    for name, value in record.items():
        leaves.update(
            _leaves(value, f"{prefix}{name}/") if isinstance(value, dict) else {prefix + name: value}
        )
    return leaves


class _Reporter:
    """Keeps what has been reported, and sends the newest state from a thread of its own.

    The records go out as they came. evosearch finds their steps, by the rule that it applies to every route.
    """

    def __init__(self) -> None:
        self.number = 0
        self.latest: dict[str, Any] = {}
        self.records: list[tuple[dict[str, Any], float | None]] = []
        """Each with its score, if it has one."""
        self.characters = 0
        self.unsent = False
        self.sender: threading.Thread | None = None
        self.lock = threading.Lock()

    def add(self, record: dict[str, Any]) -> None:
        leaves, name = _leaves(record), os.environ.get("EVOSEARCH_METRIC", "")
        nested = [path for path in leaves if path.endswith(f"/{name}") and path not in record]
        score = leaves.get(nested[0] if len(nested) == 1 and name not in leaves else name)
        with self.lock:
            self.number += 1
            line = json.dumps({"evosearch": self.number, **record})
            # One write, so that the lines of several processes do not mix.
            with contextlib.suppress(OSError, ValueError, AttributeError):
                sys.stdout.write(line + "\n")
                sys.stdout.flush()
            self.latest.update(leaves if score is None else {**leaves, name: score})
            with contextlib.suppress(OSError):
                if _TERMINATION_MESSAGE.exists():
                    _TERMINATION_MESSAGE.write_text(json.dumps({"evosearch": self.number, **self.latest}))
            if "EVOSEARCH_STATUS_PATH" not in os.environ or os.environ.get("NODE_RANK", "0") != "0":
                return
            self.records.append((record, score))
            self.characters += len(line)
            if len(self.records) > _MOST_RECORDS or self.characters > _MOST_CHARACTERS:
                self.thin()
            self.unsent = True
            if self.sender is None:
                self.sender = threading.Thread(target=self.send, daemon=True)
                self.sender.start()

    def thin(self) -> None:
        """Keep the first, the latest, the highest and the lowest scores, and some of the others."""
        records, size = self.records, len(self.records)
        scored = [place for place, (_, score) in enumerate(records) if score is not None]
        scores = {place: s for place in scored if (s := records[place][1]) is not None and math.isfinite(s)}
        extremes = [pick(scores, key=scores.__getitem__) for pick in (max, min) if scores]
        kept = set(range(size - size // 4, size))
        for places, reach in (
            (scored[:: 1 + 6 * len(scored) // size], _BESIDE),
            (scored[:2] + scored[-1:] + extremes, _BESIDE_EXTREMES),
        ):
            kept.update(near for place in places for near in range(place - reach, place + reach + 1))
        self.records, skipped = [], 0
        for place, (record, score) in enumerate(records):
            skipped += record.pop("evosearchSkipped", 0)
            if place in kept:
                self.records.append(({**record, "evosearchSkipped": skipped} if skipped else record, score))
            skipped = 0 if place in kept else skipped + (score is not None)
        self.characters = len(json.dumps(self.records))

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
                "metrics": {name: v if math.isfinite(v) else None for name, v in self.latest.items()},
                "records": [json.dumps(record) for record, _ in self.records],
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
