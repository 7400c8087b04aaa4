"""From samples to events, for one recording or stream or for many at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.detection.head import Head
from nonlex.detection.rules import Onset, OnsetRule, Report
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP, Rows, has_sound, interpolated, onto_grid
from nonlex.features.sets import SETS, Builder, FeatureSet
from nonlex.features.sliding import (
    NO_ROWS,
    Aligner,
    Chain,
    Sliding,
    Stage,
    joined,
    push_each,
    spread,
)
from nonlex.features.tracks import Extractor, Tracks
from nonlex.models.modelfile import Classifier
from nonlex.threads import one_blas_thread

if TYPE_CHECKING:
    from nonlex.detection.detector import Detector

# Receives the (frames, labels) probabilities as they become final.
ScoreSink = Callable[[Floats], None]

_BLOCK_ROWS = 2048
# A float32 matrix product's last digits depend on how many rows it has, and so on the chunking.
_SCORE_DECIMALS = 3


def _scores(classifiers: Sequence[Classifier], width: int, frames: Floats) -> Floats:
    """From (rows, ..., dimensions) to (rows, ..., width)."""
    flat = frames.reshape(-1, frames.shape[-1])
    try:
        columns = np.column_stack([classifier.score(flat) for classifier in classifiers])
        return columns.reshape(*frames.shape[:-1], width)
    except ValueError as error:
        raise NonlexError(
            f"The model is damaged: its arrays do not fit its features ({error}). Retrain it."
        ) from error


def score_tracks(
    features: FeatureSet, classifiers: Sequence[Classifier], tracks: Tracks, n_frames: int
) -> Floats:
    """(n_frames, classifiers) scores for one whole recording."""
    blocks = features.blocks(tracks, _BLOCK_ROWS)
    scores = joined([_scores(classifiers, -1, block) for block in blocks])
    return onto_grid(scores, features.stride)[:n_frames]


def _probabilities(heads: Sequence[Head], columns: Sequence[int], rows: Floats) -> Floats:
    """The rows with these heads' probabilities in place of their scores."""
    result, audible = rows.copy(), rows[..., len(heads)]
    for i in columns:
        result[..., i] = heads[i].probabilities(rows[..., i], audible)
    return result


