"""One network after another, with the claim that follows from theirs."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.claim.claim import Claim, Model
from relucli.claim.domain import Domain
from relucli.claim.hints import Block, Hints, Step, T, block_value
from relucli.compiler.combine import Combined, widest_dtype
from relucli.compiler.operands import Operand, matching, output_range, range_text, relabelled
from relucli.compiler.theorem import Theorem
from relucli.errors import BadInput, Undecided
from relucli.expression.floats import evaluate
from relucli.expression.interval import Interval
from relucli.expression.node import Expr, call, substitute, var
from relucli.network.calculus import compose
from relucli.network.clamp import CLAMP_DEPTH, clamped
from relucli.network.layers import Layer, Network
from relucli.network.pieces import break_points
from relucli.proof.rounding import UNIT_ROUNDOFF

SAMPLES = 4096
ROUNDINGS = 16  # a range may pass an end by this many units of rounding and still count as inside


def composed(first: Operand, later: list[tuple[str, Model]]) -> Combined:
    """The data flows through `first`, then through each of the others."""
    whole = first
    width, depth = first.network.width, first.network.depth
    for name, model in later:
        inner = whole
        whole = _then(inner, name, model)
        clamp = whole.network.depth - inner.network.depth - model.network.depth
        width = max(width, model.network.width, inner.network.outputs if clamp else 0)
        depth += model.network.depth + clamp
    claim = replace(whole.claim, method="compose")
    return Combined(whole.network, claim, Theorem(width, depth))


def _then(inner: Operand, name: str, model: Model) -> Operand:
    if inner.network.outputs != model.network.inputs:
        raise BadInput(
            f"{inner.name} has {inner.network.outputs} output(s) but {name} takes "
            f"{model.network.inputs} input(s); list the files in the order in which data flows"
        )
    outer = Operand.of(name, model.network, model.claim or Claim(inner.claim.domain))
    dtype = widest_dtype([inner, outer])
    if model.claim:
        inner = _in_order(inner, model.claim.domain)
        outer = _valid_on(inner, outer, dtype)
    network = compose(inner.network, outer.network).astype(dtype)
    return Operand.of(f"the composition up to {name}", network, _claim(inner, outer))


def _in_order(inner: Operand, domain: Domain) -> Operand:
    """Outputs that have the names of the next network's inputs go to those inputs."""
    claim, count = inner.claim, inner.network.outputs
    order = matching(domain.names, [output.name for output in claim.outputs])
    if not order:
        return inner
    pick = Network((Layer(np.eye(count)[order], np.zeros(count)),))
    hints = claim.hints and replace(
        claim.hints, outputs=tuple(claim.hints.outputs[k] for k in order)
    )
    claim = replace(claim, outputs=tuple(claim.outputs[k] for k in order), hints=hints)
    return Operand(inner.name, compose(inner.network, pick).astype(inner.network.dtype), claim)


def _valid_on(inner: Operand, outer: Operand, dtype: str) -> Operand:
    """The outer network, made to hold on all that the inner one puts out."""
    domain = outer.claim.domain
    low, high = _seen_range(inner)
    leaves = _leaving(low, high, domain, "float64" if inner.claim.outputs else dtype)
    if leaves.any() and outer.claim.clamp:
        return _beyond_its_domain(outer)
    if leaves.any():
        k = int(np.argmax(leaves))
        raise BadInput(
            f"the range of {inner.name}, {range_text(low[k], high[k])}, leaves the domain of "
            f"{outer.name}, {domain.names[k]} in {range_text(*domain.spans[k].inner)}; build "
            f"{outer.name} on a domain that covers it, or narrow --domain"
        )
    if outer.claim.clamp or not inner.claim.outputs:
        return outer
    if not _leaving(*output_range(inner.network, inner.claim), domain, "float32").any():
        return outer
    network = clamped(outer.network, domain.inner, dtype)
    hints = outer.claim.hints
    if hints and outer.network.inputs == outer.network.outputs == len(hints.blocks) == 1:
        return Operand.of(outer.name, network, replace(outer.claim, hints=None))
    hints = hints and hints.shifted(CLAMP_DEPTH)
    return Operand(outer.name, network, replace(outer.claim, hints=hints))


