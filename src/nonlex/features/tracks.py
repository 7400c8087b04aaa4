"""The base tracks: what is measured from audio once, and shared by the feature sets."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nonlex import fingerprints
from nonlex.arrays import Floats
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP, Rows
from nonlex.features.sliding import Stage

Tracks = Mapping[str, Floats]
# Each track's settings by name. Whatever is left out takes its default.
TrackSettings = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Track:
    """`module` is named and not imported, so that a track's libraries load only if it is used.

    One row covers `stride` frames. `stored` is its type in the cache. A stream gathers short
    pushes for `step_s`, because five frames cost hardly more than one.
    """

    module: str
    stride: int = 1
    streams: bool = True
    stored: str = "float32"
    step_s: float = 0.05


TRACKS = {
    "mfcc": Track("nonlex.features.extractors.mfcc"),
    # Seconds of context, computed again for every step, make each one dearer.
    "normalised": Track("nonlex.features.normalise", step_s=0.1),
    "spectrum": Track("nonlex.features.extractors.spectrum"),
    "pitch": Track("nonlex.features.extractors.pitch", streams=False),
    "intensity": Track("nonlex.features.extractors.intensity", streams=False),
    "formants": Track("nonlex.features.extractors.formants", streams=False),
    "mfcc13": Track("nonlex.features.extractors.mfcc13"),
    "lpc": Track("nonlex.features.extractors.lpc"),
    "yin": Track("nonlex.features.extractors.yin"),
    "audible": Track("nonlex.features.extractors.audible"),
    "vad": Track("nonlex.features.extractors.vad"),
    # Its window moves in steps of its own, and a longer wait would add to them.
    "encoder": Track("nonlex.features.encoder", stride=2, stored="float16", step_s=0.02),
}


def _settings(name: str, settings: TrackSettings) -> Any:
    try:
        return importlib.import_module(TRACKS[name].module).Settings(**settings.get(name, {}))
    except TypeError as error:
        raise NonlexError(f"The settings of the track '{name}' are wrong: {error}.") from error


def with_defaults(names: Iterable[str], settings: TrackSettings) -> dict[str, dict[str, Any]]:
    """The complete settings of these tracks, as a model file records them."""
    return {name: asdict(_settings(name, settings)) for name in names}


def track_fingerprint(name: str, settings: TrackSettings) -> str:
    """Changes whenever the track's values might: with its settings, its code or the decoder's."""
    modules = (TRACKS[name].module, "nonlex.audio.decode")
    code = [fingerprints.of_code(fingerprints.module_path(module)) for module in modules]
    return fingerprints.of_value([code, settings.get(name, {})])


class Extractor:
    """Turns 16 kHz samples, in pieces of any length, into the rows of one track."""

    def __init__(self, name: str, settings: TrackSettings, live: bool = False) -> None:
        module = importlib.import_module(TRACKS[name].module)
        self._stage: Stage = module.stage(_settings(name, settings), live)
        self._rows = Rows(HOP * TRACKS[name].stride)

    def push(self, samples: Floats, last: bool = False) -> Floats:
        return self._stage.push(self._rows.push(samples, last), last)


def extract(name: str, samples: Floats, settings: TrackSettings | None = None) -> Floats:
    """One track of a whole recording, as (rows, dimensions)."""
    return Extractor(name, settings or {}).push(samples, last=True)
