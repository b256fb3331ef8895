"""The ranges of a program's true arguments and values, for the compiler and the proof alike."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import arb

from relucli.core.arithmetic.arb_tools import precise, to_fraction
from relucli.core.arithmetic.balls import bounds_over
from relucli.core.arithmetic.bounds import EVERYTHING, Bounds, Undefined, hull, node_bounds
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, fold, substitute, var, walk
from relucli.errors import BadInput
from relucli.guess.break_points import subdivided
from relucli.guess.floats import function_of
from relucli.kernel.blocks.lines import LARGEST, Line, WrongHints, line_of
from relucli.kernel.blocks.products import Products
from relucli.kernel.blocks.readings import Readings, bounds_of, input_bounds
from relucli.kernel.blocks.subdivision import refusal
from relucli.kernel.one_input.enclosure import enclose
from relucli.progress import announce

RANGE_SLACK = 2.0**-10  # of a function's range: how much a proved range may overstate it
CELLS = 4096  # on which a function is shown to need no limit


@lru_cache(maxsize=16)
def program_of(steps: tuple[Step, ...], domain: Domain) -> "Program":
    """The steps with their ranges. Raises BadInput if a step is not defined on the domain.

    >>> from relucli.core.expression.node import call
    >>> x, y, unit = var("x"), var("y"), Interval.between(0, 1)
    >>> product = (block_value(0) - block_value(1)) / 4
    >>> steps = Step(T**2, x + y), Step(T**2, x - y), Step(call("sqrt", T), product)
    >>> [span.outer for span in program_of(steps, Domain(("x", "y"), (unit, unit))).spans]
    [(0.0, 2.0), (-1.0, 1.0), (0.0, 1.0)]
    """
    return Program(steps, domain)


class Program:
    """Steps that are proved to be defined on a domain. Values are numbered: inputs, then steps."""

    @precise()
    def __init__(self, steps: Sequence[Step], domain: Domain) -> None:
        self.steps, self.domain, self.inputs = steps, domain, len(domain.names)
        self.arguments: list[Line] = []
        self.spans: list[Interval] = []  # of the arguments
        self.ranges = [span.outer for span in domain.spans]  # of the values
        self.by_limit: list[int] = []  # the steps that may hold a removable 0/0
        self._numbers = {name: index for index, name in enumerate(domain.names)}
        self._bounds = input_bounds(domain)
        self._products, self._readings = Products(steps), Readings(steps, domain)
        for index, step in enumerate(steps):
            announce(f"finding the range of block {index + 1:,} of {len(steps):,}")
            self._add(index, step)
        self._readings.verify()

    def line(self, expr: Expr) -> Line:
        return line_of(expr, self._numbers)

    @precise()
    def range_of(self, expr: Expr) -> tuple[float, float]:
        """Bounds on an affine expression of the values."""
        self.line(expr)
        return self._enclosed(expr, self._products.factored(expr)).floats

    def _add(self, index: int, step: Step) -> None:
        value = block_value(index)
        if step.function.variables - T.variables or value.value in self._numbers:
            raise WrongHints("a block's function has a variable of its own")
        self.arguments.append(self.line(step.argument))
        own = self._enclosed(step.argument, self._products.arguments[index])
        try:
            span = self._span(step.argument, self._readings.tightened(index, own))
            bounds, by_limit = _image(step.function, span)
        except BadInput:
            span, bounds, by_limit = self._second_look(index, step, own)
        if by_limit:
            self._readings.distrust(index)
        self.spans.append(span)
        self.ranges.append(bounds.floats)
        self.by_limit += [index] * by_limit
        self._numbers[value.value], self._bounds[value] = self.inputs + index, bounds

    def _second_look(self, index: int, step: Step, own: Bounds) -> tuple[Interval, Bounds, bool]:
        """The function is not defined on the argument's range, but that may be overstated."""
        try:
            span = self._span(step.argument, self._readings.tightened(index, own, refine=True))
            return span, *_image(step.function, span)
        except BadInput as error:
            [term] = substitute([step.function], {T: step.reading or step.argument})
            is_readable = term.variables and term.variables <= set(self.domain.names)
            raise (is_readable and refusal(term, self.domain)) or error from None

    def _enclosed(self, expr: Expr, factored: Expr) -> Bounds:
        for node in walk([expr, factored], self._bounds.__contains__):
            if node not in self._bounds:
                try:
                    bounds = node_bounds(node, [self._bounds[arg] for arg in node.args])
                except Undefined:  # a constant from a square, such as sqrt(sin(pi))
                    bounds = EVERYTHING
                difference = self._products.differences.get(node)
                if difference and all(name in self._numbers for name in difference.variables):
                    bounds = bounds.meet(fold([difference], node_bounds, self._bounds)[0])
                self._bounds[node] = bounds
        return self._bounds[expr].meet(self._bounds[factored])

    def _span(self, argument: Expr, bounds: Bounds) -> Interval:
        lo, hi = bounds.floats
        if not -LARGEST <= lo <= hi <= LARGEST:
            raise BadInput(f"a term of the target passes {LARGEST:.0e}; try a smaller --domain")
        if lo == hi:  # a span needs room for a cell
            return Interval.between(lo, hi + max(abs(hi), 1) * 2.0**-40)
        if arb(lo) == bounds.lo and arb(hi) == bounds.hi:
            return Interval.between(lo, hi)
        return self._exact_span(argument) or Interval.between(*map(_short, bounds, (lo, hi)))

    def _exact_span(self, argument: Expr) -> Interval | None:
        """The values at two corners of the domain, if the argument reads only inputs."""
        line = self.line(argument)
        reads = [i < self.inputs and abs(w) > line.doubt for i, w in line.weights.items()]
        if not (reads and all(reads)):
            return None
        lows, highs = {}, {}
        for index, weight in line.weights.items():
            name, span = var(self.domain.names[index]), self.domain.spans[index]
            lows[name], highs[name] = (span.lo, span.hi) if weight > 0 else (span.hi, span.lo)
        return Interval(*(substitute([argument], corner)[0] for corner in (lows, highs)))


