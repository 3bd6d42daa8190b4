"""A folder that a test writes to as a trainer would, and what is read from it."""

import itertools
import json
import os
from pathlib import Path

from evosearch.contract.metrics_files.follower import Follower, leftovers
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.metrics_files.rows import Wanted
from tests.builders import spec

# simple-values was written by tensorboardX, and the others by tensorboard.summary.Writer.
SAMPLES = Path(__file__).parent / "samples"
_ticks = itertools.count(1)


def write(path, content):
    """Each write is later than the last, however coarse the file system's clock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    os.utime(path, (0, next(_ticks)))


class Following:
    def __init__(self, folder, glob, metric="val_loss", **objective):
        trainer = {"command": ["train"], "metricsFile": glob}
        self.folder, self.spec = folder, spec(objective={"metric": metric} | objective, trainer=trainer)
        wanted = Wanted.of(self.spec)
        self._follower = Follower(folder, wanted, leftovers(folder, wanted))
        self._reader = MessageReader(self.spec)

    def write(self, name, content):
        write(self.folder / name, content)
        return self._take(self._follower.look())

    def end(self):
        return self._take(self._follower.last_look())

    def _take(self, messages):
        for message in messages:
            self._reader.take(message)
        self.readings, self.fault = self._reader.readings, self._reader.fault
        self.curve = list(zip(self.readings.curve.steps, self.readings.curve.scores, strict=True))
        return self
