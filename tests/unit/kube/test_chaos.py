"""The fault benchmark in virtual time, and that its checks can fail."""

import pytest

from evosearch.history import budget
from evosearch.kube.reconcile.reconciler import GpuUse
from evosearch.kube.workload.launch import Launch
from evosearch.search import Search
from tests.faults import chaos
from tests.faults.searches import KINDS
from tests.faults.simulation import Simulation


def run(kinds, **faults):
    with Simulation() as world:
        return chaos.run(world, kinds, faults, seed=1)


def test_disturbed_searches_keep_every_promise():
    figures = run(KINDS, **{fault: share // 10 for fault, share in chaos.FAULTS.items()})
    assert figures["trainerStarts"] > figures["trainings"] and figures["nodeFaults"]


def test_an_outage_in_the_finals_changes_no_score():
    assert run(["finals"], data_outage=1)["crashedFinals"] >= 3


def keeps_only_the_active(patch):
    patch.setattr(Search, "kept_indices", lambda search: set(search.history.active))


def counts_half(patch):
    patch.setattr("evosearch.search.status.gpu_hours", lambda *args: budget.gpu_hours(*args) / 2)
    patch.setattr(GpuUse, "count", lambda *_: None)


def loses_a_result(patch):
    def state(launch, now, real=Launch.state):
        return (
            launch.lost("No reason.", now)
            if launch.index == 0 and launch.attempt == 1 and launch.started_at
            else real(launch, now)
        )

    patch.setattr(Launch, "state", state)


@pytest.mark.parametrize(
    ("defect", "complaint"),
    [(keeps_only_the_active, "was lost"), (counts_half, "were counted"), (loses_a_result, "without a fault")],
)
def test_a_defect_is_found(monkeypatch, defect, complaint):
    run(["finals"])  # the undisturbed search is remembered
    defect(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        run(["finals"])
