"""A node of a graph while it is traced: its operands, its settings, and arithmetic on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucli.arrays import Floats
from relucli.core.expression.node import Expr
from relucli.formats.onnx.foreign.graph import SLOTS, A, B
from relucli.formats.onnx.foreign.tensors import (
    Symbolic,
    Tensor,
    Unreadable,
    UsesBatchSize,
    broadcast,
    finite_floats,
    full_shape,
    holds_batch_size,
    require_size,
    reshape,
    transpose_matrices,
    with_subnormals_flushed,
)
from relucli.formats.onnx.foreign.tracer import Tracer
from relucli.guess.floats import evaluate


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of Greater: the test `value > threshold`, which only Where may read."""

    value: Symbolic
    threshold: NDArray


@dataclass
class Node:
    tracer: Tracer
    operator: str
    opset: int
    inputs: list[Any]  # tensors; None where an optional one is left out
    attributes: dict[str, Any]
    outputs: int
    needs_matrix: bool = False  # set when onnxruntime would want a Flatten in front

    def optional_input(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """What older opsets give as an attribute, and newer ones as a constant input."""
        value = self.attributes.get(name, self.optional_input(index))
        if isinstance(value, Symbolic):
            raise Unreadable(f"needs constant {name}")
        if holds_batch_size(value) and name != "shape":
            raise UsesBatchSize
        return default if value is None else np.asarray(value)

    def number(self, name: str, default: float) -> float:
        return float(np.float32(self.attributes.get(name, default)))

    def compute(self, formula: Expr, *operands: Tensor, dtype: str | None = None) -> Any:
        """The formula, elementwise. By default the result has the dtype of the operands."""
        values = [operand for operand in operands if isinstance(operand, Symbolic)]
        if values:
            dtype = dtype or values[0].dtype
            return self.tracer.elementwise(formula, operands, self.operator, dtype)
        arrays, _ = broadcast(operands)
        columns = {slot.value: array.ravel() for slot, array in zip(SLOTS, arrays, strict=False)}
        result = np.broadcast_to(evaluate([formula], columns)[0], arrays[0].size)
        return self._inexact_constant(result.reshape(arrays[0].shape), operands[0].dtype)

    def add(self, left: Tensor, right: Tensor) -> Any:
        if isinstance(right, Symbolic):
            left, right = right, left
        if not isinstance(left, Symbolic):
            return self.on_constants(np.add, left, right)
        if isinstance(right, Symbolic):
            return self.compute(A + B, left, right)
        if changes_nothing(left, right, 0):
            return left
        return self.tracer.with_bias(left, right) or self.compute(A + B, left, right)

    def product(self, left: Tensor, right: Tensor) -> Any:
        """left @ right, of which at least one is a constant matrix or vector."""
        if isinstance(right, np.ndarray) and right.ndim <= 2:
            if isinstance(left, np.ndarray):
                require_size([*left.shape[:-1], *right.shape[1:]])
                exact = finite_floats(left) @ finite_floats(right)
                return self._inexact_constant(exact, left.dtype)
            result = self.tracer.dense(left, np.atleast_2d(right.T))
            return result if right.ndim == 2 else reshape(result, full_shape(result)[:-1])
        if isinstance(left, np.ndarray) and left.ndim <= 2:
            if len(right.shape) == 1:
                return self.product(right, left.T)
            result = self.product(transpose_matrices(right), left.T)
            return transpose_matrices(result) if left.ndim == 2 else result
        raise Unreadable("needs a constant matrix on one side")

    def on_constants(self, function: Callable[..., Any], *constants: Any) -> NDArray:
        """Arithmetic that IEEE rounds correctly, so that runtimes agree on the constant.

        They do not if it rests on a subnormal number, which they may flush, or if its type is
        narrower than float32, which they may compute in without rounding back.
        """
        require_size(np.broadcast_shapes(*(each.shape for each in constants)))
        result = np.asarray(function(*constants))
        flush = with_subnormals_flushed
        flushed = flush(np.asarray(function(*map(flush, constants))))
        is_narrow = result.dtype.kind not in "iub" and result.itemsize < 4
        if is_narrow or not np.array_equal(flush(result), flushed):
            self.tracer.inexact_constants.append(self.operator)
        return result

    def _inexact_constant(self, value: Floats, dtype: Any) -> NDArray:
        if np.dtype(dtype).kind == "f":
            self.tracer.inexact_constants.append(self.operator)
            return np.asarray(value).astype(dtype)
        whole = np.asarray(value).astype(dtype)
        if (finite_floats(whole) != value).any():
            raise Unreadable("rounds a number to an integer")
        return whole


def changes_nothing(tensor: Tensor, operand: Tensor, neutral: float) -> bool:
    if isinstance(operand, Symbolic) or (operand != neutral).any():
        return False
    return broadcast([tensor, operand])[0][0].shape == tensor.shape


def only_constants(*tensors: Tensor) -> bool:
    return not any(isinstance(tensor, Symbolic) for tensor in tensors)


Operator = Callable[[Node], Tensor | Comparison | list[Tensor]]
