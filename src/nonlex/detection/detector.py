"""A detector: a feature set and, for each label, a classifier, smoothing and event rules."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.audio.resample import to_mono
from nonlex.detection.head import Calibration, Head
from nonlex.detection.rules import EventRules
from nonlex.detection.smoothing import Smoothing
from nonlex.detection.stream import ScoreSink, Stream
from nonlex.detection.voting import VoteRules
from nonlex.errors import NonlexError
from nonlex.features.grid import centres
from nonlex.features.sets import SETS
from nonlex.features.tracks import TRACKS, TrackSettings
from nonlex.models import modelfile
from nonlex.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

Audio = str | os.PathLike[str] | Array
BUNDLED = Path(__file__).parents[1] / "bundled"
_BLOCK_S = 30


@dataclass(frozen=True)
class Detector:
    """`settings` pins the tracks that the heads were fitted on. `training` says how they were."""

    features: str
    heads: tuple[Head, ...]
    settings: TrackSettings = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Detector(features={self.features!r}, labels={self.labels!r})"

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(head.label for head in self.heads)

    def select(
        self,
        labels: Iterable[str] | None = None,
        threshold: float | Mapping[str, float] | None = None,
    ) -> "Detector":
        """A copy for only these labels, or with another threshold for all or for some of them."""
        wanted = [labels] if isinstance(labels, str) else list(labels or self.labels)
        if not isinstance(threshold, Mapping):
            threshold = {} if threshold is None else dict.fromkeys(wanted, threshold)
        for label in (*wanted, *threshold):
            if label not in self.labels:
                raise NonlexError(
                    f"The model has no label '{label}': only {', '.join(self.labels)}."
                )
        for value in threshold.values():
            if not 0 < value <= 1:
                raise NonlexError(f"A threshold is a probability above 0 and up to 1, not {value}.")
        heads = [
            replace(head, rules=head.rules.at(threshold[head.label]))
            if head.label in threshold
            else head
            for head in self.heads
            if head.label in wanted
        ]
        return replace(self, heads=tuple(heads))

    def stream(self, rate_hz: float = RATE_HZ) -> Stream:
        """Start live detection on audio of this sample rate."""
        whole = [name for name in SETS[self.features].tracks if not TRACKS[name].streams]
        if whole:
            raise NonlexError(
                f"This model cannot stream: Praat measures its {' and '.join(whole)} over the "
                "whole recording. Use detect, or a model such as default or light."
            )
        return Stream(SETS[self.features], self.heads, self.settings, rate_hz=rate_hz, live=True)

    def detect(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        channel: int | None = None,
        on_scores: ScoreSink | None = None,
    ) -> list[Event]:
        """The events, by start time, in a file or in an array of samples with its `rate_hz`.

        Channels are mixed unless `channel` picks one, counting from 0. `on_scores` is called with
        each new block of (frames, labels) probabilities.
        """
        blocks, rate_hz = _blocks(audio, rate_hz, channel)
        features = SETS[self.features]
        stream = Stream(
            features, self.heads, self.settings, rate_hz=rate_hz, live=False, on_scores=on_scores
        )
        with one_blas_thread():
            events = [event for block in blocks for event in stream.push(block)]
            return sorted(events + stream.close())

    def scores(
        self, audio: Audio, rate_hz: float | None = None, *, channel: int | None = None
    ) -> "pd.DataFrame":
        """A row for every 10 ms: its `time` in seconds, and one probability for each label."""
        import pandas as pd

        blocks: list[Floats] = [np.empty((0, len(self.heads)), np.float32)]
        self.detect(audio, rate_hz, channel=channel, on_scores=blocks.append)
        table = pd.DataFrame(np.concatenate(blocks), columns=self.labels)
        table.insert(0, "time", centres(len(table)), allow_duplicates=True)
        return table

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file. An existing file is replaced only with `force`."""
        modelfile.write(Path(path), self, _KINDS, replace=force)


_KINDS = modelfile.KINDS | {
    "detector": Detector,
    "head": Head,
    "smoothing": Smoothing,
    "calibration": Calibration,
    "event_rules": EventRules,
    "vote_rules": VoteRules,
}


def _blocks(
    audio: Audio, rate_hz: float | None, channel: int | None
) -> tuple[Iterator[Floats], float]:
    if isinstance(audio, str | os.PathLike):
        return decode.blocks(Path(audio), channel), RATE_HZ
    if rate_hz is None:
        raise NonlexError("An array of samples needs its sample rate: pass rate_hz.")
    samples, step = to_mono(audio, channel), _BLOCK_S * RATE_HZ
    return (samples[start : start + step] for start in range(0, len(samples), step)), rate_hz


def load(model: str | os.PathLike[str] = "default") -> Detector:
    """A bundled model ("default" or "light"), or a model file."""
    bundled = {path.stem: path for path in BUNDLED.glob("*.nonlex")}
    path = bundled[model] if isinstance(model, str) and model in bundled else Path(model)
    if not path.is_file():
        raise NonlexError(
            f"{path} is not a model file. Name one, or one of: {', '.join(sorted(bundled))}."
        )
    detector = modelfile.read(path, _KINDS)
    if not isinstance(detector, Detector) or detector.features not in SETS:
        raise NonlexError(f"{path} holds a model that this nonlex does not know. Upgrade nonlex.")
    return detector


def detect(
    audio: Audio,
    rate_hz: float | None = None,
    *,
    model: str | os.PathLike[str] = "default",
    labels: Iterable[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    channel: int | None = None,
) -> list[Event]:
    """The events in a file, or in an array of samples with its `rate_hz`."""
    return load(model).select(labels, threshold).detect(audio, rate_hz, channel=channel)
