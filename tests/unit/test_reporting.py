import os
import socket
import sys

import pytest

from tests.harness.programs import ROOT, run


def output_of(script, **env):
    """With reporting.py alone on the path, as in an image into which it was copied."""
    source = f"import sys; sys.path.append({str(ROOT / 'trainer-image/evosearch_trainer')!r})\n"
    return run(
        sys.executable,
        "-I",
        "-S",
        "-c",
        f"{source}from reporting import report\n{script}",
        env=os.environ | env,
    )


def test_numbers_are_printed_and_nothing_else_raises():
    script = "report(a=0.5, b=None, c='text', d=10**999, e=float('nan'), step=4)"
    assert output_of(script) == '{"evosearch": 1, "a": 0.5, "e": NaN, "step": 4}\n'


def test_a_status_that_cannot_be_written_does_not_stop_training():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        output = output_of(
            "for step in range(300): report(a=step)",
            EVOSEARCH_STATUS_PATH="/status",
            KUBERNETES_SERVICE_HOST="127.0.0.1",
            KUBERNETES_SERVICE_PORT=str(silent.getsockname()[1]),
        )
    assert output.splitlines()[-1] == '{"evosearch": 300, "a": 299}'


@pytest.mark.parametrize(("rank", "writes"), [("0", True), ("1", False)])
def test_only_the_first_node_writes_the_status(rank, writes):
    script = "import reporting; reporting._patch_status = lambda body: print('written'); report(a=1)"
    assert ("written" in output_of(script, EVOSEARCH_STATUS_PATH="/status", NODE_RANK=rank)) == writes
