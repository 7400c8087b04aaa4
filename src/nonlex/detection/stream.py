"""The one path from samples to events. Detection in a file is a stream with large pieces."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ
from nonlex.audio.intake import Intake
from nonlex.detection.head import Head
from nonlex.detection.rules import EventTracker
from nonlex.detection.scoring import Scorer
from nonlex.detection.voting import VoteRules, VoteTracker
from nonlex.errors import NonlexError
from nonlex.features.extractors.audible import has_sound
from nonlex.features.grid import HOP, Rows
from nonlex.features.sets import FeatureSet
from nonlex.features.sliding import NO_ROWS, Abreast, Sliding
from nonlex.features.tracks import TRACKS, Extractor, TrackSettings
from nonlex.threads import one_blas_thread

# Receives the (frames, labels) probabilities as they become final.
ScoreSink = Callable[[Floats], None]

# A float32 matrix product's last digits depend on how many rows it has, and so on the chunking.
_SCORE_DECIMALS = 3


class _Follower:
    """Follows one label, from raw scores to events."""

    def __init__(self, head: Head, settings: TrackSettings) -> None:
        smoothing = head.smoothing
        self._smoother = Sliding(head.probabilities, before=smoothing.before, after=smoothing.after)
        self._abreast = Abreast(3)
        self._tracker: EventTracker | VoteTracker
        self._segmenter = None
        if isinstance(head.rules, VoteRules):
            self._tracker = VoteTracker(head.label, head.rules)
            self._segmenter = Extractor("vad", settings)
        else:
            self._tracker = EventTracker(head.label, head.rules)

    def push(
        self, scores: Floats, samples: Floats, audible: Array, last: bool
    ) -> tuple[Floats, list[Event]]:
        segments = self._segmenter.push(samples, last)[:, 0] if self._segmenter else audible
        pieces = [self._smoother.push(scores, last), audible, segments]
        probabilities, audible, segments = (p.ravel() for p in self._abreast.push(pieces))
        probabilities = probabilities * audible
        if not len(probabilities) and not last:
            return probabilities, []
        if isinstance(self._tracker, VoteTracker):
            return probabilities, self._tracker.push(probabilities, segments)
        return probabilities, self._tracker.push(probabilities, last)


class _Passage:
    """Detection on unbroken 16 kHz audio that begins `start_s` seconds into a stream."""

    def __init__(
        self,
        features: FeatureSet,
        heads: Sequence[Head],
        settings: TrackSettings,
        live: bool,
        on_scores: ScoreSink | None,
        start_s: float,
    ) -> None:
        self.start_s = start_s
        self._rows = Rows(HOP)
        self._scorer = Scorer(features, [head.classifier for head in heads], settings, live)
        self._followers = [_Follower(head, settings) for head in heads]
        self._columns = Abreast(len(heads))
        self._on_scores = on_scores
        self._n_samples = 0
        self._skipped = 0
        self._started = False

    @one_blas_thread()
    def push(self, samples: Floats, last: bool) -> list[Event]:
        self._n_samples += len(samples)
        rows = self._rows.push(samples, last)
        audible = has_sound(rows)
        if not self._started:
            # Leading silence is passed over, so that it cannot move any window over the speech.
            self._started = bool(audible.any())
            silent = int(audible.argmax()) if self._started else len(rows)
            self._skipped += silent
            rows, audible = rows[silent:], audible[silent:]
            if self._on_scores and silent:
                self._on_scores(np.zeros((silent, len(self._followers)), np.float32))
        if not self._started or not (len(rows) or last):
            return []
        samples = rows.ravel()
        scores = self._scorer.push(samples, last)
        columns, events = [], []
        for i, follower in enumerate(self._followers):
            own = scores[:, i] if len(scores) else NO_ROWS
            probabilities, found = follower.push(own, samples, audible, last)
            columns.append(probabilities)
            events += found
        if self._on_scores and len((ready := self._columns.push(columns))[0]):
            self._on_scores(np.column_stack(ready))
        return sorted(map(self._placed, events))

    def _placed(self, event: Event) -> Event:
        shift_s = self._skipped * HOP / RATE_HZ
        end_s = min(event.end + shift_s, self._n_samples * 1000 // RATE_HZ / 1000)
        return Event(
            round(self.start_s + event.start + shift_s, 3),
            round(self.start_s + end_s, 3),
            event.label,
            event.score and round(event.score, _SCORE_DECIMALS),
        )


class Stream:
    """Detection on audio that arrives piece by piece. Times count from the first sample."""

    def __init__(
        self,
        features: FeatureSet,
        heads: Sequence[Head],
        settings: TrackSettings,
        *,
        rate_hz: float,
        live: bool,
        on_scores: ScoreSink | None = None,
    ) -> None:
        step_s = max(TRACKS[name].step_s for name in features.tracks)
        self._new_intake = partial(Intake, rate_hz, step_s)
        self._new_passage = partial(_Passage, features, heads, settings, live, on_scores)
        self._intake, self._passage = self._new_intake(), self._new_passage(0.0)
        self._closed = False

    @property
    def elapsed_s(self) -> float:
        """How much audio has come in, or was skipped."""
        return self._passage.start_s + self._intake.elapsed_s

    def push(self, samples: ArrayLike) -> list[Event]:
        """Take (samples,) or (samples, channels), and return the events that are now final."""
        self._check_open()
        step = self._intake.push(samples)
        return self._passage.push(step, last=False) if len(step) else []

    def skip(self, duration_s: float) -> list[Event]:
        """Move the clock over lost audio, and return the events that were pending before it.

        No event or context reaches across the gap. A duration of 0 changes nothing.
        """
        self._check_open()
        if not 0 <= duration_s < math.inf:
            raise NonlexError(f"A stream cannot skip {duration_s} seconds. Give 0 or more.")
        if not duration_s:
            return []
        events, start_s = self._finish(), self.elapsed_s + duration_s
        self._intake, self._passage = self._new_intake(), self._new_passage(start_s)
        return events

    def close(self) -> list[Event]:
        """End the stream, and return the remaining events."""
        if self._closed:
            return []
        self._closed = True
        return self._finish()

    def _finish(self) -> list[Event]:
        return self._passage.push(self._intake.close(), last=True)

    def _check_open(self) -> None:
        if self._closed:
            raise NonlexError("This stream is closed. Start another with detector.stream().")
