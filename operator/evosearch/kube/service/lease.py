"""Which replica acts. The client's own election neither gives a lease back nor tells when it has lapsed."""

import asyncio
import contextlib
import logging
import socket
import time
import uuid
from datetime import UTC, datetime

from evosearch.api.base import Json
from evosearch.kube.client import LEASES, ApiError, Client, NotFound

_DURATION = 15
# The holder stops acting well before anybody else may start.
_TRUSTED = 10
_RETRY = 2

logger = logging.getLogger(__name__)


class Lease:
    def __init__(self, client: Client, namespace: str, name: str, port: int) -> None:
        self._client, self._namespace, self._name = client, namespace, name
        # Only one live process can hold the port, so a restarted one may go on without waiting for itself.
        self._identity = f"{socket.gethostname()}_{uuid.getnode():x}_{port}"
        self._trusted_until = 0.0
        self._seen: Json | None = None
        self._seen_at = 0.0

    def held(self) -> bool:
        return time.monotonic() < self._trusted_until

    async def acquire(self) -> None:
        while not await self._try_to_hold():
            await asyncio.sleep(_RETRY)

    async def keep(self) -> None:
        """Returns when the lease can no longer be trusted."""
        while True:
            await asyncio.sleep(_RETRY)
            if not self.held():
                return
            await self._try_to_hold()

    async def release(self) -> None:
        if self.held() and self._seen:
            self._trusted_until = 0
            with contextlib.suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_RETRY):
                    lease = await self._client.get(LEASES, self._namespace, self._name)
                    if lease["spec"].pop("holderIdentity", None) == self._identity:
                        await self._client.update(LEASES, self._namespace, lease)

    async def _try_to_hold(self) -> bool:
        started = time.monotonic()
        try:
            async with asyncio.timeout(_TRUSTED / 2):
                won = await self._claim()
        except (ApiError, TimeoutError) as error:
            logger.warning("The lease could not be claimed: %r", error)
            self._seen = None
            return False
        self._trusted_until = started + _TRUSTED if won else 0
        return won

    async def _claim(self) -> bool:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        ours = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION, "renewTime": now}
        try:
            lease = self._seen if self._seen and self.held() else await self._look()
        except NotFound:
            body = {"metadata": {"name": self._name}, "spec": ours | {"acquireTime": now}}
            self._seen = await self._client.create(LEASES, self._namespace, body)
            return True
        holder = lease["spec"].get("holderIdentity")
        if holder != self._identity:
            # Timed on our own clock from when we saw it change, so that clocks need not agree.
            if holder and time.monotonic() - self._seen_at < _DURATION:
                return False
            ours["acquireTime"] = now
        self._seen = await self._client.update(
            LEASES, self._namespace, lease | {"spec": lease["spec"] | ours}
        )
        return True

    async def _look(self) -> Json:
        lease = await self._client.get(LEASES, self._namespace, self._name)
        if lease != self._seen:
            self._seen, self._seen_at = lease, time.monotonic()
        return lease
