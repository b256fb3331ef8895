"""Piecewise targets, respelled so that no block has to jump where the target does not.

If f is F where u >= c and G elsewhere, and F = G at u = c, then

    f = F(max(u, c)) + G(min(u, c)) − F(c).

Here u is an input or another term, and c is the rest of the condition. Everything is judged on
samples: the proof compares the result with the target, case by case.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.jumps import LARGEST_JUMP, jump_refusal
from relucli.core.arithmetic.ranges import box_range
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import (
    Expr,
    bottom_up,
    call,
    linear,
    rebuild,
    substitute,
    terms_of,
    var,
    walk,
)
from relucli.core.expression.piecewise import (
    guard_argument,
    is_stair,
    restricted_argument,
    stairs_of,
    with_levels,
)
from relucli.guess.floats import evaluate
from relucli.guess.ridges import Ridges
from relucli.kernel import on_domain

SAMPLES = 256
BISECTIONS = 60


def continuous_targets(claim: Claim) -> Sequence[Expr]:
    """Raises BadInput where a target is seen to jump by more than its tolerance allows."""
    if not stairs_of(claim.targets):
        return claim.targets
    for output in claim.outputs:
        _require_small_jumps(output.target, claim, claim.reach * float(output.eps))
    return [_respell(target, claim.domain) for target in claim.targets]


@np.errstate(all="ignore")
def _require_small_jumps(target: Expr, claim: Claim, eps: float) -> None:
    domain = claim.domain

    def at(expr: Expr, rows: Floats) -> Floats:
        return evaluate([expr], domain.columns(rows))[0]

    rows = np.r_[domain.sample(SAMPLES), domain.inner]
    for stair in stairs_of([target]):
        order = np.argsort(at(stair.args[0], rows), kind="stable")
        below, above = rows[np.tile(order[0], len(order))], rows[order]
        level = at(stair, above)
        is_crossed = level > at(stair, below)
        below, above, level = below[is_crossed], above[is_crossed], level[is_crossed]
        # Close enough for a steep root, and far enough apart for rounding not to mix the sides.
        for _ in range(BISECTIONS):
            middle = below / 2 + above / 2
            is_reached = (at(stair, middle) >= level)[:, None]
            below, above = np.where(is_reached, below, middle), np.where(is_reached, middle, above)
        start = rows[order[0]]
        ends = below + 2.0**-40 * (start - below), above - 2.0**-40 * (start - above)
        left, right = (at(target, np.clip(end, *domain.inner)) for end in ends)
        allowed = eps + float(claim.rel_eps) * np.maximum(np.abs(left), np.abs(right))
        sizes = np.nan_to_num(np.abs(right - left), posinf=0)
        if np.any(sizes > LARGEST_JUMP * allowed):
            k = np.argmax(np.where(sizes > LARGEST_JUMP * allowed, sizes, 0))
            point = zip(domain.names, np.round(above[k], 14), strict=True)
            place = ", ".join(f"{name} = {x:z.6g}" for name, x in point if name in target.variables)
            raise jump_refusal(place, sizes[k])


@lru_cache(maxsize=64)
def _respell(target: Expr, domain: Domain) -> Expr:
    [target] = substitute([on_domain(target, domain)], {})  # this drops the terms that are times 0
    blocks: set[Expr] = set()  # continuous functions of one ridge, which may keep their steps

    def visit(node: Expr, args: Sequence[Expr]) -> Expr:
        node = respelled = rebuild(node, args)
        for stair in filter(is_stair, walk([node], blocks.__contains__)):
            respelled = _without_step(respelled, stair, domain)
        if respelled == node or not _is_of_one_ridge(node):
            return respelled
        if not stairs_of([respelled]):
            blocks.add(node)
        return node

    [target] = bottom_up([target], visit)
    return bottom_up([target], lambda node, args: _without_guard(rebuild(node, args), domain))[0]


def _is_of_one_ridge(expr: Expr) -> bool:
    """Whether every operation on a stair, other than a sum, can be a part of that stair's block."""
    ridges = Ridges()

    def form(node: Expr, args: list[Expr | None]) -> Expr | None:
        operands = [arg for arg in args if arg]
        if len(operands) < len(args):
            return None
        if node.op == "sum" or not args:
            return rebuild(node, operands)
        joined = ridges.join_on_ridge(node, operands)
        return joined or (None if stairs_of([node]) else var("*" + node.digest.hex()))

    return bottom_up([expr], form)[0] is not None


def _without_guard(node: Expr, domain: Domain) -> Expr:
    """A branch of `where` as it was typed, if it has a value everywhere and is not one block."""
    k = restricted_argument(node)
    if k is None or not stairs_of([node.args[k]]) or _is_of_one_ridge(node):
        return node
    whole = domain.columns(domain.outer)
    for test, typed in (term.args for _, term in terms_of(node.args[k])[1] if term.op == "mul"):
        plain = rebuild(node, [*node.args[:k], typed, *node.args[k + 1 :]])
        is_guard = guard_argument(node, test, typed) == node.args[k]
        if is_guard and np.isfinite(box_range([plain], whole)).all():
            return plain
    return node


def _without_step(node: Expr, stair: Expr, domain: Domain) -> Expr:
    """The node without this step and its opposite, if the terms that have them are continuous."""
    switch, opposite = stair.args[0], call("step", -stair.args[0])
    if stair.op != "step" or stairs_of([switch]):
        return node
    part = linear(each for each in terms_of(node)[1] if {stair, opposite} & {*walk([each[1]])})
    above, below = (_with_steps(part, {stair: k, opposite: 1 - k}) for k in (1, 0))
    columns = domain.columns(domain.sample(SAMPLES))
    for weight, u in terms_of(switch)[1]:
        c = u - switch / weight
        if not u.variables or u in walk([c]):
            continue
        seams = substitute([above, below, _with_steps(part, {stair: 1, opposite: 1})], {u: c})
        first, *others = evaluate(seams, columns)
        size = np.nanmax(np.abs([first, *evaluate([part], columns)]), initial=0)
        is_known = np.isfinite(first + sum(others))
        if is_known.any() and np.all(np.abs(others - first)[:, is_known] <= 1e-12 * size):
            sides = zip((above, below), ("max", "min")[:: 1 if weight > 0 else -1], strict=True)
            clamped = [substitute([side], {u: call(op, u, c)})[0] for side, op in sides]
            seam = min(seams[:2], key=lambda each: (each not in clamped, len(walk([each]))))
            return node - part + clamped[0] + clamped[1] - seam
    return node


def _with_steps(expr: Expr, levels: dict[Expr, int]) -> Expr:
    def level_of(stair: Expr) -> int | None:
        is_combined = stair.op == "step" and stair.args[0].op == "const"
        return int(stair.args[0].value >= 0) if is_combined else levels.get(stair)

    return substitute([with_levels(expr, level_of)], {})[0]
