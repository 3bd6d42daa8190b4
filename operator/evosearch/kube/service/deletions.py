"""Tells of Individuals that are deleted. kopf would first list them all, with every curve in them."""

import asyncio
import contextlib
from collections.abc import Callable

from evosearch.api.base import Json
from evosearch.kube.client import INDIVIDUALS, ApiError, Client

_PAUSE_SECONDS = 1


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
