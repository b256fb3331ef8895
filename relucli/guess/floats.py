"""Fast, approximate evaluation in numpy. No proof rests on it."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.core.arithmetic.arb_tools import nearest, precise, to_ball
from relucli.core.arithmetic.balls import PRECISIONS, bounds_over
from relucli.core.arithmetic.bounds import Undefined, hull
from relucli.core.claim.claim import Claim
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, substitute, walk

SLIVER = 1e-6  # how far rounding may push an argument out of a function's domain
SMALL = 1e-4
LONG_SUM = 8  # terms
CHUNK_VALUES = 1 << 22  # intermediate values held at once
MOST_MISSING_LIMITS = 64  # in one evaluation; with more, the 0/0 is not at isolated points
_NUDGES = (-120, -160), (-51, -52)  # powers of two: beside the point, or a float or so away
Operation = Callable[..., Floats]


def evaluate(roots: Sequence[Expr], columns: Mapping[str, Floats]) -> list[Floats]:
    """Each root at each point; the columns broadcast. NaN where there is no real value."""
    program = _compile(tuple(roots))
    shape = np.broadcast_shapes(*(np.shape(column) for column in columns.values()))
    flat = [np.broadcast_to(np.asarray(columns[n], float), shape).ravel() for n in program.names]
    results = np.empty((len(roots), math.prod(shape)))
    size = max(CHUNK_VALUES // (len(program.steps) + 1), 256)
    for start in range(0, results.shape[1], size):
        part = slice(start, start + size)
        for row, values in zip(results, program.run([c[part] for c in flat]), strict=True):
            row[part] = values
    return [row.reshape(shape) for row in results]


def target_values(claim: Claim, rows: Floats) -> Floats:
    """The targets at each row of inputs, with a column for each target."""
    fixed = claim.domain.fixed  # exactly, although their columns hold the nearest floats
    targets = substitute(claim.targets, fixed) if fixed else claim.targets
    return np.transpose(evaluate(targets, claim.domain.columns(rows)))


def function_of(expr: Expr) -> Callable[[Floats], Floats]:
    """An expression of at most one variable, as a function of arrays of any shape.

    >>> from relucli.core.expression.parse import parse
    >>> function_of(parse("sin(x)/x"))(np.zeros(2))
    array([1., 1.])
    """
    program = _compile((expr,))
    if not expr.variables:
        return lambda x: np.full(np.shape(x), program.run([])[0])
    return lambda x: program.run([np.array(x, float, ndmin=1)])[0].reshape(np.shape(x))


class _Evaluator:
    """A DAG as a list of steps, each of which appends one value to those before it."""

    def __init__(self, roots: tuple[Expr, ...]) -> None:
        nodes = walk(roots, stop=lambda node: not node.variables)
        inputs = [node for node in nodes if node.op == "var"]
        fixed = [node for node in nodes if not node.variables]
        inner = [node for node in nodes if node.variables and node.args]
        slot = {node: k for k, node in enumerate(inputs + fixed)}
        self.roots, self.names = roots, [node.value for node in inputs]
        self.constants: list[Any] = [np.float64(_careful_value(node, {})) for node in fixed]
        self.steps: list[tuple[Operation, list[int]]] = []
        layers, first = _layers(inner), len(slot)
        for node in inner:
            if node in slot:
                continue
            place, reads = first + len(self.steps), [slot[arg] for arg in node.args]
            if node.op == "sum" and (layer := layers.get(node.args)):
                self.steps.append((_sums(layer), reads))
                self.steps += [(operator.itemgetter(k), [place]) for k in range(len(layer))]
                slot |= {each: place + 1 + k for k, each in enumerate(layer)}
            else:
                self.steps.append((_operation(node), reads))
                slot[node] = place
        self.outputs = [slot[root] for root in roots]
        self.divisors = [slot[n.args[1]] for n in inner if n.op == "div"]
        self.divisors += [slot[n.args[0]] for n in inner if _is_reciprocal_power(n)]
        # A sum has cancelled if it is far smaller than its first term; a logarithm, than 1 too.
        self.cancelling = [
            (
                slot[n],
                slot[n.args[0]],
                *((nearest(n.value[1]), np.inf) if n.op == "sum" else (1, 1)),
            )
            for n in inner
            if n.op == "sum" or (n.op in FUNCTIONS and FUNCTIONS[n.op].logarithmic)
        ]

    def run(self, columns: list[Floats]) -> list[Floats]:
        values = columns + self.constants
        with np.errstate(all="ignore"):
            for operation, slots in self.steps:
                values.append(operation(*[values[k] for k in slots]))
            return [
                self._repair(root, values[k], values) if root.variables else values[k]
                for root, k in zip(self.roots, self.outputs, strict=True)
            ]

    def _repair(self, root: Expr, result: Floats, values: list[Floats]) -> Floats:
        """The result, with the points where floats may have failed redone in Arb."""
        is_reliable = np.isfinite(result)
        if self.divisors and self.cancelling:
            is_reliable &= ~self._has_lost_digits(values)
        if is_reliable.all():
            return result
        result = result.copy()
        result[~is_reliable], missing = math.nan, 0
        for place in np.flatnonzero(~is_reliable):
            point = tuple((name, float(values[k].flat[place])) for k, name in enumerate(self.names))
            if (value := _repaired_value(root, point)) is not None:
                result.flat[place] = value
            elif (missing := missing + 1) == MOST_MISSING_LIMITS:
                break
        return result

    def _has_lost_digits(self, values: list[Floats]) -> Flags:
        """Where something cancels and a divisor is small, as in (1 − cos x)/x² near 0."""
        is_small = reduce(operator.or_, (np.abs(values[k]) < SMALL for k in self.divisors))
        if not is_small.any():
            return is_small
        cancels = (
            abs(values[k]) <= SMALL * np.minimum(abs(w * values[term]), most)
            for k, term, w, most in self.cancelling
        )
        return is_small & reduce(operator.or_, cancels)


def _is_reciprocal_power(node: Expr) -> bool:
    return node.op == "pow" and node.args[1].op == "const" and node.args[1].value < 0


_compile = lru_cache(maxsize=256)(_Evaluator)


def _operation(node: Expr) -> Operation:
    if node.op == "sum":
        return _sum([nearest(weight) for weight in node.value])
    if node.op == "pow" and node.args[1].op == "const" and node.args[1].value in range(2, 9):
        count = int(node.args[1].value)  # numpy's general power is many times slower
        return lambda base, _: reduce(operator.mul, [base] * count)
    if node.op in FUNCTIONS:
        return FUNCTIONS[node.op].floats
    return _ARITHMETIC.get(node.op) or node.value.floats


_ARITHMETIC: dict[str, Operation] = {"mul": operator.mul, "div": np.divide, "pow": np.power}


def _sum(weights: list[float]) -> Operation:
    offset, first, *others = weights

    def add(term: Floats, *terms: Floats) -> Floats:
        total = first * term
        for weight, other in zip(others, terms, strict=True):
            total = total + weight * other
        return total + offset if offset else total

    return add


def _layers(nodes: list[Expr]) -> dict[tuple[Expr, ...], list[Expr]]:
    """The long sums that have their terms in common, as the neurons of a model's layer do."""
    sums = defaultdict(list)
    for node in nodes:
        if node.op == "sum" and len(node.args) >= LONG_SUM:
            sums[node.args].append(node)
    return {terms: layer for terms, layer in sums.items() if len(layer) > 1}


