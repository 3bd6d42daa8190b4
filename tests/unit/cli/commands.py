"""Running `evosearch` as a user does, but in this process, which spares each test the imports."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from evosearch.cli import main
from tests.builders import document


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def evosearch(*args):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
    words = mock.patch.object(sys, "argv", ["evosearch", *map(str, args)])
    with words, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            return Outcome(end.code or 0, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def start(*args, **options):
    """In a process of its own, for signals and terminals."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "evosearch", *map(str, args)], **pipes | options)


def shell(script, *args, **fields):
    return {"command": ["sh", "-c", script.replace("$", "$$"), "sh"], "args": list(args), "gpus": 0} | fields


def numbers(low, high, name="x"):
    return [{"name": name, "type": "Integer", "min": low, "max": high}]


def choice(*values, name="x"):
    return [{"name": name, "type": "Choice", "values": list(values)}]


def spec_file(folder, individuals=4, **fields):
    """Unless the fields say otherwise, the score is the parameter x."""
    defaults = {
        "seed": 1,
        "budget": {"maxIndividuals": individuals},
        "trainer": shell("echo score=$1", "$(x)"),
    }
    search = {"apiVersion": "evosearch.dev/v1alpha1", "kind": "EvolutionSearch", "metadata": {"name": "t"}}
    folder.mkdir(exist_ok=True)
    file = folder / "search.yaml"
    file.write_text(json.dumps(search | {"spec": document(**defaults | fields)}))
    return file


def run(folder, *flags, **fields):
    """Into `folder / "run"`."""
    return evosearch("run", spec_file(folder, **fields), "--dir", folder / "run", *flags)


def exported(folder):
    return evosearch("export", "--dir", folder / "run").json


def lasting(entries):
    """Without `onFront`, which a later individual can take away."""
    return [entry | {"onFront": None} for entry in entries]


def results(folder, **fields):
    outcome = run(folder, **fields)
    assert outcome.code in (0, 1), outcome.err
    return exported(folder)
