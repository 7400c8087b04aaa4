"""A neural network as an ONNX graph with its receptive field, and the spectra that it may read."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP
from nonlex.features.sliding import (
    NO_ROWS,
    Chain,
    Sliding,
    Stage,
    batches,
    joined,
    push_each,
)
from nonlex.threads import cores

ROW = 2 * HOP
INPUT_TRACKS = ("power", "encoder")
_FFT = 512
_POWER_BEFORE = 2
# NumPy stays in float32, which is eight times as fast, only if it may divide by the length.
_TAPER = (np.hanning(_FFT + 1)[:-1] * _FFT).astype(np.float32)
# Far above any recording, and low enough for its square to fit in float32.
_LOUDEST = np.float32(1e6)
# The rows of one run. Their activations stay in the processor's cache.
_BLOCK_ROWS = 256
_LONGEST_REACH = 3000
_MOST_STATE_VALUES = 1 << 22
# Left out are control flow, text, sequences and random numbers, and DynamicQuantizeLinear, whose
# scale would make a frame depend on the other streams in its batch.
OPERATORS = frozenset(
    """
    Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast CastLike Ceil Celu Clip Concat
    Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos CumSum DequantizeLinear Div Einsum
    Elu Equal Erf Exp Expand Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm Greater
    GreaterOrEqual HardSigmoid HardSwish Identity LSTM LayerNormalization LeakyRelu Less LessOrEqual
    Log LogSoftmax LpNormalization MatMul MatMulInteger Max MaxPool Mean Min Mish Mod Mul Neg Not
    Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN Range Reciprocal
    ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    ReduceSumSquare Relu Reshape Round Selu Shape Sigmoid Sign Sin Size Slice Softmax Softplus
    Softsign Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Trilu Unsqueeze Where
    """.split()  # noqa: SIM905
)


def _power(rows: Floats) -> Floats:
    """From (rows, ..., 320) samples to (rows, ..., 514)."""
    by_stream = rows.reshape(len(rows), -1, ROW).swapaxes(0, 1)
    samples = np.zeros((len(by_stream), _POWER_BEFORE + len(rows), ROW), np.float32)
    np.maximum(np.minimum(by_stream, _LOUDEST), -_LOUDEST, out=samples[:, _POWER_BEFORE:])
    size = samples.itemsize
    windows: Floats = np.ndarray(
        (len(samples), 2 * len(rows), _FFT),
        np.float32,
        samples,
        offset=(_POWER_BEFORE * ROW + HOP - _FFT) * size,
        strides=(samples.strides[0], HOP * size, size),
    )
    parts = np.fft.rfft(windows * _TAPER, norm="forward").view(np.float32)
    np.square(parts, out=parts)
    power = (parts[..., 0::2] + parts[..., 1::2]).reshape(len(samples), len(rows), -1)
    return power.swapaxes(0, 1).reshape(*rows.shape[:-1], -1)


@dataclass(frozen=True)
class Power:
    """Two unscaled power spectra of 257 bins for every 20 ms, which never look ahead.

    Spectrum j is that of the 512 samples before sample 160 (j + 1), under a periodic Hann window.
    """

    def stage(self, live: bool = True) -> Stage:
        return Sliding(_power, before=_POWER_BEFORE, block=128, batched=True)


def open_session(graph: bytes) -> Any:
    """An ONNX Runtime session on one thread."""
    # Read once, as the runtime loads. Without it the runtime reports its use to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Windows run side by side instead, which scales better and keeps results the same everywhere.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _refusal(cause: object) -> NonlexError:
    reason = " ".join(str(cause).split())[:300].rstrip(".")
    return NonlexError(f"The model's network cannot be used: {reason}. Export or copy it again.")


class _Runner:
    """Runs one graph, for any number of streams and threads."""

    def __init__(self, graph: bytes) -> None:
        try:
            self._session = open_session(graph)
        except Exception as error:  # The runtime's errors share no other base.
            raise _refusal(error) from error
        inputs = self._session.get_inputs()
        self._inputs = [each.name for each in inputs]
        self._outputs = [each.name for each in self._session.get_outputs()]
        self.state_shapes = [each.shape[1:] for each in inputs[1:]]
        if not inputs or len(inputs) != len(self._outputs):
            raise _refusal("it must have as many outputs as inputs, one more than its states")
        if not all(isinstance(n, int) for shape in self.state_shapes for n in shape):
            raise _refusal("a state's shape must be fixed, apart from the batch")
        if sum(map(math.prod, self.state_shapes)) > _MOST_STATE_VALUES:
            raise _refusal("its states take over 16 MB")

    def zeros(self) -> list[Floats]:
        return [np.zeros((1, *shape), np.float32) for shape in self.state_shapes]

    def step(self, rows: Floats, states: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        """From (batch, rows, width) and the states, the frames and the next states."""
        values = [np.ascontiguousarray(rows, np.float32), *states]
        try:
            frames, *later = self._session.run(
                self._outputs, dict(zip(self._inputs, values, strict=True))
            )
        except Exception as error:
            raise _refusal(error) from error
        if frames.shape[:-1] != rows.shape[:-1] or frames.dtype != np.float32:
            raise _refusal(f"from {rows.shape} values it makes {frames.shape} of {frames.dtype}")
        if [state.shape for state in later] != [state.shape for state in states]:
            raise _refusal("its states change their shape")
        if not np.isfinite(frames).all():
            raise _refusal("it gives numbers that are not finite")
        return frames, later

    def stateless(self, rows: Floats) -> Floats:
        return self.step(rows[None], [])[0][0]

    def from_samples(self, rows: Floats) -> Floats:
        """The output for the `power` of these rows of samples, from zero states."""
        chain, starts = Chain(Power().stage(), _Recurrent(self)), range(0, len(rows), _BLOCK_ROWS)
        return joined([chain.push(rows[start : start + _BLOCK_ROWS]) for start in starts])


_runner = lru_cache(maxsize=4)(_Runner)


class _Recurrent(Stage):
    """Carries one stream's states from push to push."""

    def __init__(self, runner: _Runner) -> None:
        self._runner, self._states = runner, runner.zeros()

    def push(self, rows: Array, last: bool = False) -> Array:
        blocks = []
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[None, start : start + _BLOCK_ROWS]
            frames, self._states = self._runner.step(block, self._states)
            blocks.append(frames[0])
        return joined(blocks)

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        outputs = [NO_ROWS] * len(stages)
        for batch in batches(pieces, _BLOCK_ROWS):
            if len(batch) == 1:
                outputs[batch[0]] = stages[batch[0]].push(pieces[batch[0]])
                continue
            by_state = list(zip(*(stages[i]._states for i in batch), strict=True))
            rows = np.array([pieces[i] for i in batch])
            frames, later = stages[0]._runner.step(rows, list(map(np.concatenate, by_state)))
            # Copies, as a stalled stream's view would keep its whole batch in memory.
            for owned, stacked in zip(by_state, later, strict=True):
                for own, state in zip(owned, stacked, strict=True):
                    own[0] = state
            for i, own_frames in zip(batch, frames, strict=True):
                outputs[i] = own_frames
        return outputs


