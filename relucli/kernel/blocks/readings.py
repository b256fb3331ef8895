"""Ranges from the steps' readings. A reading is a hint, so one that is used must be verified."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from flint import arb

from relucli.core.arithmetic.balls import bounds_over
from relucli.core.arithmetic.bounds import EVERYTHING, Bounds, Undefined, node_bounds
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, block_value
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, const, var, walk
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.algebra import same_function
from relucli.kernel.blocks.subdivision import MOST_GRID_INPUTS, Boxes

GAIN = 1e-6  # of a range: a reading that cuts off less is not worth verifying


def bounds_of(span: Interval) -> Bounds:
    lo, hi = bounds_over([span.lo, span.hi], {})
    return Bounds(lo.lo, hi.hi)


def input_bounds(domain: Domain) -> dict[Expr, Bounds]:
    return dict(zip(map(var, domain.names), map(bounds_of, domain.spans), strict=True))


class Readings:
    def __init__(self, steps: Sequence[Step], domain: Domain) -> None:
        self.steps, self.domain = steps, domain
        self._used: set[int] = set()
        self._excluded: set[str] = set()  # values for which formal algebra may not hold
        readings = [step.reading for step in steps if step.reading not in (None, step.argument)]
        self._bounds = _ranges([each for each in readings if each], domain)

    def exclude(self, index: int) -> None:
        """Use no reading that rests on this step, which needs a limit or clipping."""
        self._excluded.add(block_value(index).value)

    def argument_range(self, index: int, own: Bounds, refine: bool = False) -> Bounds:
        """The range of a step's argument, given the one that follows from the earlier steps."""
        step = self.steps[index]
        if step.argument.variables & self._excluded:
            self.exclude(index)
            return own
        if step.reading not in self._bounds:
            return own
        bounds = own.meet(self._bounds[step.reading])
        if refine:
            bounds = bounds.meet(
                Bounds(*map(arb, Boxes([step.reading], self.domain).refine().ranges[0]))
            )
        if not bounds.lo <= bounds.hi:
            raise WrongHints("a block's reading is not its argument")
        gain = (bounds.lo - own.lo) + (own.hi - bounds.hi)
        if not (gain > GAIN * (own.hi - own.lo) or (refine and gain > 0)):
            return own
        self._used.add(index)
        return bounds

    def verify(self) -> None:
        used = [self.steps[index] for index in sorted(self._used)]
        steps = [
            Step(const(0), const(0)) if block_value(k).value in self._excluded else step
            for k, step in enumerate(self.steps[: max(self._used, default=-1) + 1])
        ]
        readings = [step.reading for step in used if step.reading]
        if used and not same_function(steps, [step.argument for step in used], readings):
            raise WrongHints("a block's reading is not its argument")


def _ranges(readings: list[Expr], domain: Domain) -> dict[Expr, Bounds]:
    """By intervals, and where an input occurs more than once, on a grid as well."""
    known = input_bounds(domain)
    uses, names = dict.fromkeys(known, 1), set(domain.names)
    readings = [each for each in dict.fromkeys(readings) if each.variables <= names]
    for node in walk(readings, uses.__contains__):
        if node not in uses:
            uses[node] = min(sum(uses[arg] for arg in node.args), MOST_GRID_INPUTS + 1)
            with suppress(Undefined, KeyError):
                known[node] = node_bounds(node, [known[arg] for arg in node.args])
    bounds = {each: known.get(each, EVERYTHING) for each in readings}
    groups = defaultdict(list)
    for each in readings:
        if len(each.variables) < uses[each]:
            groups[each.variables].append(each)
    for group in groups.values():
        for each, ends in zip(group, Boxes(group, domain).ranges, strict=True):
            bounds[each] = bounds[each].meet(Bounds(*map(arb, ends)))
    return bounds
