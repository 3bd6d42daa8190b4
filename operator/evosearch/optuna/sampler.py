"""GP-UCB as Optuna's sampler.

At a trial's first question, the algorithm proposes a whole gene, which is stored with the trial. Each
question is then answered from the gene, within the range that it names. So other threads and processes see
where a trial is going, and the model knows the loci that a trial never asked for.
"""

import secrets
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, _base
from optuna.trial import FrozenTrial, TrialState

from evosearch import algorithms
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.history import History
from evosearch.history.observations import Observations
from evosearch.history.space_revision import SpaceRevision
from evosearch.optuna.parameters import Axis, StudySpace
from evosearch.optuna.records import individual_of, spec_of, trials_of
from evosearch.space import Space, generator

_GENE = "evosearch:gene"
"""The system attribute of a trial that holds its proposal: a position for each parameter's name."""
_EARLIER_SPACE = "earlier"
_SEEDS = 2**53
# These are no part of a sampler, which can therefore be pickled and can serve several studies.
_PROPOSING = threading.Lock()
_RECORDS: WeakKeyDictionary[Study, tuple[object, dict[int, Individual]]] = WeakKeyDictionary()


class Sampler(BaseSampler):
    """Proposes trials with GP-UCB, for one direction or several.

        study = optuna.create_study(sampler=evosearch.optuna.Sampler(seed=1))

    With a `seed`, a study that runs one trial at a time is repeatable, also across a restart. Workers on one
    storage may share a seed, since each trial draws from a stream of its own. Constraints come from
    `trial.set_constraint`, or from a `constraints_func` as Optuna's own samplers take it.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._seed = secrets.randbelow(_SEEDS) if seed is None else int(seed) % _SEEDS
        self._constraints_func = constraints_func

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        # Optuna would take these ranges for granted, and a trial may ask with others.
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {
            name: self.sample_independent(study, trial, name, each) for name, each in search_space.items()
        }

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        # Hyperband's pruner shows a sampler one bracket of the study, but the model can learn from them all.
        study = getattr(study, "_study", study)
        with _PROPOSING:
            positions = study._storage.get_trial_system_attrs(trial._trial_id).get(_GENE)
            if positions is None:
                positions = self._proposal(study, trial.number)
                study._storage.set_trial_system_attr(trial._trial_id, _GENE, positions)
        position = positions.get(param_name)
        if position is None:
            position = generator(self._seed, trial.number, zlib.crc32(param_name.encode()), 0).random()
        return Axis(param_name, param_distribution).value_at(position)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._constraints_func:
            _base._process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _proposal(self, study: Study, number: int) -> dict[str, float]:
        """Empty if no parameter is known yet, or if every point has been tried."""
        trials = [
            trial
            for trial in trials_of(study)
            if trial.number != number and trial.state != TrialState.WAITING
            if trial.params or trial.system_attrs.get(_GENE)
        ]
        found = StudySpace(trials)
        if not found.axes:
            return {}
        constraints = {key for trial in trials for key in trial.constraints}
        prunes = any(trial.state == TrialState.PRUNED for trial in trials)
        spec = spec_of(study, constraints, found.parameters, prunes)
        history = _history_of(study, spec, found, trials)
        # The algorithm's draws follow from its seed and from how many trials it sees. Two trials that begin
        # at once see the same ones, and so need different seeds.
        revision = SpaceRevision(spec, (self._seed + number - len(trials)) % _SEEDS, history.individuals)
        observations = Observations(history, revision)
        observations.update(next_generation=1)
        proposal = algorithms.create(spec, revision.space, revision.seed).ask(observations)
        return dict(zip(found.axes, proposal.gene, strict=True)) if proposal else {}


def _history_of(study: Study, spec: SearchSpec, found: StudySpace, trials: Sequence[FrozenTrial]) -> History:
    """Trials outside today's ranges come first, which makes them results from before an edit."""
    space, digest = Space(spec.parameters), SpaceRevision(spec, 0, ()).digest
    basis = spec.parameters, spec.constraints
    known_basis, known = _RECORDS.get(study, (None, {}))
    known = known if basis == known_basis else {}
    _RECORDS[study] = basis, known
    records = []
    for index, trial in enumerate(trials):
        if not (record := known.get(trial.number)):
            gene, outside = found.gene_of(trial, trial.system_attrs.get(_GENE, {})), found.outside(trial)
            record = individual_of(spec, trial, index, gene, space.decode(gene) | outside)
            record = record.but(spec=record.spec.but(space=_EARLIER_SPACE if outside else digest))
            if record.finished:
                known[trial.number] = record
        records.append(record)
    history = History(spec)
    for index, record in enumerate(sorted(records, key=lambda each: each.spec.space != _EARLIER_SPACE)):
        history.put(record if record.index == index else record.but(spec=record.spec.but(index=index)))
    return history
