"""`trainer.report: Calls`: the file that a trainer's Python loads at its start, and how it is found."""

import os
from collections.abc import Mapping
from pathlib import Path

HOOK = Path(__file__).with_name("sitecustomize.py")


def loading_the_hook(environment: Mapping[str, str]) -> dict[str, str]:
    """The variable that makes a process on this machine load the file, ahead of the path that it has."""
    folders = [str(HOOK.parent), environment.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
