"""The last stage of every method: finish the network as the request asks, and prove it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.compiler.built import Built
from relucli.compiler.layout.clamp import CLAMP_DEPTH, clamped
from relucli.core.claim.claim import Claim
from relucli.core.network import Layer, Network
from relucli.errors import NoRoom
from relucli.kernel.check import prove
from relucli.kernel.rounding import UNIT_ROUNDOFF
from relucli.kernel.verdict import Verdict
from relucli.options import Options


def inner_options(claim: Claim, options: Options) -> Options:
    """The limits that are left for the network behind the clamp."""
    if not claim.clamp or options.max_depth is None:
        return options
    if options.max_depth < CLAMP_DEPTH:
        raise NoRoom(f"--clamp alone takes {CLAMP_DEPTH} layers")
    return replace(options, max_depth=options.max_depth - CLAMP_DEPTH)


def settle(
    network: Network,
    claim: Claim,
    options: Options,
    dtype: str,
    facts: Mapping[str, Any] | None = None,
) -> Built:
    """Clamp, limit the weights, round, and prove. The verdict may be "undecided".

    For a one-sided claim the error may be centred anywhere: it is measured and moved into the band.
    """

    def finished(draft: Network, side: str) -> Built:
        return _finished(draft, replace(claim, side=side), options, dtype, dict(facts or {}))

    if claim.side == "both":
        return finished(network, "both")
    first = finished(network, claim.side if claim.rel_eps else "both")
    if not first.verdict.errors or (first.verdict.proved and claim.rel_eps):
        return replace(first, claim=replace(first.claim, side=claim.side))
    last = network.layers[-1]
    shift = np.nan_to_num(_shift_into_band(claim, first.verdict, dtype), posinf=0, neginf=0)
    moved = Network((*network.hidden, Layer(last.weight, last.bias + shift)))
    return finished(moved, claim.side)


def _finished(
    network: Network, claim: Claim, options: Options, dtype: str, facts: dict[str, Any]
) -> Built:
    hints = claim.hints
    if claim.clamp:
        network = clamped(network, claim.domain.inner, dtype)
        hints = hints and hints.shifted(CLAMP_DEPTH)
    if options.max_weight is not None:
        from relucli.compiler.weights import bounded_theorem, limit_weights

        facts["theorem"] = bounded_theorem(network, facts.get("theorem"), options)
        network, hints = limit_weights(network, replace(claim, hints=hints), options)
    network, claim = network.astype(dtype), replace(claim, hints=hints)
    return Built(network, claim, prove(network, claim), facts)


def _shift_into_band(claim: Claim, verdict: Verdict, dtype: str) -> list[float]:
    """What to add to each output so that its error is on the right side, with a margin."""
    shifts = []
    for index, (output, error) in enumerate(zip(claim.outputs, verdict.errors, strict=True)):
        spread = error.high - error.low
        ranges = verdict.ranges
        size = max(-ranges.low[-1][index], ranges.high[-1][index]) if ranges else 0
        margin = spread / 64 + 2 * error.rounding + 16 * UNIT_ROUNDOFF[dtype] * size
        if (room := float(output.eps) - spread) > 0:
            margin = min(margin + 1e-6 * room, room / 2)
        shifts.append(-error.high - margin if claim.side == "below" else margin - error.low)
    return shifts
