"""What each ONNX operator means: one entry of OPERATORS for each.

An entry gets a Node and returns its output tensor, or a list of them. It need not validate the
node, as onnxruntime loads the same file afterwards.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucli.core.expression.node import Expr, call, const, terms_of
from relucli.formats.onnx.foreign.graph import STANDARDIZE, A, B
from relucli.formats.onnx.foreign.node import (
    Comparison,
    Node,
    Operator,
    changes_nothing,
    only_constants,
)
from relucli.formats.onnx.foreign.reductions import REDUCTIONS
from relucli.formats.onnx.foreign.shapes import SHAPE_OPERATORS
from relucli.formats.onnx.foreign.tensors import (
    Symbolic,
    Tensor,
    Unreadable,
    UsesBatchSize,
    broadcast,
    flatten,
    full_shape,
    holds_batch_size,
    reshape,
    transpose_matrices,
    with_subnormals_flushed,
)
from relucli.formats.onnx.messages import messages

TensorProto = messages.TensorProto
FLOAT_TYPES: dict[int, str] = {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}


def _gemm(node: Node) -> Tensor:
    left, right = node.inputs[:2]
    # MATLAB writes such axes, and means a matrix. From opset 29 on, Gemm keeps them.
    if node.opset < 29 and len(left.shape) > 2 and set(left.shape[:-1]) == {1}:
        left, node.needs_matrix = flatten(left), True
    if node.attributes.get("transA"):
        left = transpose_matrices(left)
    if node.attributes.get("transB"):
        right = transpose_matrices(right)
    result, bias = node.product(left, right), node.optional_input(2)
    alpha, beta = node.number("alpha", 1), node.number("beta", 1)
    if bias is None or beta == 0:
        return result if alpha == 1 else node.compute(alpha * A, result)
    if alpha == beta == 1:
        return node.add(result, bias)
    return node.compute(alpha * A + beta * B, result, bias)


def _conv(node: Node) -> Tensor:
    image, kernel = node.inputs[:2]
    whole = isinstance(kernel, np.ndarray) and list(kernel.shape[1:]) == full_shape(image)[1:]
    padded = any(node.attributes.get("pads", ())) or (
        b"SAME" in node.attributes.get("auto_pad", b"") and set(image.shape[2:]) != {1}
    )
    if not whole or padded:
        raise Unreadable("is a true convolution; only a kernel that covers its input is read")
    result = node.product(flatten(image), kernel.reshape(len(kernel), -1).T)
    if node.optional_input(2) is not None:
        result = node.add(result, node.inputs[2])
    return reshape(result, [*full_shape(result), *[1] * (kernel.ndim - 2)])


def _batch_normalization(node: Node) -> Tensor:
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise Unreadable("is in training mode; call eval() before exporting")
    value = node.inputs[0]
    along_channels = (-1, *[1] * (len(value.shape) - 2))
    names = enumerate(("scale", "B", "mean", "var"), 1)
    scale, bias, mean, variance = (node.setting(n, i).reshape(along_channels) for i, n in names)
    epsilon = np.array(node.number("epsilon", 1e-5))
    # A runtime may multiply by scale/root in one step, which is as good only in the normal range.
    square, limits = variance.astype(float) + epsilon, np.finfo(value.dtype)
    sizes = np.r_[square.ravel(), np.abs(scale / np.sqrt(square))[scale != 0]]
    is_normal = (2 * float(limits.tiny) < sizes) & (sizes < float(limits.max) / 2)
    flushed = map(with_subnormals_flushed, (variance, epsilon.astype(np.float32)))
    if not is_normal.all() or (sum(each.astype(float) for each in flushed) != square).any():
        raise Unreadable(f"has a variance or a scale outside the range of {value.dtype}")
    value = node.compute(STANDARDIZE, node.compute(A - B, value, mean), variance, epsilon)
    return node.add(node.compute(A * B, value, scale), bias)


def _scaler(node: Node) -> Tensor:
    """(x − offset)·scale, always in float32."""
    offset, scale = (np.array(node.attributes[name], np.float32) for name in ("offset", "scale"))
    return node.compute(A * B, node.add(node.inputs[0], -offset), scale, dtype="float32")


def _linear_regressor(node: Node) -> Tensor:
    if node.attributes.get("post_transform", b"NONE") != b"NONE":
        raise Unreadable("has a post_transform; only a plain linear map is read")
    weight = np.array(node.attributes["coefficients"], np.float32)
    bias = np.array(node.attributes.get("intercepts", 0), np.float32)
    product = node.product(node.inputs[0], weight.reshape(node.attributes.get("targets", 1), -1).T)
    return _to_dtype(node, node.add(product, bias), "float32")


def _subtract(node: Node) -> Tensor:
    left, right = node.inputs
    if isinstance(right, Symbolic):
        return node.compute(A - B, left, right)
    return node.add(left, -right)


def _multiply(node: Node) -> Tensor:
    left, right = node.inputs
    if only_constants(left, right):
        return node.on_constants(np.multiply, left, right)
    if holds_batch_size(left) or holds_batch_size(right):
        raise UsesBatchSize
    if changes_nothing(left, right, 1):
        return left
    return right if changes_nothing(right, left, 1) else node.compute(A * B, left, right)


def _divide(node: Node) -> Tensor:
    top, bottom = node.inputs
    if not isinstance(bottom, Symbolic) and not with_subnormals_flushed(bottom).all():
        raise Unreadable("divides by zero, or by a subnormal number that may be flushed to zero")
    if only_constants(top, bottom):
        return node.on_constants(np.divide if top.dtype.kind == "f" else _towards_zero, top, bottom)
    return top if changes_nothing(top, bottom, 1) else node.compute(A / B, top, bottom)


def _towards_zero(top: NDArray, bottom: NDArray) -> NDArray:
    return (top - np.fmod(top, bottom)) // bottom


def _power(node: Node) -> Tensor:
    """The result has the type of the base, which may differ from the exponent's."""
    base, exponent = node.inputs
    dtype = np.dtype(base.dtype).name
    if isinstance(exponent, Symbolic) and dtype not in FLOAT_TYPES.values():
        kind = "an integer" if "int" in dtype else f"a {dtype}"
        raise Unreadable(f"has {kind} base, and so rounds its result; cast the base to float32")
    return node.compute(A**B, base, exponent, dtype=dtype)


