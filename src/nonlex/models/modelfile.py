"""The model file: a zip archive of `model.json` and NumPy arrays. Nothing in it is executed.

A dataclass is stored as an object with its fields and a `kind`; an array as {"array": member}.
"""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from nonlex.errors import NonlexError
from nonlex.files import atomic
from nonlex.models.fusion import FusedGmm
from nonlex.models.gmm import Gmm, GmmPair
from nonlex.models.linear import Linear
from nonlex.models.svm import Projection, Svm

VERSION = 1
MAX_BYTES = 1 << 30
# These names, and their classes' fields, are the format: renaming one needs a new VERSION.
KINDS: dict[str, type] = {
    "gmm": Gmm,
    "gmm_pair": GmmPair,
    "fused_gmm": FusedGmm,
    "linear": Linear,
    "projection": Projection,
    "svm": Svm,
}


def _member(name: str) -> zipfile.ZipInfo:
    # The fixed default date makes equal models equal files.
    info = zipfile.ZipInfo(name)
    info.compress_type = zipfile.ZIP_DEFLATED
    return info


def write(path: Path, model: object, kinds: Mapping[str, type], replace: bool = True) -> None:
    names = {kind: name for name, kind in kinds.items()}
    with atomic(path, replace=replace) as scratch, zipfile.ZipFile(scratch, "w") as archive:

        def encode(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, np.ndarray):
                name = f"arrays/{len(archive.filelist)}.npy"
                with archive.open(_member(name), "w") as member:
                    np.save(member, value, allow_pickle=False)
                return {"array": name}
            content = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"kind": names[type(value)], **content}

        header = {"format": "nonlex", "version": VERSION, "model": model}
        archive.writestr(_member("model.json"), json.dumps(header, default=encode, indent=1))


def _decode(value: Any, archive: zipfile.ZipFile, kinds: Mapping[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, archive, kinds) for item in value)
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("array"), str):
        with archive.open(value["array"]) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        if not np.isfinite(array).all():
            raise ValueError("it holds numbers that are not finite")
        return array
    content = {key: _decode(item, archive, kinds) for key, item in value.items()}
    return kinds[content.pop("kind")](**content) if isinstance(value.get("kind"), str) else content


def read(path: Path, kinds: Mapping[str, type]) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(info.file_size for info in archive.infolist()) > MAX_BYTES:
                raise NonlexError(f"{path} unpacks to over 1 GB, which no nonlex model does.")
            header = json.loads(archive.read("model.json"))
            if header["version"] > VERSION:
                raise NonlexError(
                    f"{path} has model format {header['version']}, and this nonlex reads up to "
                    f"{VERSION}. Upgrade nonlex."
                )
            return _decode(header["model"], archive, kinds)
    except (
        OSError,
        EOFError,
        KeyError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise NonlexError(
            f"{path} is damaged or is no nonlex model ({error}). Copy it again, or retrain it."
        ) from error
