"""GP-UCB: next comes the unseen gene with the highest mean plus kappa standard deviations.

The model sees a bounded selection of the history, so a proposal costs the same however long the search is.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr
from threadpoolctl import ThreadpoolController

from evosearch.algorithms import Proposal
from evosearch.algorithms.gp import noise, transforms
from evosearch.algorithms.gp.acquisition import climb, exploration_for
from evosearch.algorithms.gp.features import Features
from evosearch.algorithms.gp.gaussian_process import GaussianProcess, Posterior
from evosearch.algorithms.gp.hypervolume import HypervolumeGain
from evosearch.algorithms.gp.moves import Moves
from evosearch.algorithms.gp.penalties import penalty
from evosearch.algorithms.gp.sample import Sample
from evosearch.algorithms.variation import Array, Loci
from evosearch.api.objective import Constraint
from evosearch.api.spec import SearchSpec
from evosearch.history.observations import Observations
from evosearch.space import Space, generator

_LEADERS = 5
_FOR_THE_SCORE_ALONE = 6
"""With several goals, one proposal in this many. The best score may lie where no volume is to be gained."""
_MOST_RUNNING = 128
_CHECKS_BEFORE_SAMPLING = 300
# These matrices are so small that more BLAS threads only wait for each other, most of all under a CPU limit.
_THREADS = ThreadpoolController()


class Model(Protocol):
    def fit(self, points: Array, targets: Array, noise: Array) -> None: ...

    def posterior(self, points: Array, targets: Array, noise: Array, running: Array) -> Posterior: ...


class GpUcb:
    def __init__(self, spec: SearchSpec, space: Space, seed: int) -> None:
        self.spec, self.settings, self.space, self.seed = spec, spec.algorithm.gp_ucb, space, seed
        self.founders = self.population_size = spec.algorithm.population_size or 1
        self.loci = Loci(space.loci)
        published = self.settings.kernel == "Matern12"
        is_default = not published and self.settings.exploration == "Constant"
        self.is_penalised = is_default and not spec.secondary_objectives
        self.features = Features(space, self.loci, published=published)
        self.moves = Moves(space, self.loci, published=published)
        self.sample = Sample(spec, self.features)
        self.model = self._score_model()
        self.constraint_models = [
            GaussianProcess(self.features.owners, self.features.fine) for _ in spec.constraints
        ]
        self.hypervolume = HypervolumeGain(spec.secondary_objectives, self.features)
        self.fitted_at = 0

    def ask(self, observations: Observations) -> Proposal | None:
        rng = generator(self.seed, len(observations))
        self.sample.update(observations)
        if self._is_starting(observations) or not self.sample.kept or not self.loci.free.any():
            candidates = self.moves.fresh(self._spread_out(len(observations)))
        else:
            exploration = exploration_for(self.settings, self.sample, observations, self.loci, rng)
            with _THREADS.limit(limits=1, user_api="blas"):
                acquisition = self._acquisition(observations, exploration.kappa, rng)
                leaders = self.sample.leaders(_LEADERS)
                candidates = climb(acquisition, leaders, exploration, self.moves, rng)
        for candidate in candidates[:_CHECKS_BEFORE_SAMPLING]:
            if observations.is_new(self.space.decode(candidate.tolist())):
                return Proposal(tuple(candidate.tolist()))
        gene = self.space.sample_unseen(observations.is_new, rng)
        return Proposal(gene) if gene else None

    def _is_starting(self, observations: Observations) -> bool:
        known = len(observations) + len(observations.earlier) - len(observations.refuted)
        return observations.needs_a_control or known < self.settings.random_starts

    def _score_model(self) -> Model:
        if self.settings.kernel == "Matern52":
            return GaussianProcess(self.features.owners, self.features.fine)
        # Imported here, since scikit-learn takes a second and 60 MB.
        from evosearch.algorithms.gp.published_process import PublishedProcess

        return PublishedProcess()

    def _spread_out(self, index: int) -> Array:
        """One row of a Latin hypercube: each run of starts covers every locus evenly."""
        size = self.settings.random_starts
        rng = generator(self.seed, index // size, 0)
        strata = rng.permuted(np.tile(np.arange(size)[:, None], len(self.space.loci)), axis=0)
        return np.asarray((strata + rng.random(strata.shape)) / size)[[index % size]]

    def _acquisition(
        self, observations: Observations, kappa: float, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        sample = self.sample
        active = [individual.spec.gene for individual in observations.active.values()][-_MOST_RUNNING:]
        running = self.features(np.array(active)) if active else sample.points[:0]
        hint_noise = noise.of_hints(sample)
        targets, score_noise = self._targets()
        refit, self.fitted_at = sample.count != self.fitted_at, sample.count
        data = (sample.points, targets, hint_noise + score_noise)
        if refit:
            self.model.fit(*data)
        score = self.model.posterior(*data, running)
        bounds = zip(self.spec.constraints, self.constraint_models, strict=True)
        chances = [self._log_chance_inside(bound, model, hint_noise, refit) for bound, model in bounds]
        penalty_of = penalty(sample, running) if self.is_penalised else None

        def upper_bound(points: Array) -> Array:
            mean, deviation = score(points)
            return mean + kappa * deviation - (penalty_of(points) if penalty_of else 0)

        promise: Callable[[Array], Array] = upper_bound
        if sample.front and len(observations) % _FOR_THE_SCORE_ALONE:
            promise = self.hypervolume.acquisition(sample, score, targets, running, kappa, rng)

        def acquisition(genes: Array) -> Array:
            points = self.features(genes)
            return promise(points) + sum(chance(points) for chance in chances)

        return acquisition

    def _targets(self) -> tuple[Array, Array]:
        """Return the targets of the score's model, and the variance that is added to the noise of each."""
        sample, kept = self.sample, self.sample.kept
        if self.settings.kernel == "Matern12":
            gains = transforms.on_one_scale(sample, np.array([observation.gain for observation in kept]))
            return transforms.plain_scores(gains), np.zeros(len(kept))
        gains, guesses = transforms.projected(self.spec.objective, kept)
        gaps = transforms.gaps_to_the_best(transforms.on_one_scale(sample, gains))
        variances = noise.of_failures(sample) + noise.of_poor_scores(sample, gaps)
        return transforms.log_gaps(gaps), variances + noise.of_projections(sample, gaps, guesses)

    def _log_chance_inside(
        self, bound: Constraint, model: Model, hint_noise: Array, refit: bool
    ) -> Callable[[Array], Array]:
        kept = self.sample.kept
        places = [place for place, observation in enumerate(kept) if observation.has_metrics]
        if not places:
            return lambda points: np.zeros(len(points))
        values = [kept[place].individual.status.metrics[bound.metric] for place in places]
        limits = [(sign, limit) for sign, limit in ((1, bound.min), (-1, bound.max)) if limit is not None]
        # The limits are ranked among the values, which puts both on one scale. A tie counts as inside.
        keys = [(value, 0) for value in values] + [(limit, -sign) for sign, limit in limits]
        scores = transforms.normal_scores(keys)
        data = (self.sample.points[places], scores[: len(places)], hint_noise[places])
        if refit:
            model.fit(*data)
        metric = model.posterior(*data, self.sample.points[:0])

        def log_chance(points: Array) -> Array:
            mean, deviation = metric(points)
            edges = zip(limits, scores[len(places) :], strict=True)
            return np.asarray(sum(log_ndtr(sign * (mean - edge) / deviation) for (sign, _), edge in edges))

        return log_chance