def _apply(node: Node, formula: Expr, exact: Callable[..., Any] | None, *operands: Tensor) -> Any:
    if exact and only_constants(*operands):
        return node.on_constants(exact, *operands)
    return node.compute(formula, *operands)


def _formula(formula: Expr, exact: Callable[[NDArray], NDArray] | None = None) -> Operator:
    """An elementwise operator. `exact` computes it on constants, if IEEE rounds it correctly."""
    return lambda node: _apply(node, formula, exact, *node.inputs)


def _extreme(node: Node, name: str, left: Tensor, right: Tensor) -> Tensor:
    return _apply(node, call(name, A, B), np.maximum if name == "max" else np.minimum, left, right)


def _extreme_of_all(name: str) -> Operator:
    return lambda node: reduce(lambda x, y: _extreme(node, name, x, y), node.inputs)


def _clip(node: Node) -> Tensor:
    value = node.inputs[0]
    for index, (end, function, far) in enumerate((("min", "max", -1), ("max", "min", 1)), 1):
        bound = node.setting(end, index)
        if bound is not None and bound != far * np.inf:
            value = _extreme(node, function, value, bound.astype(value.dtype))
    return value


def _leaky(below: Expr, slope: float | Expr) -> Expr:
    """x above 0, and slope·below(x) under it, where below(x) = x above 0."""
    return slope * below + (const(1) - slope) * call("relu", A)


def _hard_sigmoid(alpha: float | Fraction, beta: float) -> Expr:
    """αx + β, clipped to [0, 1]."""
    return call("relu", alpha * A + beta) - call("relu", alpha * A + beta - 1)


def _selu(node: Node) -> Tensor:
    alpha, gamma = node.number("alpha", 1.6732632423543772), node.number("gamma", 1.050700987355480)
    return node.compute(gamma * _leaky(call("elu", A), alpha), *node.inputs)


def _celu(node: Node) -> Tensor:
    alpha = node.number("alpha", 1)
    if not alpha > 0:
        raise Unreadable("needs an alpha above 0")
    return node.compute(alpha * call("elu", A / alpha), *node.inputs)


def _gelu(node: Node) -> Tensor:
    name = "gelu_tanh" if node.attributes.get("approximate") == b"tanh" else "gelu"
    return node.compute(call(name, A), node.inputs[0])


