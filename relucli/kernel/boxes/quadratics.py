"""Taylor models of degree two of the targets, over a batch of boxes.

Their remainder shrinks with the cube of a box. Where these rules give a poor model or none, as
beside a singular end, the slower affine enclosure of `box_lines` takes its place.
"""

import operator
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.directed import Span, U, rounded_weights
from relucli.core.arithmetic.knots import table_of
from relucli.core.arithmetic.lines import (
    SPELLED_OUT,
    A,
    B,
    box_lines,
    is_function_of_first,
    middle_and_half,
)
from relucli.core.arithmetic.ranges import node_range
from relucli.core.expression.node import Expr, bottom_up, call, rebuild, var
from relucli.kernel.boxes.zonotopes import middle_and_radius
from relucli.kernel.rounding import up

MOST_INPUTS = 8  # with more, the products of pairs cost more than they gain
MOST_FACTORS = 8  # a higher power is read from a table, like any other function
_ELU_BEND = call("expm1", -A) + A  # elu(a) − a at A = relu(−a). Its slope at the kink is 0.


class Quadratics(NamedTuple):
    """At middle + radius·s of a box, |s| <= 1, a target is within `remainder` of

    value + Σ slopes[i]·s[i] + Σ bends[k]·s[i]·s[j], where (i, j) is the k-th of the `pairs`.
    """

    value: Floats  # [box, target]
    slopes: Floats  # [input, box, target]
    bends: Floats  # [pair, box, target]
    remainder: Floats

    @property
    def squares(self) -> Floats:
        """The coefficient of each s[i]²."""
        return self.bends[: len(self.slopes)] if len(self.bends) else np.zeros_like(self.slopes)


@cache
def pairs(inputs: int) -> Ints:
    """Rows (i, j) with a column for each product of two inputs. The squares come first."""
    count = inputs if inputs <= MOST_INPUTS else 0
    return np.c_[np.diag_indices(count), np.triu_indices(count, 1)].reshape(2, -1)


@precise()
@np.errstate(all="ignore")
def enclose_targets(
    targets: Sequence[Expr], names: Sequence[str], lo: Floats, hi: Floats, negligible: Floats
) -> Quadratics:
    """The boxes are the rows of lo and hi. A remainder is NaN where no real value is proved.

    No effort is spent on a remainder that is below the target's entry of `negligible`.
    """
    middle, radius = middle_and_radius(lo, hi)
    rules, inputs = _QuadraticRules(len(names), len(lo)), len(names)
    terms = np.zeros((rules.size, len(lo), len(targets)))
    remainder = np.full(terms.shape[1:], np.inf)
    if inputs <= MOST_INPUTS:
        known = {var(n): rules.line(middle[:, i], i, radius[:, i]) for i, n in enumerate(names)}
        for k, model in enumerate(bottom_up(targets, rules.model, known)):
            terms[:, :, k], remainder[:, k] = model.terms, model.remainder
    is_good = remainder <= np.maximum(np.abs(terms[1:]).sum(0), negligible)
    if (poor := np.flatnonzero(~is_good.all(1))).size:
        box = dict(zip(names, zip(lo[poor].T, hi[poor].T, strict=True), strict=True))
        for k, (value, gradient, rest) in enumerate(box_lines(targets, box)):
            slopes = (gradient * radius[poor]).T
            rest = up(rest + 2 * U * np.abs(slopes).sum(0))
            better = (rest < remainder[poor, k]) | np.isnan(remainder[poor, k])
            rows = poor[better]
            terms[:, rows, k], remainder[rows, k] = 0, rest[better]
            terms[: 1 + inputs, rows, k] = np.r_[value[None], slopes][:, better]
    return Quadratics(terms[0], terms[1 : 1 + inputs], terms[1 + inputs :], remainder)


class _TaylorModel(NamedTuple):
    terms: Floats  # [term, box]: the value, the slopes, the bends
    remainder: Floats
    linear: Floats  # bounds the terms of degree one
    higher: Floats  # bounds those of degree two, plus the remainder
    size: Floats  # bounds everything


