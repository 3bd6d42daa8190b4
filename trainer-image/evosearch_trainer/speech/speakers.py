"""Share speakers out among the sets of a keyword corpus, so that no voice is in two of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from evosearch_trainer.messages import TrainerError, listed, notice

_FEWEST_SPEAKERS = 4
_ENOUGH_FOR_TEST_KEYWORDS = 8
_SHARE = 0.1  # of each held-out set

Member = TypeVar("Member")


@dataclass(frozen=True)
class Roles(Generic[Member]):
    train: list[Member]
    keywords: list[Member]
    targets: list[Member]
    test_keywords: list[Member]
    test_targets: list[Member]


def assign_roles(source: object, speakers: Iterable[str]) -> Roles[str]:
    names = _shuffled(speakers)
    if len(names) < _FEWEST_SPEAKERS:
        raise TrainerError(
            f"{source}: has the speakers {listed(sorted(names))}; training, keywords, targets and the test "
            f"need different ones, so at least {_FEWEST_SPEAKERS}"
        )
    count = max(1, round(_SHARE * len(names)))
    keywords, targets, test_targets, test_keywords = (names[i * count : (i + 1) * count] for i in range(4))
    if len(names) < _ENOUGH_FOR_TEST_KEYWORDS:
        notice(f"{source}: with only {len(names)} speakers, the test shares the search's keyword speaker")
        return Roles(names[3 * count :], keywords, targets, keywords, test_targets)
    return Roles(names[4 * count :], keywords, targets, test_keywords, test_targets)


def share_utterances(source: object, speakers: Sequence[str], splits: Sequence[str]) -> Roles[int]:
    """Give each utterance, by its number, a role within its split. Training supplies a missing split."""
    sets = {
        name: [n for n, split in enumerate(splits) if split == name]
        for name in ("train", "validation", "test")
    }
    if not sets["validation"] and not sets["test"]:
        owners = _owners(source, speakers, sets["train"], _FEWEST_SPEAKERS)
        roles = assign_roles(source, owners.values())
        return Roles(*(_owned(owners, names) for names in vars(roles).values()))
    taught = {speakers[number] for number in sets["train"]}
    if shared := taught & {speakers[number] for number in sets["validation"] + sets["test"]}:
        notice(f"{source}: its splits share the speakers {listed(sorted(shared))}, so scores run high")
    for name in ("validation", "test"):
        if not sets[name]:
            owners = _owners(source, speakers, sets["train"], fewest=3)
            names = _shuffled(owners.values())
            count = 2 * max(1, round(_SHARE * len(names)))
            sets[name], sets["train"] = _owned(owners, names[:count]), _owned(owners, names[count:])
    keywords, targets = _halves(source, speakers, sets["validation"], "validation")
    return Roles(sets["train"], keywords, targets, *_halves(source, speakers, sets["test"], "test"))


def _halves(
    source: object, speakers: Sequence[str], numbers: list[int], split: str
) -> tuple[list[int], list[int]]:
    """The utterances that give a split's keywords, and those in which they are sought."""
    if len(numbers) < 2:
        raise TrainerError(f"{source}: the {split} split needs two utterances, for keywords and for targets")
    owners = _owners(f"{source}, {split} split", speakers, numbers, fewest=2)
    names = _shuffled(owners.values())
    return _owned(owners, names[: len(names) // 2]), _owned(owners, names[len(names) // 2 :])


def _owners(source: object, speakers: Sequence[str], numbers: list[int], fewest: int) -> dict[int, str]:
    """Utterances go with their speaker or, where the speakers are too few, each on its own."""
    owners = {number: speakers[number] for number in numbers}
    if len(set(owners.values())) < fewest <= len(numbers):
        notice(f"{source}: has under {fewest} speakers, so the sets share voices and scores run high")
        return {number: f"{number:09}" for number in numbers}
    return owners


def _owned(owners: dict[int, str], names: Iterable[str]) -> list[int]:
    members = set(names)
    return [number for number, owner in owners.items() if owner in members]


def _shuffled(speakers: Iterable[str]) -> list[str]:
    names = sorted(set(speakers))
    return [names[place] for place in np.random.RandomState(0).permutation(len(names))]
