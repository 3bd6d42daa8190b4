"""What the cluster benchmarks share: a namespace with its own operator, and that operator's figures."""

import contextlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from tests.cluster.operator_process import OperatorProcess
from tests.harness.cluster import Cluster

_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager")


@contextlib.contextmanager
def served_namespace(*flags: str) -> Iterator[tuple[Cluster, OperatorProcess]]:
    cluster = Cluster.from_environment()
    cluster.install_crds()
    log = Path(tempfile.mkdtemp(prefix="evosearch-benchmark-")) / "operator.log"
    show(operatorLog=str(log))
    with cluster.namespace() as namespace, OperatorProcess(namespace, log, *flags) as operator:
        yield cluster, operator


def peak_megabytes(operator: OperatorProcess) -> int:
    status = Path(f"/proc/{operator.process.pid}/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def cpu_seconds(operator: OperatorProcess) -> dict[str, float]:
    """Of the operator, this script, and each program of the one-node cluster that it runs on."""
    processes = {"operator": psutil.Process(operator.process.pid), "script": psutil.Process()}
    for process in psutil.process_iter(["name", "cwd"]):
        if process.info["name"] in _CONTROL_PLANE and process.info["cwd"] == os.environ.get("CLUSTER_DIR"):
            processes[process.info["name"]] = process
    return {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}


def calls_per_individual(operator: OperatorProcess, individuals: int) -> dict[str, float]:
    calls: Counter[str] = Counter()
    for sample in operator.samples():
        if sample.name == "evosearch_api_requests_total":
            calls[f"{sample.labels['verb']} {sample.labels['resource']}"] += sample.value
    shares = {"all": calls.total()} | dict(calls.most_common())
    return {
        name: round(count / individuals, 2) for name, count in shares.items() if count > individuals / 200
    }


def show(**figures: Any) -> None:
    print(json.dumps(figures), flush=True)
