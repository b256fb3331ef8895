"""Calling a result as a function. It runs as `eval` does, so the two cannot differ."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from relucli.api.eval import outputs_of_file
from relucli.api.subject import input_names_of
from relucli.arrays import Floats
from relucli.core.claim.parse import name_list
from relucli.errors import BadInput
from relucli.formats.onnx.read import read_file
from relucli.options import require_flag

_open = lru_cache(maxsize=8)(read_file)  # a result is called many times, and stays picklable


def call_model(data: bytes, inputs: Sequence[Any], extrapolate: bool) -> Floats:
    require_flag("extrapolate", extrapolate)
    file = _open(data)
    count, outputs = file.graph.inputs, file.graph.outputs
    if len(inputs) == 1 and hasattr(inputs[0], "columns"):  # a data frame, matched by name
        return outputs_of_file(file, inputs[0], None, extrapolate)
    try:
        arrays = np.broadcast_arrays(*inputs, subok=True)
    except ValueError as error:
        raise BadInput(f"the inputs are not arrays of one shape: {error}") from None
    is_rows = len(arrays) == 1 and arrays[0].shape[-1:] == (count,)
    if is_rows and (count > 1 or arrays[0].ndim > 1):
        rows, shape = arrays[0].reshape(-1, count), (*arrays[0].shape[:-1], outputs)
    elif len(arrays) == count:
        columns = [each.reshape(-1) for each in arrays]
        rows = (np.ma if any(map(np.ma.isMA, columns)) else np).column_stack(columns)
        shape = arrays[0].shape + (outputs,) * (outputs > 1)
    else:
        raise BadInput(
            f"the network has {count} input(s) ({name_list(input_names_of(file))}); give an array "
            f"for each, or rows of shape [N, {count}]"
        )
    return outputs_of_file(file, rows, None, extrapolate).reshape(shape)[()]
