from evosearch.kube.context import Health


def health_at(clock):
    health = Health(lambda: clock[0])
    health.unreachable = None
    health.heard("jobs", "team", 5)
    health.listed("jobs", "team", 7)
    return health


def test_a_watch_that_stays_behind_a_list_is_dead_until_it_catches_up():
    health = health_at(clock := [0])
    clock[0] = 80
    assert health.fault() is None
    clock[0] = 100
    assert health.fault() == "the watch on jobs in team delivers nothing"
    health.heard("jobs", "team", 7)
    assert health.fault() is None


def test_an_api_outage_is_no_reason_for_a_restart():
    health = health_at(clock := [0])
    clock[0], health.unreachable = 100, "refused"
    assert health.fault() is None
