"""One network after another, with the claim that follows from theirs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.calculus.combine import widest_dtype
from relucli.compiler.calculus.joint_hints import is_one_joint_block
from relucli.compiler.calculus.operands import (
    Operand,
    matching,
    output_range,
    outputs_at,
    range_text,
    relabel_hints,
    reorder_outputs,
)
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.derivation.rules import clamp_leaf, combine
from relucli.compiler.draft import Draft
from relucli.compiler.layout.clamp import CLAMP_DEPTH, with_clamp
from relucli.compiler.layout.rules import compose
from relucli.compiler.request import Combination, Request
from relucli.compiler.theorem import Theorem
from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, call, var
from relucli.core.network import Network
from relucli.errors import BadInput, Undecided
from relucli.guess.break_points import break_points
from relucli.guess.floats import target_values
from relucli.guess.slopes import slopes
from relucli.kernel import UNIT_ROUNDOFF
from relucli.progress import announce

SAMPLES = 4096
SLOPES_SAMPLED = 64
ROUNDINGS = 16  # a range may pass an end by this many units of rounding and still count as inside


@dataclass(frozen=True, eq=False)
class _Flow:
    """The composition so far, and what comes out of it. Each step costs only its own operand."""

    whole: Operand
    seen: Floats  # rows of values that the target takes, or the network if it has no target
    reach: Floats  # rows (low, high) that the network's outputs stay within
    # For each operand so far: the layer after its last, and the steepest slope seen in it.
    stages: tuple[tuple[int, float], ...]


def composition_request(
    first: Operand, later: Sequence[tuple[str, Model]], derivations: Sequence[Derivation]
) -> Request:
    """The data flows through `first`, then through each of the others."""
    networks = [first.network, *(model.network for _, model in later)]
    dtype, width = widest_dtype(networks), max(each.width for each in networks)
    seen = _values(first, _sample_inputs(first.network, first.claim.domain.inner))
    # With no target there is no error to clamp, only a range that fits or does not.
    reach = output_range(first.network, first.claim) if first.claim.outputs else _extent(seen)
    flow = _Flow(first, seen, np.array(reach), ((first.network.depth, 1.0),))
    last = _append_all(flow, later, dtype, spell_clamps=False)
    whole, derivation = last.whole, _derivation(last, derivations)
    spellings = [whole.claim]
    if whole.network.depth > sum(each.depth for each in networks):  # a clamp was put in
        width = max(width, *(each.outputs for each in networks[:-1]))
        # With several inputs the proof may fail to see that the inner target stays in the outer
        # domain. The same function with its clamps spelled out needs no such step.
        if whole.claim.hints and whole.network.inputs > 1:
            spellings.append(_append_all(flow, later, dtype, spell_clamps=True).whole.claim)
    facts = Theorem(width, whole.network.depth).facts()
    drafts = [
        Draft(whole.network, "compose", each.hints, facts, claim=each, derivation=derivation)
        for each in spellings
    ]
    return Request(whole.claim, kind=Combination(lambda max_width: drafts, dtype))


def _derivation(flow: _Flow, operands: Sequence[Derivation]) -> Derivation:
    """An operand's error is magnified by the slopes of all that follow it."""
    parts, gain = [], 1.0
    starts = [0, *(end for end, _ in flow.stages[:-1])]
    for operand, start, (end, slope) in [*zip(operands, starts, flow.stages, strict=True)][::-1]:
        contribution = None if operand.error is None else gain * operand.error
        parts.append(replace(operand.moved(end - operand.depth), contribution=contribution))
        if start < end - operand.depth:
            parts.append(clamp_leaf(flow.whole.network, start, end - operand.depth))
        gain *= slope
    return combine("compose", parts[::-1])


def _append_all(
    flow: _Flow, models: Sequence[tuple[str, Model]], dtype: str, spell_clamps: bool
) -> _Flow:
    for k, (name, model) in enumerate(models):
        announce(f"operand {k + 2:,} of {len(models) + 1:,}")
        flow = _append(flow, name, model, dtype, spell_clamps)
    return flow


