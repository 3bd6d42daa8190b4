import dataclasses
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from evosearch.api.errors import SpecError
from evosearch.contract.metrics_files.follower import Follower
from evosearch.contract.metrics_files.messages import SidecarReader, ending_in
from evosearch.contract.metrics_files.rows import Wanted
from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.jobs import Circumstances, trainer_job
from evosearch.kube.workload.sidecar import check_sidecar
from tests import builders
from tests.fakes.cluster import FakeCluster

TRAINER = {"image": "own", "metricsFile": "m.csv"}
SPEC = builders.spec(trainer=TRAINER)


def init_containers(**pod):
    search = builders.search(trainer=TRAINER | {"jobTemplate": {"spec": {"template": {"spec": pod}}}})
    settings, owner = Settings(operator_image="operator:1"), Owner("team", "tune", "0123456789")
    job = trainer_job(settings, owner, search, builders.first_individual(search), Circumstances())
    return job["spec"]["template"]["spec"]["initContainers"]


def log_of_sidecar(folder, content):
    """It is started, the trainer writes, and it is told to end."""
    wanted = json.dumps(dataclasses.asdict(Wanted.of(SPEC)))
    module = "evosearch.contract.metrics_files.sidecar"
    command = [sys.executable, "-m", module, folder, wanted, folder / "notes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sidecar:
        first_line = sidecar.stdout.readline()
        with (folder / "m.csv").open("a") as file:
            file.write(content)
        sidecar.terminate()
        return first_line + sidecar.stdout.read()


def test_the_template_can_change_the_sidecar_which_comes_last():
    more = {"limits": {"memory": "1Gi"}}
    own, sidecar = init_containers(
        initContainers=[{"name": "evosearch-metrics", "resources": more}, {"name": "a"}]
    )
    assert (own, sidecar["image"], sidecar["resources"]) == ({"name": "a"}, "operator:1", more)


def test_the_sidecar_can_read_the_files_of_a_trainer_that_may_be_root():
    (sidecar,) = init_containers(securityContext={"runAsNonRoot": False})
    assert sidecar["securityContext"]["runAsUser"] == 0


def test_an_install_without_the_operators_image_refuses():
    with pytest.raises(SpecError, match="--operator-image"):
        check_sidecar(Settings(), SPEC)


def test_each_score_counts_once_although_sidecar_and_operator_restart(tmp_path):
    first = SidecarReader(SPEC)
    first.feed(log_of_sidecar(tmp_path, "score\n1\n2\n"))
    before = datetime.now(UTC)
    *lines, last_lines = log_of_sidecar(tmp_path, "3\n4").split(b"\n", 2)
    first.feed(b"Traceback\n" + b"\n".join(lines) + b"\n")
    second = SidecarReader(SPEC, first.save(), first.readings.curve)
    second.feed(last_lines)
    assert second.end_with(ending_in(last_lines, before)) is None
    assert list(second.readings.curve.scores) == [1, 2, 3, 4]
    assert ending_in(last_lines, datetime.now(UTC) + timedelta(seconds=1)) is None


def test_a_file_past_the_limit_ends_its_trainer_at_once(tmp_path):
    with (tmp_path / "m.csv").open("w") as file:
        file.truncate(65 * 2**20)
    with FakeCluster(Settings(operator_image="operator"), trainer=TRAINER) as cluster:
        pod = cluster.pod().run()
        for message in Follower(tmp_path, Wanted.of(SPEC), {}).catch_up():
            pod.print(json.dumps(message) + "\n")
        assert cluster.individuals[0].status.reason == "MetricsTooLarge" and not pod.exists
