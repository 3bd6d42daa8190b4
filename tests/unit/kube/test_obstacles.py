import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from evosearch.api.reasons import Reason
from evosearch.kube.workload.launch import Launch, Obstacles

MADE = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("seconds", "reason"), [(2, None), (6, Reason.UNSCHEDULABLE)])
def test_a_moment_without_a_free_gpu_is_no_obstacle(seconds, reason):
    job = {"metadata": {"name": "next", "creationTimestamp": MADE.isoformat()}, "spec": {}, "status": {}}
    pod = {
        "metadata": {},
        "spec": {},
        "status": {"conditions": [{"type": "PodScheduled", "status": "False"}]},
    }
    obstacle = asyncio.run(
        Obstacles(context=None).of([Launch(job, [pod])], MADE + timedelta(seconds=seconds))
    )
    assert (obstacle and obstacle.reason) == reason
