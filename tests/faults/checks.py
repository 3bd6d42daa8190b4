"""What must hold of a search that faults have hit. Each check yields the promises that were broken."""

from dataclasses import dataclass

from tests.faults.searches import KEEP_BEST, KINDS, Run

# Kubernetes rounds a trainer's start and end down to a second, and the status rounds its hours.
_SECONDS_FOR_EACH_RUN, _SECONDS_IN_ALL = 0.5, 4


@dataclass
class Outcome:
    kind: str
    seed: int
    status: dict
    individuals: list[dict]
    runs: list[Run]
    models: dict[str, str | None]
    """What each folder on the claim holds, by individual."""
    hits: dict[str, list[tuple[float, str]]]
    """By individual, when which fault struck it."""
    left_behind: list[str]
    seen_finished: float
    succeeded_in_metrics: int

    @property
    def crashed(self):
        """The names of the finals that met the data server's outage, and failed of it."""
        failed = {i["metadata"]["name"] for i in self.individuals if i["status"]["phase"] == "Failed"}
        return failed & {run.individual for run in self.runs if "crash" in run.notes}

    @property
    def results(self):
        """After an outage, the finals come in another order."""
        kept = [i for i in self.individuals if i["metadata"]["name"] not in self.crashed]
        kept.sort(key=lambda i: (i["spec"].get("finalOf", "")[-4:], i["spec"].get("seed", 0)))
        return [(i["spec"]["parameters"], i["status"].get("score")) for i in kept]

    @property
    def trained(self):
        originals = {i["metadata"]["name"]: i for i in self.individuals if "duplicateOf" not in i["spec"]}
        return {name: individual for name, individual in originals.items() if name not in self.crashed}

    @property
    def counted_gpu_seconds(self):
        return 3600 * (self.status["gpuHours"] + self.status["idleGpuHours"])

    def gpu_seconds(self, runs, less=0):
        return KINDS[self.kind].gpus * sum(max(run.until - run.since - less, 0) for run in runs)

    def unwitnessed(self, absences):
        """The runs that a fault removed while no operator could look. Nothing is left that tells of them."""
        return [
            run
            for run in self.runs
            if any(
                since <= time <= until and run.since - 1 <= time <= run.until + 3
                for time, fault in self.hits.get(run.individual, ())
                if fault in ("evict_pod", "delete_job", "preempt_job")
                for since, until in absences
            )
        ]


def broken_promises(outcome, undisturbed, absences):
    yield from _scores(outcome, undisturbed)
    yield from _repeated_trainings(outcome)
    yield from _models(outcome)
    yield from _gpus(outcome, absences)


def _scores(outcome, undisturbed):
    status = outcome.status
    if status["warnings"] != undisturbed.status["warnings"]:
        yield f"it warns: {status['warnings']}"
    if (
        outcome.results != undisturbed.results
        or status["best"]["score"] != undisturbed.status["best"]["score"]
    ):
        yield f"it found {outcome.results}, and left alone {undisturbed.results}"
    if outcome.succeeded_in_metrics != len(outcome.trained):
        yield f"its metrics count {outcome.succeeded_in_metrics} of {len(outcome.trained)} individuals"
    for name, individual in outcome.trained.items():
        signed = {run.score for run in outcome.runs if run.individual == name} - {None}
        result = individual["status"]
        if signed != {result.get("score")} or set(result.get("curve", {}).get("scores", ())) != signed:
            yield f"{name} scored {signed} by its own account, and has the status {result}"


def _repeated_trainings(outcome):
    for name in outcome.trained:
        runs, hits = [run for run in outcome.runs if run.individual == name], outcome.hits.get(name, [])
        for rank in {run.rank for run in runs}:
            own = sorted((run for run in runs if run.rank == rank), key=lambda run: run.since)
            for count, run in enumerate(own[1:], 1):
                if count > sum(time <= run.since for time, _ in hits):
                    yield f"{name} was trained again without a fault: {own}, hit by {hits}"
                if run.since < own[count - 1].until:
                    yield f"{name} ran twice at once: {own}"


def _models(outcome):
    yield from (
        f"{run.individual} lacked its parent's model" for run in outcome.runs if "orphan" in run.notes
    )
    scores = {run.individual: run.score for run in outcome.runs if run.score is not None}
    scores = {name: score for name, score in scores.items() if name not in outcome.crashed}
    finals = {name for name in scores if "finalOf" in outcome.trained[name]["spec"]}
    best = sorted(scores.keys() - finals, key=lambda name: (-scores[name], name))[:KEEP_BEST]
    for name in [*best, *finals]:
        if outcome.models.get(name) != f"{scores[name]}\n":
            yield f"the model of {name} was lost"
    # PBT also keeps what a later generation might start from.
    most = KEEP_BEST + len(finals) + len(outcome.crashed) + (8 if outcome.kind == "pbt" else 0)
    if len(outcome.models) > most:
        yield f"retention left {sorted(outcome.models)}"


def _gpus(outcome, absences):
    unwitnessed = outcome.unwitnessed(absences)
    held = outcome.gpu_seconds([run for run in outcome.runs if run not in unwitnessed], _SECONDS_FOR_EACH_RUN)
    if outcome.counted_gpu_seconds + _SECONDS_IN_ALL < held:
        yield f"its trainers held GPUs for {held:.0f} s, and {outcome.counted_gpu_seconds:.0f} s were counted"
    # Slow starts add much idle time, behind which a miscount of the training could hide.
    whole = {run.individual: run for run in outcome.runs if run.score is not None and run not in unwitnessed}
    trained = outcome.gpu_seconds(whole.values(), _SECONDS_FOR_EACH_RUN) * KINDS[outcome.kind].trainer.get(
        "nodes", 1
    )
    if 3600 * outcome.status["gpuHours"] + _SECONDS_IN_ALL < trained:
        yield f"its results took {trained:.0f} GPU seconds, and {outcome.status['gpuHours']} h were counted"
    for run in outcome.runs:
        at_once = {other.individual for other in outcome.runs if other.since <= run.since < other.until}
        if len(at_once) > KINDS[outcome.kind].parallelism:
            yield f"{sorted(at_once)} trained at once"
        if run.until > outcome.seen_finished:
            yield f"{run.individual} trained on after the search had finished"
    if outcome.left_behind:
        yield f"it left {outcome.left_behind} behind"
