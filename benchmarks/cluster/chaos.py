"""Seeded faults in searches of several kinds. Any broken promise ends it with an AssertionError."""

import argparse
import logging
import time

from benchmarks.cluster.bench import served_namespace, show
from tests.faults import chaos
from tests.faults.real_world import RealWorld
from tests.faults.searches import KINDS
from tests.faults.simulation import Simulation
from tests.harness.cluster import Cluster
from tests.harness.release import build_image

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="about this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--simulated", action="store_true", help="in virtual time, without a cluster")
    parser.add_argument("--operator-image", help="one that is built already")
    options, began = parser.parse_args(), time.monotonic()
    faults = {fault: -(-share * options.faults // 1000) for fault, share in chaos.FAULTS.items()}
    if options.simulated:
        logging.getLogger("evosearch").setLevel(logging.ERROR)
        with Simulation() as simulation:
            figures = chaos.run(simulation, KINDS, faults, options.seed)
    else:
        cluster = Cluster.from_environment()
        image = (
            cluster.load(options.operator_image)
            if options.operator_image
            else build_image(cluster, "operator")
        )
        with (
            served_namespace(f"--operator-image={image}") as (_, operator),
            RealWorld(cluster, operator) as world,
        ):
            figures = chaos.run(world, KINDS, faults, options.seed)
    show(**figures, minutes=round((time.monotonic() - began) / 60, 1))
