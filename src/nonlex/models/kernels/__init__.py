"""The inner loops of the GMMs and SVMs, as ONNX graphs.

ONNX Runtime's exponential is more than twice as fast as NumPy's. Each `.onnxtxt` file here is the
source of the `.onnx` file beside it, which is kept because importing the parser takes 0.5 s:
`onnx.save(onnx.load("NAME.onnxtxt"), "NAME.onnx")`.
"""

from functools import cache
from pathlib import Path
from typing import Any

from nonlex.arrays import Floats
from nonlex.features.network import open_session

FOLDER = Path(__file__).parent


@cache
def _session(name: str) -> Any:
    return open_session((FOLDER / f"{name}.onnx").read_bytes())


def run(name: str, terms: Floats, coefficients: Floats) -> Floats:
    """A graph's output. It begins by multiplying (n, frames) `terms` and (n, m) `coefficients`."""
    if len(terms) != len(coefficients):
        raise ValueError(f"{len(terms)} terms meet {len(coefficients)} coefficients")
    return _session(name).run(None, {"terms": terms, "coefficients": coefficients})[0]
