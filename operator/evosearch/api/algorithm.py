"""Which algorithm proposes individuals, and its settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evosearch.api.base import WHOLE, Count, FieldError, MetricName, Model, cel
from evosearch.api.parameters import Parameter

POPULATION_SIZE = 8

Share = Annotated[float, Field(gt=0, le=1)]
Mutation = Literal["Sparse", "Structural", "Gaussian"]


class PbtSettings(Model):
    perturb: Annotated[list[Annotated[str, Field(max_length=63)]], Field(max_length=100)] | None = None
    """The parameters that may change while a network trains. If absent, every Real one. The others are drawn
    for each founder and then kept, since they may decide the network's shape."""
    interval: Count = 1
    """The steps of one generation. EVOSEARCH_LAST_STEP counts by it, for a script that wants a total."""
    truncation: Annotated[float, Field(gt=0, le=0.5)] = 0.25
    """This share of each generation, its worst, gives way to perturbed copies of as many of its best."""
    step_size: Annotated[float, Field(gt=0, le=1)] = 0.3
    """A perturbed parameter moves up or down by up to this share of its range."""
    resample_rate: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The chance that it is drawn afresh instead. An unordered Choice changes in no other way."""

    def perturbed(self, parameters: list[Parameter]) -> list[str]:
        if self.perturb is None:
            return [parameter.name for parameter in parameters if parameter.type == "Real"]
        return [parameter.name for parameter in parameters if parameter.name in self.perturb]


def check_parameters(settings: PbtSettings, parameters: list[Parameter]) -> None:
    field, types = "algorithm.pbt.perturb", {parameter.name: parameter.type for parameter in parameters}
    for name in settings.perturb or ():
        if name not in types:
            raise FieldError(field, f"{name!r} is not among the parameters, which are {', '.join(types)}")
        if types[name] == "NucleusGraph":
            raise FieldError(field, f"{name} is a network's shape, so its parent's weights would not fit")
    if not settings.perturbed(parameters):
        raise FieldError(
            field,
            "must name the parameters that may change while a network trains, such as a batch size;"
            " left out, it names the Real ones",
        )


class PreferSmaller(Model):
    metric: MetricName = "size"
    """The metric that holds an individual's size."""
    score_tolerance: Annotated[float, Field(ge=0)] = 0.02
    """The smaller one can win only if the scores differ by less than this."""
    ratio: Share = 0.9
    """It must also be under this share of the other's size."""


class WeighSize(Model):
    metric: MetricName = "size"
    """The metric that holds an individual's size."""
    score_share: Share = 0.95
    """This share of the top individual's score ties with it at `sizeShare` of its size."""
    size_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """See `scoreShare`."""


class GaSettings(Model):
    tournament_size: Annotated[int, Field(ge=1, le=1000), WHOLE] | None = None
    """A parent is the best of this many, drawn at random. If absent: a fifth of the population and at least
    4, or just 4 with `secondaryObjectives`."""
    prefer_smaller: PreferSmaller | None = None
    """Lets a much smaller individual win a tournament with a slightly worse score."""
    weigh_size: WeighSize | None = None
    """Compares by a weighted sum of score and size, each normalised within the generation."""
    mate_candidates: Annotated[int, Field(ge=1, le=1000), WHOLE] = 1
    """The mate is the most similar of this many tournament winners."""
    crossover: Literal["Uniform", "OnePoint"] = "Uniform"
    """Uniform takes each locus from either parent. OnePoint, as published, cuts the gene once."""
    mutation: Mutation = "Structural"
    """Sparse changes a few loci, each as suits its type. Structural does too, but a NucleusGraph comes whole
    from one parent and is edited by nuclei and edges. Gaussian, as published, adds noise to all."""
    mutation_sigma: Annotated[float, Field(gt=0, le=10)] | None = None
    """Gaussian mutation: the standard deviation, 0.05 if absent. The unit is a parameter's range; in a
    NucleusGraph it is the paper's: one decade of size, five of learning rate."""
    flip_rate: Annotated[float, Field(ge=0, le=1)] | None = None
    """Gaussian mutation: edges and unordered choices change with this chance. If absent, they get noise."""
    elitism: bool = True
    """Parents are drawn from the best of all generations. Otherwise, as published, from the last one."""
    founders: Annotated[int, Field(ge=1, le=1000), WHOLE] | None = None
    """The size of the first generation, which is not bred and includes `initial`. As the others if absent."""

    @model_validator(mode="after")
    def _one_way_to_compare(self) -> Self:
        if self.prefer_smaller and self.weigh_size:
            raise FieldError("weighSize", "cannot be combined with preferSmaller: both decide a tournament")
        return self

    @model_validator(mode="after")
    def _rates_are_read(self) -> Self:
        for field, value in (("mutationSigma", self.mutation_sigma), ("flipRate", self.flip_rate)):
            if value is not None and self.mutation != "Gaussian":
                raise FieldError(field, "applies only with mutation: Gaussian")
        return self

    @property
    def size_metric(self) -> str | None:
        rule = self.prefer_smaller or self.weigh_size
        return rule.metric if rule else None