class Pipeline:
    """Detection on unbroken 16 kHz audio that begins `start_s` seconds into a stream.

    It holds one stream's state. `run` moves any number of pipelines on together.
    """

    def __init__(
        self,
        detector: "Detector",
        *,
        live: bool,
        onsets: OnsetRule | None = None,
        on_scores: ScoreSink | None = None,
        start_s: float = 0.0,
    ) -> None:
        self.detector, self.start_s, self._on_scores = detector, start_s, on_scores
        features, heads, settings = SETS[detector.features], detector.heads, detector.settings
        self._rows = Rows(HOP)
        self._extractors = [Extractor(t, settings, live, detector.network) for t in features.tracks]
        self._vad = Extractor("vad", settings) if "vad" in detector.tracks else None
        # A network fills the cores by itself, and its frames are too wide to hold back.
        prompt = live or features.stride > 1
        self._builder = Builder(features, prompt)
        scores = partial(_scores, [head.classifier for head in heads], len(heads))
        self._scorer: Stage
        if features.stride == 1:
            self._scorer = spread(scores, prompt, block=_BLOCK_ROWS, batched=True)
        else:
            # `onto_grid` in its two steps, so that a row's first frame need not wait for the next.
            self._scorer = Chain(
                Sliding(lambda rows: scores(rows).repeat(2, axis=0), rate=2, batched=True),
                Sliding(interpolated, before=1, after=1, block=_BLOCK_ROWS, batched=True),
            )
        self._aligner = Aligner(3 if self._vad else 2)
        # Heads share a stage if they look equally far ahead, so that none waits for a slower one.
        self._smoothers: list[tuple[Stage, list[int]]] = []
        for after in sorted({head.smoothing.after for head in heads}):
            columns = [i for i, head in enumerate(heads) if head.smoothing.after == after]
            before = max(heads[i].smoothing.before for i in columns)
            smooth = partial(_probabilities, heads, columns)
            stage = Sliding(smooth, before=before, after=after, block=_BLOCK_ROWS, batched=True)
            self._smoothers.append((stage, columns))
        self._trackers = [head.rules.tracker(head.label, onsets) for head in heads]
        self._columns = Aligner(len(heads))
        self._n_samples = self._n_silent = 0
        self._started = False

    def _after_silence(self, samples: Floats, last: bool) -> Floats:
        """Whole frames of samples. Leading silence is left out, lest it move a window."""
        self._n_samples += len(samples)
        rows = self._rows.push(samples, last)
        if self._started:
            return rows
        audible = has_sound(rows)
        self._started = bool(audible.any())
        silent = int(audible.argmax()) if self._started else len(rows)
        self._n_silent += silent
        if self._on_scores and silent:
            self._on_scores(np.zeros((silent, len(self._trackers)), np.float32))
        return rows[silent:]

    def _with_activity(self, scores: Floats, rows: Floats, last: bool) -> Floats:
        """Each frame's scores, whether it is audible, and its segment if there are votes."""
        segments = [self._vad.push(rows.ravel(), last)] if self._vad else []
        columns = self._aligner.push([scores, has_sound(rows), *segments])
        return np.concatenate(columns, axis=1, dtype=np.float32) if len(columns[0]) else NO_ROWS

    def _reports(self, smoothed: Sequence[Floats], last: bool) -> list[Report]:
        reports, probabilities = [], [NO_ROWS] * len(self._trackers)
        for rows, (_, columns) in zip(smoothed, self._smoothers, strict=True):
            rows = rows if len(rows) else np.empty((0, len(self._trackers)), np.float32)
            segments = rows[:, -1] if self._vad else None
            for i in columns:
                probabilities[i] = rows[:, i]
                reports += self._trackers[i].push(probabilities[i], segments, last)
        if self._on_scores and len((ready := self._columns.push(probabilities))[0]):
            self._on_scores(np.column_stack(ready))
        # An onset has no end, and so comes before its event.
        return reports and sorted(
            map(self._placed, reports), key=lambda r: (r.start, getattr(r, "end", 0), r.label)
        )

    def _placed(self, report: Report) -> Report:
        shift_s = self._n_silent * HOP / RATE_HZ
        start = round(self.start_s + report.start + shift_s, 3)
        if isinstance(report, Onset):
            return Onset(start, report.label)
        end_s = min(report.end + shift_s, self._n_samples * 1000 // RATE_HZ / 1000)
        end = round(self.start_s + end_s, 3)
        if isinstance(report, Event) and report.score:
            return Event(start, end, report.label, round(report.score, _SCORE_DECIMALS))
        return replace(report, start=start, end=end)


@one_blas_thread()
def run(pipelines: Sequence[Pipeline], pieces: Sequence[Floats], last: bool) -> list[list[Report]]:
    """What each pipeline can report after its piece of samples. They all have one detector."""
    active, rows = [], []
    for pipeline, samples in zip(pipelines, pieces, strict=True):
        own = pipeline._after_silence(samples, last)
        if pipeline._started and (len(own) or last):
            active.append(pipeline)
            rows.append(own)
    if not active:
        return [[] for _ in pipelines]
    flat = [own.ravel() for own in rows]
    extractors = zip(*(each._extractors for each in active), strict=True)
    tracks = zip(*(push_each(stages, flat, last) for stages in extractors), strict=True)
    frames = [each._builder.push(own, last) for each, own in zip(active, tracks, strict=True)]
    scores = push_each([each._scorer for each in active], frames, last)
    scores = [
        each._with_activity(own, heard, last)
        for each, own, heard in zip(active, scores, rows, strict=True)
    ]
    smoothed = [
        push_each([each._smoothers[i][0] for each in active], scores, last)
        for i in range(len(active[0]._smoothers))
    ]
    reports = {each: each._reports(own, last) for each, *own in zip(active, *smoothed, strict=True)}
    return [reports.get(pipeline, []) for pipeline in pipelines]
