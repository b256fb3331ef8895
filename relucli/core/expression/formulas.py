"""Series of the functions that python-flint lacks, in forms that stay tight for large arguments."""

from fractions import Fraction

from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import reciprocal, to_ball

GELU_CUBIC = Fraction("0.044715")


def _is_negative(x: arb_series) -> bool:
    """Only picks between two forms of the same function, so it need not be certain."""
    return bool(x[0].mid() < 0)


def cbrt(x: arb_series) -> arb_series:
    sign = -1 if _is_negative(x) else 1
    return sign * ((sign * x).log() / 3).exp()


def sinh(x: arb_series) -> arb_series:
    return (x.exp() - (-x).exp()) / 2


def cosh(x: arb_series) -> arb_series:
    return (x.exp() + (-x).exp()) / 2


def tanh(x: arb_series) -> arb_series:
    return 2 * sigmoid(2 * x) - 1


def asinh(x: arb_series) -> arb_series:
    sign = -1 if _is_negative(x) else 1
    return sign * (sign * x + (x * x + 1).sqrt()).log()


def acosh(x: arb_series) -> arb_series:
    return (x + (x - 1).sqrt() * (x + 1).sqrt()).log()


def atanh(x: arb_series) -> arb_series:
    return ((1 + x).log() - (1 - x).log()) / 2


def sigmoid(x: arb_series) -> arb_series:
    if _is_negative(x):
        small = x.exp()
        return small * reciprocal(1 + small)
    return reciprocal(1 + (-x).exp())


def softplus(x: arb_series) -> arb_series:
    if _is_negative(x):
        return (1 + x.exp()).log()
    return x + (1 + (-x).exp()).log()


def gelu(x: arb_series) -> arb_series:
    return x * (x / -arb(2).sqrt()).erfc() / 2


def gelu_tanh(x: arb_series) -> arb_series:
    return x * sigmoid((8 / arb.pi()).sqrt() * (x + to_ball(GELU_CUBIC) * x * x * x))
