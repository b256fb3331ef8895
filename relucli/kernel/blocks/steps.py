"""A program of steps, proved to have values on a domain, with the range of each of them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from types import MappingProxyType

import numpy as np
from flint import arb

from relucli.arrays import subdivide
from relucli.core.arithmetic.arb_tools import precise, to_fraction
from relucli.core.arithmetic.balls import bounds_over
from relucli.core.arithmetic.bounds import EVERYTHING, Bounds, Undefined, hull, node_bounds
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import MOST_JOINT_VALUES, Step, T, block_value
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, bottom_up, const, substitute, var, walk
from relucli.core.expression.text import to_text
from relucli.errors import BadInput
from relucli.guess.slack import slack_for_range
from relucli.kernel.blocks.affine import Affine, WrongHints, affine_of
from relucli.kernel.blocks.algebra import constant_differences
from relucli.kernel.blocks.clipping import inner_range, may_need_clipping
from relucli.kernel.blocks.layered import argument_bounds
from relucli.kernel.blocks.limits import has_value_on_dense_set
from relucli.kernel.blocks.products import Products
from relucli.kernel.blocks.readings import Readings, bounds_of, input_bounds
from relucli.kernel.blocks.subdivision import no_value_refusal, refined_range, refusal
from relucli.kernel.one_input.enclosure import enclose
from relucli.kernel.rounding import LARGEST_MAGNITUDE
from relucli.progress import announce

CELLS = 4096  # on which a function is shown to need no limit


@dataclass(frozen=True, eq=False)
class BoundedSteps:
    """Only `bound_steps` makes one. Its values are numbered: the inputs, then the steps.

    Every step has a value as it is written, except on a set with no interior and, if `is_clipped`,
    beside an end of the domain that is no float. The compiler and the proof share this object, so
    nothing in it can be changed.
    """

    steps: tuple[Step, ...]
    domain: Domain
    arguments: tuple[Affine, ...]  # for a joint step, the sum of the values that it reads
    spans: tuple[Interval, ...]  # of the arguments
    ranges: tuple[tuple[float, float], ...]  # of the values
    by_limit: frozenset[int]  # the steps that may need a limit or clipping
    is_clipped: bool
    _numbers: Mapping[str, int]
    _bounds: Mapping[Expr, Bounds]

    @property
    def inputs(self) -> int:
        return len(self.domain.names)

    def affine(self, expr: Expr) -> Affine:
        return affine_of(expr, self._numbers)

    def box_of(self, steps: Sequence[Step]) -> tuple[list[int], Domain]:
        """The values that some joint steps read, and the box of their ranges."""
        return _box_of(steps, self._numbers, self.ranges)

    @precise()
    def ranges_of(self, outputs: Sequence[Expr]) -> list[tuple[float, float]]:
        """Bounds on affine expressions of the values."""
        products, known = Products(self.steps), dict(self._bounds)
        for output in outputs:
            self.affine(output)  # raises unless it is one
        return [_enclose(each, products.factor(each), products, known).floats for each in outputs]

    def differences(
        self, outputs: Sequence[Expr], targets: Sequence[Expr]
    ) -> list[Fraction] | None:
        """output − target for each, if all are proved to be rational constants."""
        return _differences(self, outputs, targets)


@lru_cache(maxsize=16)
@precise()
def bound_steps(steps: tuple[Step, ...], domain: Domain) -> BoundedSteps:
    """The steps with their ranges. Raises BadInput if a step is not proved to have a value.

    >>> from relucli.core.expression.node import call
    >>> x, y, unit = var("x"), var("y"), Interval.between(0, 1)
    >>> product = (block_value(0) - block_value(1)) / 4
    >>> steps = Step(T**2, x + y), Step(T**2, x - y), Step(call("sqrt", T), product)
    >>> [span.outer for span in bound_steps(steps, Domain(("x", "y"), (unit, unit))).spans]
    [(0.0, 2.0), (-1.0, 1.0), (0.0, 1.0)]
    """
    found = _Analysis(steps, domain)
    for index, step in enumerate(steps):
        announce(f"finding the range of block {index + 1:,} of {len(steps):,}")
        found.add(index, step)
    found.readings.verify()
    return BoundedSteps(
        steps,
        domain,
        tuple(found.arguments),
        tuple(found.spans),
        tuple(found.ranges),
        frozenset(found.by_limit),
        found.is_clipped,
        MappingProxyType(found.numbers),
        MappingProxyType(found.bounds),
    )


class _Analysis:
    """A `BoundedSteps` so far. Each step is examined with what is proved of those before it."""

    def __init__(self, steps: Sequence[Step], domain: Domain) -> None:
        self.steps, self.domain, self.inputs = steps, domain, len(domain.names)
        self.arguments: list[Affine] = []
        self.spans: list[Interval] = []
        self.ranges = [span.outer for span in domain.spans]
        self.by_limit: set[int] = set()
        self.is_clipped = False
        self.numbers = {name: index for index, name in enumerate(domain.names)}
        self.bounds = input_bounds(domain)
        self.products, self.readings = Products(steps), Readings(steps, domain)
        self.substituted = argument_bounds(steps, domain)

    def add(self, index: int, step: Step) -> None:
        value = block_value(index)
        if step.function.variables - T.variables or value.value in self.numbers:
            raise WrongHints("a block's function has a variable of its own")
        if step.is_joint:
            return self._add_joint(index, step)
        self.arguments.append(affine_of(step.argument, self.numbers))
        own = _enclose(step.argument, self.products.arguments[index], self.products, self.bounds)
        own = own.meet(self.substituted[index])
        try:
            span = self._span(step.argument, self.readings.argument_range(index, own))
            bounds, by_limit = _image(step.function, span)
        except BadInput:
            span, bounds, by_limit = self._on_refined_range(index, step, own)
        if by_limit:
            self._require_no_interior(index, step, span)
            self.readings.exclude(index)
            self.by_limit.add(index)
        return self._record(index, span, bounds)

    def _add_joint(self, index: int, step: Step) -> None:
        """Intervals must show that it has a value on the whole box, so it needs no limit."""
        if step.function != T or step.reading:
            raise WrongHints("a joint step has a function or a reading")
        values, box = _box_of([step], self.numbers, self.ranges)
        self.arguments.append(Affine(MappingProxyType(dict.fromkeys(values, 1.0)), 0.0, 0.0))
        lo, hi = refined_range(step.argument, box)
        if not -LARGEST_MAGNITUDE <= lo <= hi <= LARGEST_MAGNITUDE:
            raise WrongHints("a joint step is not proved to have a value")
        # With no reading the range stays, but a step that rests on a limit is noted.
        bounds = self.readings.argument_range(index, Bounds(arb(lo), arb(hi)))
        self._record(index, self._span(step.argument, bounds), bounds)

    def _record(self, index: int, span: Interval, bounds: Bounds) -> None:
        value = block_value(index)
        self.spans.append(span)
        self.ranges.append(bounds.floats)
        self.numbers[value.value], self.bounds[value] = self.inputs + index, bounds

    def _on_refined_range(
        self, index: int, step: Step, own: Bounds
    ) -> tuple[Interval, Bounds, bool]:
        """The function is not defined on the argument's range, but that may be too wide."""
        try:
            span = self._span(step.argument, self.readings.argument_range(index, own, refine=True))
            return span, *_image(step.function, span)
        except BadInput as error:
            [term] = substitute([step.function], {T: step.reading or step.argument})
            is_readable = term.variables and term.variables <= set(self.domain.names)
            raise (is_readable and refusal(term, self.domain)) or error from None

    def _require_no_interior(self, index: int, step: Step, span: Interval) -> None:
        """Raises BadInput unless the inputs that need a limit or clipping are proved to be few."""
        function, domain = step.function, self.domain
        may_clip, may_divide = may_need_clipping(function, span, span), _may_divide(function, span)
        if not (may_clip or may_divide):
            return
        argument = self._over_inputs(index)
        if may_clip:
            inner = inner_range(argument, domain)
            may_clip = not inner or may_need_clipping(function, span, inner)
            self.is_clipped |= any(each.inner != each.outer for each in domain.spans)
        if may_clip or (may_divide and not has_value_on_dense_set(function, argument, domain)):
            [term] = substitute([function], {T: argument})
            raise no_value_refusal([term], domain) or BadInput(
                f"{to_text(term, 80)} is not proved to have a value on all but isolated points and "
                "surfaces; "
                + ("write a root as sqrt(max(..., 0)), or " if may_clip else "")
                + "choose a --domain on which it has a value everywhere"
            )

    def _over_inputs(self, index: int) -> Expr:
        """A step's argument as an expression of the inputs. Only earlier steps are relied on."""
        step = self.steps[index]
        if step.reading and step.reading.variables <= set(self.domain.names):
            earlier = self.steps[:index]
            if _differences(self, [step.argument], [step.reading], earlier) == [0]:
                return step.reading
        values: dict[Expr, Expr] = {}
        for k in _steps_read(self.steps[:index], step.argument):
            [argument] = substitute([self.products.arguments[k]], values)
            [values[block_value(k)]] = substitute([self.steps[k].function], {T: argument})
        return substitute([self.products.arguments[index]], values)[0]

    def _span(self, argument: Expr, bounds: Bounds) -> Interval:
        lo, hi = bounds.floats
        if not -LARGEST_MAGNITUDE <= lo <= hi <= LARGEST_MAGNITUDE:
            raise BadInput(
                f"a term of the target passes {LARGEST_MAGNITUDE:.0e}; try a smaller --domain"
            )
        if lo == hi:  # a span must hold at least one cell
            return Interval.between(lo, hi + max(abs(hi), 1) * 2.0**-40)
        if arb(lo) == bounds.lo and arb(hi) == bounds.hi:
            return Interval.between(lo, hi)
        return self._exact_span(argument) or Interval.between(*map(_short_end, bounds, (lo, hi)))

    def _exact_span(self, argument: Expr) -> Interval | None:
        """The values at two corners of the domain, if the argument reads only inputs."""
        line = affine_of(argument, self.numbers)
        reads = [i < self.inputs and abs(w) > line.radius for i, w in line.weights.items()]
        if not (reads and all(reads)):
            return None
        lows, highs = {}, {}
        for index, weight in line.weights.items():
            name, span = var(self.domain.names[index]), self.domain.spans[index]
            lows[name], highs[name] = (span.lo, span.hi) if weight > 0 else (span.hi, span.lo)
        return Interval(*(substitute([argument], corner)[0] for corner in (lows, highs)))


