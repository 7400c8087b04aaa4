"""The paper's data preparation (4.1): voice-activity segments, split by speaker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array
from nonlex.corpora.corpus import Recording
from nonlex.corpora.splits import events_per_unit, held_out_speakers
from nonlex.detection.rules import segment_spans
from nonlex.evaluation.events import Counts
from nonlex.features.cache import Cache
from nonlex.features.grid import UNSCORED
from nonlex.studies.brandt.design import LABEL, TEST_SETS
from nonlex.studies.index import Index


@dataclass(frozen=True, eq=False)
class Segmented:
    """One recording. `truth` is per frame and unscored outside segments; `holds` is per segment."""

    recording: Recording
    truth: Array
    spans: Sequence[slice]
    holds: Sequence[bool]


def segmented(index: Index, cache: Cache, recording: Recording, labelling: str) -> Segmented:
    """A recording's segments. With `labelling` "segment", a confirmation fills its segment."""
    marked = index.truth([recording], LABEL)
    numbers = index.tracks(recording, cache, ["vad"])["vad"][:, 0]
    spans = [span for span in segment_spans(numbers) if (marked[span] != UNSCORED).any()]
    holds = [bool((marked[span] == 1).any()) for span in spans]
    truth = np.where(numbers > 0, marked, UNSCORED).astype(np.int8)
    if labelling == "segment":
        for span, held in zip(spans, holds, strict=True):
            truth[span] = 1 if held else truth[span]
    return Segmented(recording, truth, spans, holds)


def split(
    index: Index, test_set: int, test_share: float, seed: int
) -> tuple[list[Recording], list[Recording]]:
    """Training and test recordings; none if too few speakers confirm. `test` stays untouched."""
    recordings = [r for r in index.corpus.recordings if r.partition != "test"]
    events = events_per_unit(recordings, LABEL)
    choices = held_out_speakers(events, test_share, len(TEST_SETS), seed)
    if len(choices) < test_set:
        return [], []
    held_out = choices[test_set - 1]
    train = [r for r in recordings if r.unit in events and r.unit not in held_out]
    return train, [r for r in recordings if r.unit in held_out]


def segment_scores(holds: Array, decided: Array) -> dict[str, float]:
    """Accuracy, precision, recall and F1 of one decision per segment. 0 / 0 counts as 0."""
    counts = Counts(
        *(int(own.sum()) for own in (holds & decided, ~holds & decided, holds & ~decided))
    )
    scores = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    return {"accuracy": float((holds == decided).mean()), **scores}
