"""Taylor models beside a point where a term is undefined, such as sin(x)/x or x·log(x) at 0.

With x = anchor ± t and 0 < t <= width, each node is t^order times a jet. A power of t is taken out
of a jet only where its leading coefficients are exactly zero, so no limit is ever assumed.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from flint import arb, arb_series

from relucli.core.arithmetic.arb_tools import to_ball
from relucli.core.arithmetic.balls import bounds_over, exact_form
from relucli.core.arithmetic.bounds import (
    EVERYTHING,
    INFINITY,
    ONE,
    ZERO,
    Bounds,
    Undefined,
    hull,
    node_bounds,
    product,
    weighted_sum,
)
from relucli.core.expression.functions import FUNCTIONS, Function
from relucli.core.expression.node import Expr, bottom_up, call, const, var
from relucli.kernel.limits.laurent import Laurent, laurent_series
from relucli.kernel.one_input.jets import PRODUCT, Frame, Jet, rough

SHORTEST_JET = 3  # taking out a power of t shortens a jet
LOG_ORDER = Fraction(1, 64)  # a logarithm grows more slowly than t^-LOG_ORDER
STEEP_ORDER = 16  # exp(-1/t) shrinks faster than t^STEEP_ORDER
NO_ORDER = Fraction(0)


class Germ(NamedTuple):
    """The function t^order·jet."""

    order: Fraction
    jet: Jet
    bounds: Bounds = EVERYTHING  # of the whole function; they may be infinite
    limit: Expr | None = None  # its exact limit at t = 0, where that is known


class Approach:
    """The arithmetic of germs on one side of an anchor."""

    def __init__(self, anchor: Expr, direction: int, far: float) -> None:
        self.base = bounds_over([anchor], {})[0].ball
        self.anchor, self.direction = anchor, direction
        self.width = (direction * (far - self.base)).upper()
        self.frame = Frame(ZERO, self.width)

    def germ_of(self, f: Expr) -> Germ:
        """Raises `Undefined`."""
        x = self.frame.line(
            self.base, self.direction, hull(self.base, self.base + self.direction * self.width)
        )
        known = {var(name): Germ(NO_ORDER, x, x.bounds, self.anchor) for name in f.variables}
        is_rational = self.anchor.op == "const"
        exact = laurent_series(f, self.anchor.value, self.direction) if is_rational else {}
        return bottom_up([f], lambda node, args: self._visit(node, args, exact.get(node)), known)[0]

    def flat(self, germ: Germ) -> Jet:
        """The jet of the whole function."""
        jet = self._jet_at_order(germ, NO_ORDER)
        bounds = jet.bounds.meet(germ.bounds)
        if jet.noise > bounds.hi - bounds.lo:
            return rough(bounds)
        return jet._replace(bounds=bounds)

    def _visit(self, node: Expr, args: Sequence[Germ], exact: Laurent | None = None) -> Germ:
        germ = None
        with suppress(Undefined):
            germ = self._by_order(node, args) if node.variables else None
        germ = germ or Germ(NO_ORDER, self.frame.apply(node, [self.flat(arg) for arg in args]))
        if exact and germ.order.denominator == 1 and germ.jet.noise.is_zero():
            germ = germ._replace(jet=_with_zeros(germ.jet, int(germ.order), exact))
        if germ.order < 0:
            germ = self._cancel_zeros(germ)  # poles may have cancelled
        bounds = germ.bounds.meet(product(self._power(germ.order).bounds, germ.jet.bounds))
        limit = const(0) if germ.order > 0 and germ.jet.bounds.ball.is_finite() else None
        with suppress(Undefined):
            bounds = bounds.meet(node_bounds(node, [arg.bounds for arg in args]))
            # Defined on the closed ranges, so continuous there: the limit passes through.
            limits = [arg.limit for arg in args if arg.limit]
            if len(limits) == len(args) and not (node.op in FUNCTIONS and FUNCTIONS[node.op].jumps):
                limit = limit or exact_form(node, limits)
        return self._use_rational_limit(Germ(germ.order, germ.jet, bounds, limit))

    def _use_rational_limit(self, germ: Germ) -> Germ:
        """Use a rational limit: x − 0.1 is exactly 0 at 0.1, and 2x − x² stays below 1 at 1."""
        jet = germ.jet
        if germ.order or not jet.noise.is_zero() or not germ.limit or germ.limit.op != "const":
            return germ
        limit = germ.limit.value
        count, rest = self._factor_out_t(jet._replace(at=_with_constant_term(jet.at, ZERO)))
        bounds = germ.bounds
        if count:
            change = product(self._power(Fraction(count)).bounds, rest.bounds)
            bounds = bounds.meet(weighted_sum([limit, Fraction(1)], [change]))
        jet = jet._replace(at=_with_constant_term(jet.at, to_ball(limit)), bounds=bounds)
        return germ._replace(jet=jet, bounds=bounds)

    def _by_order(self, node: Expr, args: Sequence[Germ]) -> Germ | None:
        """The rules that keep track of powers of t; None where plain jets lose nothing."""
        function = FUNCTIONS.get(node.op)
        if node.op == "sum":
            return self._sum(node, args)
        if node.op == "div" or (node.op == "mul" and any(arg.order for arg in args)):
            left, right = map(self._cancel_zeros, args)
            order = left.order + (right.order if node.op == "mul" else -right.order)
            return Germ(order, self.frame.apply(node, [left.jet, right.jet]))
        if node.op == "pow":
            return self._general_power(node, *args)
        return self._call(node, function, args[0]) if function and len(args) == 1 else None

    def _sum(self, node: Expr, args: Sequence[Germ]) -> Germ:
        """At the lowest order of any term. The constant is a term too."""
        if offset := node.value[0]:
            node = Expr("sum", [*node.args, const(1)], (Fraction(0), *node.value[1:], offset))
            args = [*args, self._visit(const(1), [])]
        order = min(arg.order for arg in args)
        return Germ(order, self.frame.apply(node, [self._jet_at_order(arg, order) for arg in args]))

    def _general_power(self, node: Expr, base: Germ, exponent: Germ) -> Germ:
        if node.args[1].op == "const":
            base = self._cancel_zeros(base)
            jet = self.frame.apply(node, [base.jet, self.flat(exponent)])
            return Germ(base.order * node.args[1].value, jet)
        logarithm = self._visit(call("log", node.args[0]), [base])
        return self._visit(call("exp", node), [self._visit(PRODUCT, [exponent, logarithm])])

    def _call(self, node: Expr, function: Function, arg: Germ) -> Germ | None:
        if node.op == "tan":
            sin, cos = (self._visit(call(name, *node.args), [arg]) for name in ("sin", "cos"))
            return self._visit(var("a") / var("b"), [sin, cos])
        if node.op == "exp" and arg.order < 0 and arg.jet.bounds.is_nonzero:
            return self._exponential(arg)
        if function.degree or function.logarithmic:
            arg = self._cancel_zeros(arg)
            jet = self.frame.apply(node, [arg.jet])
            if function.degree:
                return Germ(arg.order * function.degree, jet)
            return self._logarithm(function, arg.order, jet) if arg.order else Germ(NO_ORDER, jet)
        if arg.order > 0 and not self.flat(arg).noise.is_zero() and function.series:
            # f(g) = g·f′(ξ) with ξ between 0 and g, if f(0) = 0.
            slopes = function.series(arb_series([arg.bounds.ball.union(ZERO), 1], prec=2))
            if function.ball(ZERO).is_zero() and slopes[0].is_finite() and slopes[1].is_finite():
                return Germ(arg.order, rough(product(hull(slopes[1]), arg.jet.bounds)))
        return None

    def _exponential(self, arg: Germ) -> Germ | None:
        """It is faster than any power: exp(u) >= u^n/n! for u = |arg| >= c·t^order."""
        n = math.ceil(STEEP_ORDER / -arg.order)
        least = (max(arg.jet.bounds.lo, -arg.jet.bounds.hi) ** n / arb(n + 1).gamma()).lower()
        if not least > 0:  # n is so large that the ball lost its sign
            return None
        if arg.jet.bounds.lo > 0:
            return Germ(n * arg.order, rough(Bounds(least, INFINITY)))
        return Germ(-n * arg.order, rough(hull(ZERO, 1 / least)))

    def _logarithm(self, log: Function, order: Fraction, log_of_jet: Jet) -> Germ:
        """log(t^order·s) = c·ln t + log s, and t^δ·ln t lies between −1/δ and its end values."""
        factor = hull(to_ball(order) * log.ball(ONE.exp()))
        damping = self._power(LOG_ORDER).bounds
        damped = hull(-1 / to_ball(LOG_ORDER), ZERO, damping.hi * self.width.log())
        add = [Fraction(0), Fraction(1), Fraction(1)]
        scaled = weighted_sum(add, [product(factor, damped), product(damping, log_of_jet.bounds)])
        plain = product(factor, Bounds(-INFINITY, self.width.log().upper()))
        return Germ(-LOG_ORDER, rough(scaled), weighted_sum(add, [plain, log_of_jet.bounds]))

    def _power(self, order: Fraction) -> Jet:
        """The jet of t^order."""
        if order < 0:
            return rough(Bounds(hull(self.width ** to_ball(order)).lo, INFINITY))
        t = self.frame.line(ZERO, 1, Bounds(ZERO, self.width))
        node = Expr("pow", [var("t"), const(order)])
        return self.frame.apply(node, [t, self.frame.apply(const(order), [])])

    def _jet_at_order(self, germ: Germ, order: Fraction) -> Jet:
        """The jet that goes with another order."""
        if germ.order == order:
            return germ.jet
        return self.frame.apply(PRODUCT, [self._power(germ.order - order), germ.jet])

    def _cancel_zeros(self, germ: Germ) -> Germ:
        """The same germ, with the leading zeros of its jet moved into the order."""
        count, jet = self._factor_out_t(germ.jet)
        return germ._replace(order=germ.order + count, jet=jet)

    def _factor_out_t(self, jet: Jet) -> tuple[int, Jet]:
        """(k, q) with jet = t^k·q.

        q's j-th Taylor coefficient at any t is a weighted mean of the jet's (j + k)-th over [0, t].
        """
        count = 0
        while (
            jet.noise.is_zero() and jet.at[count].is_zero() and jet.at.prec - count > SHORTEST_JET
        ):
            count += 1
        if not count:
            return 0, jet
        at, over = (arb_series(s.coeffs()[count:], prec=s.prec - count) for s in (jet.at, jet.over))
        return count, self.frame.tighten(Jet(at, over, ZERO, hull(over[0])))


def _with_zeros(jet: Jet, order: int, exact: Laurent) -> Jet:
    terms = [ZERO if exact.vanishes_at(order + k) else c for k, c in enumerate(jet.at.coeffs())]
    return jet._replace(at=arb_series(terms, prec=jet.at.prec))


def _with_constant_term(series: arb_series, value: arb) -> arb_series:
    return arb_series([value, *series.coeffs()[1:]], prec=series.prec)
