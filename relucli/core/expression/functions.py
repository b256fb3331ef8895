"""The table of functions. Adding a function means adding one entry to `FUNCTIONS`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import inf
from typing import Any

import numpy as np
from flint import arb, arb_series

from relucli.arrays import Floats
from relucli.core.expression import formulas, special

HIGHEST_ORDER = 50  # of a Bessel function


@dataclass(frozen=True)
class Function:
    """Proofs trust every field but `floats`.

    The function is monotone between its `turns`, or between the peaks and troughs set by `phase`,
    except up to `wavy_until`, where only its series tells how it moves and where it has poles.
    It is smooth wherever its `series` is finite. Without one it is made of two smooth `branches`,
    or is a stair, or else is linear from each peak to each trough.
    """

    floats: Callable[..., Floats]
    ball: Callable[..., arb]  # tight on narrow balls
    series: Callable[[arb_series], arb_series] | None = None
    # At the ends of the domain, rounded outward; the range, with a `phase` or `wavy_until`.
    limits: tuple[float, float] = (-inf, inf)
    domain: tuple[float, float] = (-inf, inf)  # an end with an infinite limit is left out
    turns: tuple[tuple[float, float], ...] = ()  # a bracket around each local minimum
    phase: Fraction | None = None  # peaks at (k + phase)·stride for even k, troughs for odd k
    stride: Callable[[], arb] = arb.pi
    poles: bool = False  # at those places instead, or where it is wavy
    wavy_until: float | None = None
    branches: tuple[Callable[..., arb_series], ...] = ()  # where `switch` is <= 0, and > 0
    jumps: bool = False  # a stair; or the branches do not meet, and neither may decrease
    degree: Fraction | None = None  # f(t·x) = t^degree·f(x) for t > 0
    logarithmic: bool = False  # f(t·x) = f(t) + f(x)
    arity: int = 1  # with two arguments it must not decrease in either, except at a jump

    @property
    def is_stair(self) -> bool:
        """Whether it keeps a whole value from each whole number until just before the next."""
        return self.jumps and not self.branches


def switch(args: Any) -> Any:
    """The value whose sign picks a branch: the argument, or the difference of the two."""
    return args[0] if len(args) == 1 else args[0] - args[1]


def _erfc(x: Floats) -> Floats:
    return _each(math.erfc, x)  # importing scipy.special would take longer than a whole build


def _each(function: Callable[[float], float], x: Floats) -> Floats:
    values = map(function, np.ravel(x).tolist())
    return np.fromiter(values, float, np.size(x)).reshape(np.shape(x))


def _scipy(name: str, *args: Any) -> Floats:
    import scipy.special

    return getattr(scipy.special, name)(*args)


def _sigmoid(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Floats) -> Floats:
    return np.logaddexp(0, x)


def _gelu_tanh(x: Floats) -> Floats:
    return x * _sigmoid(math.sqrt(8 / math.pi) * (x + float(formulas.GELU_CUBIC) * x * x * x))


def _softplus_ball(x: arb) -> arb:
    return x.exp().log1p() if x.mid() < 0 else x + (-x).exp().log1p()


def _softplus_cut_ball(x: arb, threshold: arb) -> arb:
    if x > threshold:
        return x
    return _softplus_ball(x) if x <= threshold else _softplus_ball(x).union(x)


def _triangle_ball(x: arb) -> arb:
    whole = x.mid().floor()
    return 2 * abs(x - whole).min(abs(x - whole - 1)) if x.rad() < 0.25 else arb(0.5, 0.5)


def _cbrt_ball(x: arb) -> arb:
    if x > 0 or x < 0:
        return x.sgn() * abs(x).root(3)
    return x if x.is_zero() else arb(0, x.abs_upper().root(3))


def _step_ball(x: arb) -> arb:
    return arb(1) if x >= 0 else arb(0) if x < 0 else arb(0.5, 0.5)


def _by_series(floats: Callable, series: Callable, **shape: Any) -> Function:
    return Function(floats, lambda x: series(arb_series([x], prec=1))[0], series, **shape)


def _logarithm(floats: Callable, base: int) -> Function:
    return Function(
        floats,
        lambda x: x.log_base(base),
        lambda x: x.log() / arb(base).log(),
        domain=(0, inf),
        logarithmic=True,
    )


def _bessel_functions(n: int) -> dict[str, Function]:
    j = partial(_scipy, "jv", n) if n > 1 else partial(_scipy, f"j{n}")
    i = partial(_scipy, "iv", n), partial(special.besseli, n)
    shape: dict[str, Any] = {} if n % 2 else {"limits": (inf, inf), "turns": ((0, 0),)}
    return {
        f"besselj:{n}": _by_series(j, partial(special.besselj, n), limits=_UNIT, wavy_until=inf),
        f"besseli:{n}": _by_series(*i, **shape),
    }


_GAMMA_SHAPE: dict[str, Any] = {
    "turns": ((1.461632144968362, 1.461632144968363),),
    "poles": True,
    "wavy_until": 0,
}
_RIGHT_ANGLE = math.nextafter(math.pi / 2, inf)
_UNIT, _POSITIVE = (-1, 1), (0, inf)
_HALF, _ONE = Fraction(1, 2), Fraction(1)

# fmt: off
FUNCTIONS: dict[str, Function] = {
    "sqrt": Function(np.sqrt, arb.sqrt, arb_series.sqrt, _POSITIVE, _POSITIVE, degree=_HALF),
    "cbrt": Function(np.cbrt, _cbrt_ball, formulas.cbrt, degree=Fraction(1, 3)),
    "exp": Function(np.exp, arb.exp, arb_series.exp, _POSITIVE),
    "expm1": Function(np.expm1, arb.expm1, lambda x: x.exp() - 1, (-1, inf)),
    "log": Function(np.log, arb.log, arb_series.log, domain=_POSITIVE, logarithmic=True),
    "log1p": Function(np.log1p, arb.log1p, lambda x: (1 + x).log(), domain=(-1, inf)),
    "log2": _logarithm(np.log2, 2),
    "log10": _logarithm(np.log10, 10),
    "sin": Function(np.sin, arb.sin, arb_series.sin, _UNIT, phase=_HALF),
    "cos": Function(np.cos, arb.cos, arb_series.cos, _UNIT, phase=Fraction(0)),
    "tan": Function(np.tan, arb.tan, arb_series.tan, phase=_HALF, poles=True),
    "asin": Function(np.arcsin, arb.asin, arb_series.asin, (-_RIGHT_ANGLE, _RIGHT_ANGLE), _UNIT),
    "acos": Function(np.arccos, arb.acos, arb_series.acos, (2 * _RIGHT_ANGLE, 0), _UNIT),
    "atan": Function(np.arctan, arb.atan, arb_series.atan, (-_RIGHT_ANGLE, _RIGHT_ANGLE)),
    "sinh": Function(np.sinh, arb.sinh, formulas.sinh),
    "cosh": Function(np.cosh, arb.cosh, formulas.cosh, (inf, inf), turns=((0, 0),)),
    "tanh": Function(np.tanh, arb.tanh, formulas.tanh, _UNIT),
    "asinh": Function(np.arcsinh, arb.asinh, formulas.asinh),
    "acosh": Function(np.arccosh, arb.acosh, formulas.acosh, _POSITIVE, (1, inf)),
    "atanh": Function(np.arctanh, arb.atanh, formulas.atanh, domain=_UNIT),
    "erf": Function(lambda x: _each(math.erf, x), arb.erf, arb_series.erf, _UNIT),
    "erfc": Function(_erfc, arb.erfc, arb_series.erfc, (2, 0)),
    "erfinv": Function(partial(_scipy, "erfinv"), arb.erfinv, special.erfinv, domain=_UNIT),
    "gamma": Function(partial(_scipy, "gamma"), arb.gamma, special.gamma, **_GAMMA_SHAPE),
    "lgamma": _by_series(partial(_scipy, "gammaln"), special.lgamma, **_GAMMA_SHAPE),
    "sinc": Function(
        lambda x: np.where(x == 0, 1, np.sin(x) / np.where(x == 0, 1, x)), arb.sinc, special.sinc,
        limits=_UNIT, wavy_until=inf,
    ),
    **{name: f for n in range(HIGHEST_ORDER + 1) for name, f in _bessel_functions(n).items()},
    "sigmoid": _by_series(_sigmoid, formulas.sigmoid, limits=(0, 1)),
    "softplus": Function(_softplus, _softplus_ball, formulas.softplus, _POSITIVE),
    "silu": _by_series(
        lambda x: x * _sigmoid(x), lambda x: x * formulas.sigmoid(x),
        limits=_POSITIVE, turns=((-1.278464542761075, -1.278464542761073),),
    ),
    "gelu": _by_series(
        lambda x: x * _erfc(x * -math.sqrt(0.5)) / 2, formulas.gelu,
        limits=_POSITIVE, turns=((-0.751791524693565, -0.751791524693564),),
    ),
    "gelu_tanh": _by_series(
        _gelu_tanh, formulas.gelu_tanh,
        limits=_POSITIVE, turns=((-0.752461422071017, -0.752461422071016),),
    ),
    "mish": Function(
        lambda x: x * np.tanh(_softplus(x)), lambda x: x * _softplus_ball(x).tanh(),
        lambda x: x * formulas.tanh(formulas.softplus(x)),
        limits=_POSITIVE, turns=((-1.192431214515496, -1.192431214515494),),
    ),
    "abs": Function(
        np.abs, abs, limits=(inf, inf), turns=((0, 0),), degree=_ONE,
        branches=(lambda x: -x, lambda x: x),
    ),
    "relu": Function(
        lambda x: np.maximum(x, 0), lambda x: x.max(0), limits=_POSITIVE, degree=_ONE,
        branches=(lambda x: 0 * x, lambda x: x),
    ),
    "elu": Function(
        lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
        lambda x: x.max(0) + x.min(0).expm1(), limits=(-1, inf),
        branches=(lambda x: x.exp() - 1, lambda x: x),
    ),
    "triangle": Function(  # twice the distance to the nearest integer
        lambda x: 2 * np.abs(x - np.round(x)), _triangle_ball, limits=(0, 1),
        phase=_ONE, stride=lambda: arb(0.5),
    ),
    "step": Function(lambda x: np.heaviside(x, 1), _step_ball, limits=(0, 1), jumps=True),
    "floor": Function(np.floor, arb.floor, jumps=True),
    "softplus_cut": Function(  # as PyTorch exports softplus: the identity above a threshold
        lambda x, threshold: np.where(x > threshold, x, _softplus(x)), _softplus_cut_ball, arity=2,
        branches=(lambda x, _: formulas.softplus(x), lambda x, _: x), jumps=True,
    ),
    "min": Function(np.minimum, arb.min, arity=2, branches=(lambda a, b: a, lambda a, b: b)),
    "max": Function(np.maximum, arb.max, arity=2, branches=(lambda a, b: b, lambda a, b: a)),
}
# fmt: on
