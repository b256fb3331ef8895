"""The ONNX operators that sum along axes: sums, means, softmax and layer normalization."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from relucli.core.expression.node import call, const
from relucli.formats.onnx.foreign.graph import A, B
from relucli.formats.onnx.foreign.node import Node, Operator
from relucli.formats.onnx.foreign.tensors import (
    Tensor,
    concatenate,
    flatten,
    full_shape,
    require_within_rows,
    reshape,
    take,
    transpose,
)


def _sum(node: Node, value: Tensor, axes: Iterable[int], keep: bool = True) -> Any:
    """The sum over these axes. With `keep` they stay, with length 1."""
    sizes = full_shape(value)
    summed = sorted({range(len(sizes))[axis] for axis in axes})
    for axis in summed:
        require_within_rows(value, axis)
    others = [axis for axis in range(len(sizes)) if axis not in summed]
    count = math.prod(sizes[axis] for axis in summed)
    vectors = reshape(transpose(value, others + summed), [*(sizes[a] for a in others), count])
    total = node.product(vectors, np.ones(count))
    return reshape(total, [1 if a in summed else n for a, n in enumerate(sizes)]) if keep else total


def _mean(node: Node, value: Tensor, axes: Iterable[int], keep: bool = True) -> Any:
    axes = {range(len(value.shape))[axis] for axis in axes}
    count = math.prod(value.shape[axis] for axis in axes)
    return node.compute(A / B, _sum(node, value, axes, keep), np.array(float(count or "nan")))


def _reduction(reduce: Any) -> Operator:
    def operator(node: Node) -> Tensor:
        value, axes = node.inputs[0], np.ravel(node.setting("axes", 1, ())).tolist()
        if not axes and node.attributes.get("noop_with_empty_axes"):
            return value
        keep = node.attributes.get("keepdims", 1)
        return reduce(node, value, axes or range(len(value.shape)), keep)

    return operator


def _log_sum_exp(node: Node, value: Tensor, axis: int) -> Tensor:
    """By pairs, as log(e^a + e^b) = a + softplus(b − a), which has no large value or slope."""
    while (length := value.shape[axis]) > 1:
        first, second, odd = np.split(np.arange(length), [length // 2, length // 2 * 2])
        pairs = take(value, first, axis), take(value, second, axis)
        merged = node.compute(A + call("softplus", B - A), *pairs)
        value = concatenate([merged, take(value, odd, axis)], axis)
    return value


def _log_softmax(node: Node, value: Tensor, axis: int) -> Tensor:
    return node.compute(A - B, value, _log_sum_exp(node, value, axis))


def _softmax(node: Node, value: Tensor, axis: int) -> Tensor:
    if value.shape[axis] == 2:
        a, b = (take(value, np.array([index]), axis) for index in range(2))
        first = node.compute(call("sigmoid", A - B), a, b)
        return concatenate([first, node.compute(const(1) - A, first)], axis)
    # The logarithm is never positive. The ReLU says so to a range analysis that cannot see it.
    formula = call("exp", -call("relu", B - A))
    return node.compute(formula, value, _log_sum_exp(node, value, axis))


def _along_classes(function: Any) -> Operator:
    def operator(node: Node) -> Tensor:
        value = node.inputs[0]
        if node.opset >= 13:
            require_within_rows(value, axis := node.attributes.get("axis", -1))
            return function(node, value, axis)
        matrix = flatten(value, node.attributes.get("axis", 1))  # all the later axes are one
        require_within_rows(matrix, 1)
        return reshape(function(node, matrix, 1), full_shape(value))

    return operator


def _layer_normalization(node: Node) -> list[Tensor]:
    value, scale = node.inputs[:2]
    axes = range(len(value.shape))[node.attributes.get("axis", -1) :]
    mean = _mean(node, value, axes)
    centred = node.compute(A - B, value, mean)
    variance = _mean(node, node.compute(A**2, centred), axes)
    inverse = node.compute(1 / call("sqrt", A + node.number("epsilon", 1e-5)), variance)
    result = node.compute(A * B, node.compute(A * B, centred, inverse), scale)
    bias = node.optional_input(2)
    statistics = [node.compute(A, each, dtype="float32") for each in (mean, inverse)]  # by the spec
    return [result if bias is None else node.add(result, bias), *statistics]


REDUCTIONS: dict[str, Operator] = {
    "ReduceSum": _reduction(_sum),
    "ReduceMean": _reduction(_mean),
    "Softmax": _along_classes(_softmax),
    "LogSoftmax": _along_classes(_log_softmax),
    "LayerNormalization": _layer_normalization,
}
