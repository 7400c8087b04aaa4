"""The base tracks: what is measured from audio once, and shared by the feature sets."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Any, Self

import numpy as np

from nonlex import fingerprints
from nonlex.arrays import Array, Floats
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP, HOP_S, Rows, has_sound
from nonlex.features.network import Network
from nonlex.features.sliding import Sliding, Stage, push_each

Tracks = Mapping[str, Floats]
# Each track's settings by name. Whatever is left out takes its default.
TrackSettings = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Track:
    """A measurement. `settings` names its class in this package, which has `stage(live)`.

    The class is named and not imported, so that its `libraries` load only if it is used. One row
    covers `stride` frames, 1 or 2. `stored` is its type in the cache. A stream gathers short
    pushes for `step_s`, because five frames cost hardly more than one.
    """

    settings: str
    libraries: tuple[str, ...] = ()
    stride: int = 1
    streams: bool = True
    stored: str = "float32"
    step_s: float = 0.05

    @property
    def module(self) -> str:
        return f"nonlex.features.{self.settings.partition('.')[0]}"


_CEPSTRA = ("scipy", "python_speech_features")
_PRAAT = ("praat-parselmouth",)
# Every track depends on these, through its samples.
_AUDIO_LIBRARIES = ("numpy", "av", "soundfile", "soxr")
TRACKS = {
    "mfcc": Track("cepstra.Mfcc", _CEPSTRA),
    "mfcc13": Track("cepstra.Mfcc13", _CEPSTRA),
    # Seconds of context, computed again for every step, make each one dearer.
    "normalised": Track("cepstra.Normalised", _CEPSTRA, step_s=0.1),
    "spectrum": Track("voice.Spectrum", ("scipy",)),
    "lpc": Track("voice.Lpc", ("scipy",)),
    "yin": Track("voice.Yin", ("scipy",)),
    "pitch": Track("praat.Pitch", _PRAAT, streams=False),
    "intensity": Track("praat.Intensity", _PRAAT, streams=False),
    "formants": Track("praat.Formants", _PRAAT, streams=False),
    "audible": Track("tracks.Audible"),
    "vad": Track("tracks.Vad", ("webrtcvad-wheels",)),
    "power": Track("network.Power", stride=2, step_s=0.06),
    # Its window moves in steps of its own, and a longer wait would add to them.
    "encoder": Track("encoder.Encoder", ("onnxruntime",), stride=2, stored="float16", step_s=0.02),
    # A model's own network, which takes the place of settings.
    "network": Track("network.Network", ("onnxruntime",), stride=2),
}


@dataclass(frozen=True)
class Audible:
    """1 where a frame has sound, and 0 in digital silence, on which no classifier is trusted."""

    def stage(self, live: bool) -> Stage:
        return Sliding(lambda rows: has_sound(rows).astype(np.float32))


@dataclass(frozen=True)
class Vad:
    """The number of the voice-activity segment that holds each frame, or 0."""

    aggressiveness: int = 2
    hangover_s: float = 0.1
    max_segment_s: float = 10.0

    def stage(self, live: bool) -> Stage:
        from nonlex.audio.vad import Segmenter

        hangover, longest = (round(s / HOP_S) for s in (self.hangover_s, self.max_segment_s))
        return Sliding(Segmenter(self.aggressiveness, hangover, longest).push)


def _settings(name: str, settings: TrackSettings) -> Any:
    track = TRACKS[name]
    kind = getattr(importlib.import_module(track.module), track.settings.partition(".")[2])
    try:
        chosen = kind(**settings.get(name, {}))
        for field in fields(chosen):
            value = getattr(chosen, field.name)
            number = isinstance(value, int | float) and (value >= 0 or field.name.endswith("_db"))
            if field.type in (int, float) and not number:
                raise TypeError(f"{field.name} cannot be {value!r}")
    except TypeError as error:
        raise NonlexError(f"The settings of the track '{name}' are wrong: {error}.") from error
    return chosen


def _required(network: Network | None) -> Network:
    if network is None:
        raise NonlexError("The track 'network' needs a model that has a network, such as default.")
    return network


def base_tracks(names: Iterable[str], network: Network | None) -> list[str]:
    """These tracks, with the one that the network reads in place of "network"."""
    return [_required(network).track if name == "network" else name for name in names]


def with_defaults(names: Iterable[str], settings: TrackSettings) -> dict[str, dict[str, Any]]:
    """The complete settings of these tracks, as a model file records them."""
    return {name: asdict(_settings(name, settings)) for name in names if name != "network"}


@cache
def _version(library: str) -> str:
    from importlib.metadata import packages_distributions, version

    try:
        return version(library)
    except ModuleNotFoundError:
        # Another distribution provides it, as onnxruntime-gpu does.
        module = library.removesuffix("-wheels").removeprefix("praat-")
        return " ".join(map(version, packages_distributions().get(module, ())))


def track_fingerprint(name: str, settings: TrackSettings, network: Network | None = None) -> str:
    """A key that changes with a track's settings, code and libraries, and with the decoder's."""
    modules = (TRACKS[name].module, "nonlex.audio.decode")
    code = [fingerprints.of_code(fingerprints.module_path(module)) for module in modules]
    versions = [_version(library) for library in (*TRACKS[name].libraries, *_AUDIO_LIBRARIES)]
    own: object = settings.get(name, {})
    if name == "network":
        network = _required(network)
        own = network.digest, network.after, track_fingerprint(network.track, settings)
    return fingerprints.of_value([code, versions, own])


class Extractor(Stage):
    """Turns 16 kHz samples, in pieces of any length, into the rows of one track."""

    def __init__(
        self, name: str, settings: TrackSettings, live: bool = False, network: Network | None = None
    ) -> None:
        (base,) = base_tracks([name], network)
        self._stage: Stage = _settings(base, settings).stage(live)
        if name == "network":
            self._stage = _required(network).stage(self._stage, live)
        self._rows = Rows(HOP * TRACKS[name].stride)

    def push(self, rows: Array, last: bool = False) -> Floats:
        return self._stage.push(self._rows.push(rows, last), last)

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        rows = [each._rows.push(piece, last) for each, piece in zip(stages, pieces, strict=True)]
        return push_each([each._stage for each in stages], rows, last)


def extract(
    name: str,
    samples: Floats,
    settings: TrackSettings | None = None,
    network: Network | None = None,
) -> Floats:
    """One track of a whole recording, as (rows, dimensions)."""
    return Extractor(name, settings or {}, network=network).push(samples, last=True)
