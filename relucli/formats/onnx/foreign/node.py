"""A node of a graph while it is traced: its operands, its settings, and arithmetic on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucli.core.expression.node import Expr
from relucli.formats.onnx.foreign.graph import A, B
from relucli.formats.onnx.foreign.tracer import Tensor, Traced, Tracer, Unreadable


@dataclass(frozen=True, eq=False)
class Exceeds:
    """The result of Greater: the test `value > threshold`, which only Where may read."""

    value: Traced
    threshold: NDArray


@dataclass
class Node:
    tracer: Tracer
    operator: str
    inputs: list[Any]  # tensors; None where an optional one is left out
    attributes: dict[str, Any]
    outputs: int
    needs_matrix: bool = False  # set when onnxruntime would want a Flatten in front

    def given(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def setting(self, name: str, index: int, default: Any = None) -> Any:
        """What older opsets give as an attribute, and newer ones as a constant input."""
        value = self.attributes.get(name, self.given(index))
        if isinstance(value, Traced):
            raise Unreadable(f"needs constant {name}")
        return default if value is None else np.asarray(value)

    def number(self, name: str, default: float) -> float:
        return float(np.float32(self.attributes.get(name, default)))

    def compute(self, formula: Expr, *operands: Tensor) -> Traced:
        if not any(isinstance(operand, Traced) for operand in operands):
            raise Unreadable("acts on constants alone; export with constant folding")
        return self.tracer.elementwise(formula, operands, self.operator)

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        if isinstance(right, Traced):
            left, right = right, left
        if not isinstance(left, Traced):
            return np.asarray(left + right)
        if isinstance(right, Traced):
            return self.compute(A + B, left, right)
        if changes_nothing(left, right, 0):
            return left
        return self.tracer.with_bias(left, right) or self.compute(A + B, left, right)

    def product(self, left: Tensor, right: Tensor) -> Traced:
        """left @ right, of which one is a constant matrix or vector."""
        if isinstance(left, Traced) and isinstance(right, np.ndarray) and right.ndim <= 2:
            codes = self.tracer.dense(left, np.atleast_2d(right.T)).codes
            return Traced(codes if right.ndim == 2 else codes[..., 0])
        if isinstance(right, Traced) and isinstance(left, np.ndarray) and left.ndim <= 2:
            if len(right.shape) == 1:
                return self.product(right, left.T)
            codes = self.product(Traced(right.codes.swapaxes(-1, -2)), left.T).codes
            return Traced(codes.swapaxes(-1, -2) if left.ndim == 2 else codes)
        raise Unreadable("needs a constant matrix on exactly one side")


def changes_nothing(tensor: Tensor, operand: Tensor, neutral: float) -> bool:
    if isinstance(operand, Traced) or (operand != neutral).any():
        return False
    return np.broadcast_shapes(tensor.shape, operand.shape) == tensor.shape


def only_constants(node: Node) -> bool:
    return not any(isinstance(tensor, Traced) for tensor in node.inputs)


Operator = Callable[[Node], Tensor | Exceeds | list[Tensor]]
