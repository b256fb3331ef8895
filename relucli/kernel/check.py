"""Choosing the tier that proves a claim. It reads the weights and the claim, and trusts no hint."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import walk
from relucli.core.network import Network
from relucli.errors import BadInput, Undecided
from relucli.guess.break_points import is_listable, is_wide_and_deep
from relucli.kernel.certificate import with_certificate
from relucli.kernel.one_input.prove import prove_one_input
from relucli.kernel.rounding import require_short_sums
from relucli.kernel.verdict import Ranges, Verdict

THOROUGH_EFFORT = 1.25  # the margin is for another machine, whose last bits give other cuts
QUICK_PIECES = 2**15  # more are not listed merely to tighten the ranges that the blocks give
QUICK_TERMS = 4200  # a larger target of one input is slow to enclose, so matching is tried first


def prove(network: Network, claim: Claim, *, thorough: bool = False, effort: float = 1) -> Verdict:
    """Proved, with a certificate, or undecided with the best bound found.

    A `thorough` check does not give up with the hints: it looks for a witness, which refutes, and
    then for a proof that needs no hints. An `effort` below 1 cuts the budget of branch and bound.
    A thorough check has more than any other, so `verify` proves whatever was proved before.
    """
    if (network.inputs, network.outputs) != (len(claim.domain.names), len(claim.outputs)):
        raise BadInput(
            f"the network has {network.inputs} input(s) and {network.outputs} output(s), but the "
            f"claim has {len(claim.domain.names)} and {len(claim.outputs)}"
        )
    if thorough and network.inputs > 1:  # with one input, the enclosure of the target refuses it
        from relucli.kernel.blocks.subdivision import no_value_refusal

        if refusal := no_value_refusal(claim.targets, claim.domain):
            raise refusal
    best = None
    for verdict in _verdicts(network, claim, THOROUGH_EFFORT if thorough else min(effort, 1)):
        if verdict.proved:
            return with_certificate(verdict, network, claim)
        if thorough:
            from relucli.kernel.witness import try_to_refute

            verdict = try_to_refute(network, claim, verdict)
        if verdict.status != "undecided" or not thorough:
            return verdict
        best = verdict if best is None or _is_tighter(verdict, best) else best
    assert best is not None
    return best


def _is_tighter(verdict: Verdict, other: Verdict) -> bool:
    mine, theirs = verdict.error_bound, other.error_bound
    return mine is not None and not (theirs is not None and theirs <= mine)


def _verdicts(network: Network, claim: Claim, effort: float) -> Iterator[Verdict]:
    """With the hints, and then without."""
    for each in [claim, replace(claim, hints=None)] if claim.hints else [claim]:
        try:
            yield _verdict(network, each, effort)
        except Undecided as error:
            yield Verdict("undecided", reason=str(error))


def _verdict(network: Network, claim: Claim, effort: float) -> Verdict:
    require_short_sums(network)
    if claim.clamp:
        from relucli.kernel.clamp import saturates

        if not saturates(network, claim.domain):
            raise Undecided("the first two layers are not proved to clamp inputs to the domain")
    if claim.hints:
        from relucli.kernel.blocks.prove import prove_blocks
        from relucli.kernel.fourier.prove import has_waves, prove_fourier

        return (prove_fourier if has_waves(claim) else prove_blocks)(network, claim)
    if network.inputs == 1 and sum(len(node.args) for node in walk(claim.targets)) <= QUICK_TERMS:
        return prove_one_input(network, claim)
    from relucli.kernel.boxes.prove import prove_boxes
    from relucli.kernel.matching import prove_by_matching

    if matched := prove_by_matching(network, claim):
        return matched
    if network.inputs == 1:
        return prove_one_input(network, claim)
    return prove_boxes(network, claim, effort)


def neuron_ranges(model: Model, domain: Domain | None = None) -> Ranges:
    """The tightest ranges that we can prove, on `domain` or else on the claim's."""
    from relucli.kernel.boxes.prove import network_ranges

    network, claim = model.network, model.claim
    if domain is None:
        assert claim is not None
        domain = claim.domain
    by_blocks = None
    if claim and claim.hints:
        from relucli.kernel.blocks.prove import block_ranges

        with suppress(Undecided):
            by_blocks = block_ranges(network, domain, claim.hints)
    if by_blocks is None:
        return network_ranges(network, domain)
    if network.inputs == 1 and (
        is_wide_and_deep(network) or not is_listable(network, *domain.spans[0].outer, QUICK_PIECES)
    ):
        return by_blocks
    return network_ranges(network, domain).meet(by_blocks)
