"""Bringing model files of earlier formats up to date, as plain values, before they are built."""

from collections.abc import Sequence
from typing import Any

from nonlex.arrays import Floats

# The rows that each residual layer of format 1's one network read.
_OFFSETS = ((-2, 0, 2), (-6, -3, 0, 3), (-21, -14, -7, 0, 5))


def _network(weights: Sequence[Floats]) -> dict[str, Any]:
    """From a matrix and a bias for the projection of Whisper's frames, and for each layer."""
    from nonlex.features.encoder_graph import GraphBuilder

    graph = GraphBuilder()
    op = graph.op

    def dense(x: str, matrix: Floats, bias: Floats) -> str:
        return op("Relu", op("Add", op("MatMul", x, matrix.astype("f4")), bias.astype("f4")))

    before, after = -sum(own[0] for own in _OFFSETS), sum(own[-1] for own in _OFFSETS)
    x = op("Pad", dense("rows", *weights[:2]), [0, before, 0, 0, after, 0], mode="edge")
    for offsets, matrix, bias in zip(_OFFSETS, weights[2::2], weights[3::2], strict=True):
        shifted = [
            op("Slice", x, [offset - offsets[0]], [offset - offsets[-1] or 2**62], [1])
            for offset in offsets
        ]
        added = dense(op("Concat", *shifted, axis=2), matrix, bias)
        x = op("Add", shifted[offsets.index(0)], added)
    serialised = graph.serialised(
        ("rows", ["batch", "rows", len(weights[0])]), (x, ["batch", "frames", len(weights[1])])
    )
    reach = {"before": before, "after": after}
    return {"kind": "network", "graph": serialised, "track": "encoder", **reach}


def from_format_1(detector: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept a network's weights among the encoder's settings, and its layers in code."""
    weights = detector["settings"].get("encoder", {}).pop("network", ())
    return {**detector, "network": _network(weights) if weights else None}
