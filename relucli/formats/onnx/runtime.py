"""Running files in onnxruntime."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from relucli.arrays import Floats
from relucli.errors import BadInput

# Telemetry is on by default, and the switch in the API may come after a first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

BATCH_ROWS = 4096  # more is no faster
FEWEST_ROWS = 16  # with fewer, reading the weights is all the work
BATCH_NUMBERS = 1 << 22  # the most that one layer's values may take
COMMON_OPSET, COMMON_IR_VERSION = 21, 10  # every onnxruntime that we support has these

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_SILENT = 4


class MissingKernel(BadInput):
    """The file is valid, but onnxruntime has no code for one of its operators in that dtype."""


class TooNew(BadInput):
    """The file declares an opset or an IR version that onnxruntime does not have."""


class Session:
    """A loaded file, run on one thread so that results repeat."""

    def __init__(self, data: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _SILENT
        # Rewriting the graph takes time on deep networks, and may change its arithmetic.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        with _explain_errors():
            self._session = onnxruntime.InferenceSession(
                data, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        self.dtypes = {each.name: _DTYPES[each.type] for each in self._session.get_inputs()}

    def __call__(self, feeds: dict[str, Floats]) -> list[Floats]:
        with np.errstate(over="ignore"):
            typed = {
                name: np.ascontiguousarray(feeds[name], to) for name, to in self.dtypes.items()
            }
        with _explain_errors():
            return self._session.run(None, typed)


def batches(rows: Floats, width: int) -> list[Floats]:
    """The rows in runs short enough for layers of this width."""
    step = max(FEWEST_ROWS, min(BATCH_ROWS, BATCH_NUMBERS // max(width, 1)))
    return [rows[start : start + step] for start in range(0, max(len(rows), 1), step)]


def run(data: bytes, rows: Floats) -> Floats:
    """Outputs [N, outputs] of a file written by `serialize`, as float64.

    The inputs are rounded to the file's dtype.
    """
    session = Session(data)
    width = len(data) // 8  # each neuron stores a bias and a weight, so no layer is wider
    outputs = [session({"x": batch})[0] for batch in batches(rows, width)]
    return np.concatenate(outputs, dtype=np.float64)


@contextmanager
def _explain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's exceptions share no other base
        reason = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))
        reason = re.sub(r"\S+\.(cc|h):\d+ .*?\)( const)? ", "", reason)  # places in its source
        if re.search("official released onnx opset|Unsupported model IR version", reason):
            raise TooNew(
                f"it needs a newer version of ONNX than onnxruntime {onnxruntime.__version__} has; "
                f"upgrade onnx and onnxruntime, or save it with opset {COMMON_OPSET}, as in "
                f"make_model(graph, opset_imports=[make_opsetid('', {COMMON_OPSET})], "
                f"ir_version={COMMON_IR_VERSION})"
            ) from None
        kind = MissingKernel if type(error).__name__ == "NotImplemented" else BadInput
        raise kind(f"onnxruntime cannot run it: {' '.join(reason.split())[:400]}") from None
