"""A stop reaches a trainer as it would in a terminal."""

from tests.cluster.searches import choice, pod_template

TRAINER = """
import os, pathlib, signal, sys, time

def save(*_):
    time.sleep(3)
    pathlib.Path(os.environ["EVOSEARCH_OUTPUT"], "saved").touch()
    sys.exit()

if sys.argv[1] == "handles":
    signal.signal(signal.SIGTERM, save)
print("score=1")
time.sleep(9999)
"""


def test_a_plain_script_ends_at_once_and_a_handler_has_time_to_save(apply, image, shared_operator):
    folder = shared_operator.namespace.claim("stopped")
    trainer = {
        "image": image,
        "command": ["python", "-c", TRAINER, "$(kind)"],
        "gpus": 0,
        "output": {"claimName": "stopped"},
        # Far longer than the test waits, so only SIGTERM can have ended the pods.
        "jobTemplate": pod_template(terminationGracePeriodSeconds=3600),
    }
    search = apply(trainer, parameters=choice("kind", "plain", "handles"), individuals=2, parallelism=2)
    search.until(lambda status: len(status["latest"]) == 2)
    search.edit(budget={"maxDuration": "1s"})
    search.finished()
    search.namespace.wait_until(lambda: not search.children("pods"))
    saved = {
        result["kind"]: (folder / result["outputPath"] / "saved").exists() for result in search.results()
    }
    assert saved == {"plain": False, "handles": True}
