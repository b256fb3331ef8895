"""High frequencies by exact folds: cos θ = ±cos u, with u in [0, π] a zigzag of θ.

For an integer m, cos|θ − mπ| = (−1)ᵐ cos θ. A fold of radix r maps [0, rmπ] onto [0, mπ] with r − 1
ReLUs, by nested absolute values; for radix 3 or 4 it is ||u − 2mπ| − mπ|. So cos(a·x) costs the
neurons of one half wave and about 2·log2(a) more (Elbrächter et al. 2021, there with radix 2).
"""

import math

from relucli.compiler.forms import Forms
from relucli.expression.node import PI, Expr, call
from relucli.expression.ridges import T, offset_of

HAIR = 1e-9  # of a half wave: a range that ends at a multiple of π needs no further cell


def radices(cells: int, radix: int) -> list[int]:
    """The cheapest radices of at most `radix` whose product is at least `cells`.

    >>> radices(100, 2), radices(100, 3), radices(100, 64)
    ([2, 2, 2, 2, 2, 2, 2], [2, 2, 3, 3, 3], [10, 10])
    """
    stages = next(count for count in range(cells.bit_length() + 1) if radix**count >= cells)
    plan = [radix] * stages
    while plan:  # lower the largest, while that is enough
        lower = sorted([*plan[:-1], plan[-1] - 1])
        if math.prod(lower) < cells:
            break
        plan = lower
    return plan


def folded_cosine(forms: Forms, angle: Expr, radix: int) -> Expr:
    """The form of cos(angle), for a noted form."""
    lo, hi = (end / math.pi for end in forms.span(angle))
    first = math.floor(lo + HAIR)
    plan = radices(max(math.ceil(hi - HAIR) - first, 1), radix)
    angle, turns = angle - first * PI, first
    for stage, cells in enumerate(plan):
        cell = math.prod(plan[stage + 1 :])
        ridge, scale = forms.direction(angle)
        zigzag = scale * T + offset_of(angle)
        for power in reversed(range((cells - 1).bit_length())):
            zigzag = call("abs", zigzag - (cell << power) * PI)
            turns += cell << power
        angle = forms.applied(zigzag, ridge, sealed=True)
    function, ridge = forms.split(angle)
    return (-1) ** (turns % 2) * forms.applied(call("cos", function), ridge)
