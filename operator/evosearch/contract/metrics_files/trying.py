"""A finished metrics file, read as a search would read it."""

import dataclasses
from pathlib import Path

from evosearch.api.spec import SearchSpec
from evosearch.contract.metrics_files.follower import Follower
from evosearch.contract.metrics_files.messages import MessageReader
from evosearch.contract.metrics_files.rows import Wanted


def read_finished(spec: SearchSpec, path: Path) -> MessageReader:
    """`path` is such a file, or a folder that stands for EVOSEARCH_OUTPUT."""
    path, wanted, reader = path.resolve(), Wanted.of(spec), MessageReader(spec)
    if not path.is_dir():
        path, wanted = path.parent, dataclasses.replace(wanted, pattern=path.name)
    for message in Follower(path, wanted, {}).last_look():
        reader.take(message)
    return reader
