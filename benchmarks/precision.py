"""What 8-bit arithmetic costs the `default` model in F1.

Its whole recipe is cross-validated on 8-bit frames and on float32 frames, with the same audio,
folds and seeds.

Usage: python -m benchmarks.precision CORPORA
"""

import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from nonlex.evaluation.bootstrap import interval
from nonlex.evaluation.events import Counts, count_events, resampled_scores
from nonlex.training.bundle.build import SEED, gather, validate
from nonlex.training.bundle.sources import CROATIAN, LABELS, MEETINGS, read_sources
from nonlex.training.store import Store

MEASURES = [(CROATIAN, "filler", "collar"), *((MEETINGS, label, "overlap") for label in LABELS)]


def counted(sources, quantise):
    """Each measure's counts by group."""
    found = {measure: {} for measure in MEASURES}
    with tempfile.TemporaryFile() as file, threadpool_limits(1):
        material = gather(sources, Store(file, ["encoder"]), quantise=quantise)
        validation = validate("default", material)
        for (corpus, label, criterion), by_unit in found.items():
            outcomes = validation.outcomes(label, material.real)
            for source, outcome in zip(sources, outcomes, strict=True):
                if source.corpus == corpus:
                    own = source.recording
                    counts = count_events(own.events, outcome.events, label, criterion)
                    by_unit[own.unit] = by_unit.get(own.unit, Counts()) + counts
    return {measure: list(by_unit.values()) for measure, by_unit in found.items()}


sources = read_sources(Path(sys.argv[1]))
exact, fast = (counted(sources, quantise) for quantise in (False, True))
for side in (exact, fast):
    side[("all of these",)] = [counts for measure in MEASURES for counts in side[measure]]
for measure in exact:
    before, after = (sum(side[measure], Counts()).f1 for side in (exact, fast))
    rounds = [resampled_scores(side[measure], SEED)["f1"] for side in (exact, fast)]
    low, high = interval(rounds[1] - rounds[0])
    print(
        f"{', '.join(measure)} F1: float32 {before:.3f}, 8-bit {after:.3f}, "
        f"difference {after - before:+.3f} ({low:+.3f} to {high:+.3f})"
    )
