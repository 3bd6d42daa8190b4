"""The faults' world on the test cluster: real pods, and the operator as a process."""

import asyncio
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from kubernetes.aio import client, config

from evosearch.kube.client import SEARCHES, ApiError, Client, Kind
from tests.faults.searches import GPU, HEALTH_LABEL
from tests.harness.programs import CommandFailed, run

_PATIENCE = 300
_NODES, _QUOTAS = Kind("v1", "nodes"), Kind("v1", "resourcequotas")
_COUNTED, _PLENTY = "count/individuals.evosearch.dev", 99999


class RealWorld:
    def __init__(self, cluster, operator, with_quota=True):
        """Without a quota, which takes half a minute to come into force, Individuals cannot be refused."""
        self._cluster, self._operator, self._home = cluster, operator, operator.namespace
        self.namespace, self.image = self._home.name, cluster.python_image
        self.ledger, self.models = self._home.claim("ledger"), self._home.claim("models")
        self._node, self._is_operator_wanted = cluster.items("nodes")[0]["metadata"]["name"], True
        gpus = {field: {GPU: "64"} for field in ("capacity", "allocatable")}
        cluster.patch("node", self._node, {"status": gpus}, "--subresource=status")
        if with_quota:
            self._home.quota("chaos", _COUNTED, _PLENTY)
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        async def connect():
            configuration = client.Configuration()
            await config.load_kube_config(str(self._cluster.kubeconfig), client_configuration=configuration)
            self.client = Client(configuration)
            await self.label_node("sound")

        self.run(connect())
        self._keeper = self._loop.create_task(self._keep_the_operator_up())
        return self

    def __exit__(self, *_):
        self._keeper.cancel()
        self.run(self.client.close())
        self._loop.close()

    def run(self, coroutine):
        return self._loop.run_until_complete(coroutine)

    def now(self):
        return time.time()

    async def apply(self, search, code):
        """An outage may cut it short, and it is then done again."""
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (code | {"search.yaml": json.dumps(search)}).items():
                Path(folder, name).write_text(text)
            give_up_at = self.now() + _PATIENCE
            while True:
                try:
                    await asyncio.to_thread(self._submit, Path(folder), bool(code))
                    return await self.client.get(SEARCHES, self.namespace, search["metadata"]["name"])
                except (ApiError, CommandFailed):
                    if self.now() > give_up_at:
                        raise
                await asyncio.sleep(3)

    def _submit(self, folder, has_code):
        if not has_code:
            return self._home.kubectl("apply", "--validate=false", f"--filename={folder / 'search.yaml'}")
        command = ("submit", folder / "search.yaml", "--code", folder, "-n", self.namespace)
        return run(sys.executable, "-m", "evosearch", *command, env=self._home.environment)

    def kill_operator(self):
        self._is_operator_wanted = False
        self._operator.kill()

    async def start_operator(self):
        """Returns once it has read the searches, so that the next kill falls in its work."""
        self._is_operator_wanted = True
        while not await self._total("evosearch_api_requests_total", resource="pods"):
            await asyncio.sleep(0.5)

    async def restart_api_server(self, down_seconds):
        await asyncio.to_thread(self._cluster.restart_api_server, round(down_seconds, 1))

    async def refuse_individuals(self, is_refused):
        limit = {"spec": {"hard": {_COUNTED: str(0 if is_refused else _PLENTY)}}}
        await self.client.merge(_QUOTAS, self.namespace, "chaos", limit)

    async def evict(self, pod):
        return await self._post(pod, "eviction", {"apiVersion": "policy/v1", "kind": "Eviction"})

    async def kill_trainer(self, pod):
        command = (
            "exec",
            pod["metadata"]["name"],
            "-c",
            "trainer",
            "--",
            "sh",
            "-c",
            "kill -9 -1; echo done",
        )
        with contextlib.suppress(CommandFailed):
            return await asyncio.to_thread(self._home.kubectl, *command)

    async def label_node(self, health):
        await self.client.merge(_NODES, "", self._node, {"metadata": {"labels": {HEALTH_LABEL: health}}})

    async def bind(self, pod):
        target = {"apiVersion": "v1", "kind": "Node", "name": self._node}
        await self._post(pod, "binding", {"apiVersion": "v1", "kind": "Binding", "target": target})

    async def succeeded_in_metrics(self, name):
        return await self._total("evosearch_individuals_total", outcome="Succeeded", search=name)

    async def _post(self, pod, subresource, body):
        name = pod["metadata"]["name"]
        kind = Kind("v1", f"pods/{name}/{subresource}")
        return await self.client.create(kind, self.namespace, body | {"metadata": {"name": name}})

    async def _total(self, metric, **labels):
        with contextlib.suppress(OSError):
            return await asyncio.to_thread(self._operator.total, metric, **labels)

    async def _keep_the_operator_up(self):
        """As a kubelet would. It may also end by itself during an outage of the API server."""
        while True:
            if self._is_operator_wanted and self._operator.process.poll() is not None:
                self._operator.start()
            await asyncio.sleep(0.1)
