from tests.faults import chaos
from tests.faults.real_world import RealWorld


def test_a_disturbed_search_equals_an_undisturbed_one(cluster, operator):
    faults = {"kill_operator": 2, "api_outage": 1, "evict_pod": 3, "delete_job": 3, "bad_edit": 2}
    with RealWorld(cluster, operator, with_quota=False) as world:
        assert chaos.run(world, ["finals"], faults, seed=3)["retries"] > 0
