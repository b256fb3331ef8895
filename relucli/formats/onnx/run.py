"""Running any file that was read, a row at a time or in batches, and checking the reading."""

import math

import numpy as np
import onnx
from onnx import helper

from relucli.arrays import Floats, Ints
from relucli.errors import BadInput
from relucli.formats.onnx.foreign.graph import Graph
from relucli.formats.onnx.foreign.trace import Trace
from relucli.formats.onnx.foreign.tracer import spread
from relucli.formats.onnx.runtime import Session, batches

CHECKED_ROWS = 6  # of each kind
DISTURBED_RUNS = 8
ROUNDING_ALLOWANCE = 64  # times the largest change that random rounding errors made


class Runner:
    """Outputs [N, outputs] for rows [N, inputs], from onnxruntime, in the file's own dtype."""

    def __init__(self, proto: onnx.ModelProto, trace: Trace) -> None:
        self._trace = trace
        self._session = Session(_runnable(proto, trace.unflattened).SerializeToString())
        self._columns = np.cumsum([0, *(math.prod(port.shape) for port in trace.ports)])
        self._columns //= len(trace.places[0])
        self._axes = [_row_axis(*each) for each in zip(trace.places, trace.shapes, strict=True)]
        if trace.batch is None and None in self._axes:
            raise BadInput("its output has no batch axis")

    def __call__(self, rows: Floats) -> Floats:
        fixed = self._trace.batch
        if not len(rows):
            return np.empty((0, self._trace.graph.outputs))
        if fixed is None:
            return np.concatenate(
                [self._run(run) for run in batches(rows, self._trace.graph.width)]
            )
        padded = np.pad(rows, ((0, -len(rows) % fixed), (0, 0)), mode="edge")
        runs = padded.reshape(-1, fixed, rows.shape[1])
        return np.concatenate([self._run(run) for run in runs])[: len(rows)]

    def _run(self, rows: Floats) -> Floats:
        feeds = {
            port.name: spread(rows[:, start:stop], port.shape, port.batch_axis)
            for port, start, stop in zip(
                self._trace.ports, self._columns, self._columns[1:], strict=False
            )
        }
        tensors = self._session(feeds)
        if self._trace.batch is None:
            pairs = zip(tensors, self._axes, strict=True)
            parts = [
                np.moveaxis(tensor, axis or 0, 0).reshape(len(rows), -1) for tensor, axis in pairs
            ]
        else:
            parts = [
                tensor.ravel()[at] for tensor, at in zip(tensors, self._trace.places, strict=True)
            ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def _row_axis(places: Ints, shape: tuple[int, ...]) -> int | None:
    """The axis of an output along which the rows of the batch lie."""
    flat = np.arange(places.size).reshape(shape)
    fitting = (axis for axis, size in enumerate(shape) if size == len(places))
    return next(
        (a for a in fitting if np.array_equal(np.moveaxis(flat, a, 0).ravel(), places.ravel())),
        None,
    )


def _runnable(proto: onnx.ModelProto, unflattened: list[int]) -> onnx.ModelProto:
    """The model with a Flatten before each Gemm that is fed more than two axes."""
    if not unflattened:
        return proto
    mended = onnx.ModelProto()
    mended.CopyFrom(proto)
    graph = mended.graph
    for index in reversed(unflattened):
        gemm, flat = graph.node[index], f"relucli/flattened{index}"
        source, gemm.input[0] = gemm.input[0], flat
        graph.node.insert(index, helper.make_node("Flatten", [source], [flat]))
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return mended


def _in_batches(graph: Graph, rows: Floats, disturb: np.random.Generator | None = None) -> Floats:
    return np.concatenate([graph(batch, disturb) for batch in batches(rows, graph.values)])


def check_reading(graph: Graph, runner: Runner) -> None:
    """Refuse a graph that differs from onnxruntime by more than rounding can explain.

    The points have both signs, one sign, and several sizes, so that log, sqrt and thresholds are
    reached.
    """
    random = np.random.default_rng(0)
    boxes = [(-1, 1), (0, 1), (-30, 30), (0, 1000)]
    shares = random.random((len(boxes), CHECKED_ROWS, graph.inputs))
    with np.errstate(all="ignore"):
        rows = np.vstack([lo * (1 - t) + hi * t for (lo, hi), t in zip(boxes, shares, strict=True)])
        rows = rows.astype(graph.dtype).astype(np.float64)
        ours, theirs = _in_batches(graph, rows), runner(rows)
        if ours.shape != theirs.shape:
            raise BadInput("onnxruntime gives its output another shape than relucli does")
        disturbed = _in_batches(graph, np.tile(rows, (DISTURBED_RUNS, 1)), random)
        allowed = ROUNDING_ALLOWANCE * np.abs(disturbed.reshape(-1, *ours.shape) - ours).max(axis=0)
        wrong = np.argwhere(np.isfinite(theirs) & (np.abs(theirs - ours) > allowed))
    # One point may sit on a kink or a threshold; a misreading shows at more.
    if len(set(wrong[:, 0])) > 1:
        row, column = wrong[0]
        raise BadInput(
            f"relucli reads it differently from onnxruntime ({ours[row, column]:.9g} against "
            f"{theirs[row, column]:.9g} at the input {rows[row, :8].tolist()}), so will not use it"
        )