def _box_of(
    steps: Sequence[Step], numbers: Mapping[str, int], ranges: Sequence[tuple[float, float]]
) -> tuple[list[int], Domain]:
    read = frozenset().union(*(step.argument.variables for step in steps))
    if len(read) > MOST_JOINT_VALUES or not all(name in numbers for name in read):
        raise WrongHints("a joint block reads too many values, or one before it is computed")
    names = tuple(sorted(read, key=numbers.__getitem__))
    values = [numbers[name] for name in names]
    return values, Domain(names, tuple(Interval.between(*ranges[value]) for value in values))


def _differences(
    program: BoundedSteps | _Analysis,
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    steps: Sequence[Step] | None = None,
) -> list[Fraction] | None:
    """By all of the program's steps, or by these first ones.

    An identity on a dense set holds everywhere, by continuity. That argument does not reach past a
    jump, or to inputs where a root is clipped. With either, each output is compared by itself, and
    the steps that it reads must have values as written wherever its own target has one.
    """
    steps = program.steps if steps is None else steps
    nodes = walk([*targets, *(step.argument if step.is_joint else step.function for step in steps)])
    is_continuous = not (program.is_clipped or any(map(_jumps, nodes)))
    if is_continuous or not program.by_limit:
        return constant_differences(steps, outputs, targets, (), program.domain, is_continuous)
    differences = []
    for output, target in zip(outputs, targets, strict=True):
        read = set(_steps_read(steps, output))
        own = [step if k in read else Step(const(0), const(0)) for k, step in enumerate(steps)]
        differences += (
            constant_differences(own, [output], [target], program.by_limit, program.domain) or []
        )
    return differences if len(differences) == len(targets) else None