def _append(flow: _Flow, name: str, model: Model, dtype: str, spell_clamps: bool) -> _Flow:
    inner = flow.whole
    if inner.network.outputs != model.network.inputs:
        raise BadInput(
            f"{inner.name} has {inner.network.outputs} output(s) but {name} takes "
            f"{model.network.inputs} input(s); list the files in the order in which data flows"
        )
    if model.claim:
        flow = _in_order(flow, model.claim.domain)
        given = Operand.of(name, model.network, model.claim)
        inner, outer = flow.whole, _valid_on(flow, given, dtype)
        if spell_clamps and outer.network.depth > given.network.depth:
            outer = _beyond_its_domain(outer)
        seen, reach = _propagate(flow, given)
    else:
        outer = Operand(name, model.network, Claim(inner.claim.domain))
        seen = model.network(flow.seen)
        reach = _extent(seen)
    network = compose(inner.network, outer.network)
    whole = Operand.of(f"the composition up to {name}", network, _claim(inner, outer))
    rows = flow.seen[:: 1 + len(flow.seen) // SLOPES_SAMPLED]
    slope = float(np.abs(slopes(model.network, rows)).sum(axis=1).max()) if len(rows) else 1.0
    return _Flow(whole, seen, reach, (*flow.stages, (network.depth, slope)))


def _propagate(flow: _Flow, outer: Operand) -> tuple[Floats, Floats]:
    """What is seen and what can be reached behind the outer network."""
    domain = outer.claim.domain
    rows, box = np.clip(flow.seen, *domain.inner), np.clip(flow.reach, *domain.inner)
    if rows.shape[1] == 1 and rows.min() < rows.max():  # it takes every value in between
        rows = _sample_inputs(outer.network, _extent(rows))
    seen = _values(outer, rows)
    if not outer.claim.outputs:
        return seen, _extent(seen)
    spans = (
        Interval.between(low, high) if low < high else span
        for low, high, span in zip(*box, domain.spans, strict=True)
    )
    narrowed = replace(outer.claim, domain=Domain(domain.names, tuple(spans)))
    return seen, np.array(output_range(outer.network, narrowed))


def _sample_inputs(network: Network, box: Floats) -> Floats:
    """Inputs in a box where outputs may peak. The clamp and the proof cover any that we miss."""
    share = np.random.default_rng(0).random((SAMPLES, network.inputs))
    rows = np.vstack([box[0] + (box[1] - box[0]) * share, np.where(share > 0.5, box[1], box[0])])
    if network.inputs == 1:
        with suppress(Undecided):
            corners = break_points(network.hidden, box[0, 0], box[1, 0], 16 * SAMPLES)
            rows = np.vstack([rows, corners[:, None]])
    return np.clip(rows, *box)


def _extent(rows: Floats) -> Floats:
    return np.array([rows.min(0), rows.max(0)])


def _values(operand: Operand, rows: Floats) -> Floats:
    claim = operand.claim
    values = target_values(claim, rows) if claim.outputs else operand.network(rows)
    return values[~np.isnan(values).any(axis=1)]


def _in_order(flow: _Flow, domain: Domain) -> _Flow:
    """Outputs that have the names of the next network's inputs go to those inputs."""
    inner = flow.whole
    order = matching(domain.names, [output.name for output in inner.claim.outputs])
    if not order or order == sorted(order):
        return flow
    reordered = reorder_outputs(inner, order)
    return _Flow(reordered, flow.seen[:, order], flow.reach[:, order], flow.stages)


def _valid_on(flow: _Flow, outer: Operand, dtype: str) -> Operand:
    """The outer network, made to hold on all that the inner one puts out."""
    inner, domain = flow.whole, outer.claim.domain
    leaves = _leaves_domain(_extent(flow.seen), domain, "float64" if inner.claim.outputs else dtype)
    if leaves.any() and outer.claim.clamp:
        return _beyond_its_domain(outer)
    if leaves.any():
        k = int(np.argmax(leaves))
        extent = range_text(*_extent(flow.seen)[:, k])
        raise BadInput(
            f"the range of {inner.name}, {extent}, leaves the domain of "
            f"{outer.name}, {domain.names[k]} in {range_text(*domain.spans[k].inner)}; build "
            f"{outer.name} on a domain that covers it, or narrow --domain"
        )
    if outer.claim.clamp or not _leaves_domain(flow.reach, domain, "float32").any():
        return outer
    network = with_clamp(outer.network, domain.inner, dtype)
    hints = outer.claim.hints
    is_curve = hints and outer.network.inputs == outer.network.outputs == len(hints.blocks) == 1
    if is_curve or (hints and is_one_joint_block(hints)):  # the clamp becomes part of the block
        return Operand.of(outer.name, network, replace(outer.claim, hints=None))
    hints = hints and hints.shifted(CLAMP_DEPTH)
    return Operand(outer.name, network, replace(outer.claim, hints=hints))


def _leaves_domain(extent: Floats, domain: Domain, dtype: str) -> Flags:
    (low, high), (lo, hi) = extent, domain.outer
    fuzz = ROUNDINGS * UNIT_ROUNDOFF[dtype] * np.maximum(-lo, hi)
    return ~((low >= lo - fuzz) & (high <= hi + fuzz))


def _beyond_its_domain(outer: Operand) -> Operand:
    """A clamped network holds everywhere, for its target at the nearest point."""

    def nearest(value: Expr, span: Interval) -> Expr:
        return call("min", call("max", value, span.lo), span.hi)

    claim, network = outer.claim, outer.network
    inputs = [var(name) for name in claim.domain.names]
    moved = {x: nearest(x, span) for x, span in zip(inputs, claim.domain.spans, strict=True)}
    outputs, hints = outputs_at(claim, moved), claim.hints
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
    rest = relabel_hints(
        hints, {x: block_value(k) for k, x in enumerate(inputs)}, moved, len(clamps)
    )
    hints = Hints((*clamps, *rest.blocks), rest.outputs)
    return Operand(outer.name, network, replace(claim, outputs=outputs, hints=hints))


def _claim(inner: Operand, outer: Operand) -> Claim:
    """A mean error says nothing about the points to which another network sends its inputs."""
    before, after = inner.claim, outer.claim
    if not (before.outputs and after.outputs and before.norm == after.norm == "max"):
        return Claim(before.domain)
    inputs = [var(name) for name in after.domain.names]
    readings = dict(zip(inputs, before.targets, strict=True))
    hints = None
    if before.hints and after.hints:
        arguments = dict(zip(inputs, before.hints.outputs, strict=True))
        later = relabel_hints(after.hints, arguments, readings, len(before.hints.blocks))
        later = later.shifted(inner.network.depth)
        hints = Hints((*before.hints.blocks, *later.blocks), later.outputs)
    return Claim(
        before.domain,
        outputs_at(after, readings),
        clamp=before.clamp,
        hints=hints,
        estimated=before.estimated or after.estimated,
    )
