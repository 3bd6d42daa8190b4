"""A search's Jobs and pods as last seen. Watch events wait in an inbox, so a pass sees one steady picture."""

from collections import defaultdict
from datetime import datetime, timedelta

from evosearch.api.base import Json
from evosearch.kube.client import JOBS, PODS, ApiError, Kind, version_of
from evosearch.kube.context import Context
from evosearch.kube.workload.launch import Launch

# A watch that had to start again does not tell what was deleted meanwhile.
RESYNC_SECONDS = 30
# The rest of a spec is bulky, and says nothing about how an attempt goes.
_SPEC_FIELDS = ("activeDeadlineSeconds", "completions", "nodeName", "schedulingGates", "suspend")
JOB_CONTROLLER = "kubernetes.io/job-controller"
_UNTIL_ANOTHER_JOB = timedelta(minutes=5)


def managed_elsewhere(manager: str) -> str:
    return (
        f"{manager} would run the Jobs, as MultiKueue does on another cluster, and evosearch reads each"
        " result from a pod of this one"
    )


class Children:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: dict[Kind, dict[str, Json]] = {JOBS: {}, PODS: {}}
        self._listed_version = {JOBS: 0, PODS: 0}
        self._inbox: dict[str, tuple[Kind, Json, bool]] = {}
        self._deleted: set[str] = set()
        self._launches: dict[str, Launch] = {}
        self._next_list: datetime | None = None
        self._refusal: tuple[datetime, str] | None = None
        """Until when no Job is made, and why."""
        self.was_just_listed = False
        """Whether this pass's picture is from the API server itself, and not from a watch that may lag."""

    @property
    def jobs(self) -> list[Json]:
        return list(self._known[JOBS].values())

    @property
    def pods(self) -> list[Json]:
        return list(self._known[PODS].values())

    def launches(self) -> list[Launch]:
        pods_by_job = defaultdict(list)
        for pod in self._known[PODS].values():
            for owner in pod["metadata"].get("ownerReferences", ()):
                pods_by_job[owner["uid"]].append(pod)
        # A pass asks several times, and few Jobs change in between. The others keep what they worked out.
        earlier, self._launches = self._launches, {}
        for uid, job in self._known[JOBS].items():
            launch, pods = earlier.get(uid), pods_by_job[uid]
            is_current = launch and launch.job is job and launch.all_pods == pods
            self._launches[uid] = launch if launch and is_current else Launch(job, pods)
        return list(self._launches.values())

    def chores(self, chore: str) -> list[Launch]:
        """Return the Jobs that `Owner.chore_name` has named."""
        prefix = self._context.owner.chore_name(chore)
        if not any(job["metadata"]["name"].startswith(prefix) for job in self._known[JOBS].values()):
            return []
        return [launch for launch in self.launches() if launch.name.startswith(prefix)]

    def forget_refusal(self) -> None:
        self._refusal = None

    def notice(self, kind: Kind, body: Json, gone: bool) -> None:
        self._inbox[body["metadata"]["uid"]] = (kind, body, gone)

    def distrust(self) -> None:
        self._next_list = None

    async def refresh(self) -> None:
        self._read_inbox()
        # The two watches are not in step: the pod of a Job that has ended may be yet to show.
        in_doubt = any(launch.has_ended and len(launch.pods) < launch.size for launch in self.launches())
        self.was_just_listed = in_doubt or not self._next_list or self._context.clock() >= self._next_list
        if self.was_just_listed:
            self._deleted.clear()
            await self._list(JOBS)
            await self._list(PODS)
            self._next_list = self._context.clock() + timedelta(seconds=RESYNC_SECONDS)

    async def create_job(self, manifest: Json) -> None:
        context = self._context
        if not self._refusal or context.clock() >= self._refusal[0]:
            job = await context.client.create(JOBS, context.owner.namespace, manifest)
            # Kueue's webhook sets this for a queue of MultiKueue, so it shows only once the Job is made.
            if (manager := job["spec"].get("managedBy", JOB_CONTROLLER)) == JOB_CONTROLLER:
                self._keep(JOBS, job)
                return
            await self.delete(JOBS, job)
            self._refusal = context.clock() + _UNTIL_ANOTHER_JOB, managed_elsewhere(manager)
        raise ApiError(422, f"A webhook sets spec.managedBy: {self._refusal[1]}. Choose another queue.")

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
            if kind == PODS and self._is_taken_from_its_job(body, gone):
                # Only the Job can tell a suspension from a loss, and its watch may be behind.
                self.distrust()
            if gone:
                self._known[kind].pop(uid, None)
                self._deleted.discard(uid)
            elif version_of(body) > self._listed_version[kind] and uid not in self._deleted:
                self._keep(kind, body)

    def _is_taken_from_its_job(self, pod: Json, gone: bool) -> bool:
        metadata = pod["metadata"]
        known = self._known[PODS].get(metadata["uid"], {"metadata": {}})
        is_news = (gone or "deletionTimestamp" in metadata) and "deletionTimestamp" not in known["metadata"]
        return is_news and any(
            owner["uid"] in self._known[JOBS] for owner in metadata.get("ownerReferences", ())
        )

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
        spec = {key: body["spec"][key] for key in _SPEC_FIELDS if key in body["spec"]}
        spec["initContainers"] = [
            {"name": container["name"], "restartPolicy": container.get("restartPolicy")}
            for container in body["spec"].get("initContainers", ())
        ]
        self._known[kind][metadata["uid"]] = {
            "metadata": metadata,
            "spec": spec,
            "status": body.get("status", {}),
        }