class CmaesSettings(Model):
    sigma: Share = 0.2
    """The first step size, as a share of each parameter's range."""
    sampling: Literal["Mirrored", "Independent"] = "Mirrored"
    """Mirrored steps come in opposite pairs, at right angles to the others. Independent is as published."""
    step_floor: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The least step size of a discrete parameter, as a share of the gap between its values. 0 is none."""
    restarts: bool = True
    """Starts afresh from a random point when the scores have stopped improving."""


class GpUcbSettings(Model):
    kappa: Annotated[float, Field(ge=0)] = 2
    """The weight of the standard deviation against the mean. It grows by half once an individual has been
    stopped early, and by half for every second proposal once 10 results in a row have not beaten the best."""
    exploration: Literal["Constant", "Decaying"] = "Constant"
    """Decaying, as published, replaces `kappa` by sqrt(log N / N) after N scores, which is nearly greedy,
    and takes no notice of a stall."""
    kernel: Literal["Matern52", "Matern12"] = "Matern52"
    """Matern52 has a length scale for each locus and tempers the worst scores. Matern12, as
    published, is t1 * exp(-distance / t2) on the scores themselves, fitted by scikit-optimize. It takes a
    NucleusGraph for so many loci, and does not move by nuclei and edges."""
    random_starts: Annotated[int, Field(ge=1, le=1000), WHOLE] = 6
    """Individuals, those of `initial` and `warmStart` included, that come before the model is first used.
    A `warmStart` still leaves one or two, with which its winners are compared."""


class Algorithm(Model):
    model_config = cel(
        ("self.schedule != 'Async' || self.name != 'CMA-ES'", "CMA-ES learns from whole generations"),
        ("self.schedule != 'Async' || self.name != 'PBT'", "PBT learns from whole generations"),
    )

    name: Literal["GA", "CMA-ES", "GP-UCB", "Random", "PBT"] = "GP-UCB"
    """The algorithm."""
    population_size: Annotated[int, Field(ge=2, le=1000), WHOLE] | None = None
    """Individuals in a generation, whatever the parallelism. If absent: 20 for GA, 8 for PBT, and
    4 + 3 ln(loci) for CMA-ES. GP-UCB and Random only count by it."""
    schedule: Literal["Generational", "Async"] = "Generational"
    """GA: Async breeds whenever a slot is free. GP-UCB and Random always fill free slots."""
    ga: GaSettings = GaSettings()
    """Settings that GA reads."""
    cmaes: CmaesSettings = CmaesSettings()
    """Settings that CMA-ES reads."""
    gp_ucb: GpUcbSettings = GpUcbSettings()
    """Settings that GP-UCB reads."""
    pbt: PbtSettings = PbtSettings()
    """Settings that PBT reads."""

    @model_validator(mode="after")
    def _can_be_scheduled(self) -> Self:
        if self.schedule == "Async" and self.name in ("CMA-ES", "PBT"):
            raise FieldError(
                "schedule", f"cannot be Async for {self.name}, which learns from whole generations"
            )
        return self

    @property
    def pbt_population(self) -> int:
        """How many networks train side by side. 0 under any other algorithm."""
        return (self.population_size or POPULATION_SIZE) if self.name == "PBT" else 0

    @property
    def inherits(self) -> bool:
        """Whether individuals start from their parents' folders, which then have to be kept somewhere."""
        return self.name == "PBT"

    @property
    def size_metric(self) -> str | None:
        return self.ga.size_metric if self.name == "GA" else None
