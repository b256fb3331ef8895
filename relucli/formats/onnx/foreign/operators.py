"""What each ONNX operator means: one entry of OPERATORS for each.

An entry gets a Node and returns its output tensor, or a list of them. It need not validate the
node, as onnxruntime loads the same file afterwards.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from relucli.core.expression.node import Expr, call, const, terms_of
from relucli.formats.onnx.foreign.graph import A, B
from relucli.formats.onnx.foreign.node import (
    Exceeds,
    Node,
    Operator,
    changes_nothing,
    only_constants,
)
from relucli.formats.onnx.foreign.shapes import SHAPE_OPERATORS
from relucli.formats.onnx.foreign.tracer import Tensor, Traced, Unreadable, moved

FLOAT_TYPES: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}


def _gemm(node: Node) -> Tensor:
    left, right = node.inputs[:2]
    if len(left.shape) > 2 and set(left.shape[:-1]) == {1}:  # as MATLAB writes it
        left, node.needs_matrix = moved(left, lambda x: x.reshape(1, -1)), True
    if node.attributes.get("transA"):
        left = moved(left, np.transpose)
    if node.attributes.get("transB"):
        right = moved(right, np.transpose)
    result, bias = node.product(left, right), node.given(2)
    alpha, beta = node.number("alpha", 1), node.number("beta", 1)
    if bias is None or beta == 0:
        return result if alpha == 1 else node.compute(alpha * A, result)
    if alpha == beta == 1:
        return node.add(result, bias)
    return node.compute(alpha * A + beta * B, result, bias)


def _conv(node: Node) -> Tensor:
    image, kernel = node.inputs[:2]
    whole = isinstance(kernel, np.ndarray) and kernel.shape[1:] == image.shape[1:]
    padded = any(node.attributes.get("pads", ())) or (
        b"SAME" in node.attributes.get("auto_pad", b"") and set(image.shape[2:]) != {1}
    )
    if not whole or padded:
        raise Unreadable("is a true convolution; only a kernel that covers its input is read")
    flat = moved(image, lambda x: x.reshape(len(x), -1))
    result: Tensor = node.product(flat, kernel.reshape(len(kernel), -1).T)
    if node.given(2) is not None:
        result = node.add(result, node.inputs[2])
    return moved(result, lambda x: x.reshape(*x.shape, *[1] * (kernel.ndim - 2)))


def _batch_normalization(node: Node) -> Tensor:
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise Unreadable("is in training mode; call eval() before exporting")
    value = node.inputs[0]
    along_channels = (-1, *[1] * (len(value.shape) - 2))
    names = enumerate(("scale", "B", "mean", "var"), 1)
    scale, bias, mean, variance = (node.setting(n, i).reshape(along_channels) for i, n in names)
    spread = np.sqrt(variance.astype(float) + node.number("epsilon", 1e-5))
    value = node.compute(A / B, node.compute(A - B, value, mean), spread)
    return node.add(node.compute(A * B, value, scale), bias)


def _subtract(node: Node) -> Tensor:
    left, right = node.inputs
    return node.compute(A - B, left, right) if isinstance(right, Traced) else node.add(left, -right)


def _multiply(node: Node) -> Tensor:
    left, right = node.inputs
    if only_constants(node):
        return np.asarray(left * right)
    if changes_nothing(left, right, 1):
        return left
    return right if changes_nothing(right, left, 1) else node.compute(A * B, left, right)


def _divide(node: Node) -> Tensor:
    top, bottom = node.inputs
    if not isinstance(bottom, Traced) and not bottom.all():
        raise Unreadable("divides by zero")
    if only_constants(node):
        return np.asarray(top / bottom).astype(top.dtype)  # integers round towards zero
    return top if changes_nothing(top, bottom, 1) else node.compute(A / B, top, bottom)


def _formula(formula: Expr, on_constants: Callable[[NDArray], NDArray] | None = None) -> Operator:
    """An elementwise operator. `on_constants` is for those that IEEE rounds correctly."""

    def operator(node: Node) -> Tensor:
        if on_constants and only_constants(node):
            return np.asarray(on_constants(*node.inputs))
        return node.compute(formula, *node.inputs)

    return operator


def _extreme(name: str) -> Operator:
    return lambda node: reduce(lambda x, y: node.compute(call(name, A, B), x, y), node.inputs)


def _clip(node: Node) -> Tensor:
    value = node.inputs[0]
    for index, (end, function, far) in enumerate((("min", "max", -1), ("max", "min", 1)), 1):
        bound = node.setting(end, index)
        if bound is not None and bound != far * np.inf:
            value = node.compute(call(function, A, B), value, bound)
    return value


def _bent(below: Expr, slope: float | Expr) -> Expr:
    """x above 0, and slope·below(x) under it, where below(x) = x above 0."""
    return slope * below + (const(1) - slope) * call("relu", A)


def _gelu(node: Node) -> Tensor:
    name = "gelu_tanh" if node.attributes.get("approximate") == b"tanh" else "gelu"
    return node.compute(call(name, A), node.inputs[0])


def _greater(node: Node) -> Exceeds:
    return Exceeds(node.inputs[0], node.setting("threshold", 1))


def _where(node: Node) -> Tensor:
    """PyTorch's softplus: where(z > T, c·z, c·softplus(z)), which jumps by c·log(1 + e^−T)."""
    test, above, below = node.inputs
    refusal = Unreadable("is read only as PyTorch's softplus, where(z > T, z, softplus(z))")
    if not isinstance(test, Exceeds) or not all(isinstance(x, Traced) for x in (above, below)):
        raise refusal
    factors = set()
    for codes in zip(*(x.codes.ravel().tolist() for x in (test.value, above, below)), strict=True):
        if len({code % node.tracer.batch for code in codes}) > 1:
            raise refusal
        z, linear, curved = node.tracer.local_expressions(codes)
        factor = next((factor for factor, _ in terms_of(curved)[1]), 0)
        if linear != factor * z or curved != factor * call("softplus", z):
            raise refusal
        factors.add(factor)
    if len(factors) != 1 or not test.value.shape == above.shape == below.shape:
        raise refusal
    formula = factors.pop() * call("softplus_cut", A, B)
    return node.tracer.elementwise(formula, [test.value, test.threshold], "Softplus with Where")


