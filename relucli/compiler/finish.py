"""From a draft to the network that is stored: clamp, limit the weights, round, and prove."""

from dataclasses import replace
from typing import Any

import numpy as np

from relucli.compiler.derivation.hinted import derivation_or_default
from relucli.compiler.derivation.rules import with_clamp_and_amplifier
from relucli.compiler.draft import Built, Draft
from relucli.compiler.layout.clamp import CLAMP_DEPTH, with_clamp
from relucli.compiler.request import Request
from relucli.compiler.theorem import check_theorem
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import LARGEST, SMALLEST
from relucli.core.network import Layer, Network
from relucli.decimals import rounded_up
from relucli.errors import Shortfall
from relucli.guess.floats import target_values
from relucli.kernel import UNIT_ROUNDOFF, Verdict, prove
from relucli.options import Options
from relucli.progress import announce

# For a request that leaves the tolerance to the proof.
DIGITS = 3  # of that tolerance; rounding it up allows for another machine's last bits
MOST_PROOFS = 6
NEAR = 1.02  # a tolerance within this factor of its bound is not tightened further
SAMPLES = 1024


def options_after_clamp(request: Request) -> Options:
    """The options, with the depth that --clamp leaves for the rest of the network."""
    options = request.options
    if not request.claim.clamp or options.max_depth is None:
        return options
    if options.max_depth < CLAMP_DEPTH:
        raise Shortfall(f"--clamp alone takes {CLAMP_DEPTH} layers")
    return replace(options, max_depth=options.max_depth - CLAMP_DEPTH)


def finish_and_prove(draft: Draft, request: Request, dtype: str) -> Built:
    """The verdict may be "undecided". Raises Shortfall if the result is past the size limits."""
    claim = replace(draft.claim or request.claim, hints=draft.hints, method=draft.method)

    def finish(network: Network, side: str) -> Built:
        return _finish(network, draft, replace(claim, side=side), request.options, dtype)

    def check(built: Built) -> Built:
        if built.claim.estimated or not built.claim.outputs:
            return built
        if request.finds_tolerance:
            return _with_least_tolerance(built)
        return replace(built, verdict=prove(built.network, built.claim, effort=draft.proof_effort))

    if claim.side == "both" or draft.is_in_band:
        return check(finish(draft.network, claim.side))
    # A draft's error may be centred anywhere: measure it, then move it to the side that is asked.
    # A relative error has no one shift, so a method may have put it there already.
    first = check(finish(draft.network, claim.side if claim.rel_eps else "both"))
    if not (first.verdict and first.verdict.errors) or (first.is_accepted and claim.rel_eps):
        return first
    shift = _shift_into_band(replace(first.claim, side=claim.side), first.verdict, dtype)
    last = draft.network.layers[-1]
    moved = Layer(last.weight, last.bias + np.nan_to_num(shift, posinf=0, neginf=0))
    return check(finish(Network((*draft.network.hidden, moved)), claim.side))


def _finish(network: Network, draft: Draft, claim: Claim, options: Options, dtype: str) -> Built:
    facts = dict(draft.facts)
    body = derivation_or_default(draft.derivation, network, draft.hints)
    lead = CLAMP_DEPTH if claim.clamp and not draft.is_clamped else 0
    if lead:
        network = with_clamp(network, claim.domain.inner, dtype)
        claim = replace(claim, hints=claim.hints and claim.hints.shifted(CLAMP_DEPTH))
        if "theorem" in facts:
            facts["theorem"] = _clamped_theorem(facts["theorem"], network.inputs)
    if not options.admits(network.width, network.depth):
        shape = (network.width, network.depth)
        raise Shortfall(f"the {draft.method} network does not fit the size limits", shape=shape)
    if options.max_weight is not None:
        from relucli.compiler.weights import bounded_theorem, limit_weights

        facts["theorem"] = bounded_theorem(network, facts.get("theorem"), options)
        network, hints = limit_weights(network, claim, options)
        claim = replace(claim, hints=hints)
    network = network.astype(dtype)
    derivation = with_clamp_and_amplifier(body, network, lead)
    return Built(network, claim, None, check_theorem(facts, network, options), draft, derivation)


