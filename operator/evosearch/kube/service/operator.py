"""The operator's process: it serves the probes and metrics, holds the lease, and runs the watches."""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from kubernetes.aio.config import ConfigException
from prometheus_client.aiohttp import make_aiohttp_handler
from pythonjsonlogger.json import JsonFormatter
from threadpoolctl import threadpool_limits

from evosearch.kube import metrics
from evosearch.kube.client import Client, load_configuration
from evosearch.kube.context import Health
from evosearch.kube.service.controller import Controller
from evosearch.kube.service.lease import Lease
from evosearch.kube.service.watches import watch, watch_deletions
from evosearch.kube.settings import Settings

_CHECK_SECONDS = 10
# Enough that searches with slow fits never make another wait for a thread.
_PLANNING_THREADS = 64

logger = logging.getLogger(__name__)


def run(settings: Settings) -> int:
    """Serve until told to stop. Returns the exit code."""
    _log_as_json(settings.log_level)
    # Fits are small, and a pool for each of the node's cores would only fight over the pod's share.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)
    try:
        asyncio.run(_serve(settings))
    except (ConfigException, OSError) as error:
        logger.error("The operator cannot run: %s", error)
        return 1
    except Exception:
        logger.exception("The operator stops, to be started again.")
        return 1
    return 0


async def _serve(settings: Settings) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_PLANNING_THREADS))
    configuration, state = await load_configuration(), Health()
    server = await _serve_probes(state, settings.metrics_port)
    # With a client of its own, so that no queue of calls can delay a renewal.
    lease_client = Client(configuration)
    lease_namespace = settings.lease_namespace or (*settings.namespaces, "default")[0]
    lease = Lease(lease_client, lease_namespace, settings.lease_name, port=server.addresses[0][1])
    client = Client(configuration, may_write=lease.held)
    controller = Controller(client, settings, state)
    try:
        await _wait_for_crds(controller, state)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(_lead(controller, lease)), group.create_task(_check(controller))]
            tasks += [
                group.create_task(watch_deletions(client, namespace, controller.notice_deletion))
                for namespace in settings.namespaces or [None]
            ]
            await watch(settings.namespaces, controller.notice)
            for task in tasks:
                task.cancel()
    finally:
        controller.step_down()
        await lease.release()
        await asyncio.gather(server.cleanup(), client.close(), lease_client.close())


async def _wait_for_crds(controller: Controller, state: Health) -> None:
    """kopf looks for its resources once, and would serve nothing ever after if they were missing."""
    await controller.check()
    while problem := state.missing_crd or state.unreachable:
        logger.warning("Waiting, since %s", problem)
        await asyncio.sleep(1)
        await controller.check()


async def _lead(controller: Controller, lease: Lease) -> None:
    while True:
        await lease.acquire()
        logger.info("This replica leads.")
        metrics.LEADER.set(1)
        controller.lead()
        await lease.keep()
        controller.step_down()
        metrics.LEADER.set(0)
        logger.warning("This replica has lost the lease, and stands by.")


async def _check(controller: Controller) -> None:
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        await controller.check()


def _log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")
    )
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    # kopf logs a line for every event that it handles.
    logging.getLogger("kopf").setLevel(logging.WARNING)


async def _serve_probes(health: Health, port: int) -> web.AppRunner:
    async def healthz(_: web.Request) -> web.Response:
        return _answer(health.fault())

    async def readyz(_: web.Request) -> web.Response:
        return _answer(health.fault() or health.unreachable)

    application = web.Application()
    application.add_routes(
        [
            web.get("/metrics", make_aiohttp_handler()),
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
        ]
    )
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, port=port).start()
    return runner


def _answer(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=problem or "ok")
