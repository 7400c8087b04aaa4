"""The model file: a zip archive of `model.json`, NumPy arrays and ONNX graphs, with no pickle.

A dataclass is stored as an object with its fields and a `kind`, an array as {"array": member}, and
a graph as {"graph": member}.
"""

import hashlib
import importlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, Protocol, TypeVar, get_args, get_origin

import numpy as np

from nonlex.arrays import Floats
from nonlex.errors import NonlexError
from nonlex.features.network import Network
from nonlex.files import atomic
from nonlex.models.fusion import FusedGmm
from nonlex.models.gmm import Gmm, GmmPair
from nonlex.models.linear import Linear
from nonlex.models.svm import Projection, Svm

VERSION = 2
MAX_BYTES = 1 << 30
_HEADER = "model.json"
# These names, and their classes' fields, are the format: renaming one needs a new VERSION.
KINDS: dict[str, type] = {
    "gmm": Gmm,
    "gmm_pair": GmmPair,
    "fused_gmm": FusedGmm,
    "linear": Linear,
    "network": Network,
    "projection": Projection,
    "svm": Svm,
}
_Class = TypeVar("_Class", bound=type)


class Classifier(Protocol):
    """A frozen dataclass of arrays, plain values and other such dataclasses."""

    def score(self, frames: Floats) -> Floats:
        """One number for each of the (frames, dimensions); higher means more like the target."""


def kind(name: str) -> Callable[[_Class], _Class]:
    """A decorator that lets model files hold a dataclass, under this name."""

    def register(cls: _Class) -> _Class:
        KINDS[name] = cls
        return cls

    return register


def _members(model: object) -> dict[str, bytes]:
    names = {cls: name for name, cls in KINDS.items()}
    members: dict[str, bytes] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            np.save(stored := io.BytesIO(), value, allow_pickle=False)
            members[name := f"arrays/{len(members)}.npy"] = stored.getvalue()
            return {"array": name}
        if isinstance(value, bytes):
            members[name := f"graphs/{len(members)}.onnx"] = value
            return {"graph": name}
        content = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"kind": names[type(value)], **content}

    header = {"format": "nonlex", "version": VERSION, "model": model}
    text = json.dumps(header, default=encode, indent=1)
    return {**members, _HEADER: text.encode()}


def digest(value: object) -> str:
    """The SHA-256 of anything that a model file can hold."""
    return hashlib.sha256(b"".join(_members(value).values())).hexdigest()


def write(path: Path, model: object, replace: bool = True) -> None:
    with atomic(path, replace=replace) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in _members(model).items():
            # A graph's weights hardly shrink, and unpacking them would delay every start.
            method = zipfile.ZIP_STORED if name.endswith(".onnx") else zipfile.ZIP_DEFLATED
            # The fixed default date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(name), content, method)


def _unpacked(value: Any, archive: zipfile.ZipFile) -> Any:
    """The JSON with each member in place of its name."""
    if isinstance(value, list):
        return tuple(_unpacked(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("graph"), str):
        return archive.read(value["graph"])
    if isinstance(value.get("array"), str):
        with archive.open(value["array"]) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        if not np.isfinite(array).all():
            raise ValueError("it holds numbers that are not finite")
        return array
    return {key: _unpacked(item, archive) for key, item in value.items()}


def _fits(value: object, hint: Any) -> bool:
    """Whether a field's value is of its declared type. Arrays' shapes are checked in use."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_fits(value, each) for each in arguments)
    if origin is tuple:
        return isinstance(value, tuple) and all(_fits(item, arguments[0]) for item in value)
    if hint is float:
        return isinstance(value, int | float) and math.isfinite(value)
    if hint is Classifier:
        return hasattr(value, "score")
    cls = origin or hint
    return cls is Any or not isinstance(cls, type) or isinstance(value, cls)


def _built(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_built, value))
    if not isinstance(value, dict):
        return value
    content = {key: _built(item) for key, item in value.items()}
    if not isinstance(value.get("kind"), str):
        return content
    if (name := content.pop("kind")) not in KINDS:
        importlib.import_module("nonlex.models.families")
    if name not in KINDS:
        raise NonlexError(f"It holds a {name!r}, which this nonlex does not know. Upgrade nonlex.")
    for field in fields(KINDS[name]):
        if field.name in content and not _fits(content[field.name], field.type):
            raise ValueError(f"the {field.name} of a {name} cannot be {content[field.name]!r:.40}")
    return KINDS[name](**content)


def read(path: Path) -> Any:
    """What was written to a file of this or any earlier format."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(info.file_size for info in archive.infolist()) > MAX_BYTES:
                raise NonlexError("It unpacks to over 1 GB, which no nonlex model does.")
            header = json.loads(archive.read(_HEADER))
            if header["version"] > VERSION:
                raise NonlexError(
                    f"It has model format {header['version']}, and this nonlex reads up to "
                    f"{VERSION}. Upgrade nonlex."
                )
            model = _unpacked(header["model"], archive)
        if header["version"] < VERSION:
            from nonlex.models.migration import from_format_1

            model = from_format_1(model)
        return _built(model)
    except NonlexError as error:
        raise NonlexError(f"{path}: {error}") from error
    except (
        OSError,
        AttributeError,
        EOFError,
        LookupError,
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
