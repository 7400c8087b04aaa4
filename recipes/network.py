"""The bundled network: two-dimensional convolutions on mel bands, then residual blocks in time.

Every layer is causal and takes its earlier rows as a state, so that training, a file and a stream
are one computation. The output is late by `AFTER` rows, which is its look-ahead.
"""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

BINS, BANDS, WIDTH, _GATES = 257, 64, 192, 256
# The rows that each block reads, around the one that it describes.
OFFSETS = ((-1, 0, 1), (-2, 0, 2), (-4, 0, 4), (-16, -8, 0), (-2, 0, 2), (-24, -12, 0), (-6, -3, 0))
# The running level is a mean of decibels over two seconds, which a knock barely moves.
_LEVEL_SPECTRA = 200
# Channels in and out, and the kernel and stride in time and frequency.
_STEM = ((2, 24, (4, 5), (2, 2)), (24, 32, (3, 3), (1, 2)), (32, 48, (2, 3), (1, 2)))
AFTER = 2 + sum(offsets[-1] for offsets in OFFSETS)
BEFORE = _LEVEL_SPECTRA // 2 + 2 - sum(offsets[0] for offsets in OFFSETS)


def _mel_filters() -> Tensor:
    """Triangles that leave out the two lowest bins, which hold all that a DC offset adds."""
    edges = 700 * np.expm1(np.linspace(*np.log1p([50 / 700, 7800 / 700]), BANDS + 2))
    hz = np.linspace(0, 8000, BINS)
    filters = np.stack([np.interp(hz, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)], axis=1)
    return torch.tensor(filters / filters.sum(axis=0), dtype=torch.float32)


def _linear(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


class Block(nn.Module):
    def __init__(self, offsets: Sequence[int], width: int) -> None:
        super().__init__()
        self.offsets, self.span = offsets, offsets[-1] - offsets[0]
        self.mix = _linear(len(offsets) * width, width)
        self.out = nn.Linear(width, width)
        nn.init.normal_(self.out.weight, std=0.3 * width**-0.5)

    def forward(self, rows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.cat([state.to(rows.dtype), rows], 1)
        starts = [offset - self.offsets[0] for offset in self.offsets]
        taps = [rows[:, start : start - self.span or None] for start in starts]
        added = self.out(_per_row(self.mix, torch.cat(taps, 2)).relu())
        return taps[self.offsets.index(0)] + added, rows[:, -self.span :]


class GatedBlock(Block):
    """A block with a gated layer after it, which adds weights but no state for a stream to keep."""

    def __init__(self, offsets: Sequence[int]) -> None:
        super().__init__(offsets, WIDTH)
        self.gate, self.value = nn.Linear(WIDTH, _GATES), nn.Linear(WIDTH, _GATES)
        self.back = nn.Linear(_GATES, WIDTH)
        nn.init.normal_(self.back.weight, std=0.3 * _GATES**-0.5)

    def forward(self, rows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        rows, state = super().forward(rows, state)
        normal = F.layer_norm(rows, (WIDTH,))
        return rows + self.back(F.silu(self.gate(normal)) * self.value(normal)), state


def _per_row(layer: nn.Module, rows: Tensor) -> Tensor:
    if isinstance(layer, nn.Linear):
        return layer(rows)
    return layer(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])


class Network(nn.Module):
    """From (batch, rows, 2 * BINS) spectra and the states to (batch, rows, WIDTH) frames."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", _mel_filters(), persistent=False)
        self.stem = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs, outputs, kernel, stride, (0, kernel[1] // 2), bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            )
            for inputs, outputs, kernel, stride in _STEM
        )
        self.project = _linear(_STEM[-1][1] * BANDS // 8, WIDTH)
        self.blocks = nn.ModuleList(map(GatedBlock, OFFSETS))

    def silence(self, batch: int) -> list[Tensor]:
        """The states before any audio."""
        shapes = [(2, _LEVEL_SPECTRA - 1)]
        shapes += [(c, k[0] - s[0], BANDS >> i) for i, (c, _, k, s) in enumerate(_STEM)]
        shapes += [(block.span, WIDTH) for block in self.blocks]
        return [torch.zeros(batch, *shape) for shape in shapes]

    def _bands(self, power: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Each spectrum's shape, and its bands against the running level. Gain changes neither."""
        bands = power.reshape(power.shape[0], -1, BINS) @ self.filters
        energy = bands.mean(2, keepdim=True) + 1e-12
        shape, level = (bands / energy + 1e-6).log(), energy.log().transpose(1, 2)
        # Digital silence does not count towards the level.
        audible = (level + 22).clamp(0, 1)
        recent = torch.cat([state, torch.cat([audible * level, audible], 1)], 2)
        total, count = F.avg_pool1d(recent, _LEVEL_SPECTRA, 1).split(1, 1)
        rise = (level - total / (count + 1e-9)).clamp(-10, 8).transpose(1, 2)
        image = torch.stack([shape, shape + rise], 1) / 4 + 3.5
        return image * audible.unsqueeze(3) - 2.5, recent[:, :, 1 - _LEVEL_SPECTRA :]

    def forward(self, power: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        earlier = iter(states)
        with torch.autocast(power.device.type, enabled=False):
            image, state = self._bands(power, next(earlier))
        later = [state]
        for layer, (_, _, kernel, stride) in zip(self.stem, _STEM, strict=True):
            image = torch.cat([next(earlier).to(image.dtype), image], 2)
            later.append(image[:, :, stride[0] - kernel[0] :])
            image = layer(image.contiguous(memory_format=torch.channels_last))
        rows = _per_row(self.project, image.permute(0, 2, 3, 1).flatten(2))
        for block in self.blocks:
            rows, state = block(rows, next(earlier))
            later.append(state)
        return F.layer_norm(rows, (WIDTH,)), *later

    def frames(self, power: Tensor) -> Tensor:
        return self(power, *self.silence(len(power)))[0]


class TeacherHead(nn.Module):
    """Blocks like the network's, on the teacher's frames. Its output is as late."""

    def __init__(self, dimensions: int, width: int = 96) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(0.15), _linear(dimensions, width))
        offsets = ((-2, 0, 2), (-4, 0, 4), (-16, -8, 0, AFTER - 6))
        self.blocks = nn.ModuleList(Block(each, width) for each in offsets)

    def frames(self, teacher: Tensor) -> Tensor:
        rows = _per_row(self.project, teacher)
        for block in self.blocks:
            rows, _ = block(rows, rows.new_zeros(len(rows), block.span, rows.shape[2]))
        return rows


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """The matrices stored as float16, which halves the file. They are widened as it loads."""
    for tensor in model.graph.initializer:
        if len(tensor.dims) > 1:
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return model


def onnx_graph(network: Network) -> bytes:
    """The network for ONNX Runtime, with each normalisation folded into the product before it."""
    folded = Network().eval()
    folded.load_state_dict(network.state_dict())
    fold = nn.utils.fuse_linear_bn_eval
    folded.project = fold(*folded.project)
    for block in folded.blocks:
        block.mix = fold(*block.mix)
    states = folded.silence(2)
    inputs = ["power", *(f"state{i}" for i in range(len(states)))]
    outputs = ["frames", *(f"next{i}" for i in range(len(states)))]
    axes = {name: {0: "batch"} for name in inputs + outputs}
    axes["power"][1] = axes["frames"][1] = "rows"
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            folded,
            (torch.rand(2, 5, 2 * BINS), *states),
            file,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return _halved(onnx.load_from_string(file.getvalue())).SerializeToString()