class _Delayed(Stage):
    """Lines up the output of a stage that runs `delay` rows behind its rows of samples."""

    def __init__(self, inner: Stage, delay: int) -> None:
        self._inner, self._delay, self._early = inner, delay, delay

    def push(self, rows: Array, last: bool = False) -> Array:
        return self.push_batch([self], [rows], last)[0]

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        if last:
            silence = np.zeros((stages[0]._delay, ROW), np.float32)
            pieces = [joined([rows, silence]) for rows in pieces]
        outputs = push_each([stage._inner for stage in stages], pieces, last)
        for i, stage in enumerate(stages):
            if early := min(stage._early, len(outputs[i])):
                stage._early -= early
                outputs[i] = outputs[i][early:]
        return outputs


@dataclass(frozen=True)
class Network:
    """A graph that turns the rows of `track` into frames, one for every 20 ms.

    A frame depends on `before` earlier and `after` later rows. docs/model-file.md describes the
    graph's inputs and outputs.
    """

    graph: bytes = field(repr=False)
    track: str
    before: int
    after: int

    def __post_init__(self) -> None:
        if self.track not in INPUT_TRACKS:
            raise _refusal(f"it reads '{self.track}', and not {' or '.join(INPUT_TRACKS)}")
        if not all(0 <= n <= _LONGEST_REACH for n in (self.before, self.after)):
            raise _refusal(f"its receptive field must be 0 to {_LONGEST_REACH} rows on each side")

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the graph."""
        return hashlib.sha256(self.graph).hexdigest()

    def check(self) -> None:
        """Refuse a graph that could do more than arithmetic on its own weights."""
        import onnx
        from google.protobuf.message import DecodeError

        try:
            model = onnx.ModelProto.FromString(self.graph)
        except DecodeError as error:
            raise _refusal("it is no ONNX graph") from error
        attributes = [attribute for node in model.graph.node for attribute in node.attribute]
        if model.functions or any(a.HasField("g") or a.graphs for a in attributes):
            raise _refusal("it holds functions or subgraphs")
        for node in model.graph.node:
            if node.domain not in ("", "ai.onnx") or node.op_type not in OPERATORS:
                name = f"{node.domain}.{node.op_type}".lstrip(".")
                raise _refusal(f"the operator {name!r} is not allowed")
        if model.graph.sparse_initializer or any(
            a.HasField("sparse_tensor") or a.sparse_tensors for a in attributes
        ):
            raise _refusal("it holds sparse tensors")
        tensors = [*model.graph.initializer, *(t for a in attributes for t in (a.t, *a.tensors))]
        if any(t.data_location == onnx.TensorProto.EXTERNAL or t.external_data for t in tensors):
            raise _refusal("it refers to data in another file")

    def stage(self, track: Stage, live: bool) -> Stage:
        """The stage from rows of samples to frames. `track` is the stage of what it reads."""
        runner = _runner(self.graph)
        if not runner.state_shapes:
            return Chain(track, Sliding(runner.stateless, before=self.before, after=self.after))
        if live or cores() == 1 or self.track != "power":
            return _Delayed(Chain(track, _Recurrent(runner)), self.after)
        # Each task starts early enough to forget that its spectra and states began as zeros.
        reach = _POWER_BEFORE + self.before + self.after
        step = max(32 * reach, 3000)
        tasks = Sliding(runner.from_samples, before=reach, step=step, workers=cores())
        return _Delayed(tasks, self.after)
