"""How the nodes of one attempt end together, under `trainer.nodes`. Every runner follows these rules."""

import re
from datetime import timedelta

from evosearch.search.seen import Failure

# After one node has ended, the others have this long to show how they end.
AFTER_A_BAD_EXIT, AFTER_THE_FIRST_NODE = timedelta(seconds=5), timedelta(seconds=60)

# What gloo, NCCL and torch's rendezvous store say when the other end has gone.
_PEER_IS_GONE = re.compile(
    r"Connection (closed|reset) by (remote )?peer|ncclRemoteError|remote process exited|DistNetworkError"
)


def lost_a_peer(log_tail: str) -> bool:
    """A node that fails because another is gone may well be the first to exit, and is not to be blamed."""
    return _PEER_IS_GONE.search(log_tail) is not None


def of_node(failure: Failure, rank: int, nodes: int) -> Failure:
    if nodes == 1:
        return failure
    return Failure(failure.reason, f"Node {rank} of {nodes}: {failure.message}")
