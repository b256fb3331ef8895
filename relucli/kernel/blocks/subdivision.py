"""Ranges of expressions of several inputs, by interval evaluation on many boxes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from flint import arb

from relucli.arrays import Floats
from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import bounds_over
from relucli.core.arithmetic.bounds import Bounds, Undefined, hull
from relucli.core.arithmetic.lines import box_lines
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import Expr
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.kernel.boxes.zonotopes import halves, middle_and_radius
from relucli.kernel.rounding import above, below, up

GRID = 1024  # boxes
MOST_GRID_INPUTS = 6
SPLIT = 64  # boxes that are halved at each end of the range, in one round
ROUNDS_PER_INPUT, MOST_ROUNDS = 16, 128


class Boxes:
    """A cover of the domain, with the range of some expressions on each box."""

    def __init__(self, roots: Sequence[Expr], domain: Domain) -> None:
        used = frozenset().union(*(root.variables for root in roots))
        self.roots, self.names = roots, [name for name in domain.names if name in used]
        spans = dict(zip(domain.names, domain.spans, strict=True))
        count = len(self.names)
        cuts = int(GRID ** (1 / count) + 1e-9) if 0 < count <= MOST_GRID_INPUTS else 1
        ends = np.array([spans[name].outer for name in self.names]).reshape(count, 2)
        self.inner = np.array([spans[name].inner for name in self.names]).reshape(count, 2)
        edges = np.clip(np.linspace(ends[:, 0], ends[:, 1], cuts + 1), *ends.T)
        cells = np.arange(cuts**count)[:, None] // cuts ** np.arange(count) % cuts
        self.lo, self.hi = (np.take_along_axis(edges, cells + k, axis=0) for k in (0, 1))
        is_fixed = np.array([spans[name].is_point for name in self.names], bool)  # so never halved
        self.widths = np.where(is_fixed, np.abs(ends[:, 0]) + 1, ends[:, 1] - ends[:, 0])
        self.low, self.high = self._ranges(self.lo, self.hi, by_lines=False)  # [box, root]

    @np.errstate(all="ignore")
    def _ranges(self, lo: Floats, hi: Floats, by_lines: bool = True) -> tuple[Floats, Floats]:
        """Where a value is not proved to exist, its range is everything."""
        box = dict(zip(self.names, zip(lo.T, hi.T, strict=True), strict=True))
        ends = [[np.broadcast_to(end, len(lo)) for end in r] for r in box_range(self.roots, box)]
        low, high = np.transpose(ends, (1, 2, 0))
        unknown = np.isnan(low) | np.isnan(high)
        if by_lines:  # their excess shrinks with the square of a box, so terms may cancel
            value, gradient, remainder = (
                np.stack(each, axis=1) for each in zip(*box_lines(self.roots, box), strict=True)
            )
            radius = middle_and_radius(lo, hi)[1][:, None]
            reach = up((np.abs(gradient) * radius).sum(2) + remainder)
            low, high = np.fmax(low, below(value, reach)), np.fmin(high, above(value, reach))
        return np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high)

    @property
    def ranges(self) -> list[tuple[float, float]]:
        return list(zip(self.low.min(0).tolist(), self.high.max(0).tolist(), strict=True))

    def refine(self, by_lines: bool = True) -> "Boxes":
        """Halve the boxes that set the ends of the first root's range, over and over."""
        for _ in range(min(ROUNDS_PER_INPUT * len(self.names), MOST_ROUNDS)):
            ends = (self.low[:, 0], -self.high[:, 0])
            chosen = np.union1d(*(np.argsort(end, kind="stable")[:SPLIT] for end in ends))
            lo, hi = self.lo[chosen], self.hi[chosen]
            lo, hi = halves(lo, hi, ((hi - lo) / self.widths).argmax(1))
            # The halves go first, so that among equals the search goes deep.
            self.lo, self.hi, self.low, self.high = (
                np.r_[new, np.delete(old, chosen, axis=0)]
                for new, old in zip(
                    (lo, hi, *self._ranges(lo, hi, by_lines)),
                    (self.lo, self.hi, self.low, self.high),
                    strict=True,
                )
            )
        return self

    def undefined_middles(self) -> list[list[float]]:
        """The middles of a few boxes on which the first root is not proved to have a value."""
        middles = (self.lo / 2 + self.hi / 2)[np.isinf(self.low[:, 0])]
        return np.clip(middles[:: 1 + len(middles) // SPLIT], *self.inner.T).tolist()

    def place(self, box: int) -> str:
        """Such as " near x = 0, y = 1"; nothing if the box is too large to tell."""
        lo, hi = self.lo[box], self.hi[box]
        if np.any(hi - lo > self.widths / 100):
            return ""
        digits = (2 - np.floor(np.log10(self.widths))).astype(int).tolist()
        point = map(round, (lo / 2 + hi / 2).tolist(), digits)
        return " near " + ", ".join(f"{n} = {x:zg}" for n, x in zip(self.names, point, strict=True))


@precise()
def refusal(term: Expr, domain: Domain) -> BadInput | None:
    """Says where a term is not proved to have a real value, if there is such a place."""
    boxes = Boxes([term], domain).refine()
    box = int(boxes.low[:, 0].argmin())
    ends = map(Bounds, map(arb, boxes.lo[box].tolist()), map(arb, boxes.hi[box].tolist()))
    try:
        bounds_over([term], dict(zip(boxes.names, ends, strict=True)))
    except Undefined as trouble:
        fault = "has no real value" if trouble.certain else "is not proved to have a real value"
        return BadInput(
            f"{to_text(trouble.term, 80)} {'may have a pole' if trouble.is_pole else fault}"
            f"{boxes.place(box)}; choose a --domain on which it has a value everywhere"
        )
    return None


def no_value_refusal(targets: Sequence[Expr], domain: Domain) -> BadInput | None:
    """Says where a target is proved to have no value on a whole box, if such a box is found."""
    targets = [each for each in targets if each.variables and each.variables <= set(domain.names)]
    whole = domain.columns(domain.outer)
    for target, (low, _) in zip(targets, box_range(targets, whole), strict=True):
        if np.isnan(low) and (fault := _box_without_value(target, domain)):
            return BadInput(f"{fault}; choose a --domain on which it has a value everywhere")
    return None


@lru_cache(maxsize=64)
@precise()
def _box_without_value(target: Expr, domain: Domain) -> str | None:
    """The term and the place, in words."""
    boxes = Boxes([target], domain)
    fixed = [(x, value) for x, value in domain.fixed.items() if x.value in boxes.names]
    grid = boxes.undefined_middles()
    for middle in [*grid, *boxes.refine(by_lines=False).undefined_middles()] if grid else ():
        balls = map(arb, middle, (boxes.widths * 2.0**-80).tolist())
        box = dict(zip(boxes.names, map(hull, balls), strict=True))
        try:
            box |= {x.value: bounds_over([value], {})[0] for x, value in fixed}
            bounds_over([target], box)
        except Undefined as trouble:
            if trouble.certain or (trouble.is_pole and _is_zero(trouble.margin, box)):
                place = ", ".join(f"{n} = {x:z.9g}" for n, x in zip(box, middle, strict=True))
                return f"{to_text(trouble.term, 80)} has no real value at and around {place}"
    return None


def _is_zero(expr: Expr, box: dict[str, Bounds]) -> bool:
    return all(end.is_zero() for end in bounds_over([expr], box)[0])


def range_within(expr: Expr, domain: Domain, avoiding: float | None = None) -> tuple[float, float]:
    """Bounds, which are infinite unless the expression is proved to have a value everywhere.

    The domain is subdivided further only if they are infinite, or hold the number to be avoided.
    """
    if not expr.variables:
        [(low, high)] = box_range([expr], {})
        return (float(low), float(high)) if low <= high else (-math.inf, math.inf)
    boxes = Boxes([expr], domain)
    [(lo, hi)] = boxes.ranges
    if not math.isfinite(hi - lo) or (avoiding is not None and lo <= avoiding <= hi):
        [(lo, hi)] = boxes.refine().ranges
    return lo, hi


@lru_cache(maxsize=256)
def refined_range(expr: Expr, domain: Domain) -> tuple[float, float]:
    """As `range_within`, and always subdivided further."""
    return (
        Boxes([expr], domain).refine().ranges[0] if expr.variables else range_within(expr, domain)
    )


def least_size(target: Expr, domain: Domain) -> tuple[float, str]:
    """A lower bound on |target|, and about where it is reached."""
    boxes = Boxes([Expr("abs", [target])], domain).refine()
    box = int(boxes.low[:, 0].argmin())
    return max(float(boxes.low[box, 0]), 0.0), boxes.place(box)
