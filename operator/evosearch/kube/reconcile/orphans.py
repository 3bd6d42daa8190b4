"""Individuals that have lost their search, as when Velero restores it with a new UID."""

from collections import defaultdict

from evosearch.api import GROUP
from evosearch.api.base import Json
from evosearch.api.individual import Individual, IndividualStatus
from evosearch.api.reasons import Reason
from evosearch.history.budget import Obstacle
from evosearch.kube.client import INDIVIDUALS
from evosearch.kube.context import Context
from evosearch.kube.names import SEARCH_LABEL, SPEC_ANNOTATION, UID_LABEL
from evosearch.kube.reconcile.records import Records

ORPHANS_LABEL = f"{GROUP}/orphans"
_VELERO_LABEL = "velero.io/restore-name"


class MustWait(Exception):
    """The search cannot begin until its user has decided something."""

    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


async def adopted(context: Context, body: Json, records: Records, own: list[Individual]) -> list[Individual]:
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
    missing.sort(key=lambda individual: (individual.index >= 0, abs(individual.index)))
    return [i if i.finished else i.but(status=IndividualStatus()) for i in missing]


async def _orphans(context: Context, records: Records) -> list[Individual]:
    """Of the one earlier search that left the most. A namesake with another spec is no relation."""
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
