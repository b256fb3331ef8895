"""Questions about other people's networks: how far from another network, and how far at worst."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import apply, var
from relucli.core.expression.polyline import LARGEST_VALUE, Polyline
from relucli.core.network import Network
from relucli.kernel.certificate import with_certificate
from relucli.kernel.check import prove
from relucli.kernel.one_input.trace import trace
from relucli.kernel.rounding import above, below
from relucli.kernel.verdict import Verdict, judge
from relucli.kernel.witness import error_reached, try_to_refute, worst_rows

Prover = Callable[[Claim], Verdict]
BRACKET_ROUNDS = 6
BRACKET_WIDTH = 1.01  # the ratio of the two ends that we aim for


def prove_or_refute(network: Network, claim: Claim, reference: Network | None = None) -> Verdict:
    """A thorough `prove`. A `reference` is a ReLU network whose exact function is the targets.

    The reader of foreign graphs is trusted for that, as it is for the targets themselves.
    """
    return _prover(network, claim.domain, reference)(claim)


def _prover(network: Network, domain: Domain, reference: Network | None) -> Prover:
    if reference is None or network.inputs > 1:
        return partial(prove, network, thorough=True)
    return _against_network(network, reference, domain)


def _against_network(network: Network, other: Network, domain: Domain) -> Prover:
    """For claims of one input on `domain`, whose targets are a ReLU network's exact function.

    That function is within a small proved distance of a polyline, which is quick to compare with.
    """
    traced = trace(other, *domain.spans[0].outer, "float64")

    def prover(claim: Claim) -> Verdict:
        assert claim.domain == domain
        if not (np.abs(traced.y) <= LARGEST_VALUE).all():
            verdict = Verdict("undecided", reason="the other model overflows on this domain")
            return try_to_refute(network, claim, verdict)
        distances, x = traced.stray.max(0), var(claim.domain.names[0])
        outputs = tuple(
            replace(output, target=apply(Polyline(traced.x, y), x))
            for output, y in zip(claim.outputs, traced.y.T, strict=True)
        )
        found = prove(network, replace(claim, outputs=outputs, hints=None))
        if not found.errors:
            return try_to_refute(network, claim, found)
        errors = [
            replace(
                error, low=float(below(error.low, s)), high=float(above(error.high, s)), ratio=None
            )
            for error, s in zip(found.errors, distances, strict=True)
        ]
        verdict = judge(claim, errors, found.ranges).with_suspects(found.suspects)
        if verdict.proved:
            return with_certificate(verdict, network, claim)
        return try_to_refute(network, claim, verdict)

    return prover


def bracket(
    network: Network, claim: Claim, reference: Network | None = None
) -> tuple[float, Claim, Verdict]:
    """A proved lower bound on the largest error, and the tightest claim that could be proved.

    Each round tries to prove a tolerance just above the largest error reached so far.
    """
    prover = _prover(network, claim.domain, reference)
    claim, reached, rounding = claim.with_eps(1), 0.0, 0.0
    best = last = Verdict("undecided", reason="no finite bound could be proved")
    tried = 0.0
    for _ in range(BRACKET_ROUNDS):
        for row in worst_rows(network, claim.with_eps(tried or 1), last.suspects)[:2]:
            reached = max(reached, error_reached(network, claim, row))
        eps = max(BRACKET_WIDTH * reached + 1.25 * rounding, 1e-100)
        if not BRACKET_WIDTH * tried < eps < np.inf:  # no progress, or a run overflows
            break
        tried, last = eps, prover(claim.with_eps(eps))
        bound = last.error_bound
        if bound is not None and bound < (best.error_bound or np.inf):
            best = last
        if last.proved:
            break
        rounding = max((e.rounding for e in last.errors if np.isfinite(e.rounding)), default=0.0)
    if best.error_bound is None:
        return reached, claim.with_eps(tried), best
    claim = claim.with_eps(best.error_bound)
    return reached, claim, with_certificate(judge(claim, best.errors, best.ranges), network, claim)
