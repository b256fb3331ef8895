"""What python-flint leaves to its callers: precision, conversions and a few series operations."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

from flint import arb, arb_series, ctx, fmpq

PRECISION = 256  # bits
LONGEST_SERIES = 64  # python-flint silently cuts every series at ctx.cap
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def precise(bits: int = PRECISION) -> Iterator[None]:
    """Set python-flint's global precision for a while. Also a decorator: `@precise()`.

    Threads take turns. One that restored the settings under another would cut its series short,
    and the missing coefficients would read as exact zeros.
    """
    with _SETTINGS_LOCK:
        saved = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, LONGEST_SERIES
        try:
            yield
        finally:
            ctx.prec, ctx.cap = saved


def to_ball(number: float | Fraction) -> arb:
    if isinstance(number, Fraction):
        return arb(fmpq(number.numerator, number.denominator))
    return arb(number)


def to_fraction(exact: arb) -> Fraction:
    mantissa, exponent = exact.man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def nearest(number: Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def round_down(ball: arb) -> float:
    """The largest float at or below the whole ball."""
    if ball.is_nan():
        return -math.inf
    edge = ball.lower()
    number = float(edge)
    while arb(number) > edge:
        number = math.nextafter(number, -math.inf)
    return number


def round_up(ball: arb) -> float:
    return 0.0 - round_down(-ball)


def is_finite(series: arb_series) -> bool:
    return all(series[k].is_finite() for k in range(series.length()))


def not_smooth(length: int) -> arb_series:
    return arb_series([arb.nan()] * length, prec=length)


def reciprocal(series: arb_series) -> arb_series:
    """1/series. python-flint's own division would cancel leading zeros, or raise."""
    return series.inv() if series[0] > 0 or series[0] < 0 else not_smooth(series.prec)


def whole_power(series: arb_series, exponent: int) -> arb_series:
    """By squaring, which unlike python-flint's power is finite on a ball around 0."""
    if exponent == 0:
        return arb_series([1], prec=series.prec)
    result = base = series if exponent > 0 else reciprocal(series)
    for bit in bin(abs(exponent))[3:]:
        result = result * result * base if bit == "1" else result * result
    return result


def compose(coefficients: Sequence[arb], inner: arb_series) -> arb_series:
    """The series of g(inner), from g's Taylor coefficients at inner[0]."""
    if inner.length() < 2:
        return arb_series(list(coefficients[:1]), prec=inner.prec)
    tail = arb_series([0, *inner.coeffs()[1:]], prec=inner.prec)
    return arb_series(list(coefficients), prec=min(len(coefficients), inner.prec))(tail)
