"""A search, rebuilt in memory from the API server."""

import asyncio

from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.kube.context import Context
from evosearch.kube.reconcile.orphans import ORPHANS_LABEL, adopted
from evosearch.kube.reconcile.records import Records
from evosearch.kube.workload.policies import QUEUE_LABEL, with_assigned_user
from evosearch.kube.workload.sidecar import check_sidecar
from evosearch.search import Search, checked_spec


async def with_the_installs_defaults(context: Context, body: Json, status: SearchStatus) -> SearchStatus:
    """A search that has begun keeps its folders where they are, and its scores comparable."""
    defaults = await with_assigned_user(context, context.settings.trainer_defaults)
    defaults = defaults.but(queue=body["metadata"].get("labels", {}).get(QUEUE_LABEL) or defaults.queue)
    counts = status.counts
    has_trained = counts.running or counts.succeeded or counts.stopped
    image = body["spec"]["trainer"].get("image") or (status.trainer_image if has_trained else None)
    if has_trained:
        defaults = defaults.but(output_claim=status.trainer_defaults.output_claim)
    return status.but(trainer_defaults=defaults, trainer_image=image or context.settings.trainer_image)


async def spec_of(context: Context, body: Json, status: SearchStatus) -> SearchSpec:
    spec = await asyncio.to_thread(checked_spec, body["spec"], status)
    if not status.trainer_image:
        raise SpecError("spec.trainer.image: is required, since this install names no bundled trainer image")
    if spec.algorithm.inherits and spec.trainer and not spec.trainer.output:
        raise SpecError(
            f"spec.trainer.output: is required, since under {spec.algorithm.name} an individual starts from"
            " its parent's folder. Apply the search anew with a claim that all its pods can mount"
        )
    check_sidecar(context.settings, spec)
    return spec


async def load(context: Context, body: Json, status: SearchStatus) -> tuple[Search, Records]:
    """Individuals that it adopts or inherits are queued in the records, and not yet stored."""
    spec = await spec_of(context, body, status)
    records = Records(context, spec)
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
    return search, records


async def inherit(context: Context, search: Search, records: Records) -> None:
    if search.spec.warm_start and search.awaits_inheritance:
        earlier = await records.earlier_results(search.spec.warm_start)
        records.add(await asyncio.to_thread(search.inherit, earlier, context.clock()))
