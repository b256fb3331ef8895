"""Prove a combined network afresh, and find the tolerance that it meets.

Fusing two affine maps rounds their product, so the operands' proofs say nothing about the result.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from relucli.compiler.built import Built
from relucli.compiler.calculus.combine import Combined
from relucli.compiler.papers.limits import LISTED_PIECES
from relucli.compiler.papers.sawtooth import LISTED_HATS
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import LARGEST, SMALLEST
from relucli.core.expression.node import terms_of, walk
from relucli.core.network import Network
from relucli.decimals import rounded_up
from relucli.errors import Undecided, Unmet
from relucli.guess.break_points import is_listable
from relucli.kernel.check import prove
from relucli.kernel.rounding import UNIT_ROUNDOFF
from relucli.kernel.verdict import Verdict
from relucli.progress import announce

DIGITS = 3  # of a tolerance; rounding it up leaves room for another machine's last bits
ROUNDS = 6
NEAR = 1.02  # a tolerance within this factor of its bound is not tightened further
LISTED_TERMS = 32  # listing the pieces of a sum costs the square of its length
SAMPLES = 1024


def reproved(combined: Combined, eps: Fraction | None) -> Built:
    """The claim with this tolerance, or else with the least that we can prove."""
    network = combined.network
    claims = _ways(network, combined.claim)
    if combined.respelled:
        claims.insert(1, combined.respelled)
    if eps is not None:
        for way in claims:
            asked = way.with_eps(eps)
            if (verdict := prove(network, asked)).proved:
                return Built(network, asked, verdict)
    for way in claims:
        built = _tightest(network, way)
        if built.verdict.proved:
            break
    else:
        raise Undecided(f"no bound could be proved for the result: {built.verdict.reason}")
    if eps is not None:
        bound = built.verdict.error_bound
        raise Unmet(
            f"the result is proved to {bound}, not to --eps {float(eps)}; "
            f"try --eps {bound}, or build the operands with smaller tolerances",
            error_bound=bound,
        )
    return built


def _sampled_errors(network: Network, claim: Claim) -> list[float]:
    """A first guess at each output's error, with a little for rounding."""
    rows = claim.domain.sample(SAMPLES, seed=1)
    values = claim.target_values(rows)
    errors = np.nan_to_num(np.abs(network(rows) - values))
    size = np.sqrt(np.mean(errors**2, axis=0)) if claim.norm == "l2" else errors.max(0)
    return (size + 64 * UNIT_ROUNDOFF[network.dtype] * np.nanmax(np.abs(values), axis=0)).tolist()


def _ways(network: Network, claim: Claim) -> list[Claim]:
    """With and without the hints, the more promising first.

    The proof by blocks adds up the blocks' worst errors; listing the pieces sees them cancel.
    """
    bare = replace(claim, hints=None)
    if claim.hints is None:
        return [bare]
    # Several outputs keep their hints, which no later combination could find again.
    is_plain = network.inputs == 1 and (network.outputs == 1 or claim.norm == "l2")
    ops = Counter(node.op for node in walk(claim.targets))
    is_plain = is_plain and not ops["fourier"] and ops["abs"] <= LISTED_HATS
    if (
        is_plain
        and len(terms_of(claim.targets[0])[1]) <= LISTED_TERMS
        and is_listable(network, *claim.domain.spans[0].outer, LISTED_PIECES)
    ):
        return [bare, claim]
    return [claim, bare]


def _tightest(network: Network, claim: Claim) -> Built:
    """How closely a proof works depends on the tolerance, so we prove until the two agree."""
    tolerances = [_tolerance_for(2 * each) for each in _sampled_errors(network, claim)]
    best = None
    for _ in range(ROUNDS):
        announce("proving the result")
        stated = claim.with_eps(tolerances)
        verdict = prove(network, stated)
        bounds = [error.size for error in verdict.errors]
        if not (bounds and all(bound <= LARGEST for bound in bounds)):
            break
        if verdict.proved:
            best = Built(network, stated, _stating(verdict, tolerances))
            if all(
                eps <= max(NEAR * b, SMALLEST) for eps, b in zip(tolerances, bounds, strict=True)
            ):
                break
        margin = 1 if verdict.proved else 1.002
        tolerances = [_tolerance_for(margin * bound) for bound in bounds]
    return best or Built(network, stated, verdict)


def _stating(verdict: Verdict, tolerances: Sequence[float]) -> Verdict:
    """The same verdict, with each bound rounded up to the tolerance that it was proved to meet."""
    pairs = zip(verdict.errors, tolerances, strict=True)
    return replace(verdict, errors=tuple(replace(e, low=-eps, high=eps) for e, eps in pairs))


def _tolerance_for(bound: float) -> float:
    return min(max(rounded_up(bound, DIGITS), SMALLEST), LARGEST)
