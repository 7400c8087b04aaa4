"""Whisper's encoder weights, from the model hub or a folder."""

import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nonlex.errors import NonlexError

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
        "The `light` model needs no download."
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
