"""The proof by blocks: the hints spell the targets, and the weights follow the hints."""

import math
from collections.abc import Sequence
from dataclasses import replace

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
from relucli.kernel.blocks.steps import BoundedSteps, bound_steps
from relucli.kernel.blocks.subdivision import least_size
from relucli.kernel.blocks.walk import BlockBounds, Walk
from relucli.kernel.rounding import LARGEST_MAGNITUDE, require_moderate, require_short_sums, up
from relucli.kernel.verdict import ErrorBound, Verdict, judge

DETAILS = 2


def bound_blocks(network: Network, domain: Domain, hints: Hints, detail: int = 0) -> BlockBounds:
    """Bounds on output − hints.outputs, and on every neuron. Raises Undecided on useless hints.

    More `detail` (0, 1, 2) tightens the rounding bound.
    """
    if any(type(layer) is not Layer for layer in network.layers):
        raise WrongHints("the layers have been rewritten")
    require_short_sums(network, len(hints.blocks))
    require_moderate(domain.outer, network.max_weight, *map(_numbers_of, hints.blocks))
    try:
        return Walk(network, hints, _program(domain, hints), detail).run()
    except BadInput as error:
        raise WrongHints(str(error)) from None


def _numbers_of(block: Block) -> Floats:
    return np.array([block.offset, block.slope, *(tap for layer in block.taps for tap in layer)])


def _program(domain: Domain, hints: Hints) -> BoundedSteps:
    return bound_steps(tuple(block.step for block in hints.blocks), domain)


def prove_blocks(network: Network, claim: Claim) -> Verdict:
    """Proved, or undecided. A uniform bound also bounds the root mean square."""
    assert claim.hints is not None
    try:
        return _prove(network, claim, claim.hints)
    except Undecided as error:
        return Verdict("undecided", reason=str(error))


def _prove(network: Network, claim: Claim, hints: Hints) -> Verdict:
    bounds, program = bound_blocks(network, claim.domain, hints), _program(claim.domain, hints)
    names, zeros = set(claim.domain.names), [0] * len(claim.targets)
    is_over_inputs = all(target.variables <= names for target in claim.targets)
    if not is_over_inputs or program.differences(hints.outputs, claim.targets) != zeros:
        raise Undecided("the blocks that the file's hints describe do not add up to the target")
    floors = least_sizes(program.steps, hints.outputs, claim) if claim.rel_eps else []
    for detail in range(DETAILS):
        bounds = bound_blocks(network, claim.domain, hints, detail) if detail else bounds
        verdict = _judge(claim, bounds, floors)
        at_best = replace(bounds, errors=tuple(map(_with_less_rounding, bounds.errors)))
        if verdict.proved or not _judge(claim, at_best, floors).proved:
            break
    return verdict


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


def _judge(claim: Claim, bounds: BlockBounds, floors: list[float]) -> Verdict:
    errors = list(bounds.errors)
    if claim.rel_eps:
        for index, (output, least) in enumerate(zip(claim.outputs, floors, strict=True)):
            allowed = float(output.eps) + float(claim.rel_eps) * least
            ratio = (
                up(errors[index].size / allowed) if allowed > 1 / LARGEST_MAGNITUDE else math.inf
            )
            errors[index] = replace(errors[index], ratio=ratio)
    return judge(claim, errors, bounds.ranges)


def _with_less_rounding(error: ErrorBound) -> ErrorBound:
    """The best that more detail could do."""
    gain = min(error.rounding / 2 + (error.high - error.low) / 400, (error.high - error.low) / 2)
    return ErrorBound(error.low + gain, error.high - gain)
