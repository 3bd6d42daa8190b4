"""Where each of a log's counters stands."""

from dataclasses import dataclass

from evosearch.contract.printed.counters import EPOCH, NAMED, Counter


@dataclass
class Track:
    """One counter so far."""

    value: float
    epoch: float | None = None
    """In which it was last printed."""
    carried: float = 0
    """The steps of earlier epochs, if it starts again in each."""
    total: float | None = None
    has_been_zero: bool = False
    is_heading: bool = False
    stands_alone: bool = False
    """Whether its value was announced without any metric, so that all that follows belongs to it."""

    @property
    def step(self) -> float:
        return self.carried + self.value

    @property
    def last_step(self) -> float | None:
        """With `Epoch 0/10` it may be 9 or 10, and the earlier is the safe guess."""
        if not self.total or self.carried:
            return None
        return self.total - 1 if self.has_been_zero else self.total


def ends_period(tracks: dict[str, Track], counters: dict[str, Counter]) -> bool:
    """Whether the epoch is over with these, or the step where there are no epochs or a step is named."""
    kinds = [NAMED] if NAMED in tracks else [EPOCH] if EPOCH in tracks else tracks
    return any(kind in counters and counters[kind].value != tracks[kind].value for kind in kinds)


def advance(
    tracks: dict[str, Track], counters: dict[str, Counter], stands_alone: bool, must_rise: bool
) -> None:
    """With `must_rise`, a counter that is where it was an epoch ago has started again."""
    current = counters.get(EPOCH) or tracks.get(EPOCH)
    epoch = current.value if current else None
    for kind, counter in counters.items():
        track = tracks.pop(kind) if kind in tracks else Track(counter.value, stands_alone=stands_alone)
        tracks[kind] = track
        is_new_epoch = epoch is not None and track.epoch is not None and epoch > track.epoch
        starts_again = counter.value < track.value or (must_rise and counter.value == track.value)
        if is_new_epoch and starts_again and kind not in (EPOCH, NAMED):
            track.carried += track.value + 1 if counter.value == 0 else track.value
        if counter.value != track.value:
            track.stands_alone = stands_alone
        track.value, track.epoch, track.is_heading = counter.value, epoch, counter.is_heading
        track.total = counter.total or track.total
        track.has_been_zero |= counter.value == 0
