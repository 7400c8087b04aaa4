"""Live detection: one stream of audio, or many that are computed together."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from numpy.typing import ArrayLike

from nonlex.arrays import Floats
from nonlex.audio.convert import Bytes, Intake
from nonlex.detection.rules import OnsetRule, Report
from nonlex.detection.scoring import Pipeline, run
from nonlex.errors import NonlexError
from nonlex.features.sets import SETS
from nonlex.features.tracks import TRACKS, base_tracks

if TYPE_CHECKING:
    from nonlex.detection.detector import Detector

Piece = ArrayLike | Bytes
# Events, or with onsets any report.
R = TypeVar("R", bound=Report)
# Onsets are wanted early, which is worth more and shorter steps.
_ONSET_STEP_S = 0.04


def check_gap(duration_s: float) -> None:
    if not 0 <= duration_s < math.inf:
        raise NonlexError(f"A stream cannot skip {duration_s} seconds. Give 0 or more.")


class Stream(Generic[R]):
    """Detection on audio that arrives piece by piece. Times count from the first sample."""

    def __init__(
        self,
        detector: "Detector",
        rate_hz: float,
        sample_format: str,
        channels: int,
        onsets: OnsetRule | None,
    ) -> None:
        names = base_tracks(SETS[detector.features].tracks, detector.network)
        if whole := [name for name in names if not TRACKS[name].streams]:
            raise NonlexError(
                f"This model cannot stream: Praat measures its {' and '.join(whole)} over the "
                "whole recording. Use detect, or another model, such as default."
            )
        step_s = max(TRACKS[name].step_s for name in names)
        self._step_s = (min(step_s, _ONSET_STEP_S) if onsets else step_s) - 1e-9
        # The papers' features magnify rounding in silence and in bands that hold no sound.
        exact = detector.network is None
        self._new_intake = partial(Intake, rate_hz, sample_format, channels, exact)
        self._new_pipeline = partial(Pipeline, detector, live=True, onsets=onsets)
        self._intake, self._pipeline = self._new_intake(), self._new_pipeline()
        self._closed = False

    @property
    def elapsed_s(self) -> float:
        """How much audio has come in, or was skipped."""
        return self._pipeline.start_s + self._intake.elapsed_s

    @property
    def waiting_s(self) -> float:
        """How much audio has come in and is not computed yet."""
        return self._intake.waiting_s

    @property
    def ready(self) -> bool:
        """Whether enough audio waits to be worth computing."""
        return self._intake.waiting_s >= self._step_s and not self._closed

    def feed(self, samples: Piece) -> None:
        """Take a piece as `push` does, and leave the computing to `poll`."""
        self._check_open()
        self._intake.feed(samples)

    def push(self, samples: Piece) -> list[R]:
        """Take bytes, (samples,) or (samples, channels), and return what is now final."""
        self.feed(samples)
        return compute([self], [self.take()])[0] if self.ready else []

    def take(self) -> Floats:
        """The waiting audio, which the caller must pass on to `compute`."""
        return self._intake.take()

    def skip(self, duration_s: float) -> list[R]:
        """Move the clock over lost audio, and return the events that were pending before it.

        No event or context reaches across the gap. A duration of 0 changes nothing.
        """
        self._check_open()
        check_gap(duration_s)
        if not duration_s:
            return []
        events, start_s = self._finish(), self.elapsed_s + duration_s
        self._intake, self._pipeline = self._new_intake(), self._new_pipeline(start_s=start_s)
        return events

    def close(self) -> list[R]:
        """End the stream, and return the remaining events."""
        if self._closed:
            return []
        self._closed = True
        return self._finish()

    def _finish(self) -> list[R]:
        return cast(list[R], run([self._pipeline], [self._intake.close()], last=True)[0])

    def _check_open(self) -> None:
        if self._closed:
            raise NonlexError("This stream is closed. Start another with detector.stream().")


def compute(streams: Sequence[Stream[R]], pieces: Sequence[Floats]) -> list[list[R]]:
    """What each stream reports after the audio that was taken from it."""
    by_detector = defaultdict(list)
    for i, stream in enumerate(streams):
        by_detector[id(stream._pipeline.detector)].append(i)
    reports: dict[int, list[Report]] = {}
    for batch in by_detector.values():
        found = run([streams[i]._pipeline for i in batch], [pieces[i] for i in batch], last=False)
        reports.update(zip(batch, found, strict=True))
    return [cast(list[R], reports[i]) for i in range(len(streams))]


def poll(streams: Iterable[Stream[R]]) -> list[tuple[Stream[R], R]]:
    """Compute what these streams were fed, in batches, and return each event with its stream."""
    ready = [stream for stream in dict.fromkeys(streams) if stream.ready]
    found = compute(ready, [stream.take() for stream in ready])
    return [(stream, each) for stream, own in zip(ready, found, strict=True) for each in own]
