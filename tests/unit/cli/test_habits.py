import contextlib
import json
import os
import pty
import re
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from evosearch.cli.app import app
from evosearch.sources.cluster.connection import Cluster
from tests.unit.cli.commands import evosearch, run, shell, spec_file, start


def imported_by(code):
    listing = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {code}"
    return set(
        subprocess.run(
            [sys.executable, "-c", listing], capture_output=True, text=True, check=True
        ).stderr.split()
    )


@pytest.mark.parametrize("command", ["", *typer.main.get_command(app).commands, "import katib"])
def test_help_has_examples(command):
    outcome = evosearch(*command.split(), "--help")
    assert outcome.code == 0 and re.search(rf"Examples:\n +evosearch {command}", outcome.out)


def test_help_imports_nothing_slow():
    modules = imported_by("sys.argv = ['evosearch', 'run', '--help']; from evosearch.cli import main; main()")
    assert "typer" in modules and not modules & {"numpy", "evosearch.api", "kubernetes", "rich", "yaml"}


def test_the_operator_imports_nothing_of_the_other_commands():
    modules = imported_by("import evosearch.cli.app, evosearch.kube.service.operator")
    assert not modules & {"plotly", "rich", "sklearn", "torch", "evosearch.local", "evosearch.report"}


def test_reading_a_run_folder_needs_no_kubernetes_client_and_no_terminal(tmp_path):
    run(tmp_path, individuals=1)
    reading = f"open_source(folder=Path({str(tmp_path / 'run')!r})).snapshot().ranked[0]"
    modules = imported_by(f"from pathlib import Path; from evosearch.sources import open_source; {reading}")
    assert not modules & {"kubernetes", "rich", "typer"}


def test_version():
    assert evosearch("--version").out == f"evosearch {version('evosearch')}\n"


def test_bash_completes_commands(tmp_path):
    (tmp_path / "completion").write_text(evosearch("completion", "bash").out)
    script = """source completion; COMP_WORDS=(evosearch s) COMP_CWORD=1
        _evosearch_completion evosearch; echo ${COMPREPLY[@]}"""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    offered = subprocess.check_output(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
    )
    assert sorted(offered.split()) == ["schema", "status", "stop", "submit"]


def test_a_terminal_gets_a_progress_bar_and_a_pipe_plain_lines(tmp_path):
    assert re.fullmatch(r"Searching.*\n(t-\d+  score \d+  x=\d+.*\n){4}", run(tmp_path).err)
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with start("run", spec_file(tmp_path), cwd=tmp_path, stderr=theirs, env=environment) as runner:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
    assert runner.returncode == 0 and b"100%" in shown and b"4 done, 0 running" in shown


def test_a_closed_pipe_is_no_error(tmp_path):
    run(tmp_path, trainer=shell("echo score=1"))
    reader, writer = os.pipe()
    os.close(reader)
    export = start("export", "--dir", tmp_path / "run", stdout=writer)
    os.close(writer)
    assert export.communicate()[1] == ""


def test_a_cluster_that_cannot_be_asked_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert "no cluster to ask" in evosearch("status", "tune").err
    # Bound and not listening, so that it refuses.
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{port.getsockname()[1]}"
        contexts = [{"name": "lab", "context": {"cluster": "lab"}}]
        clusters = [{"name": "lab", "cluster": {"server": server}}]
        (tmp_path / "config").write_text(json.dumps({"contexts": contexts, "clusters": clusters}))
        outcome = evosearch("status", "tune", "--context", "lab")
    assert outcome.code == 2 and f"{server}: cannot be reached" in outcome.err
    assert "no context labs; did you mean lab?" in evosearch("status", "tune", "--context", "labs").err
    assert "no current context" in evosearch("status", "tune").err


@pytest.mark.parametrize("content", ["", "[", "text", "contexts: [{}]", "contexts: 3"])
def test_a_broken_kubeconfig_is_named(tmp_path, monkeypatch, content):
    (tmp_path / "config").write_text(content)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert "config: cannot be used as a kubeconfig" in evosearch("status", "tune").err


def test_the_first_kubeconfig_names_the_context_as_for_kubectl(tmp_path, monkeypatch):
    for name in ("first", "second"):
        contexts = [{"name": name, "context": {"cluster": name, "namespace": name}}]
        clusters = [{"name": name, "cluster": {"server": f"http://{name}.invalid"}}]
        config = {"contexts": contexts, "clusters": clusters, "current-context": name}
        (tmp_path / name).write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first:{tmp_path}/second")
    cluster = Cluster(None, None)
    assert (cluster.client.configuration.host, cluster.namespace) == ("http://first.invalid", "first")
    assert (Cluster(None, "second").namespace, Cluster("given", "second").namespace) == ("second", "given")
