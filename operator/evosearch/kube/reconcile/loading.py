"""Rebuilds a search in memory from the API server.

It also adopts the Individuals that have lost their search, as when Velero restores one under a new UID.
"""

import asyncio
from collections import defaultdict

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.reasons import Reason
from evosearch.api.status import SearchStatus
from evosearch.history.budget import Obstacle
from evosearch.history.roles import creation_order
from evosearch.kube.client import INDIVIDUALS
from evosearch.kube.context import Context
from evosearch.kube.names import SEARCH_LABEL, SPEC_ANNOTATION, UID_LABEL
from evosearch.kube.reconcile.admission import admitted
from evosearch.kube.reconcile.records import IndividualStore
from evosearch.search import Search

ORPHANS_LABEL = f"{GROUP}/orphans"
_VELERO_LABEL = "velero.io/restore-name"


class MustWait(Exception):
    """The search cannot begin until its user has decided something."""

    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


async def adopted(
    context: Context, body: Json, records: IndividualStore, own: list[Individual]
) -> list[Individual]:
    """Copies of the orphans that the search is to go on from. Without the user's word, raises MustWait."""
    labels = body["metadata"].get("labels", {})
    decision = labels.get(ORPHANS_LABEL)
    if decision == "ignore" or (own and decision != "adopt"):
        return []
    orphans = await _orphans(context, records)
    # Velero restores searches before Individuals, so there may be none yet.
    if not own and (orphans or _VELERO_LABEL in labels) and not (orphans and decision == "adopt"):
        raise MustWait(_question(context, orphans))
    # An adoption that was cut short goes on after the last copy.
    have, last = {individual.index for individual in own}, max((i.index for i in own), default=-1)
    missing = [
        i for i in context.owner.renamed(orphans) if i.index > last or (last < 0 and i.index not in have)
    ]
    missing.sort(key=creation_order)
    return [i if i.finished else i.but(status=IndividualStatus()) for i in missing]


async def _orphans(context: Context, records: IndividualStore) -> list[Individual]:
    """Return the Individuals of the earlier search with this name and spec that left the most."""
    owner, by_search, related = context.owner, defaultdict(list), set()
    selector = f"{SEARCH_LABEL}={owner.labels()[SEARCH_LABEL]}"
    async for page in context.client.pages(INDIVIDUALS, owner.namespace, labelSelector=selector):
        for body in page["items"]:
            metadata = body["metadata"]
            uid, is_restored = metadata["labels"].get(UID_LABEL), _VELERO_LABEL in metadata["labels"]
            if uid == owner.uid or (metadata.get("ownerReferences") and not is_restored):
                continue
            by_search[uid].append(records.sound(body))
            digest = metadata.get("annotations", {}).get(SPEC_ANNOTATION)
            if is_restored or digest in (None, records.spec_digest):
                related.add(uid)
    return max((by_search[uid] for uid in related), key=len, default=[])


def _question(context: Context, orphans: list[Individual]) -> Obstacle:
    owner = context.owner
    command = f"kubectl label evs {owner.name} -n {owner.namespace} --overwrite {ORPHANS_LABEL}"
    results = sum(individual.finished for individual in orphans)
    return Obstacle(
        Reason.ORPHANS_FOUND,
        f"This search seems to have been restored: {len(orphans)} Individuals of its name have no owner,"
        f" and {results} of them have a result. When the restore is complete, go on from them with"
        f" `{command}=adopt`, or start from nothing with `{command}=ignore`.",
    )


async def load(
    context: Context, body: Json, stored: SearchStatus
) -> tuple[Search, IndividualStore, SearchStatus]:
    """Individuals that it adopts or inherits are queued in the records, and not yet stored."""
    spec, status = await admitted(context, body, stored)
    records = IndividualStore(context, spec)
    individuals = await records.load()
    records.add(copies := await adopted(context, body, records, individuals))
    # From the UID, so that it is the same even if we die before recording it. A restore changes the UID.
    seeds = (spec.seed, status.seed, int(context.owner.uid[:7], 16))
    seed = next(seed for seed in seeds if seed is not None)
    starts_anew = not individuals and body["metadata"].get("labels", {}).get(ORPHANS_LABEL) == "ignore"
    search = await asyncio.to_thread(
        Search,
        spec,
        seed,
        context.owner.individual_name,
        individuals + copies,
        ever_stored=0 if starts_anew else status.stored,
        waits_out_outages=True,
    )
    # A search that was restored from a backup has not been observed yet.
    is_edited = status.observed_generation not in (None, body["metadata"]["generation"])
    is_in_vain = status.refused_edit and status.accepted_spec == stored.accepted_spec
    search.resume(status, is_edited and not is_in_vain)
    return search, records, status


async def take_warm_start(context: Context, search: Search, records: IndividualStore) -> None:
    if search.spec.warm_start and search.awaits_warm_start:
        earlier = await records.earlier_results(search.spec.warm_start)
        records.add(await asyncio.to_thread(search.take_warm_start, earlier, context.clock()))
