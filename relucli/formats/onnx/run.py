"""Running any file that was read, a row at a time or in batches, and checking the reading."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from relucli.arrays import Floats
from relucli.errors import BadInput
from relucli.formats.onnx.foreign.chain import other_activations
from relucli.formats.onnx.foreign.graph import Graph
from relucli.formats.onnx.foreign.tensors import Symbolic
from relucli.formats.onnx.foreign.trace import TracedFile
from relucli.formats.onnx.messages import messages
from relucli.formats.onnx.runtime import MissingKernel, Session, TooNew, batches
from relucli.formats.onnx.versions import with_oldest_versions

CHECKED_ROWS = 24
DISTURBED_RUNS = 8
ROUNDING_ALLOWANCE = 64  # times the largest change that random rounding errors made


class Runner:
    """Outputs [N, outputs] for rows [N, inputs], from onnxruntime, in the file's own dtype.

    onnxruntime lacks many functions in float64. Such a file is computed from its reading, and
    onnx's reference evaluator checks that reading. (Its own erf is accurate only to float32.)
    """

    def __init__(self, proto: messages.ModelProto, traced: TracedFile) -> None:
        self._traced = traced
        proto = _with_flattening(proto, traced.need_flattening)
        self._session: Callable[[dict[str, Floats]], list[Floats]]
        try:
            self._session, self.has_kernels = _runtime_session(proto), True
        except MissingKernel:
            self._session, self.has_kernels = _reference_session(proto, traced), False

    def __call__(self, rows: Floats) -> Floats:
        if not len(rows):
            return np.empty((0, self._traced.graph.outputs))
        return self.run_file(rows) if self.has_kernels else _in_batches(self._traced.graph, rows)

    def run_file(self, rows: Floats) -> Floats:
        """The outputs from the file itself, with none of our arithmetic."""
        fixed = self._traced.batch
        if fixed is None:
            return np.concatenate(
                [self._run(run) for run in batches(rows, self._traced.graph.width)]
            )
        padded = np.pad(rows, ((0, -len(rows) % fixed), (0, 0)), mode="edge")
        runs = padded.reshape(-1, fixed, rows.shape[1])
        return np.concatenate([self._run(run) for run in runs])[: len(rows)]

    def _run(self, rows: Floats) -> Floats:
        feeds = {name: _as_tensor(rows, port) for name, port in self._traced.inputs.items()}
        pairs = zip(self._session(feeds), self._traced.outputs, strict=True)
        parts = [as_rows(tensor, port, len(rows)) for tensor, port in pairs]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def _as_tensor(rows: Floats, port: Symbolic) -> Floats:
    """An input of the file, from its columns of the rows."""
    first = port.ids.flat[0]
    stacked = rows[:, first : first + port.ids.size].reshape(len(rows), *port.shape)
    if port.batch_axis is None:
        return stacked[0]
    return stacked.swapaxes(0, port.batch_axis + 1)[0]


def as_rows(tensor: Floats, port: Symbolic, count: int) -> Floats:
    """An output of the file, which lies in memory as [before, rows, after], as a row for each."""
    if tensor.size != count * port.ids.size:
        raise BadInput("onnxruntime gives its output another shape than relucli does")
    before = math.prod(port.shape[: port.batch_axis or 0])
    return tensor.reshape(before, count, -1).swapaxes(0, 1).reshape(count, -1)


def _runtime_session(proto: messages.ModelProto) -> Session:
    try:
        return Session(proto.SerializeToString())
    except TooNew as too_new:
        try:
            return Session(with_oldest_versions(proto).SerializeToString())
        except MissingKernel:
            raise
        except BadInput:  # it uses something that only the newer version allows
            raise too_new from None


def _reference_session(
    proto: messages.ModelProto, traced: TracedFile
) -> Callable[[dict[str, Floats]], list[Floats]]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

    def run(feeds: dict[str, Floats]) -> list[Floats]:
        typed = {name: feeds[name].astype(port.dtype) for name, port in traced.inputs.items()}
        try:
            return [np.asarray(tensor) for tensor in evaluator().run(None, typed)]
        except Exception as error:  # whatever numpy raises inside an operator
            raise BadInput(f"neither onnxruntime nor onnx itself can run it: {error}") from None

    evaluator = cache(lambda: ReferenceEvaluator(proto))
    return run


def _with_flattening(proto: messages.ModelProto, gemms: list[int]) -> messages.ModelProto:
    """The model with a Flatten before each Gemm that is fed more than two axes."""
    if not gemms:
        return proto
    mended = messages.ModelProto()
    mended.CopyFrom(proto)
    graph = mended.graph
    for index in reversed(gemms):
        gemm, flat = graph.node[index], f"relucli/flattened{index}"
        source, gemm.input[0] = gemm.input[0], flat
        graph.node.insert(
            index, messages.NodeProto(op_type="Flatten", input=[source], output=[flat])
        )
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    return mended


def _in_batches(
    graph: Graph, rows: Floats, disturb: np.random.Generator | None = None, dtype: str = "float64"
) -> Floats:
    return np.concatenate([graph(batch, disturb, dtype) for batch in batches(rows, graph.values)])


def check_reading(graph: Graph, runner: Runner, box: Floats | None = None) -> None:
    """Refuse a graph that differs from its file by more than rounding can explain.

    The points lie in `box`, which has the rows (lo, hi). Without one they have both signs, one
    sign, and several sizes, so that log, sqrt and thresholds are reached. They are run in batches
    of one, of two, and of the rest.
    """
    random = np.random.default_rng(0)
    usual = np.tile([[-1, 0, -30, 0], [1, 1, 30, 1000]], CHECKED_ROWS // 4)[:, :, None]
    lo, hi = usual if box is None else box
    shares = random.random((CHECKED_ROWS, graph.inputs))
    judge = "onnxruntime" if runner.has_kernels else "onnx's reference evaluator"
    # Both compute some functions of float64, such as Gelu, with constants of float32.
    dtype = "float32" if other_activations(graph) else graph.dtype
    with np.errstate(all="ignore"):
        rows = (lo * (1 - shares) + hi * shares).astype(graph.dtype).astype(np.float64)
        ours = _in_batches(graph, rows)
        splits = np.split(rows, [1, 2, 4, 6])
        theirs = np.concatenate([runner.run_file(batch) for batch in splits])
        disturbed = _in_batches(graph, np.tile(rows, (DISTURBED_RUNS, 1)), random, dtype)
        allowed = ROUNDING_ALLOWANCE * np.abs(disturbed.reshape(-1, *ours.shape) - ours).max(axis=0)
        wrong = np.argwhere(np.isfinite(theirs) & (np.abs(theirs - ours) > allowed))
    # One point may sit on a kink or a threshold; a misreading shows at more.
    if len(set(wrong[:, 0])) > 1:
        row, column = wrong[0]
        raise BadInput(
            f"relucli reads it differently from {judge} ({ours[row, column]:.9g} against "
            f"{theirs[row, column]:.9g} at the input {rows[row, :8].tolist()}), so will not use it"
        )
