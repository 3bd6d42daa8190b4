"""1,000 seeded faults in one search with real pods. Any broken promise ends it with an AssertionError."""

import argparse

from benchmarks.cluster.bench import served_namespace, show
from tests.cluster.chaos import Chaos

FAULTS = {
    "kill_operator": 120,
    "restart_api_server": 15,
    "evict_pod": 285,
    "delete_job": 285,
    "shut_down_trainer": 100,
    "preempt_job": 130,
    "refuse_individuals": 50,
    "reject_pod": 15,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    with served_namespace() as (cluster, operator):
        chaos = Chaos(cluster, operator, seed)
        show(**chaos.run(**FAULTS))
