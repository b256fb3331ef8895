"""The networks that the calculus combines, brought onto one list of inputs and one domain."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.calculus.joint_hints import one_joint_block, stated_bounds
from relucli.compiler.calculus.relu_hints import block_for_each_relu
from relucli.compiler.derivation.node import neurons_of
from relucli.compiler.layout.rules import Place, compose
from relucli.core.claim.claim import Claim, Model, Output
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.claim.parse import (
    DomainLike,
    domain_entries,
    domain_for_inputs,
    inputs_of,
    make_domain,
    moves_a_name,
    name_list,
)
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, substitute, var
from relucli.core.network import Layer, Network, Tapped
from relucli.errors import BadInput, Undecided
from relucli.kernel import block_ranges, network_ranges
from relucli.options import require_flag


@dataclass(frozen=True, eq=False)
class Operand:
    """A network on a domain. Its claim may have no outputs; it has hints wherever we know any."""

    name: str
    network: Network
    claim: Claim

    @classmethod
    def of(cls, name: str, network: Network, claim: Claim) -> "Operand":
        if claim.method == "copy" and claim.outputs and network.depth and not claim.hints:
            return cls(name, network, replace(claim, hints=block_for_each_relu(network, claim)))
        if not claim.hints and (bounds := stated_bounds(network, claim)):
            return cls(name, network, replace(claim, hints=one_joint_block(network, claim, bounds)))
        if claim.hints or len(claim.outputs) != 1 or network.inputs != 1:
            return cls(name, network, claim)
        return cls(name, network, replace(claim, hints=one_block(network, claim)))


def output_range(network: Network, claim: Claim) -> tuple[Floats, Floats]:
    """Proved bounds on each output. Blocks spare us listing the pieces, which may be billions."""
    ranges, hints = None, claim.hints
    if hints and (network.inputs > 1 or len(hints.blocks) > 1):
        with suppress(Undecided):
            ranges = block_ranges(network, claim.domain, hints)
    ranges = ranges or network_ranges(network, claim.domain)
    return ranges.low[-1], ranges.high[-1]


def outputs_at(claim: Claim, inputs: Mapping[Expr, Expr]) -> tuple[Output, ...]:
    """The claim's outputs, with these expressions in place of its inputs."""
    targets = substitute(claim.targets, inputs)
    return tuple(replace(o, target=t) for o, t in zip(claim.outputs, targets, strict=True))


def reorder_outputs(operand: Operand, order: Sequence[int]) -> Operand:
    """With its outputs, which it must claim, in this order."""
    claim, hints = operand.claim, operand.claim.hints
    pick = Layer(np.eye(len(order))[list(order)], np.zeros(len(order)))
    hints = hints and replace(hints, outputs=tuple(hints.outputs[k] for k in order))
    claim = replace(claim, outputs=tuple(claim.outputs[k] for k in order), hints=hints)
    return Operand(operand.name, compose(operand.network, Network((pick,))), claim)


def one_block(network: Network, claim: Claim) -> Hints:
    """A whole network of one input and one output as a single block."""
    x = var(claim.domain.names[0])
    step = Step(substitute(claim.targets, {x: T})[0], x)
    if not network.depth:
        line = network.layers[0]
        block = Block(step, 0, (), (), line.bias.item(), slope=line.weight.item())
    else:
        tapped = Tapped.of(network)
        taps = tuple(tuple(each.tolist()) for each in tapped.taps)
        block = Block(step, 0, neurons_of(network), taps, tapped.offset)
    return Hints((block,), (block_value(0),))


def relabel_hints(
    hints: Hints, arguments: Mapping[Expr, Expr], readings: Mapping[Expr, Expr], first: int = 0
) -> Hints:
    """The hints with their inputs replaced, and their blocks numbered from `first`.

    `arguments` gives each input in terms of blocks and new inputs, `readings` of new inputs alone.
    """
    numbers = {block_value(k): block_value(first + k) for k in range(len(hints.blocks))}
    steps = [block.step for block in hints.blocks]
    moved = substitute([*(s.argument for s in steps), *hints.outputs], {**arguments, **numbers})
    spelled = substitute([s.reading or s.argument for s in steps], readings)
    blocks = []
    for block, argument, reading in zip(hints.blocks, moved, spelled, strict=False):
        is_plain = reading == argument or len(argument.variables) < 2 or block.step.is_joint
        helps = not is_plain and not any(var(v) in numbers for v in reading.variables)
        step = replace(block.step, argument=argument, reading=reading if helps else None)
        blocks.append(replace(block, step=step))
    return Hints(tuple(blocks), tuple(moved[len(blocks) :]))


def place_blocks(blocks: Iterable[Block], place: Place) -> list[Block]:
    """The blocks of a term, as indices into the network that holds it."""

    def move(block: Block) -> Block:
        spots = place[block.first_layer : block.first_layer + len(block.neurons)]
        layers = zip(spots, block.neurons, strict=True)
        neurons = tuple(tuple(start + n for n in own) for (_, start), own in layers)
        return replace(block, first_layer=spots[0][0] if spots else 0, neurons=neurons)

    return [move(block) for block in blocks]


