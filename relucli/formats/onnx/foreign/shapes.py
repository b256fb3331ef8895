"""The ONNX operators that only move elements."""

import numpy as np

from relucli.formats.onnx.foreign.node import Node, Operator
from relucli.formats.onnx.foreign.tensors import (
    BatchSize,
    MixesRows,
    Tensor,
    Unreadable,
    as_constant,
    batch_axis_of,
    concatenate,
    flatten,
    full_shape,
    reshape,
    take,
    transpose,
)

TO_THE_END = (2**31 - 1, 2**63 - 1)  # how a Slice spells the end of an axis of any length


def _reshape(node: Node) -> Tensor:
    value, keep_zero = node.inputs[0], node.attributes.get("allowzero")
    sizes, old = enumerate(node.setting("shape", 1).tolist()), full_shape(value)
    return reshape(value, [size if size or keep_zero else old[axis] for axis, size in sizes])


def _squeeze(node: Node) -> Tensor:
    sizes = full_shape(node.inputs[0])
    axes = [range(len(sizes))[axis] for axis in np.ravel(node.setting("axes", 1, ()))]
    if not axes:
        axes = [axis for axis, size in enumerate(sizes) if size == 1]
        node.tracer.spares_the_batch_axis |= BatchSize() in sizes
    return reshape(node.inputs[0], [size for axis, size in enumerate(sizes) if axis not in axes])


def _unsqueeze(node: Node) -> Tensor:
    sizes, axes = full_shape(node.inputs[0]), np.ravel(node.setting("axes", 1))
    places = range(len(sizes) + len(axes))
    for axis in sorted(places[each] for each in axes):
        sizes.insert(axis, 1)
    return reshape(node.inputs[0], sizes)


def _slice(node: Node) -> Tensor:
    value, starts, ends = node.inputs[0], node.setting("starts", 1), node.setting("ends", 2)
    axes = node.setting("axes", 3, np.arange(len(starts)))
    steps = node.setting("steps", 4, np.ones(len(starts), dtype=int))
    for axis, start, end, step in np.column_stack([axes, starts, ends, steps]).tolist():
        length = full_shape(value)[axis]
        if axis % len(value.shape) == batch_axis_of(value):
            to_the_end = end in TO_THE_END if isinstance(length, BatchSize) else end >= length
            if (start, step) != (0, 1) or not to_the_end:
                raise MixesRows
        else:
            value = take(value, np.arange(length)[max(start, -length) : end : step], axis)
    return value


def _split(node: Node) -> list[Tensor]:
    value, axis = node.inputs[0], node.attributes.get("axis", 0)
    length = value.shape[axis]
    sizes = node.setting("split", 1, [-(-length // node.outputs)] * node.outputs)
    runs = np.split(np.arange(length), np.cumsum(sizes)[:-1])
    return [take(value, run, axis) for run in runs]


def _gather(node: Node) -> Tensor:
    indices = node.setting("indices", 1)
    if indices.dtype.kind != "i":
        raise Unreadable("has indices that are not integers")
    return take(node.inputs[0], indices, node.attributes.get("axis", 0))


def _shape(node: Node) -> Tensor:
    axes = slice(node.attributes.get("start"), node.attributes.get("end"))
    return as_constant(np.array(full_shape(node.inputs[0])[axes], dtype=object))


SHAPE_OPERATORS: dict[str, Operator] = {
    "Shape": _shape,
    "Reshape": _reshape,
    "Flatten": lambda node: flatten(node.inputs[0], node.attributes.get("axis", 1)),
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": lambda node: transpose(node.inputs[0], node.attributes.get("perm")),
    "Slice": _slice,
    "Split": _split,
    "Concat": lambda node: concatenate(node.inputs, node.attributes["axis"]),
    "Gather": _gather,
}
