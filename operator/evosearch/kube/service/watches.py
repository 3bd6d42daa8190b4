"""kopf, used for its watches alone. Its other handlers would add finalizers and annotations."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

import kopf

from evosearch.api.base import Json
from evosearch.api.individual import FINAL_PHASES
from evosearch.kube.client import (
    INDIVIDUALS,
    JOBS,
    PODS,
    SEARCHES,
    ApiError,
    Client,
    Kind,
    load_configuration,
)
from evosearch.kube.names import REPORT_LABEL, UID_LABEL

Notice = Callable[[Kind, Json, bool], None]


async def watch(namespaces: tuple[str, ...], notice: Notice) -> None:
    """Runs until SIGTERM or SIGINT, or until a watch fails for good."""
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(_log_in)
    for kind in (SEARCHES, INDIVIDUALS, JOBS, PODS):
        kopf.on.event(*kind, id=kind.plural, registry=registry)(_handler(kind, notice))
    await kopf.operator(
        registry=registry,
        settings=_settings(),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
    )


_PAUSE_SECONDS = 1


def _handler(kind: Kind, notice: Notice) -> Any:
    async def handle(event: Json, **_: Any) -> None:
        notice(kind, event["object"], event["type"] == "DELETED")

    return handle


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need the right to watch CRDs and namespaces everywhere.
    settings.scanning.disabled = True
    settings.queueing.idle_timeout = 0.5
    settings.networking.connect_timeout = 5
    settings.networking.error_backoffs = (0.5, 1, *[2] * 60)
    settings.watching.chunk_size = 500
    settings.watching.label_selectors[JOBS] = settings.watching.label_selectors[PODS] = UID_LABEL
    # Individuals are watched for their trainers' reports, so the history is never sent.
    settings.watching.label_selectors[INDIVIDUALS] = REPORT_LABEL
    settings.watching.field_selectors[INDIVIDUALS] = ",".join(f"status.phase!={p}" for p in FINAL_PHASES)
    return settings


async def _log_in(**_: Any) -> kopf.ConnectionInfo:
    """The same credentials as our own client's. kopf asks again when they expire."""
    configuration = await load_configuration()
    header = await configuration.get_api_key_with_prefix("BearerToken")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        token=header.rpartition(" ")[2] if header else None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        proxy_url=configuration.proxy,
    )


async def watch_deletions(client: Client, namespace: str | None, notice: Callable[[Json], None]) -> None:
    """Runs until it is cancelled. What is deleted while no operator runs is found when a search is loaded."""
    version = None
    while True:
        with contextlib.suppress(ApiError):
            if not version:
                page = await anext(client.pages(INDIVIDUALS, namespace, metadata_only=True, limit=1))
                version = page["metadata"]["resourceVersion"]
            async for event in client.watch_metadata(INDIVIDUALS, namespace, version):
                # An error says that the version is too old to go on from.
                version = None if event["type"] == "ERROR" else event["object"]["metadata"]["resourceVersion"]
                if event["type"] == "DELETED":
                    notice(event["object"])
        await asyncio.sleep(_PAUSE_SECONDS)
