"""Windows cannot be had here, so a process does without what Python lacks there."""

import json
import subprocess
import sys

from tests import builders

AS_ON_WINDOWS = """
import os, select, signal, sys
sys.modules["fcntl"] = None
del os.killpg, os.pread, select.poll, signal.SIGHUP, signal.SIGKILL
import evosearch, evosearch.dashboard.app, evosearch.sources.cluster.search, runpy
evosearch.submit, evosearch.load
runpy.run_module("evosearch", run_name="__main__")
"""


def test_only_a_run_folder_needs_unix(tmp_path):
    trainer = {"command": [sys.executable, "$(x)"], "gpus": 0}
    search = {"apiVersion": "evosearch.dev/v1alpha1", "kind": "EvolutionSearch", "metadata": {"name": "s"}}
    (tmp_path / "search.yaml").write_text(json.dumps(search | {"spec": builders.document(trainer=trainer)}))
    validate, run = (
        subprocess.run(
            [sys.executable, "-c", AS_ON_WINDOWS, command, "search.yaml"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        for command in ("validate", "run")
    )
    assert validate.returncode == 0, validate.stderr
    assert "on Windows, use WSL" in run.stderr and "Traceback" not in run.stderr