def _short(end: arb, rounded: float) -> Fraction | float:
    """The end itself, unless it is so small that its fraction would be huge."""
    return to_fraction(end) if abs(rounded) > 1 / LARGEST else rounded


@lru_cache(maxsize=1024)
@precise()
def _image(function: Expr, span: Interval) -> tuple[Bounds, bool]:
    """The range of a function, and whether intervals failed to show that it is defined."""
    try:
        [bounds], by_limit = bounds_over([function], {T.value: bounds_of(span)}), False
    except Undefined:
        bounds, by_limit = EVERYTHING, True
    uses = fold([function], lambda node, args: 1 if node == T else min(sum(args), 2))[0]
    if by_limit or uses > 1:  # intervals are exact only if T is used once
        enclosure = enclose(function, span, _slack(function, span))
        bounds = bounds.meet(hull(*map(arb, enclosure.range)))
    if by_limit:
        x = subdivided(enclosure.edges, max(2, CELLS // len(enclosure.edges)))
        by_limit = not np.isfinite(box_range([function], {T.value: (x[:-1], x[1:])})).all()
    return bounds, by_limit


@np.errstate(all="ignore")
def _slack(function: Expr, span: Interval) -> float:
    """A power of two that is small beside the range of the function."""
    share = np.r_[0, 1, np.arange(1, 64) * (np.sqrt(5) - 1) / 2 % 1]  # no period divides these
    values = function_of(function)(np.array(np.interp(share, [0, 1], span.inner)))
    values = values[np.isfinite(values)]
    extent = max(np.ptp(values), 1e-9 * np.abs(values).max()) if len(values) else 0.0
    return float(np.ldexp(RANGE_SLACK, np.frexp(extent)[1] - 1))
