"""`trainer.nodes`: an attempt as an Indexed Job, whose pods find the first through a headless Service."""

from evosearch.api.base import Json
from evosearch.contract.invocation import rendezvous_variables
from evosearch.kube.names import Owner
from evosearch.kube.workload.layers import merged, pod_layer

RANK_LABEL = "batch.kubernetes.io/job-completion-index"
_PORT = 29500


def service(owner: Owner) -> Json:
    """Return the one headless Service of a search, which only gives its pods names."""
    spec = {"clusterIP": "None", "selector": owner.labels(), "publishNotReadyAddresses": True}
    return {"metadata": owner.child_metadata(_service_name(owner)), "spec": spec}


def nodes_layer(owner: Owner, job_name: str, nodes: int, gpus: int) -> Json:
    if nodes == 1:
        return {"spec": {"backoffLimit": 0}}
    rank = {
        "name": "NODE_RANK",
        "valueFrom": {"fieldRef": {"fieldPath": f"metadata.annotations['{RANK_LABEL}']"}},
    }
    address = f"{job_name}-0.{_service_name(owner)}"
    variables = rendezvous_variables(address, _PORT, "$(NODE_RANK)", nodes, gpus)
    env = [
        rank,
        *({"name": name, "value": value} for name, value in variables.items() if name != "NODE_RANK"),
    ]
    # With a limit for the whole Job, its controller would delete the other pods at the first bad exit, and
    # that would look like a disruption.
    indexed = {
        "completionMode": "Indexed",
        "completions": nodes,
        "parallelism": nodes,
        "backoffLimitPerIndex": 0,
    }
    return merged({"spec": indexed}, pod_layer({"subdomain": _service_name(owner)}, {"env": env}))


def _service_name(owner: Owner) -> str:
    # A Service's name must begin with a letter, and a search's need not.
    return f"evs-{owner.prefix}"