def _greater(node: Node) -> Comparison:
    return Comparison(node.inputs[0], node.setting("threshold", 1))


def _where(node: Node) -> Tensor:
    """PyTorch's softplus: where(z > T, c·z, c·softplus(z)), which jumps by c·log(1 + e^−T)."""
    test, above, below = node.inputs
    refusal = Unreadable("is read only as PyTorch's softplus, where(z > T, z, softplus(z))")
    if not isinstance(test, Comparison):
        raise refusal
    values = test.value, above, below
    if not all(isinstance(x, Symbolic) and x.shape == above.shape for x in values):
        raise refusal
    factors = set()
    for ids in zip(*(x.ravel().tolist() for x in broadcast(values)[0]), strict=True):
        z, linear, curved = node.tracer.local_expressions(ids)
        factor = next((factor for factor, _ in terms_of(curved)[1]), 0)
        if linear != factor * z or curved != factor * call("softplus", z):
            raise refusal
        factors.add(factor)
    if len(factors) != 1:
        raise refusal
    formula = factors.pop() * call("softplus_cut", A, B)
    return node.tracer.elementwise(
        formula, [test.value, test.threshold], "Softplus with Where", above.dtype
    )


def _cast(node: Node) -> Tensor:
    value, to = node.inputs[0], node.attributes["to"]
    if holds_batch_size(value):
        if to not in (TensorProto.INT32, TensorProto.INT64):
            raise UsesBatchSize
        return value
    if not isinstance(value, Symbolic):
        from onnx.helper import tensor_dtype_to_np_dtype  # slow to import, and seldom needed

        return node.on_constants(lambda x: x.astype(tensor_dtype_to_np_dtype(to)), value)
    if to not in FLOAT_TYPES:
        raise Unreadable(f"casts to {type_name(to)}; only float32 and float64 are read")
    return _to_dtype(node, value, FLOAT_TYPES[to])


def _to_dtype(node: Node, value: Tensor, dtype: str) -> Tensor:
    return value if dtype == value.dtype else node.compute(A, value, dtype=dtype)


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
    "Tanh", "Sigmoid", "Softplus", "Mish", "Erf", "Exp", "Log",
    "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh",
)  # fmt: skip
OPERATORS: dict[str, Operator] = {
    "Gemm": _gemm,
    "MatMul": lambda node: node.product(*node.inputs),
    "Conv": _conv,
    "BatchNormalization": _batch_normalization,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.LinearRegressor": _linear_regressor,
    "Add": lambda node: node.add(*node.inputs),
    "Sub": _subtract,
    "Mul": _multiply,
    "Div": _divide,
    "Neg": _formula(-A, np.negative),
    "Reciprocal": _formula(const(1) / A, np.reciprocal),
    "Sqrt": _formula(call("sqrt", A), np.sqrt),
    "Abs": _formula(call("abs", A), np.abs),
    "Relu": _formula(call("relu", A), lambda x: np.maximum(x, 0)),
    "Pow": _power,
    **{name: _formula(call(name.lower(), A)) for name in _SAME_NAME},
    "Softsign": _formula(A / (1 + call("abs", A))),
    "Gelu": _gelu,
    "Elu": lambda node: node.compute(_leaky(call("elu", A), node.number("alpha", 1)), *node.inputs),
    "LeakyRelu": lambda node: node.compute(_leaky(A, node.number("alpha", 0.01)), *node.inputs),
    "PRelu": _formula(_leaky(A, B)),
    "Selu": _selu,
    "Celu": _celu,
    "HardSigmoid": lambda node: node.compute(
        _hard_sigmoid(node.number("alpha", 0.2), node.number("beta", 0.5)), *node.inputs
    ),
    "HardSwish": _formula(A * _hard_sigmoid(Fraction(1, 6), 0.5)),
    "Max": _extreme_of_all("max"),
    "Min": _extreme_of_all("min"),
    "Clip": _clip,
    "Greater": _greater,
    "Where": _where,
    "Constant": _constant,
    "Cast": _cast,
    "Identity": lambda node: node.inputs[0],
    "Dropout": _dropout,
    **REDUCTIONS,
    **SHAPE_OPERATORS,
}
# Only these may read a shape that holds the size of the batch: they move it, or multiply it.
BUILD_SHAPES = frozenset([*SHAPE_OPERATORS, "Identity", "Cast", "Mul"])
