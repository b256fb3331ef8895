"""The ONNX operators that only move elements."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from relucli.formats.onnx.foreign.node import Node, Operator, only_constants
from relucli.formats.onnx.foreign.tracer import Tensor, Traced, Unreadable, moved, require_size


def _reshape(node: Node) -> Tensor:
    value, keep_zero = node.inputs[0], node.attributes.get("allowzero")
    sizes = enumerate(node.setting("shape", 1).tolist())
    shape = [size if size or keep_zero else value.shape[axis] for axis, size in sizes]
    return moved(value, lambda x: x.reshape(shape))


def _flatten(node: Node) -> Tensor:
    axis = node.attributes.get("axis", 1)
    return moved(node.inputs[0], lambda x: x.reshape(np.prod(x.shape[:axis], dtype=int), -1))


def _on_axes(move: Callable[..., NDArray]) -> Operator:
    def operator(node: Node) -> Tensor:
        axes = tuple(np.ravel(node.setting("axes", 1, ()))) or None
        return moved(node.inputs[0], lambda x: move(x, axes))

    return operator


def _slice(node: Node) -> Tensor:
    starts, ends = node.setting("starts", 1), node.setting("ends", 2)
    axes = node.setting("axes", 3, np.arange(len(starts)))
    steps = node.setting("steps", 4, np.ones(len(starts), dtype=int))
    shape = node.inputs[0].shape
    index = [slice(None)] * len(shape)
    for axis, start, end, step in np.column_stack([axes, starts, ends, steps]).tolist():
        index[axis] = slice(max(start, -shape[axis]), end, step)
    return moved(node.inputs[0], lambda x: x[tuple(index)])


def _split(node: Node) -> list[Tensor]:
    value, axis = node.inputs[0], node.attributes.get("axis", 0)
    length = value.shape[axis]
    sizes = node.setting("split", 1, [-(-length // node.outputs)] * node.outputs)
    runs = np.split(np.arange(length), np.cumsum(sizes)[:-1])
    return [_take(value, run, axis) for run in runs]


def _take(value: Tensor, indices: NDArray, axis: int) -> Tensor:
    require_size([indices.size, int(np.prod(np.delete(value.shape, axis)))])
    return moved(value, lambda x: np.take(x, indices, axis))


def _concat(node: Node) -> Tensor:
    axis = node.attributes["axis"]
    require_size([sum(int(np.prod(tensor.shape)) for tensor in node.inputs)])
    if only_constants(node):
        return np.concatenate(node.inputs, axis)
    if not all(isinstance(tensor, Traced) for tensor in node.inputs):
        raise Unreadable("joins constants to values")
    return Traced(np.concatenate([tensor.codes for tensor in node.inputs], axis))


def _shape(node: Node) -> Tensor:
    axes = slice(node.attributes.get("start"), node.attributes.get("end"))
    return np.array(node.inputs[0].shape[axes], dtype=np.int64)


SHAPE_OPERATORS: dict[str, Operator] = {
    "Shape": _shape,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _on_axes(np.squeeze),
    "Unsqueeze": _on_axes(np.expand_dims),
    "Transpose": lambda node: moved(
        node.inputs[0], lambda x: x.transpose(node.attributes.get("perm"))
    ),
    "Slice": _slice,
    "Split": _split,
    "Concat": _concat,
    "Gather": lambda node: _take(
        node.inputs[0], node.setting("indices", 1), node.attributes.get("axis", 0)
    ),
}
