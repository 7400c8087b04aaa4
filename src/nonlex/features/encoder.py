"""Frames from the middle layers of a frozen Whisper encoder, one for every 20 ms."""

import functools
import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nonlex import fingerprints
from nonlex.arrays import Floats
from nonlex.errors import NonlexError
from nonlex.features.network import open_session
from nonlex.features.sliding import Sliding, Stage
from nonlex.files import atomic
from nonlex.threads import cores

_GRAPH_VERSION = 1  # Part of a cached graph's name: raise it when encoder_graph.py changes.
_LONGEST_WINDOW = 1490  # Whisper has position embeddings for 1,500 rows, and a stream adds some.
_LIVE_STEP, _LIVE_AFTER = 5, 5
_FFT, _HOP, _BANDS = 400, 160, 80
FOLDER_VARIABLE = "NONLEX_WEIGHTS"
WEIGHTS_FILE = "model.safetensors"
_PREFIX = "model.encoder."


class Pin(NamedTuple):
    revision: str
    checksum: int  # CRC-32 of the first convolution, which tells checkpoints apart.


PINS = {
    "openai/whisper-tiny": Pin("169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 0x12230B55),
    "openai/whisper-base": Pin("e37978b90ca9030d5170a5c07aadb050351a65bb", 0x2AD2FD86),
}


@dataclass(frozen=True)
class Encoder:
    """The track's settings. `layers` count from 1.

    The window is (rows before, rows kept, rows after), of 20 ms each.
    An empty `revision` becomes the one that nonlex pins for `model`. `folder` holds
    model.safetensors, and stands in for the hub.
    """

    model: str = "openai/whisper-tiny"
    revision: str = ""
    layers: tuple[int, ...] = (2, 3)
    quantise: bool = True
    folder: str | None = None
    window: tuple[int, ...] = (30, 200, 10)

    def __post_init__(self) -> None:
        for name in ("layers", "window"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not self.revision:
            if self.model not in PINS:
                raise NonlexError(
                    f"The encoder {self.model} needs a revision. "
                    f"Give one, or choose {' or '.join(PINS)}."
                )
            object.__setattr__(self, "revision", PINS[self.model].revision)
        if not self.layers or min(self.layers) < 1:
            raise NonlexError(f"The encoder's layers are {self.layers}. Name some, from 1 up.")
        rows = self.window
        if len(rows) != 3 or min(rows) < 0 or not rows[1] or sum(rows) > _LONGEST_WINDOW:
            raise NonlexError(
                f"The encoder's window is {rows}. Give the rows before, kept and after, "
                f"at most {_LONGEST_WINDOW} in all."
            )

    def stage(self, live: bool) -> Stage:
        encode, (before, kept, after) = load_encoder(self), self.window
        if live:
            growing = _LiveWindows(encode, before, kept)
            return Sliding(growing, before=before + kept, after=_LIVE_AFTER, step=_LIVE_STEP)
        return Sliding(encode, before=before, after=after, step=kept, workers=cores())


def download(model: str, revision: str, name: str, remedy: str) -> Path:
    """One file of a hub model. The hub's client caches it, and draws its progress on stderr."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        raise NonlexError(
            f"Cannot download https://huggingface.co/{model}/resolve/{revision}/{name} "
            f"({type(error).__name__}). {remedy}"
        ) from error


def read_weights(
    model: str, revision: str, folder: Path | None, depth: int
) -> dict[str, NDArray[np.float32]]:
    """The encoder's tensors by their names in transformers, without the `model.encoder.`."""
    from safetensors import SafetensorError, safe_open

    remedy = (
        f"Check the connection, or put that file in a folder and set {FOLDER_VARIABLE} to it. "
        "The `default` model needs no download."
    )
    path = folder / WEIGHTS_FILE if folder else download(model, revision, WEIGHTS_FILE, remedy)
    replace = f"Replace it with {WEIGHTS_FILE} from https://huggingface.co/{model}."
    try:
        with safe_open(path, "np") as file:
            names = [name for name in file.keys() if name.startswith(_PREFIX)]  # noqa: SIM118
            weights = {n.removeprefix(_PREFIX): file.get_tensor(n).astype("<f4") for n in names}
    except (SafetensorError, OSError, TypeError) as error:
        raise NonlexError(f"Cannot read {path}: {error}. {replace}") from error
    first, pin = weights.get("conv1.weight"), PINS.get(model)
    if first is None or first.shape[1] != 80:
        raise NonlexError(f"{path} holds no Whisper encoder with 80 mel bands. {replace}")
    if pin and pin.revision == revision and pin.checksum != zlib.crc32(first.tobytes()):
        raise NonlexError(f"{path} holds other weights than {model}. {replace}")
    if f"layers.{depth - 1}.fc1.weight" not in weights:
        raise NonlexError(f"The encoder of {model} has no layer {depth}. Choose lower layers.")
    return weights


@functools.cache
def _mel_filters() -> Floats:
    """Slaney's scale, linear below 1 kHz, with triangles of equal area: (201, 80)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / log_step, _BANDS + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))
    bins_hz = np.linspace(0, 8000, _FFT // 2 + 1)
    triangles = sliding_window_view(edges_hz, 3)
    filters = [np.interp(bins_hz, edges, [0, 2 / np.ptp(edges), 0]) for edges in triangles]
    return np.stack(filters, axis=1).astype(np.float32)


def log_mel(rows: Floats) -> Floats:
    """Whisper's input (80, 2n) for n rows of 320 samples, with even columns on the rows' middles.

    The window's peak is moved to the level of ordinary speech, so that gain changes nothing. The
    floor lies 70 dB below it, not Whisper's 80, which hides the rounding noise of quiet files.
    """
    samples = np.pad(rows.ravel(), (_FFT // 2 - _HOP, _FFT // 2))
    taper = np.hanning(_FFT + 1)[:-1].astype(np.float32)
    spectra = np.fft.rfft(sliding_window_view(samples, _FFT)[::_HOP] * taper)
    bels = np.log10((spectra.real**2 + spectra.imag**2) @ _mel_filters() + 1e-20)
    relative = np.maximum(bels - max(bels.max(), -12), -7)
    return np.ascontiguousarray((relative.T + 4.9) / 4, dtype=np.float32)


def _graph(settings: Encoder, folder: Path | None) -> bytes:
    """The serialised graph. The cached copy starts with its checksum, so that damage shows."""
    identity: list[object] = [settings.model, settings.revision, settings.layers, settings.quantise]
    if folder:
        source = folder / WEIGHTS_FILE
        if not source.is_file():
            raise NonlexError(
                f"{folder} has no {WEIGHTS_FILE}. Download it from "
                f"https://huggingface.co/{settings.model}, or name another folder."
            )
        identity += [source.resolve(), *fingerprints.of_state(source)]
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("nonlex") / f"encoder-{_GRAPH_VERSION}-{key}.graph"
    with suppress(OSError):
        stored = path.read_bytes()
        if (graph := stored[4:]) and stored[:4] == zlib.crc32(graph).to_bytes(4):
            return graph

    from nonlex.features.encoder_graph import build_graph

    weights = read_weights(settings.model, settings.revision, folder, max(settings.layers))
    graph = build_graph(weights, settings.layers, settings.quantise)
    # A read-only home folder only makes the next start slower.
    with suppress(NonlexError), atomic(path) as scratch:
        scratch.write_bytes(zlib.crc32(graph).to_bytes(4) + graph)
    return graph


@functools.cache
def _load(settings: Encoder, folder: str | None) -> Callable[[Floats], Floats]:
    session = open_session(_graph(settings, Path(folder).expanduser() if folder else None))
    return lambda rows: session.run(None, {"mel": log_mel(rows)[None]})[0][0]


def load_encoder(settings: Encoder) -> Callable[[Floats], Floats]:
    """A function from one window of audio, (n, 320), to Whisper's frames, (n, dims)."""
    checkpoint = replace(settings, folder=None, window=Encoder.window)
    return _load(checkpoint, os.environ.get(FOLDER_VARIABLE) or settings.folder)


class _LiveWindows:
    """Encodes a stream in the windows that a file would have, each as far as it has arrived.

    Frames depend on where their window starts, so this agrees with a file better than a window
    that slides. It is called once for each step.
    """

    def __init__(self, encode: Callable[[Floats], Floats], before: int, kept: int) -> None:
        self._encode, self._before, self._kept = encode, before, kept
        self._position = 0

    def __call__(self, rows: Floats) -> Floats:
        offered = min(self._position, self._before + self._kept)
        spare = max(0, offered - self._before - self._position % self._kept)
        self._position += _LIVE_STEP
        return np.pad(self._encode(rows[spare:]), ((spare, 0), (0, 0)))