def _clamped_theorem(theorem: dict[str, Any], inputs: int) -> dict[str, Any]:
    """The clamp's weights depend on the domain, so the theorem no longer bounds or counts them."""
    kept = {key: value for key, value in theorem.items() if key not in ("max_weight", "params")}
    return kept | {"width": max(theorem["width"], inputs), "depth": theorem["depth"] + CLAMP_DEPTH}


def _shift_into_band(claim: Claim, verdict: Verdict, dtype: str) -> list[float]:
    """What to add to each output so that its error is on the right side, with a margin."""
    shifts = []
    for index, (output, error) in enumerate(zip(claim.outputs, verdict.errors, strict=True)):
        spread = error.high - error.low
        ranges = verdict.ranges
        size = max(-ranges.low[-1][index], ranges.high[-1][index]) if ranges else 0
        margin = spread / 64 + 2 * error.rounding + 16 * UNIT_ROUNDOFF[dtype] * size
        if (unused := float(output.eps) - spread) > 0:
            margin = min(margin + 1e-6 * unused, unused / 2)
        shifts.append(-error.high - margin if claim.side == "below" else margin - error.low)
    return shifts


def _with_least_tolerance(built: Built) -> Built:
    """How closely a proof works depends on the tolerance, so we prove until the two agree."""
    network, best = built.network, None
    tolerances = [_tolerance_for(2 * each) for each in _sampled_errors(network, built.claim)]
    for _ in range(MOST_PROOFS):
        announce("proving the result")
        claim = built.claim.with_eps(tolerances)
        verdict = prove(network, claim)
        latest = replace(built, claim=claim, verdict=verdict)
        bounds = [error.size for error in verdict.errors]
        if not (bounds and all(bound <= LARGEST for bound in bounds)):
            break
        if latest.is_accepted:
            # The tolerance is the bound, rounded up, so the report gives one figure for both.
            best = replace(latest, facts={**built.facts, "error_bound": max(tolerances)})
            pairs = zip(tolerances, bounds, strict=True)
            if all(eps <= max(NEAR * bound, SMALLEST) for eps, bound in pairs):
                break
        margin = 1 if latest.is_accepted else 1.002
        tolerances = [_tolerance_for(margin * bound) for bound in bounds]
    return best or latest


def _sampled_errors(network: Network, claim: Claim) -> list[float]:
    """A first guess at each output's error, with a little for rounding."""
    rows = claim.domain.sample(SAMPLES, seed=1)
    values = target_values(claim, rows)
    errors = np.nan_to_num(np.abs(network(rows) - values))
    size = np.sqrt(np.mean(errors**2, axis=0)) if claim.norm == "l2" else errors.max(0)
    return (size + 64 * UNIT_ROUNDOFF[network.dtype] * np.nanmax(np.abs(values), axis=0)).tolist()


def _tolerance_for(bound: float) -> float:
    return min(max(rounded_up(bound, DIGITS), SMALLEST), LARGEST)


def with_smallest_range(built: Built, options: Options) -> Built:
    """--max-weight and the textbook do not keep each neuron's range near 1; report the least."""
    if options.max_weight is None and options.method != "textbook":
        return built
    smallest = None
    if built.verdict and (ranges := built.verdict.ranges) and built.network.neurons:
        low, high = (np.concatenate(ends[:-1]) for ends in (ranges.low, ranges.high))
        spans = high - np.maximum(low, 0)
        spans = spans[(high > 0) & (spans > 1e-9 * high)]  # not the neurons that are constant
        smallest = float(spans.min()) if len(spans) else None
    return replace(built, facts={**built.facts, "smallest_range": smallest})
