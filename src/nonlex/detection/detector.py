"""A detector: a feature set and, for each label, a classifier, smoothing and event rules."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, overload

import numpy as np

from nonlex.annotations.events import Event, in_order
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.audio.convert import Resampler, to_mono
from nonlex.detection.head import Head
from nonlex.detection.rules import OnsetRule, Report, VoteRules
from nonlex.detection.scoring import Pipeline, ScoreSink, run, score_tracks
from nonlex.detection.stream import Stream
from nonlex.errors import NonlexError
from nonlex.features.grid import centres
from nonlex.features.network import Network
from nonlex.features.sets import SETS
from nonlex.features.tracks import Tracks, TrackSettings, base_tracks, with_defaults
from nonlex.models import modelfile
from nonlex.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

Audio = str | os.PathLike[str] | Array
BUNDLED = Path(__file__).parents[1] / "bundled"
_DEFAULT = BUNDLED / "default.nonlex"
_BLOCK_S = 30


@modelfile.kind("detector")
@dataclass(frozen=True)
class Detector:
    """A model that finds events: the name of a feature set, and a head for each label.

    `settings` pins the tracks that the heads were fitted on, and `training` says how they were.
    The track "network" is the output of `network`. The `optional` heads are reported only once
    `select` has named them.
    """

    features: str
    heads: tuple[Head, ...]
    settings: TrackSettings = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    network: Network | None = None
    optional: tuple[Head, ...] = ()

    def __repr__(self) -> str:
        return f"Detector(features={self.features!r}, labels={self.labels!r})"

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that are reported."""
        return tuple(head.label for head in self.heads)

    @property
    def all_labels(self) -> tuple[str, ...]:
        """The labels that `select` can name."""
        return tuple(head.label for head in (*self.heads, *self.optional))

    @property
    def thresholds(self) -> dict[str, float]:
        return {head.label: head.rules.onset for head in self.heads}

    @property
    def tracks(self) -> tuple[str, ...]:
        """The names of the tracks that detection reads."""
        votes = any(isinstance(head.rules, VoteRules) for head in self.heads)
        return (*SETS[self.features].tracks, "audible", *["vad"] * votes)

    def _complete_settings(self) -> dict[str, dict[str, Any]]:
        names = [*base_tracks(SETS[self.features].tracks, self.network), *self.settings]
        if any(isinstance(head.rules, VoteRules) for head in (*self.heads, *self.optional)):
            names.append("vad")
        return with_defaults(sorted(set(names)), self.settings)

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of all that decides the results, except what `select` changes."""
        heads = sorted((*self.heads, *self.optional), key=lambda head: head.label)
        settings = self._complete_settings()
        settings.get("encoder", {}).pop("folder", None)
        unset = [replace(head, rules=head.rules.at(0)) for head in heads]
        return modelfile.digest([self.features, unset, settings, self.network])

    def select(
        self,
        labels: Iterable[str] | None = None,
        threshold: float | Mapping[str, float] | None = None,
    ) -> "Detector":
        """A copy that reports only these labels, or has another threshold for all or for some."""
        wanted = [labels] if isinstance(labels, str) else list(labels or self.labels)
        if not isinstance(threshold, Mapping):
            threshold = {} if threshold is None else dict.fromkeys(wanted, threshold)
        for label in (*wanted, *threshold):
            if label not in self.all_labels:
                raise NonlexError(
                    f"The model has no label '{label}': only {', '.join(self.all_labels)}."
                )
        for label, value in threshold.items():
            if label not in (*wanted, *self.labels):
                raise NonlexError(f"'{label}' has a threshold. Name it among the labels too.")
            if not 0 < value <= 1:
                raise NonlexError(f"A threshold is a probability above 0 and up to 1, not {value}.")
        heads = [
            replace(head, rules=head.rules.at(threshold[head.label]))
            if head.label in threshold
            else head
            for head in (*self.heads, *self.optional)
        ]
        return replace(
            self,
            heads=tuple(head for head in heads if head.label in wanted),
            optional=tuple(head for head in heads if head.label not in wanted),
        )

    @overload
    def stream(
        self,
        rate_hz: float = ...,
        *,
        sample_format: str = ...,
        channels: int = ...,
        onsets: Literal[False] = ...,
    ) -> Stream[Event]: ...

    @overload
    def stream(
        self, rate_hz: float = ..., *, sample_format: str = ..., channels: int = ..., onsets: bool
    ) -> Stream[Report]: ...

    def stream(
        self,
        rate_hz: float = RATE_HZ,
        *,
        sample_format: str = "s16le",
        channels: int = 1,
        onsets: bool = False,
    ) -> Stream[Any]:
        """A stream for live audio of this sample rate.

        `sample_format` and `channels` describe pieces that come as bytes. With `onsets`, it also
        reports each sound as it begins.
        """
        return Stream(self, rate_hz, sample_format, channels, OnsetRule() if onsets else None)

    def detect(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
        on_scores: ScoreSink | None = None,
    ) -> list[Event]:
        """The events, by start time, in a file or in an array of samples with its `rate_hz`.

        Channels are mixed unless `channel` picks one, and `track` picks one of a file's sound
        tracks. Both count from 0. `on_scores` is called with each new block of (frames, labels)
        probabilities.
        """
        return self.detect_blocks(_blocks(audio, rate_hz, channel, track), on_scores)

    @one_blas_thread()
    def detect_blocks(
        self, blocks: Iterable[Floats], on_scores: ScoreSink | None = None
    ) -> list[Event]:
        """The events, by start time, in successive blocks of 16 kHz mono samples."""
        pipeline = Pipeline(self, live=False, on_scores=on_scores)
        events = [event for block in blocks for event in run([pipeline], [block], last=False)[0]]
        events += run([pipeline], [np.empty(0, np.float32)], last=True)[0]
        return sorted(cast(list[Event], events), key=in_order)

    def detect_many(
        self, clips: Sequence[Floats], on_scores: Sequence[ScoreSink | None] | None = None
    ) -> list[list[Event]]:
        """The events in each of these short clips of 16 kHz mono samples, computed together."""
        sinks = on_scores or [None] * len(clips)
        pipelines = [Pipeline(self, live=False, on_scores=sink) for sink in sinks]
        return cast(list[list[Event]], run(pipelines, clips, last=True))

    def detect_tracks(self, tracks: Tracks) -> tuple[Floats, list[Event]]:
        """The (frames, labels) probabilities and the events, from one recording's `tracks`."""
        audible = tracks["audible"].ravel()
        probabilities = np.zeros((len(audible), len(self.heads)), np.float32)
        if not probabilities.size:
            return probabilities, []
        classifiers = [head.classifier for head in self.heads]
        scores = score_tracks(SETS[self.features], classifiers, tracks, len(audible))
        segments = tracks["vad"].ravel() if "vad" in self.tracks else None
        events = []
        for i, head in enumerate(self.heads):
            probabilities[:, i] = head.probabilities(scores[:, i], audible)
            events += head.events(probabilities[:, i], segments)
        return probabilities, sorted(events, key=in_order)

    def scores(
        self,
        audio: Audio,
        rate_hz: float | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
    ) -> "pd.DataFrame":
        """A row for every 10 ms: its `time` in seconds, and one probability for each label."""
        import pandas as pd

        blocks: list[Floats] = [np.empty((0, len(self.heads)), np.float32)]
        self.detect(audio, rate_hz, channel=channel, track=track, on_scores=blocks.append)
        table = pd.DataFrame(np.concatenate(blocks), columns=self.labels)
        table.insert(0, "time", centres(len(table)), allow_duplicates=True)
        return table

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model file. An existing file is replaced only with `force`."""
        if self.network:
            self.network.check()
        complete = replace(self, settings=self._complete_settings())
        modelfile.write(Path(path), complete, replace=force)


def _blocks(
    audio: Audio, rate_hz: float | None, channel: int | None, track: int | None
) -> Iterator[Floats]:
    if isinstance(audio, str | os.PathLike):
        yield from decode.blocks(Path(audio), channel, track=track)
        return
    if track is not None:
        raise NonlexError("Only a file has sound tracks. For an array, pass channel.")
    if rate_hz is None:
        raise NonlexError("An array of samples needs its sample rate: pass rate_hz.")
    samples, step, resampler = to_mono(audio, channel), _BLOCK_S * RATE_HZ, Resampler(rate_hz)
    for start in range(0, len(samples), step):
        yield resampler.push(samples[start : start + step])
    yield resampler.close()


def load(model: str | os.PathLike[str] = "default") -> Detector:
    """The detector in a model file, or the bundled one: "default", also named "light"."""
    path = _DEFAULT if model in ("default", "light") else Path(model)
    if not path.is_file():
        raise NonlexError(f"{path} is not a model file. Name one, or the bundled model: default.")
    detector = modelfile.read(path)
    if not isinstance(detector, Detector) or detector.features not in SETS:
        raise NonlexError(f"{path} holds a model that this nonlex does not know. Upgrade nonlex.")
    # Checking imports onnx, which is slow, and most trained models keep the bundled network.
    if detector.network and path != _DEFAULT and detector.network != load().network:
        try:
            detector.network.check()
        except NonlexError as error:
            raise NonlexError(f"{path}: {error}") from error
    return detector


def detect(
    audio: Audio,
    rate_hz: float | None = None,
    *,
    model: str | os.PathLike[str] = "default",
    labels: Iterable[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    channel: int | None = None,
    track: int | None = None,
) -> list[Event]:
    """The events in a file, or in an array of samples with its `rate_hz`."""
    return (
        load(model).select(labels, threshold).detect(audio, rate_hz, channel=channel, track=track)
    )
