"""A search's Jobs and pods as last seen. Watch events wait in an inbox, so a pass sees one steady picture."""

from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.kube.client import JOBS, PODS, Kind, version_of
from evosearch.kube.context import Context
from evosearch.kube.workload.pods import has_ended

# A watch that had to start again does not tell what was deleted meanwhile.
RESYNC_SECONDS = 30


class Children:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: dict[Kind, dict[str, Json]] = {JOBS: {}, PODS: {}}
        self._listed_version = {JOBS: 0, PODS: 0}
        self._inbox: dict[str, tuple[Kind, Json, bool]] = {}
        self._deleted: set[str] = set()
        self._next_list: datetime | None = None

    @property
    def jobs(self) -> list[Json]:
        return list(self._known[JOBS].values())

    @property
    def pods(self) -> list[Json]:
        return list(self._known[PODS].values())

    def pods_by_job(self) -> dict[str, Json]:
        """By the Job's UID."""
        return {
            owner["uid"]: pod for pod in self.pods for owner in pod["metadata"].get("ownerReferences", ())
        }

    def notice(self, kind: Kind, body: Json, gone: bool) -> None:
        self._inbox[body["metadata"]["uid"]] = (kind, body, gone)

    def distrust(self) -> None:
        self._next_list = None

    async def refresh(self) -> None:
        self._read_inbox()
        pods = self.pods_by_job()
        # The two watches are not in step: the pod of a Job that has ended may be yet to show.
        in_doubt = any(has_ended(job) and job["metadata"]["uid"] not in pods for job in self.jobs)
        if in_doubt or not self._next_list or self._context.clock() >= self._next_list:
            self._deleted.clear()
            await self._list(JOBS)
            await self._list(PODS)
            self._next_list = self._context.clock() + timedelta(seconds=RESYNC_SECONDS)

    async def create_job(self, manifest: Json) -> None:
        self._keep(JOBS, await self._context.client.create(JOBS, self._context.owner.namespace, manifest))

    async def delete(self, kind: Kind, body: Json) -> None:
        await self._context.client.delete(kind, body)
        if kind == JOBS:
            self._known[JOBS].pop(body["metadata"]["uid"], None)
            self._deleted.add(body["metadata"]["uid"])
        else:
            self.distrust()

    def _read_inbox(self) -> None:
        inbox, self._inbox = self._inbox, {}
        for uid, (kind, body, gone) in inbox.items():
            if gone:
                self._known[kind].pop(uid, None)
                self._deleted.discard(uid)
            elif version_of(body) > self._listed_version[kind] and uid not in self._deleted:
                self._keep(kind, body)

    async def _list(self, kind: Kind) -> None:
        context, found = self._context, []
        async for page in context.client.pages(
            kind, context.owner.namespace, labelSelector=context.owner.selector
        ):
            found += page["items"]
        self._known[kind], self._listed_version[kind] = {}, version_of(page)
        for body in found:
            context.health.listed(kind.plural, context.owner.namespace, version_of(body))
            self._keep(kind, body)

    def _keep(self, kind: Kind, body: Json) -> None:
        metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
        spec = {key: body["spec"][key] for key in ("suspend", "schedulingGates") if key in body["spec"]}
        self._known[kind][metadata["uid"]] = {
            "metadata": metadata,
            "spec": spec,
            "status": body.get("status", {}),
        }