class _QuadraticRules:
    """Each rule's last term in U, times the size of its operands, covers its own rounding."""

    def __init__(self, inputs: int, count: int) -> None:
        self.inputs, self.count, self.pairs = inputs, count, pairs(inputs) + 1
        self.size = 1 + inputs + self.pairs.shape[1]
        self._stack: tuple[Sequence[_TaylorModel], Floats] = (), np.empty(0)

    def _model(self, terms: Floats, remainder: Floats) -> _TaylorModel:
        sizes = np.abs(terms)
        linear = up(sizes[1 : 1 + self.inputs].sum(0))
        higher = up(sizes[1 + self.inputs :].sum(0) + remainder)
        size = up(sizes[0] + linear + higher)
        return _TaylorModel(
            terms, np.where(size < np.inf, up(remainder), np.nan), linear, higher, size
        )

    def line(self, value: Floats, axis: int, slope: Floats) -> _TaylorModel:
        terms = np.zeros((self.size, self.count))
        terms[0], terms[1 + axis] = value, slope
        return self._model(terms, np.zeros(self.count))

    def model(self, node: Expr, args: Sequence[_TaylorModel]) -> _TaylorModel:
        if not node.variables:
            terms = np.zeros((self.size, self.count))
            terms[0], half = middle_and_half(node_range(node, [], self.count))
            return self._model(terms, half)
        a = args[0]
        if node.op == "sum":
            return self._sum(node.value, args)
        if node.op == "mul":
            return self._product(*args)
        if node.op in ("relu", "abs"):
            return self._hinge(a, left=0 if node.op == "relu" else -1)
        if node.op == "elu":
            below_zero = self._hinge(self._model(-a.terms, a.remainder), left=0)
            return self._sum((A + B).value, [a, self._smooth(_ELU_BEND, below_zero)])
        if node.op == "pow" and node.args[1].op == "const":
            exponent = node.args[1].value
            if exponent in range(2, MOST_FACTORS + 1):
                return reduce(self._product, [a] * int(exponent))
        if is_function_of_first(node):
            return self._smooth(rebuild(node, [A, *node.args[1:]]), a)
        if node.op in SPELLED_OUT:
            return bottom_up([SPELLED_OUT[node.op]], self.model, {A: a, B: args[1]})[0]
        return self._model(a.terms, np.full(self.count, np.nan))

    def _sum(self, exact: Sequence[Fraction], args: Sequence[_TaylorModel]) -> _TaylorModel:
        known, stack = self._stack  # the neurons of a layer all add up the same arguments
        if len(known) != len(args) or not all(map(operator.is_, known, args)):
            stack = np.array([np.vstack([a.terms, a.remainder, a.size]) for a in args])
            self._stack = args, stack
        weights, rows = rounded_weights(exact), stack.reshape(len(args), -1)
        terms = (weights[1:] @ rows[:, : -2 * self.count]).reshape(self.size, -1)
        terms[0] += weights[0]
        remainder, size = (np.abs(weights[1:]) @ rows[:, -2 * self.count :]).reshape(2, -1)
        return self._model(terms, remainder + 2 * (len(args) + 3) * U * (size + abs(weights[0])))

    def _bends(self, a: Floats, b: Floats) -> Floats:
        """The product of the terms of degree one."""
        (i, j), cross = self.pairs, slice(self.inputs, None)
        bends = a[i] * b[j]
        bends[cross] += a[j[cross]] * b[i[cross]]
        return bends

    def _product(self, a: _TaylorModel, b: _TaylorModel) -> _TaylorModel:
        terms = a.terms[0] * b.terms + b.terms[0] * a.terms
        terms[0] = a.terms[0] * b.terms[0]
        terms[1 + self.inputs :] += self._bends(a.terms, b.terms)
        crossed = np.abs(a.terms[0]) * b.remainder + np.abs(b.terms[0]) * a.remainder
        cubic = a.linear * b.higher + a.higher * (b.linear + b.higher)
        return self._model(terms, crossed + cubic + 8 * U * (a.size * b.size))

    def _hinge(self, a: _TaylorModel, left: int) -> _TaylorModel:
        """max(a, left·a) − slope·a is convex, so for left <= slope <= 1 it is from 0 to `gap`."""
        reach = up(a.linear + a.higher + 2 * U * a.size)
        low, high = a.terms[0] - reach, a.terms[0] + reach
        slope = np.clip((high - left * low) / (high - low), left, 1)
        slope = np.where(low >= 0, 1, np.where(high <= 0, left, slope))
        gap = np.maximum(np.maximum((left - slope) * low, (1 - slope) * high), 0)
        terms = slope * a.terms
        terms[0] += gap / 2
        return self._model(terms, np.abs(slope) * a.remainder + gap / 2 + 16 * U * a.size)

    def _smooth(self, g: Expr, a: _TaylorModel) -> _TaylorModel:
        """g(m + h·t) for |t| <= 1 is within max|g‴|·h³/(9√3) of its parabola through t = 0, ±1."""
        step = np.ldexp(1.0, np.frexp(a.size)[1] - 50)  # on this grid, m ± h is exact
        m = np.rint(a.terms[0] / step) * step
        h = np.ceil((a.linear + a.higher) / step + 2) * step
        h[h > 2 + np.abs(m) / 2] = np.nan  # too wide for a parabola, so not worth filling a table
        table = table_of(g)
        (left, middle, right), errors = table.values_and_errors(np.array([m - h, m, m + h]))
        tilt, bend = (right - left) / 2, (right + left) / 2 - middle
        miss = up(up(table.largest_third_derivative(Span(m - h, m + h)) * h) * h) * h / 15.5
        t = a.terms / h  # its value, which is below step/h, is counted in its remainder
        remainder, higher = (a.remainder + step) / h, (a.higher + step) / h
        terms = tilt * t
        terms[0] = middle
        terms[1 + self.inputs :] += bend * self._bends(t, t)
        rest = np.abs(tilt) * remainder + np.abs(bend) * higher * (2 * a.linear / h + higher)
        rounding = 1.25 * errors.max(0) + 32 * U * (np.abs(left) + np.abs(middle) + np.abs(right))
        return self._model(terms, miss + rest + rounding)