def _cast(node: Node) -> Tensor:
    value, to = node.inputs[0], node.attributes["to"]
    if not isinstance(value, Traced):
        return np.asarray(value.astype(helper.tensor_dtype_to_np_dtype(to)))
    if to not in FLOAT_TYPES:
        raise Unreadable(f"casts to {type_name(to)}; only float32 and float64 are read")
    node.tracer.dtypes.add(FLOAT_TYPES[to])
    return value if len(node.tracer.dtypes) == 1 else node.compute(A, value)


def type_name(element_type: int) -> str:
    known = element_type in TensorProto.DataType.values()
    return TensorProto.DataType.Name(element_type).lower() if known else "an unknown type"


def _constant(node: Node) -> Tensor:
    [(spelling, value)] = node.attributes.items()
    return np.asarray(value, np.float32 if spelling.startswith("value_float") else None)


def _dropout(node: Node) -> Tensor:
    if node.setting("training_mode", 2, False):
        raise Unreadable("is in training mode; call eval() before exporting")
    return node.inputs[0]


_SAME_NAME = (
    "Relu", "Tanh", "Sigmoid", "Softplus", "Mish", "Erf", "Abs", "Exp", "Log",
    "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh",
)  # fmt: skip
OPERATORS: dict[str, Operator] = {
    "Gemm": _gemm,
    "MatMul": lambda node: node.product(*node.inputs),
    "Conv": _conv,
    "BatchNormalization": _batch_normalization,
    "Add": lambda node: node.add(*node.inputs),
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "Neg": _formula(-A, np.negative),
    "Reciprocal": _formula(const(1) / A, np.reciprocal),
    "Sqrt": _formula(call("sqrt", A), np.sqrt),
    "Pow": _formula(A**B),
    **{name: _formula(call(name.lower(), A)) for name in _SAME_NAME},
    "Softsign": _formula(A / (1 + call("abs", A))),
    "Gelu": _gelu,
    "Elu": lambda node: node.compute(_bent(call("elu", A), node.number("alpha", 1)), *node.inputs),
    "LeakyRelu": lambda node: node.compute(_bent(A, node.number("alpha", 0.01)), *node.inputs),
    "PRelu": _formula(_bent(A, B)),
    "Max": _extreme("max"),
    "Min": _extreme("min"),
    "Clip": _clip,
    "Greater": _greater,
    "Where": _where,
    "Constant": _constant,
    "Cast": _cast,
    "Identity": lambda node: node.inputs[0],
    "Dropout": _dropout,
    **SHAPE_OPERATORS,
}
