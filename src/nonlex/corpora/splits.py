"""Seeded divisions of a corpus. Each keeps a recording's group in one piece."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from nonlex.corpora.corpus import Corpus, Recording
from nonlex.errors import NonlexError

Kind = TypeVar("Kind")


def _held_out_choices(weights: Mapping[str, int], share: float, seed: int) -> list[frozenset[str]]:
    """Distinct sets of units, those first whose weight is nearest to `share` of the total."""
    rng, units = random.Random(seed), sorted(weights)
    wanted = share * sum(weights.values())
    misses: dict[frozenset[str], float] = {}
    for _ in range(max(2, min(200, 200_000 // max(1, len(units))))):
        rng.shuffle(units)
        chosen: list[str] = []
        total = 0
        for unit in units[:-1]:
            if not chosen or abs(total + weights[unit] - wanted) < abs(total - wanted):
                chosen.append(unit)
                total += weights[unit]
        if chosen:
            misses.setdefault(frozenset(chosen), abs(total - wanted))
    return sorted(misses, key=misses.__getitem__)


def partitioned(corpus: Corpus, dev_share: float, seed: int) -> Corpus:
    """The corpus with `train` and `dev`. Without a `dev` of its own it gets a seeded one."""
    if any(recording.partition == "dev" for recording in corpus.recordings):
        return corpus
    weights: Counter[str] = Counter()
    for recording in corpus.recordings:
        if recording.partition != "test":
            weights[recording.unit] += 1 + len(recording.events)
    choices = _held_out_choices(weights, dev_share, seed)
    if not choices:
        raise NonlexError(
            f"The corpus {corpus.name} has only one {corpus.grouped_by}, so nothing can be held "
            "out for scoring. Add recordings of other speakers."
        )
    recordings = [
        r
        if r.partition == "test"
        else replace(r, partition="dev" if r.unit in choices[0] else "train")
        for r in corpus.recordings
    ]
    return replace(corpus, recordings=tuple(recordings))


def odd_and_even(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """The 1st, 3rd, ... and the 2nd, 4th, ... training files (Krikke and Truong, section 3)."""
    train = sorted((r for r in recordings if r.partition == "train"), key=lambda r: r.name)
    return train[0::2], train[1::2]


def events_per_unit(recordings: Sequence[Recording], label: str) -> Counter[str]:
    """How many events of the label each unit has. Units with none are absent."""
    return Counter(r.unit for r in recordings for event in r.events if event.label == label)


def held_out_speakers(
    events: Mapping[str, int], share: float, count: int, seed: int
) -> list[frozenset[str]]:
    """Up to `count` test sets (Brandt et al., 4.1). Each leaves two units to train on."""
    choices = _held_out_choices(events, share, seed)
    return [units for units in choices if len(events) - len(units) >= 2][:count]


def folds(loads: Mapping[str, Mapping[Kind, int]], count: int, seed: int) -> dict[str, int]:
    """Each unit's fold, spreading every kind of load, such as a label's events, evenly."""
    totals: Counter[Kind] = Counter()
    for load in loads.values():
        totals.update(load)
    shares = {
        unit: {kind: n / totals[kind] for kind, n in load.items() if n}
        for unit, load in loads.items()
    }
    units = sorted(loads)
    random.Random(seed).shuffle(units)
    held: list[defaultdict[Kind, float]] = [defaultdict(float) for _ in range(count)]
    sizes, placed = [0] * count, {}
    for unit in sorted(units, key=lambda unit: -max(shares[unit].values(), default=0)):
        costs = [sum(fold[kind] * share for kind, share in shares[unit].items()) for fold in held]
        placed[unit] = fold = min(zip(costs, sizes, range(count), strict=True))[2]
        sizes[fold] += 1
        for kind, share in shares[unit].items():
            held[fold][kind] += share
    return placed