def _jumps(node: Expr) -> bool:
    return node.op in FUNCTIONS and FUNCTIONS[node.op].jumps


def _steps_read(steps: Sequence[Step], expr: Expr) -> list[int]:
    """The steps that an expression reads, directly or through others, in order."""
    names, read = set(expr.variables), []
    for k in reversed(range(len(steps))):
        if block_value(k).value in names:
            names |= steps[k].argument.variables
            read.append(k)
    return read[::-1]


def _enclose(expr: Expr, factored: Expr, products: Products, known: dict[Expr, Bounds]) -> Bounds:
    """Bounds from both spellings. `known` has those of the values, and gains those of each node."""
    for node in walk([expr, factored], known.__contains__):
        if node not in known:
            try:
                bounds = node_bounds(node, [known[arg] for arg in node.args])
            except Undefined:  # a constant from a square, such as sqrt(sin(pi))
                bounds = EVERYTHING
            difference = products.differences.get(node)
            if difference and all(var(name) in known for name in difference.variables):
                bounds = bounds.meet(bottom_up([difference], node_bounds, known)[0])
            known[node] = bounds
    return known[expr].meet(known[factored])


def _short_end(end: arb, rounded: float) -> Fraction | float:
    """The end itself, unless it is so small that its fraction would be huge."""
    return to_fraction(end) if abs(rounded) > 1 / LARGEST_MAGNITUDE else rounded


@lru_cache(maxsize=1024)
@precise()
def _image(function: Expr, span: Interval) -> tuple[Bounds, bool]:
    """The range of a function, and whether intervals failed to show that it is defined."""
    try:
        [bounds], by_limit = bounds_over([function], {T.value: bounds_of(span)}), False
    except Undefined:
        bounds, by_limit = EVERYTHING, True
    uses = bottom_up([function], lambda node, args: 1 if node == T else min(sum(args), 2))[0]
    if by_limit or uses > 1:  # intervals are exact only if T is used once
        enclosure = enclose(function, span, slack_for_range(function, *span.inner))
        bounds = bounds.meet(hull(*map(arb, enclosure.range)))
    if by_limit:
        x = subdivide(enclosure.edges, max(2, CELLS // len(enclosure.edges)))
        by_limit = not np.isfinite(box_range([function], {T.value: (x[:-1], x[1:])})).all()
    return bounds, by_limit


def _may_divide(function: Expr, span: Interval) -> bool:
    """Whether a divisor may be 0. If not, only roots are at stake, and they need no limit:

    a continuous radicand that is non-negative at all but finitely many t is so at every t.
    """
    with suppress(Undefined):
        bounds_over([function], {T.value: bounds_of(span)}, sliver=math.inf)
        return any(map(_jumps, walk([function])))
    return True
