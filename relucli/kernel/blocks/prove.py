"""The proof by blocks: the hints spell the targets, and the weights follow the hints."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints, Step
from relucli.core.expression.node import Expr
from relucli.core.expression.text import to_text
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Undecided
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.local import LocalWalk, is_small
from relucli.kernel.blocks.steps import BoundedSteps, bound_steps
from relucli.kernel.blocks.subdivision import least_size
from relucli.kernel.blocks.walk import BlockBounds, Walk
from relucli.kernel.rounding import LARGEST_MAGNITUDE, require_moderate, require_short_sums, up
from relucli.kernel.verdict import ErrorBound, Ranges, Verdict, judge

DETAILS = 2


def bound_blocks(network: Network, domain: Domain, hints: Hints, detail: int = 0) -> BlockBounds:
    """Bounds on output − hints.outputs, and on every neuron. Raises Undecided on useless hints.

    More `detail` (0, 1, 2) tightens the rounding bound.
    """
    return _run(Walk, network, domain, hints, detail)[1]


def block_ranges(network: Network, domain: Domain, hints: Hints) -> Ranges:
    """Bounds on every neuron, by both passes. Raises Undecided if neither gives any."""
    found, troubles = [], []
    for kind in _passes(_program(domain, hints), hints, is_relative=False):
        try:
            found.append(_run(kind, network, domain, hints, 0)[1].ranges)
        except Undecided as error:
            troubles.append(error)
    if not found:
        raise troubles[0]
    return reduce(Ranges.meet, found)


def _passes(program: BoundedSteps, hints: Hints, is_relative: bool) -> list[type[Walk]]:
    """The second gains nothing unless a block reads a block, or the tolerance varies."""
    reads = (index for argument in program.arguments for index in argument.weights)
    may_gain = is_relative or max(reads, default=0) >= program.inputs
    return [Walk, LocalWalk] if may_gain and is_small(program, hints) else [Walk]


def _run(
    kind: type[Walk], network: Network, domain: Domain, hints: Hints, detail: int
) -> tuple[Walk, BlockBounds]:
    if any(type(layer) is not Layer for layer in network.layers):
        raise WrongHints("the layers have been rewritten")
    require_short_sums(network, len(hints.blocks))
    require_moderate(network.max_weight, *map(_numbers_of, hints.blocks))
    try:
        walk = kind(network, hints, _program(domain, hints), detail)
        return walk, walk.run()
    except BadInput as error:
        raise WrongHints(str(error)) from None


def _numbers_of(block: Block) -> Floats:
    return np.array([block.offset, block.slope, *(tap for layer in block.taps for tap in layer)])


def _program(domain: Domain, hints: Hints) -> BoundedSteps:
    require_moderate(domain.outer)
    try:
        return bound_steps(tuple(block.step for block in hints.blocks), domain)
    except BadInput as error:
        raise WrongHints(str(error)) from None


def prove_blocks(network: Network, claim: Claim) -> Verdict:
    """Proved, or undecided. A uniform bound also bounds the root mean square."""
    assert claim.hints is not None
    try:
        return _prove(network, claim, claim.hints)
    except Undecided as error:
        return Verdict("undecided", reason=str(error))


def _prove(network: Network, claim: Claim, hints: Hints) -> Verdict:
    program = _program(claim.domain, hints)
    floors: list[float] | None = None
    best, trouble = None, None
    for kind in _passes(program, hints, bool(claim.rel_eps)):
        for detail in range(DETAILS):
            try:
                walk, bounds = _run(kind, network, claim.domain, hints, detail)
            except Undecided as error:
                trouble = trouble or error
                break
            if floors is None:
                floors = _floors_if_equal(program, claim, hints)
            errors = _with_ratios(claim, walk, bounds.errors, floors)
            best = _meet(claim, judge(claim, errors, bounds.ranges), best)
            if best.proved:
                return best
            if not judge(claim, [_at_best(each, kind) for each in errors], None).proved:
                break
    if best is None:
        assert trouble is not None
        raise trouble
    return best


def _floors_if_equal(program: BoundedSteps, claim: Claim, hints: Hints) -> list[float]:
    """Lower bounds on each |target|, if needed. Raises Undecided unless the hints spell them."""
    names, zeros = set(claim.domain.names), [0] * len(claim.targets)
    is_over_inputs = all(target.variables <= names for target in claim.targets)
    if not is_over_inputs or program.differences(hints.outputs, claim.targets) != zeros:
        raise Undecided("the blocks that the file's hints describe do not add up to the target")
    return least_sizes(program.steps, hints.outputs, claim) if claim.rel_eps else []


def least_sizes(steps: Sequence[Step], outputs: Sequence[Expr], claim: Claim) -> list[float]:
    """The lower bound on each |target| that the proof of a relative claim uses."""
    program, floors = bound_steps(tuple(steps), claim.domain), []
    for output, (low, high) in zip(claim.outputs, program.ranges_of(outputs), strict=True):
        least, place = least_size(output.target, claim.domain)
        floors.append(max(least, low, -high))
        if not (floors[-1] or output.eps):
            raise BadInput(
                f"{to_text(output.target, 80)} is zero, or too small to tell from it,"
                f"{place or ' somewhere'}, where a relative tolerance leaves no room; add an "
                "absolute one with --eps"
            )
    return floors


def _with_ratios(
    claim: Claim, walk: Walk, errors: Sequence[ErrorBound], floors: list[float]
) -> list[ErrorBound]:
    errors = list(errors)
    for index, least in enumerate(floors):
        allowed = float(claim.outputs[index].eps) + float(claim.rel_eps) * least
        ratio = up(errors[index].size / allowed) if allowed > 1 / LARGEST_MAGNITUDE else math.inf
        errors[index] = replace(errors[index], ratio=ratio)
        if isinstance(walk, LocalWalk):
            errors[index] = walk.relative(errors[index], index, claim, least)
    return errors


def _meet(claim: Claim, latest: Verdict, earlier: Verdict | None) -> Verdict:
    """The tighter of two proofs, for each output and each neuron."""
    if not (earlier and earlier.ranges and latest.ranges):
        return latest
    errors = []
    for a, b in zip(latest.errors, earlier.errors, strict=True):
        tighter = min(a, b, key=lambda each: each.size if each.ratio is None else each.ratio)
        errors.append(replace(tighter, low=max(a.low, b.low), high=min(a.high, b.high)))
    return judge(claim, errors, latest.ranges.meet(earlier.ranges))


def _at_best(error: ErrorBound, kind: type[Walk]) -> ErrorBound:
    """The best that more detail could do: less rounding, and in the second pass smaller cells."""
    width = error.high - error.low
    gain = min(error.rounding / 2 + width / (40 if kind is LocalWalk else 400), width / 2)
    better = ErrorBound(error.low + gain, error.high - gain)
    return replace(better, ratio=error.ratio and error.ratio * better.size / (error.size or 1))
