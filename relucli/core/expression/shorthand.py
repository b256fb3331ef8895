"""Functions that are spelled with other nodes, and so add nothing to what a proof must know."""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from relucli.core.expression import piecewise
from relucli.core.expression.functions import HIGHEST_ORDER
from relucli.core.expression.node import PI, Expr, call, const, linear
from relucli.core.expression.piecewise import all_of, any_of, equal, floor, step, where
from relucli.errors import BadInput

E = call("exp", const(1))
CONSTANTS = {"pi": PI, "Pi": PI, "PI": PI, "π": PI, "e": E}
_ZERO, _HALF, _HUNDREDTH = const(0), const(Fraction(1, 2)), const(Fraction(1, 100))
_SELU_ALPHA = Fraction("1.6732632423543772848170429916717")
_SELU_SCALE = Fraction("1.0507009873554804934193349852946")


def power(base: Expr, exponent: Expr) -> Expr:
    return call("exp", exponent) if base == E else base**exponent


def _tournament(pair: Callable[[Expr, Expr], Expr], *args: Expr) -> Expr:
    """A balanced tree, so that a network for it is shallow."""
    half = len(args) // 2
    if not half:
        return args[0]
    return pair(_tournament(pair, *args[:half]), _tournament(pair, *args[half:]))


def _hypot(*args: Expr) -> Expr:
    return call("sqrt", linear((1, arg**2) for arg in args))


def tangent_of_half_angle(y: Expr, x: Expr, shift: Expr = _ZERO) -> Expr:
    return y / (_hypot(x, y) + x + shift)


def _atan2(y: Expr, x: Expr) -> Expr:
    """Where y = 0 and x <= 0, a shift keeps the divisor from 0."""
    on_cut = step(-call("max", x, call("abs", y)))
    return 2 * call("atan", tangent_of_half_angle(y, x, on_cut)) + PI * (on_cut * (1 - step(x)))


def _log(x: Expr, base: Expr = E) -> Expr:
    if base in (E, const(2), const(10)):
        return call("log" if base == E else f"log{base.value}", x)
    return call("log", x) / call("log", base)


def _log_add_exp(a: Expr, b: Expr) -> Expr:
    return a + call("softplus", b - a)


def _clip(x: Expr, lo: Expr, hi: Expr) -> Expr:
    return call("min", call("max", x, lo), hi)


def _hardsigmoid(x: Expr) -> Expr:
    return (call("relu", x + 3) - call("relu", x - 3)) / 6


def _selu(x: Expr) -> Expr:
    return _SELU_SCALE * (_SELU_ALPHA * call("elu", x) + (1 - _SELU_ALPHA) * call("relu", x))


def _round(x: Expr, decimals: Expr = _ZERO) -> Expr:
    scale = const(10) ** const(_whole(decimals, "the number of decimals", 300))
    return piecewise.round_half_even(x * scale) / scale


def remainder(whole: Callable[[Expr], Expr], a: Expr, b: Expr) -> Expr:
    if b == _ZERO:  # as a factor, it would take the quotient away
        raise BadInput("a remainder cannot be taken modulo 0; give another divisor")
    return a - b * whole(a / b)


def _bessel(name: str, order: Expr, x: Expr) -> Expr:
    n = _whole(order, "the order, which comes first,", HIGHEST_ORDER)
    return (-1 if name == "besselj" and n < 0 and n % 2 else 1) * call(f"{name}:{abs(n)}", x)


def _whole(number: Expr, what: str, most: int) -> int:
    if number.op != "const" or number.value not in range(-most, most + 1):
        raise BadInput(f"{what} must be a whole number from {-most} to {most}")
    return int(number.value)


# A function raises BadInput with advice if it cannot take its arguments.
SHORTHAND: dict[str, Callable[..., Expr]] = {
    "sec": lambda x: 1 / call("cos", x),
    "csc": lambda x: 1 / call("sin", x),
    "cot": lambda x: call("cos", x) / call("sin", x),
    "sech": lambda x: 1 / call("cosh", x),
    "csch": lambda x: 1 / call("sinh", x),
    "coth": lambda x: 1 / call("tanh", x),
    "atan2": _atan2,
    "deg2rad": lambda x: x * PI / 180,
    "rad2deg": lambda x: 180 * (x / PI),
    "pow": power,
    "square": lambda x: x**2,
    "hypot": _hypot,
    "exp2": lambda x: const(2) ** x,
    "log": _log,
    "logit": lambda x: call("log", x) - call("log", 1 - x),
    "logsumexp": partial(_tournament, _log_add_exp),
    "normcdf": lambda x: call("erfc", -x / call("sqrt", const(2))) / 2,
    "erfcinv": lambda x: call("erfinv", 1 - x),
    "factorial": lambda x: call("gamma", x + 1),
    "besselj": partial(_bessel, "besselj"),
    "besseli": partial(_bessel, "besseli"),
    "clip": _clip,
    "min": partial(_tournament, partial(call, "min")),
    "max": partial(_tournament, partial(call, "max")),
    "leaky_relu": lambda x, slope=_HUNDREDTH: slope * x + (1 - slope) * call("relu", x),
    "relu6": lambda x: call("relu", x) - call("relu", x - 6),
    "selu": _selu,
    "softsign": lambda x: x / (1 + call("abs", x)),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * _hardsigmoid(x),
    "sign": piecewise.sign,
    "heaviside": lambda x, at_0=_HALF: at_0 * step(x) + (1 - at_0) * (1 - step(-x)),
    "ceil": lambda x: -floor(-x),
    "round": _round,
    "trunc": piecewise.truncate,
    "frac": lambda x: x - floor(x),
    "mod": partial(remainder, floor),
    "fmod": partial(remainder, piecewise.truncate),
    "where": where,
    "equal": equal,
    "not_equal": lambda a, b: 1 - equal(a, b),
    "less": lambda a, b: 1 - step(a - b),
    "less_equal": lambda a, b: step(b - a),
    "greater": lambda a, b: 1 - step(b - a),
    "greater_equal": lambda a, b: step(a - b),
    "and": all_of,
    "or": any_of,
    "not": lambda a: 1 - piecewise.condition(a),
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": lambda a, b: floor(a / b),
    "negative": operator.neg,
    "positive": lambda x: x,
    "reciprocal": lambda x: 1 / x,
}
