"""What a program that has set nothing up shows, in a pipe and in a terminal."""

import contextlib
import os
import pty
import subprocess
import sys
import termios

import evosearch
from tests.unit.algorithms.searches import spec

PEAKED = "lambda p: 0.25 - p['x']"


def command(function, options=""):
    search = spec(individuals=3, initial=[{"x": 0}])
    return [sys.executable, "-c", f"import evosearch; evosearch.optimize({search}, {function}, {options})"]


def in_a_terminal(command):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run(command, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    return shown.decode()


def test_a_terminal_gets_a_bar_and_a_pipe_nothing():
    shown = in_a_terminal(command(PEAKED))
    assert "3/3" in shown and "best 0.25" in shown
    assert in_a_terminal(command(PEAKED, "progress=False")) == ""
    piped = subprocess.run(command(PEAKED), capture_output=True, check=True)
    assert piped.stdout == piped.stderr == b""


def test_a_function_that_always_raises_shows_one_traceback_and_the_verdict():
    said = subprocess.run(command("lambda p: p['z']"), capture_output=True, text=True, check=True).stderr
    assert said.count("Traceback") == 1 and 'File "<string>", line 1, in <lambda>' in said
    assert said.count(" failed with {'x': ") == 3
    assert "The search failed (NoResult)" in said.splitlines()[-1]


def test_a_function_that_ignores_its_parameters_is_named(caplog):
    evosearch.optimize(spec(), lambda _: 1)
    assert caplog.text.count("Every score is the same") == 1
