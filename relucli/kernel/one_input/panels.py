"""One attempt to enclose a function on one panel: a polynomial in floats, and its error."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from flint import arb, arb_poly

from relucli.core.arithmetic.arb_tools import round_up
from relucli.core.arithmetic.balls import bounds_over, float_bounds
from relucli.core.arithmetic.bounds import Bounds, Undefined, hull
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, bottom_up, var
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.guess.anchors import find_anchor
from relucli.kernel.limits.models import Approach
from relucli.kernel.one_input.jets import Frame, Jet, rough

Corners = tuple[tuple[float, float], ...]  # (place, noise) of the kinks inside a cell


class Panel(NamedTuple):
    """On [lo, hi], |f − Σ coefficients[k]·s^k| <= error, where s = (x − centre)/radius in ±1."""

    lo: float
    hi: float
    centre: float
    radius: float
    coefficients: list[float]
    error: float
    low: float  # bounds on f
    high: float


@dataclass
class PanelOutcome:
    panel: Panel | None = None  # None if f was not proved to have a value throughout
    corners: Corners = ()
    trouble: Undefined | None = None  # the term that plain jets could not pass
    anchor: Expr | None = None  # where that term is undefined
    limit: Bounds | None = None  # of f there, from this side
    settles: bool = True  # f is proved continuous
    function: Expr | None = None  # what f equals on the cell, if it has stairs
    cuts: tuple[float, ...] = ()  # on either side of a place where a stair may jump
    is_jump: bool = False  # the cell is that place, and is not to be split


def attempt(f: Expr, lo: float, hi: float, span: Interval, may_clip: bool = True) -> PanelOutcome:
    """Raises BadInput where f is proved to have a pole or no real value."""
    try:
        return _regular(f, lo, hi, sliver=0)
    except Undefined as raised:
        trouble = raised
    if is_sliver(lo, hi, span):
        with suppress(Undefined):
            return _regular(f, lo, hi, sliver=math.inf if may_clip else 0)
    elif trouble.certain:
        raise refusal(f, trouble, lo, hi)
    elif not trouble.is_pole:
        _require_value(f, middle_of(lo, hi))
    anchor = find_anchor(trouble.margin, lo, hi, span)
    return beside_anchor(f, lo, hi, span, PanelOutcome(trouble=trouble, anchor=anchor))


def is_sliver(lo: float, hi: float, span: Interval) -> bool:
    """Whether a cell lies between the floats around an end of the span, where we clip arguments."""
    (start, stop), (first, last) = span.outer, span.inner
    is_sharp = max(first - start, stop - last) <= 4 * math.ulp(max(-start, stop))
    return is_sharp and first < last and (hi <= first or lo >= last)


def _require_value(f: Expr, x: float) -> None:
    try:
        bounds_over([f], dict.fromkeys(f.variables, hull(arb(x))))
    except Undefined as trouble:
        if trouble.certain:
            raise refusal(f, trouble, x, x) from None


def _regular(f: Expr, lo: float, hi: float, sliver: float) -> PanelOutcome:
    frame = _frame(lo, hi, sliver)
    jet, corners = jet_on(f, lo, hi, frame)
    panel = _in_floats(jet, frame.remainder(jet), lo, hi, arb(middle_of(lo, hi)), 1)
    return PanelOutcome(panel, corners)


def _frame(lo: float, hi: float, sliver: float = 0) -> Frame:
    centre = middle_of(lo, hi)
    return Frame((arb(lo) - centre).lower(), (arb(hi) - centre).upper(), sliver)


def jet_on(f: Expr, lo: float, hi: float, frame: Frame | None = None) -> tuple[Jet, Corners]:
    """The jet about the middle of a cell. Raises `Undefined`."""
    centre, frame = middle_of(lo, hi), frame or _frame(lo, hi)
    x = frame.line(arb(centre), 1, Bounds(arb(lo), arb(hi)))
    [jet] = bottom_up([f], frame.apply, {var(name): x for name in f.variables})
    return jet, tuple((float(centre + t), float(noise)) for t, noise in frame.corners)


def jump_panel(values: Bounds, lo: float, hi: float) -> Panel:
    jet = rough(values)
    return _in_floats(jet, jet.noise, lo, hi, arb(lo), 1)


def beside_anchor(
    f: Expr, lo: float, hi: float, span: Interval, failed: PanelOutcome
) -> PanelOutcome:
    """Try again through the limit at the anchor, if that is at an end of the panel."""
    anchor, outcome = failed.anchor, PanelOutcome(trouble=failed.trouble, anchor=failed.anchor)
    if anchor is None or outcome.trouble is None:
        return outcome
    below, above = float_bounds(anchor)
    if lo < below < hi or lo < above < hi:
        return outcome
    sides = [(1, hi)] * (hi > below and anchor != span.hi)
    sides += [(-1, lo)] * (lo < above and anchor != span.lo)
    approaches = [Approach(anchor, direction, far) for direction, far in sides]
    try:
        germs = [approach.germ_of(f) for approach in approaches]
    except Undefined as trouble:
        if trouble.certain:
            raise refusal(f, trouble, lo, hi) from None
        return outcome
    if any(germ.order < 0 and germ.jet.bounds.is_nonzero for germ in germs):
        raise refusal(f, outcome.trouble, below, above)
    jets = [approach.flat(germ) for approach, germ in zip(approaches, germs, strict=True)]
    if not jets:
        return outcome
    side, jet = approaches[0], jets[0]
    if len(jets) > 1:
        jet = rough(hull(*jets[0].bounds, *jets[1].bounds))
    outcome.panel = _in_floats(jet, side.frame.remainder(jet), lo, hi, side.base, side.direction)
    outcome.limit = hull(jet.at[0]).widen(jet.noise)
    outcome.settles = all(germ.limit for germ in germs)
    return outcome


def _in_floats(jet: Jet, error: arb, lo: float, hi: float, base: arb, direction: int) -> Panel:
    """Rewrite a polynomial in t = direction·(x − base) as one in s, and round it."""
    centre = middle_of(lo, hi)
    radius = max(round_up(arb(hi) - centre), round_up(centre - arb(lo)), math.ulp(0))
    t = arb_poly([direction * (centre - base), direction * radius])
    exact = arb_poly(jet.at.coeffs())(t).coeffs() or [arb(0)]
    coefficients = [float(ball) for ball in exact]
    for ball, rounded in zip(exact, coefficients, strict=True):
        error += abs(ball - rounded)
    return Panel(lo, hi, centre, radius, coefficients, round_up(error), *jet.bounds.floats)


def middle_of(lo: float, hi: float) -> float:
    return min(max(lo / 2 + hi / 2, lo), hi)


def place_of(f: Expr, lo: float, hi: float) -> str:
    """Such as "x = 0.1", or "x in [-1, 0]"."""
    name = min(f.variables, default="x")
    tiny = hi - lo < 1e-25 and min(abs(lo), abs(hi)) == 0
    first, last = ("0", "0") if tiny else (f"{lo + 0.0:.9g}", f"{hi + 0.0:.9g}")
    return f"{name} = {first}" if first == last else f"{name} in [{first}, {last}]"


def refusal(f: Expr, trouble: Undefined, lo: float, hi: float) -> BadInput:
    term, place = to_text(trouble.term, 80), place_of(f, lo, hi)
    if trouble.is_pole:
        return BadInput(
            f"{term} is undefined at {place}, and the target has a pole or no limit that can be "
            "proved there; choose a --domain that leaves this point out"
        )
    verdict = "has no real value at" if trouble.certain else "is not proved to be real beside"
    return BadInput(f"{term} {verdict} {place}; choose a --domain where it is real{trouble.advice}")
