"""What kind of training an individual is, and what each kind may do.

A record stores links to other individuals, such as `finalOf`, and no kind. Only this module reads those
fields. Ask `role_of` when you decide something, and `links_of` when you need the other individual's name.
A new kind of training is one row here and one module in `schedulers`.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from evosearch.api.individual import Individual, IndividualSpec
from evosearch.api.reasons import Reason
from evosearch.api.spec import SearchSpec


class Role(Enum):
    # fmt: off
    #                                      trains spends limited teaches can_win stoppable
    PROPOSED        = "proposed",          True,  True,  True,   True,   True,   True
    REQUESTED       = "requested",         True,  True,  False,  True,   True,   True
    RETRY           = "retry",             True,  False, True,   True,   True,   True
    REQUESTED_RETRY = "requested retry",   True,  False, False,  True,   True,   True
    FINAL           = "final",             True,  False, False,  False,  False,  False
    DUPLICATE       = "duplicate",         False, False, False,  True,   False,  False
    WARM_START      = "warm start",        False, False, False,  True,   False,  False
    HINT            = "hint",              False, False, False,  True,   False,  False
    DROPPED         = "dropped",           True,  False, True,   True,   False,  False
    DELETED         = "deleted",           True,  True,  True,   True,   False,  False
    # fmt: on

    def __init__(
        self, _: str, trains: bool, spends: bool, limited: bool, teaches: bool, can_win: bool, stoppable: bool
    ) -> None:
        self.trains = trains
        """This search gives it a trainer, and with that a log and a folder."""
        self.spends_budget = spends
        """It counts towards `maxIndividuals`."""
        self.is_limited = limited
        """It is stopped when the target, `maxIndividuals` or `maxGenerations` is reached."""
        self.teaches = teaches
        """The algorithm is shown it. Its score can be compared with the others', which a final's cannot."""
        self.can_win = can_win
        """Its own score can be the best. A final wins only through the mean of its finalist."""
        self.is_stoppable = stoppable
        """`earlyStopping` applies to it."""
        self.is_searching = trains and teaches
        """It is a part of the search proper, whose time and failures count towards the budget."""


def role_of(individual: Individual) -> Role:
    spec, reason = individual.spec, individual.status.reason
    if spec.duplicate_of:
        return Role.DUPLICATE
    if spec.final_of:
        return Role.FINAL
    if reason == Reason.RECORD_LOST:  # stands in for a record that somebody has deleted
        return Role.DELETED
    if spec.index < 0:  # a hint lies outside today's space
        return Role.HINT if reason == Reason.OUT_OF_RANGE else Role.WARM_START
    if spec.retry_of:
        return Role.REQUESTED_RETRY if spec.request else Role.RETRY
    if reason == Reason.SPACE_EDITED:  # an edit kept it from being trained
        return Role.DROPPED
    return Role.REQUESTED if spec.request else Role.PROPOSED


class Links(NamedTuple):
    """The names of the individuals that one stems from, and the id of the request that it was made for."""

    original: str | None = None
    """The individual whose result a duplicate shares."""
    retried: str | None = None
    """The individual in whose place it is trained."""
    finalist: str | None = None
    """The individual whose parameters a final trains again."""
    parent: str | None = None
    """The individual from whose weights it starts."""
    request: str | None = None


def links_of(individual: Individual) -> Links:
    spec = individual.spec
    return Links(spec.duplicate_of, spec.retry_of, spec.final_of, spec.inherits_from, spec.request)


def with_links(spec: IndividualSpec, links: Links) -> IndividualSpec:
    fields = ("duplicate_of", "retry_of", "final_of", "inherits_from", "request")
    return spec.but(**dict(zip(fields, links, strict=True)))


def renamed(individual: Individual, names: Mapping[str, str]) -> Individual:
    """The record under its new name, with the new names of the individuals that it refers to."""
    *others, request = links_of(individual)
    links = Links._make([*(name and names.get(name, name) for name in others), request])
    spec = individual.spec.but(parents=tuple(names.get(name, name) for name in individual.spec.parents))
    metadata = individual.metadata.but(name=names[individual.name])
    return individual.but(metadata=metadata, spec=with_links(spec, links))


def is_own(individual: Individual) -> bool:
    """Whether this search made it. The results of `warmStart` are numbered downwards from -1."""
    return individual.index >= 0


def is_its_point(individual: Individual) -> bool:
    """Whether it is the training that its parameters stand for, so that they need no second one."""
    return role_of(individual).can_win and not individual.spec.inherits_from


def creation_order(individual: Individual) -> tuple[bool, int]:
    """A sort key. The results of `warmStart` come first."""
    return is_own(individual), abs(individual.index)


def spec_for(spec: SearchSpec, individual: Individual) -> SearchSpec:
    """The spec under which the individual trains."""
    return spec.for_finals() if role_of(individual) is Role.FINAL else spec
