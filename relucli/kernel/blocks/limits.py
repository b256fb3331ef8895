"""Showing that the inputs at which a term needs a limit, such as sin(t)/t at 0, have no interior.

Then the steps have values, as they are written, on a dense set. Formal algebra holds there, and
continuity carries it to the rest of the domain.

The enclosure of a step's function leaves out only finitely many t. Suppose that its argument were
one of them on an open set. On a smaller one, every abs, relu, min and max keeps to one branch. If
the argument with those branches is analytic in the interior of the domain, it is then that constant
everywhere. So it is enough to find, for each choice of branches, one input where all has a value.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

from flint import arb

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import KINKS, bounds_over, branches_of, exact_form, float_bounds
from relucli.core.arithmetic.bounds import Undefined, hull
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import T
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import Expr, bottom_up, substitute, terms_of, walk
from relucli.errors import BadInput
from relucli.kernel.blocks.rationals import is_whole_power
from relucli.kernel.blocks.subdivision import range_within

MOST_BRANCHES = 256
PROBES = 16  # inputs at which a value is looked for


def has_value(node: Expr, domain: Domain, allow_limits: bool) -> bool:
    """Whether a node is proved to have a value on the domain, given that its arguments have.

    With `allow_limits`, both may leave out a set with no interior.
    """
    if node.op == "div":
        return _is_nonzero(node.args[1], domain, allow_limits)
    if is_whole_power(node):
        return node.args[1].value >= 0 or _is_nonzero(node.args[0], domain, allow_limits)
    if range_within(node, domain)[0] > -math.inf:
        return True
    function = FUNCTIONS.get("log" if node.op == "pow" else node.op)
    if not (allow_limits and function and function.logarithmic):
        return False
    return range_within(node.args[0], domain)[0] >= 0 and _is_nonzero(node.args[0], domain, True)


def _is_nonzero(expr: Expr, domain: Domain, allow_limits: bool) -> bool:
    for factor in walk([expr], lambda node: not _vanishes_only_with_arguments(node)):
        if not _vanishes_only_with_arguments(factor):
            lo, hi = range_within(factor, domain, avoiding=0)
            is_dense = (
                allow_limits and lo <= 0 <= hi and has_value_on_dense_set(1 / T, factor, domain)
            )
            if lo <= 0 <= hi and not is_dense:
                return False
    return True


def _vanishes_only_with_arguments(node: Expr) -> bool:
    if node.op == "sum":
        return len(node.args) == 1 and not node.value[0] and bool(node.value[1])
    return node.op in ("mul", "div", "pow", "abs", "sqrt", "cbrt")


@precise()
def has_value_on_dense_set(function: Expr, argument: Expr, domain: Domain) -> bool:
    """True only if function(T) has a value at T = argument, except on a set with no interior.

    The function must have one at all but finitely many values of the argument.

    >>> from relucli.core.claim.parse import make_domain
    >>> from relucli.core.expression.parse import parse
    >>> [has_value_on_dense_set(1 / T, parse(text), make_domain("-1:1", "xy"))
    ...  for text in ("x^2 + y^2", "max(x, y)", "max(x, y, 0)")]
    [True, True, False]
    """
    return all(
        count < MOST_BRANCHES
        and _is_analytic(branch, domain)
        and _has_value_somewhere(function, branch, domain)
        for count, branch in enumerate(_branches(argument, domain))
    )


def _branches(expr: Expr, domain: Domain) -> Iterator[Expr]:
    """The expression with each kink replaced by a branch, in every way that may occur."""
    waiting = [expr]
    while waiting:
        expr = waiting.pop()
        kink = next((node for node in walk([expr]) if node.op in KINKS and node.variables), None)
        if kink is None:
            yield expr
            continue
        switch, if_below, if_above = branches_of(kink)
        lo, hi = range_within(switch, domain)
        taken = [if_above] if lo >= 0 else [if_below] if hi <= 0 else [if_below, if_above]
        waiting += [substitute([expr], {kink: branch})[0] for branch in taken]


def _is_analytic(expr: Expr, domain: Domain) -> bool:
    """Whether it is proved a quotient of functions that are analytic in the domain's interior."""
    for node in walk([expr]):
        if not node.variables or node.op in ("var", "sum", "mul", "div") or is_whole_power(node):
            continue
        function = FUNCTIONS.get("log" if node.op == "pow" else node.op)
        if not (function and function.series) or function.branches:
            return False
        shown_finite = [node] if function.poles else node.args
        if not all(math.isfinite(sum(range_within(each, domain))) for each in shown_finite):
            return False
        # A root is singular at 0, and any function may be at an end of its domain.
        singular = [end for end in function.domain if math.isfinite(end)]
        for place in [0.0] if function.degree else singular:
            lo, hi = range_within(node.args[0], domain, avoiding=place)
            # An affine argument is constant, or reaches the ends of its range only on the boundary.
            may_touch = _is_affine(node.args[0]) and not lo < place < hi
            if lo <= place <= hi and not may_touch:
                return False
    return True


def _is_affine(expr: Expr) -> bool:
    return all(term.op == "var" or not term.variables for _, term in terms_of(expr)[1])


def _has_value_somewhere(function: Expr, argument: Expr, domain: Domain) -> bool:
    if not argument.variables:  # exactly, since balls cannot tell that sqrt(t − 0.1) is real at 0.1
        with suppress(BadInput):
            bottom_up([function], _checked_constant, {T: argument})
            return True
        return False
    for row in domain.sample(PROBES):
        with suppress(Undefined):
            ends = zip(domain.names, domain.around(row).T.tolist(), strict=True)
            point = {name: hull(*map(arb, each)) for name, each in ends}
            bounds_over([function], {T.value: bounds_over([argument], point)[0]})
            return True
    return False


def _checked_constant(node: Expr, args: list[Expr]) -> Expr:
    """Raises BadInput if it has no value, before a factor 0 can hide that."""
    value = exact_form(node, args)
    float_bounds(value)
    return value
