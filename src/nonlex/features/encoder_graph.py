"""The first layers of a Whisper encoder as an ONNX graph, mostly in 8-bit arithmetic."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Shape = Sequence[int | str]
_FUSED = "com.microsoft"
_HEAD_WIDTH = 64
# AVX2 adds pairs of unsigned-by-signed products in 16 bits, and saturates where VNNI and ARM do
# not. With 7-bit weights no pair can reach the limit, so every CPU computes the same sums.
_WEIGHT_LIMIT = 63


class GraphBuilder:
    """Collects ONNX nodes. An operand is the name of an earlier result, or an array."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def _name(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        result = f"result{len(self.nodes)}"
        names = [self._name(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def serialised(self, first: tuple[str, Shape], last: tuple[str, Shape]) -> bytes:
        """The graph between these two float32 values, each given by its name and shape."""
        ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in (first, last)]
        body = helper.make_graph(self.nodes, "nonlex", ends[0], ends[1], self.constants)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else 17) for domain in domains]
        return helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString()


class _Whisper(GraphBuilder):
    def __init__(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        super().__init__()
        self.weights = weights

    def parameters(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        weight = self.weights[f"{name}.weight"]
        return weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))

    def dense(self, x: str, name: str, quantise: bool, *, per_frame: bool = False) -> str:
        weight, bias = self.parameters(name)
        if not quantise:
            return self.op("Add", self.op("MatMul", x, weight.T), bias)
        scale = np.abs(weight).max(axis=1) / _WEIGHT_LIMIT + np.finfo(np.float32).tiny
        integers = np.round(weight.T / scale).astype(np.int8)
        if not per_frame:
            return self.op("DynamicQuantizeMatMul", x, integers, scale, "", bias, domain=_FUSED)
        # After GELU a few frames are huge, and one shared scale would flatten all the others.
        peak = self.op("Add", self.op("ReduceMax", x, axes=[-1]), np.float32(0.5))
        scaled = self.op("Div", x, peak)
        product = self.op("DynamicQuantizeMatMul", scaled, integers, scale, domain=_FUSED)
        return self.op("Add", self.op("Mul", product, peak), bias)

    def attention(self, x: str, layer: str, heads: int, quantise: bool) -> str:
        y = self.op("LayerNormalization", x, *self.parameters(f"{layer}.self_attn_layer_norm"))
        inputs = [self.dense(y, f"{layer}.self_attn.{part}_proj", quantise) for part in "qkv"]
        y = self.op("MultiHeadAttention", *inputs, num_heads=heads, domain=_FUSED)
        return self.op("Add", x, self.dense(y, f"{layer}.self_attn.out_proj", quantise))

    def feed_forward(self, x: str, layer: str, quantise: bool) -> str:
        y = self.op("LayerNormalization", x, *self.parameters(f"{layer}.final_layer_norm"))
        y = self.op("Gelu", self.dense(y, f"{layer}.fc1", quantise), domain=_FUSED)
        return self.op("Add", x, self.dense(y, f"{layer}.fc2", quantise, per_frame=True))


def build_graph(
    weights: Mapping[str, NDArray[np.float32]], layers: Sequence[int], quantise: bool
) -> bytes:
    """A graph from `mel` (1, 80, 2n) to (1, n, width * len(layers)).

    Layers count from 1. Each frame of each layer has zero mean and unit variance.
    """
    graph = _Whisper(weights)
    op = graph.op
    x = "mel"
    for name, stride in (("conv1", 1), ("conv2", 2)):
        x = op("Conv", x, *graph.parameters(name), pads=[1, 1], strides=[stride])
        x = op("Gelu", x, domain=_FUSED)
    positions = weights["embed_positions.weight"]
    width = positions.shape[1]
    used = op("Slice", positions, np.zeros(1, np.int64), op("Shape", x, start=2))
    x = op("Add", op("Transpose", x, perm=[0, 2, 1]), used)
    taps = []
    for index in range(max(layers)):
        # The first attention block alone would cause half of the rounding error.
        x = graph.attention(x, f"layers.{index}", width // _HEAD_WIDTH, quantise and index > 0)
        x = graph.feed_forward(x, f"layers.{index}", quantise)
        taps.append(x)
    ones = np.ones(width, np.float32)
    frames = op("Concat", *(op("LayerNormalization", taps[n - 1], ones) for n in layers), axis=2)
    return graph.serialised(("mel", [1, 80, "columns"]), (frames, [1, "n", width * len(layers)]))
