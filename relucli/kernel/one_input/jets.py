"""Taylor models of the nodes of an expression on one panel.

Each node is a smooth function plus noise. The noise is what lets one rule serve a kink (a branch,
and the little by which it is wrong), a tie, and an infinite slope (a constant, and half the range).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from flint import arb, arb_poly, arb_series

from relucli.core.arithmetic.arb_tools import is_finite
from relucli.core.arithmetic.bounds import INFINITY, ZERO, Bounds, hull, node_bounds
from relucli.core.expression.node import Expr, var
from relucli.core.expression.series import SmoothPiece, has_corners, node_series, piece_of

LENGTH = 18  # Taylor coefficients
DIFFERENCE, PRODUCT = var("a") - var("b"), var("a") * var("b")  # stand for their operations


class Jet(NamedTuple):
    """A function g of t, and a smooth s with |g − s| <= noise."""

    at: arb_series  # the Taylor coefficients of s at t = 0
    over: arb_series  # balls that hold them at every t of the panel
    noise: arb
    bounds: Bounds  # of g


class Corner(NamedTuple):
    """A kink inside the panel: where it is thought to be, and the noise that it causes."""

    t: arb
    noise: arb


@dataclass
class Frame:
    """The arithmetic of jets for t from lo to hi, where lo <= 0 <= hi."""

    lo: arb
    hi: arb
    sliver: float = 0
    corners: list[Corner] = field(default_factory=list)

    @cached_property
    def t(self) -> arb:
        return self.lo.union(self.hi)

    def line(self, base: arb, slope: int, bounds: Bounds) -> Jet:
        """base + slope·t, which is known to lie within the bounds."""
        at, over = (arb_series([value, slope], prec=LENGTH) for value in (base, bounds.ball))
        return Jet(at, over, ZERO, bounds)

    def remainder(self, jet: Jet) -> arb:
        """A bound on |g − the polynomial `at`|, from Lagrange's form of its last term."""
        degree = jet.at.prec - 1
        last = (jet.over[degree] - jet.at[degree]).abs_upper()
        return (last * self.t.abs_upper() ** degree + jet.noise).upper()

    def apply(self, node: Expr, args: Sequence[Jet]) -> Jet:
        """The jet of a node from those of its arguments. Raises `Undefined`."""
        bounds = node_bounds(node, [arg.bounds for arg in args], self.sliver)
        if not node.variables:
            return self.line(bounds.ball, 0, bounds) if bounds.ball.is_finite() else rough(bounds)
        if has_corners(node):
            piece = self._piece(node, args)
            jet = _through(piece.series, args, bounds, piece.error)
        else:
            jet = _through(lambda *series: node_series(node, series), args, bounds, ZERO)
        if not (is_finite(jet.over) and jet.noise.is_finite()):
            return rough(bounds)
        if sum(bool(arg.variables) for arg in node.args) > 1:
            jet = self.tighten(jet)  # intervals forget that the arguments move together
        if not 2 * self.remainder(jet) <= jet.bounds.hi - jet.bounds.lo:
            return rough(jet.bounds)
        jet.over[0] = hull(jet.over[0]).meet(jet.bounds.widen(jet.noise)).ball
        return jet

    def tighten(self, jet: Jet) -> Jet:
        """The same jet, with the range of its polynomial taken into its bounds."""
        polynomial = arb_poly(jet.at.coeffs())
        if hull(polynomial.derivative()(self.t)).is_nonzero:
            values = hull(polynomial(self.lo), polynomial(self.hi))
        else:
            values = hull(polynomial(self.t))
        return jet._replace(bounds=jet.bounds.meet(values.widen(self.remainder(jet))))

    def _piece(self, node: Expr, args: Sequence[Jet]) -> SmoothPiece:
        decider = args[0] if len(args) == 1 else self.apply(DIFFERENCE, args)
        piece = piece_of(node, decider.bounds)
        if not piece.error.is_zero():
            self._note_corner(decider, piece)
        return piece

    def _note_corner(self, decider: Jet, piece: SmoothPiece) -> None:
        """Estimate where the piece ends. It is only a good place to split, so it may be wrong."""
        below, above = piece.valid.lo - decider.bounds.lo, decider.bounds.hi - piece.valid.hi
        level, overshoot = (piece.valid.lo, below) if below > above else (piece.valid.hi, above)
        polynomial = arb_poly(decider.at.coeffs()) - level
        slope = polynomial.derivative()
        if 16 * self.remainder(decider) < overshoot and hull(slope(self.t)).is_nonzero:
            t = ZERO
            for _ in range(8):
                t = min(max((t - polynomial(t) / slope(t)).mid(), self.lo), self.hi)
            self.corners.append(Corner(t, piece.error))


def rough(bounds: Bounds) -> Jet:
    """A function of which nothing is known but its range."""
    if not bounds.ball.is_finite():
        return Jet(arb_series([], prec=LENGTH), arb_series([], prec=LENGTH), INFINITY, bounds)
    middle = bounds.ball.mid()
    noise = hull(bounds.hi - middle, middle - bounds.lo).hi
    return Jet(arb_series([middle], prec=LENGTH), arb_series([middle], prec=LENGTH), noise, bounds)


def _through(
    operation: Callable[..., arb_series], args: Sequence[Jet], bounds: Bounds, noise: arb
) -> Jet:
    """A smooth operation on jets. Their noise passes through it by the mean value theorem."""
    if not all(arg.noise.is_zero() for arg in args):
        nudged = [
            arb_series(
                [arg.bounds.widen(arg.noise).ball, ZERO.union(arg.noise).union(-arg.noise)], prec=2
            )
            for arg in args
        ]
        change = operation(*nudged)
        is_bounded = is_finite(change) and all(map(is_finite, nudged))
        noise = (noise + abs(change[1])).upper() if is_bounded else INFINITY
    at, over = operation(*[a.at for a in args]), operation(*[a.over for a in args])
    return Jet(at * 1, over * 1, noise, bounds)  # copies: an operation may return its argument