def _seen_range(inner: Operand) -> tuple[Floats, Floats]:
    """Values that the inner target takes, or the network if it has none.

    The true range may be wider than what samples show. The clamp and the proof take care of that.
    """
    network, domain = inner.network, inner.claim.domain
    rows = domain.sample(SAMPLES)
    lo, hi = domain.inner
    rows = np.vstack([rows, np.where(rows > (lo + hi) / 2, hi, lo)])
    if network.inputs == 1:
        with suppress(Undecided):
            rows = np.vstack(
                [rows, break_points(network.hidden, lo[0], hi[0], 16 * SAMPLES)[:, None]]
            )
    if inner.claim.outputs:
        targets = evaluate(inner.claim.targets, domain.columns(rows))
        values = np.transpose([np.broadcast_to(each, len(rows)) for each in targets])
    else:
        values = network(rows)
    return np.nanmin(values, axis=0), np.nanmax(values, axis=0)


def _leaving(low: Floats, high: Floats, domain: Domain, dtype: str) -> Flags:
    lo, hi = domain.outer
    fuzz = ROUNDINGS * UNIT_ROUNDOFF[dtype] * np.maximum(-lo, hi)
    return ~((low >= lo - fuzz) & (high <= hi + fuzz))


def _beyond_its_domain(outer: Operand) -> Operand:
    """A network built with --clamp holds everywhere, for its target at the nearest point."""

    def nearest(value: Expr, span: Interval) -> Expr:
        return call("min", call("max", value, span.lo), span.hi)

    claim, network = outer.claim, outer.network
    inputs = [var(name) for name in claim.domain.names]
    moved = {x: nearest(x, span) for x, span in zip(inputs, claim.domain.spans, strict=True)}
    targets = substitute(claim.targets, moved)
    outputs = tuple(replace(o, target=t) for o, t in zip(claim.outputs, targets, strict=True))
    hints = claim.hints
    if not hints or any(
        block.first_layer < CLAMP_DEPTH and block.neurons for block in hints.blocks
    ):
        return Operand.of(outer.name, network, replace(claim, outputs=outputs, hints=None))
    # Its first two layers were wires. Now they are a block for each input.
    ends = claim.domain.inner
    levels = np.maximum(network.layers[1](np.maximum(network.layers[0](ends), 0)), 0)
    taps = (ends[1] - ends[0]) / (levels[1] - levels[0])
    offsets = ends[0] - taps * levels[0]
    clamps = [
        Block(Step(nearest(T, span), inputs[k]), 0, ((k,), (k,)), ((0.0,), (taps[k],)), offsets[k])
        for k, span in enumerate(claim.domain.spans)
    ]
    rest = relabelled(hints, {x: block_value(k) for k, x in enumerate(inputs)}, moved, len(clamps))
    hints = Hints((*clamps, *rest.blocks), rest.outputs)
    return Operand(outer.name, network, replace(claim, outputs=outputs, hints=hints))


def _claim(inner: Operand, outer: Operand) -> Claim:
    """A mean error says nothing about the points to which another network sends its inputs."""
    before, after = inner.claim, outer.claim
    if not (before.outputs and after.outputs and before.norm == after.norm == "max"):
        return Claim(before.domain)
    inputs = [var(name) for name in after.domain.names]
    readings = dict(zip(inputs, before.targets, strict=True))
    targets = substitute(after.targets, readings)
    hints = None
    if before.hints and after.hints:
        arguments = dict(zip(inputs, before.hints.outputs, strict=True))
        later = relabelled(after.hints, arguments, readings, len(before.hints.blocks))
        later = later.shifted(inner.network.depth)
        hints = Hints((*before.hints.blocks, *later.blocks), later.outputs)
    return Claim(
        before.domain,
        tuple(replace(o, target=t) for o, t in zip(after.outputs, targets, strict=True)),
        clamp=before.clamp,
        hints=hints,
        estimated=before.estimated or after.estimated,
    )