def _sums(layer: list[Expr]) -> Operation:
    """One matrix product, with a row for each sum."""
    weights = np.array([[nearest(weight) for weight in node.value] for node in layer])

    def add(*terms: Floats) -> Floats:
        return np.tensordot(weights, np.broadcast_arrays(1.0, *terms), 1)

    return add


@lru_cache(maxsize=4096)
def _repaired_value(expr: Expr, point: tuple[tuple[str, float], ...]) -> float | None:
    """The same few points come up again and again, such as a corner of the domain at a 0/0."""
    return _careful_value(expr, dict(point))


def _careful_value(expr: Expr, point: Mapping[str, float]) -> float | None:
    """The value in Arb; at a 0/0, the value nearby, or None if it has not settled there."""
    if not all(map(math.isfinite, point.values())):
        return math.nan
    try:
        return _value_near(expr, point, 0)
    except Undefined as trouble:
        if trouble.certain:
            return math.nan
    for direction, steps in itertools.product((1, -1), _NUDGES):
        try:
            far, near = (_value_near(expr, point, direction * 2.0**step) for step in steps)
        except Undefined:
            continue
        if abs(far - near) <= 1e-6 * (1 + abs(near)):
            return near if abs(near) > 1e-9 * abs(far) else 0.0  # it is shrinking to 0
    return None


def _value_near(expr: Expr, point: Mapping[str, float], step: float) -> float:
    for bits in PRECISIONS[1:2] if step else PRECISIONS[:2]:
        with precise(bits):
            box = {n: hull(to_ball(x) + to_ball(step * (abs(x) or 1))) for n, x in point.items()}
            value = bounds_over([expr], box, SLIVER)[0].ball
        if value.rel_accuracy_bits() > 53:
            break
    return float(value) if value.is_finite() else math.nan
