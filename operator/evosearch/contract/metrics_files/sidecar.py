"""The program beside a trainer on a cluster: `FOLDER WANTED NOTES` prints a follower's messages.

It prints two kinds of line more. `{"start": true}` comes first, also after a restart, when all is told again.
`{"ending": [...], "at": 1.5, "isLast": true}` has the messages that follow if the trainer had ended by then.
It is printed on SIGTERM, and now and then, since a pod with a proxy that never exits sends no SIGTERM.
"""

import copy
import json
import signal
import sys
import time
from pathlib import Path

from evosearch.api.base import Json
from evosearch.contract.metrics_files.follower import Follower, Leftover, leftovers
from evosearch.contract.metrics_files.rows import Wanted

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_ENDINGS = 1, 20


def follow(folder: Path, wanted: Wanted, notes: Path) -> None:
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    follower = Follower(folder, wanted, _noted_leftovers(folder, wanted, notes))
    _say({"start": True})
    ending_due = time.monotonic() + _SECONDS_BETWEEN_ENDINGS
    while True:
        is_last, at = bool(signals), time.time()
        for message in follower.catch_up():
            _say(message)
        if is_last:
            _say({"ending": list(follower.ending()), "at": at, "isLast": True})
            return
        if time.monotonic() >= ending_due:
            _say({"ending": list(copy.deepcopy(follower).ending()), "at": at, "isLast": False})
            ending_due = time.monotonic() + _SECONDS_BETWEEN_ENDINGS
        look_due = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        while not signals and time.monotonic() < look_due:
            time.sleep(0.05)


def _noted_leftovers(folder: Path, wanted: Wanted, notes: Path) -> dict[str, Leftover]:
    """The trainer starts only when the notes exist. They outlast a restart of this container."""
    if not notes.exists():
        draft = notes.with_suffix(".draft")
        draft.write_text(json.dumps(leftovers(folder, wanted)))
        draft.replace(notes)
    return {name: Leftover(*fields) for name, fields in json.loads(notes.read_text()).items()}


def _say(message: Json) -> None:
    print(json.dumps(message), flush=True)


if __name__ == "__main__":
    follow(Path(sys.argv[1]), Wanted(**json.loads(sys.argv[2])), Path(sys.argv[3]))
