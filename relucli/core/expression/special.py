"""Series of the special functions that python-flint has only at points, or not at all."""

from collections.abc import Sequence
from functools import reduce

from flint import acb, arb, arb_series

from relucli.core.arithmetic.arb_tools import compose, not_smooth

_UNIT_BALL = arb(0, 1)


def _from_derivatives(derivatives: Sequence[arb], x: arb_series) -> arb_series:
    return compose([value / arb.fac_ui(k) for k, value in enumerate(derivatives)], x)


def _spread(derivatives: Sequence[arb], x: arb_series) -> arb_series:
    """From the derivatives at the middle of x, for a function whose derivatives are all within ±1.

    Arb's own formulas cancel, so they give nothing useful on a wide ball.
    """
    balls = [value + arb(0, x[0].rad()) for value in derivatives]
    return _from_derivatives([each if each.rad() < 1 else _UNIT_BALL for each in balls], x)


def sinc(x: arb_series) -> arb_series:
    """sinc(m) is the real part of ∫exp(imt) dt on [0, 1], whose derivatives are values of ₁F₁."""
    if abs(x[0]) > 1:
        return x.sin() * x.inv()
    angle = acb(0, x[0].mid())
    moments = (angle.hypgeom_1f1(k + 1, k + 2) / (k + 1) for k in range(x.prec))
    return _spread([(moment * 1j ** (k % 4)).real for k, moment in enumerate(moments)], x)


def _bessel_derivatives(values: list[arb], sign: int) -> list[arb]:
    """From the orders n − k to n + k. The derivative of order n is (Z[n − 1] + sign·Z[n + 1])/2."""
    derivatives: list[arb] = []
    while values:
        derivatives.append(values[len(values) // 2] / 2 ** len(derivatives))
        values = [a + sign * b for a, b in zip(values, values[2:], strict=False)]
    return derivatives


def _bessel_values(order: int, reach: int, x: arb, sign: int) -> list[arb]:
    """J if sign is −1, or I, of the orders order ± reach. The recurrence is stable downwards."""
    top, function = order + reach, x.bessel_j if sign < 0 else x.bessel_i
    values = {n: function(n) for n in (top + 1, top)}
    for n in range(top, max(order - reach, 0), -1):
        values[n - 1] = 2 * n * values[n] / x + sign * values[n + 1] if x != 0 else function(n - 1)
    return [values[n] if n >= 0 else sign**-n * values[-n] for n in range(order - reach, top + 1)]


def besselj(order: int, x: arb_series) -> arb_series:
    return _spread(_bessel_derivatives(_bessel_values(order, x.prec - 1, x[0].mid(), -1), -1), x)


def besseli(order: int, x: arb_series) -> arb_series:
    """Each order is monotone on either side of 0."""
    points = _ends(x[0]) + [arb(0)] * x[0].contains(0)
    rows = [_bessel_values(order, x.prec - 1, point, 1) for point in points]
    return _from_derivatives(_bessel_derivatives([*map(_union, zip(*rows, strict=True))], 1), x)


def _ends(ball: arb) -> list[arb]:
    """Balls among whose values a monotone function has its extremes."""
    return [ball] if ball.rel_accuracy_bits() > 100 else [ball.lower(), ball.upper()]


def _union(balls: Sequence[arb]) -> arb:
    return reduce(arb.union, balls)


def erfinv(x: arb_series) -> arb_series:
    """By reverting the series of erf."""
    if not abs(x[0]) < 1:
        return not_smooth(x.prec)
    value = x[0].erfinv()
    forward = arb_series([value, 1], prec=max(x.prec, 2)).erf()
    if not forward[1] > 0:
        return not_smooth(x.prec)
    inverse = arb_series([0, *forward.coeffs()[1:]], prec=forward.prec).reversion()
    return compose([value, *(inverse[k] for k in range(1, x.prec))], x)


def lgamma(x: arb_series) -> arb_series:
    """log|Γ|. Below 0 it is by reflection: Γ(x)·Γ(1 − x) = π/sin(πx)."""
    if x[0] > 0:  # each derivative is monotone
        ends = [arb_series([end, 1], prec=max(x.prec, 2)).lgamma() for end in _ends(x[0])]
        slopes = [_union([end[k] for end in ends]) for k in range(1, max(x.prec, 2))]
        return compose([x[0].mid().lgamma() + slopes[0] * arb(0, x[0].rad()), *slopes], x)
    sine = x.sin_pi()
    if not (x[0] < 0 and abs(sine[0]) > 0):
        return not_smooth(x.prec)
    return arb.pi().log() - (sine if sine[0] > 0 else -sine).log() - lgamma(1 - x)


def gamma(x: arb_series) -> arb_series:
    size = lgamma(x).exp()
    return size if x[0] > 0 or x.sin_pi()[0] > 0 else -size