def on_common_domain(
    models: Sequence[tuple[str, Model]], asked: DomainLike, by_position: bool = False
) -> list[Operand]:
    """Each model on the intersection of their domains and the one that is asked for."""
    require_flag("--by-position", by_position)
    names = _input_names([model for _, model in models], asked)
    columns = [_columns(name, model, names, by_position) for name, model in models]
    offers: list[list[tuple[str, Interval]]] = [[] for _ in names]
    if asked is not None:
        given = domain_for_inputs(asked, names)
        if not by_position and any(m.claim for _, m in models) and moves_a_name(given.names, names):
            raise BadInput(f"--domain must name the inputs ({name_list(names)}), or none of them")
        names = given.names
        offers = [[("--domain", span)] for span in given.spans]
    for (name, model), own in zip(models, columns, strict=True):
        for column, span in zip(own, model.claim.domain.spans if model.claim else (), strict=False):
            offers[column].append((name, span))
    if not all(offers):
        raise BadInput(f"{models[0][0]} does not record a domain; give one, as in --domain -1:1")
    domain = Domain(names, tuple(map(_intersection, names, offers)))
    return [
        _onto_domain(name, model, own, domain)
        for (name, model), own in zip(models, columns, strict=True)
    ]


def _input_names(models: Sequence[Model], asked: DomainLike) -> tuple[str, ...]:
    """Those of the first model with the most inputs, unless --domain names still more."""
    widest = max(models, key=lambda model: (model.network.inputs, model.claim is not None))
    named, _ = domain_entries(asked)
    if len(named) > widest.network.inputs and len(models) > 1:
        return make_domain(asked, []).names
    return inputs_of(widest.claim, widest.network.inputs)


def matching(own: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Where each of its own names is among the names: by name if all are there, else by position.

    None if the counts differ, or if a shared name would be moved.

    >>> matching("yx", "xy"), matching("uv", "xy"), matching("yz", "xy")
    ([1, 0], [0, 1], None)
    """
    position = {name: k for k, name in enumerate(names)}
    if all(name in position for name in own):
        return [position[name] for name in own]
    in_place = all(position.get(name, k) == k for k, name in enumerate(own))
    return list(range(len(own))) if in_place and len(own) == len(names) else None


def _columns(name: str, model: Model, names: Sequence[str], by_position: bool) -> list[int]:
    """Where the model's inputs are among the names. Inputs with other names are never merged."""
    count, own = model.network.inputs, model.claim.domain.names if model.claim else ()
    if count == len(names) and (by_position or not own):
        return list(range(count))
    position = {each: k for k, each in enumerate(names)}
    if own and all(each in position for each in own):
        return [position[each] for each in own]
    has = f"the inputs ({name_list(own)})" if own else f"{count} input(s)"
    merge = ", or pair them in order with --by-position" * (count == len(names))
    raise BadInput(
        f"{name} has {has}, which do not match ({name_list(names)}); to keep them apart, "
        f"list all of them with --domain NAME=LO:HI{merge}"
    )


def _intersection(variable: str, offers: Sequence[tuple[str, Interval]]) -> Interval:
    left, lower = max(offers, key=lambda offer: (offer[1].inner[0], offer[1].outer[0]))
    right, upper = min(offers, key=lambda offer: (offer[1].inner[1], offer[1].outer[1]))
    for _, point in (offer for offer in offers if offer[1].is_point):
        if lower.outer[0] <= point.outer[0] and point.outer[1] <= upper.outer[1]:
            return point
    if not lower.inner[0] < upper.inner[1]:
        raise BadInput(
            f"the domains have no range of {variable} in common: {right} covers "
            f"{range_text(*upper.inner)} and {left} covers {range_text(*lower.inner)}; "
            "build them on domains that overlap"
        )
    return Interval(lower.lo, upper.hi)


def range_text(low: float, high: float) -> str:
    return f"[{low:.7g}, {high:.7g}]"


def _onto_domain(name: str, model: Model, columns: Sequence[int], domain: Domain) -> Operand:
    pick = Layer(np.eye(len(domain.names))[list(columns)], np.zeros(len(columns)))
    network = compose(Network((pick,)), model.network).astype(model.network.dtype)
    if not model.claim:
        return Operand(name, network, Claim(domain))
    claim = Operand.of(name, model.network, model.claim).claim
    renames = {
        var(old): var(domain.names[k]) for old, k in zip(claim.domain.names, columns, strict=True)
    }
    outputs = outputs_at(claim, renames)
    hints = claim.hints and relabel_hints(claim.hints, renames, renames)
    clamp = claim.clamp and claim.domain.spans == domain.spans and list(columns) == sorted(columns)
    return Operand(
        name, network, replace(claim, domain=domain, outputs=outputs, hints=hints, clamp=clamp)
    )
