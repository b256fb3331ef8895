"""Nodes from their parts, which already know their layers and neurons."""

from collections.abc import Sequence
from dataclasses import replace

from relucli.compiler.derivation.node import Derivation, Neurons, neurons_of, shorten
from relucli.core.network import Network


def combine(rule: str, parts: Sequence[Derivation], function: str = "") -> Derivation:
    """The node over just the layers of its parts, with no wires. One part stands for itself."""
    if len(parts) == 1:
        return parts[0]
    deep = [part for part in parts if part.depth] or parts
    first, end = min(part.first for part in deep), max(part.end for part in deep)
    parts = [_place_within(part, first, end) for part in parts]
    if rule == "compose":
        parts = _with_pauses(parts, first, end)
    known = [part.contribution for part in parts if part.contribution is not None]
    total = sum(known) if known else None
    return Derivation(rule, first, ((),) * (end - first), (*parts,), function, contribution=total)


def in_turn(parts: Sequence[Derivation]) -> Derivation:
    """The composition of the parts. Those that share a layer form one of its factors."""

    def factor(group: list[Derivation]) -> Derivation:
        rule = "stack" if len({part.first for part in group}) == 1 else "program"
        return combine(rule, group, shorten("; ".join(part.function for part in group)))

    return combine("compose", [*map(factor, sharing_layers(parts))])


def sharing_layers(parts: Sequence[Derivation]) -> list[list[Derivation]]:
    """The parts in groups, cut wherever none of them runs on into the next layer."""
    groups: list[list[Derivation]] = []
    end = 0
    for part in sorted(parts, key=lambda part: (part.first, bool(part.depth))):
        if not groups or part.first >= end:
            groups.append([])
        groups[-1].append(part)
        end = max(end, part.end)
    return groups


def with_wires(node: Derivation, neurons: Neurons, first: int = 0) -> Derivation:
    """The node over all of these layers. The neurons that it did not have become its own."""
    end = first + len(neurons)
    node = _place_within(node, first, end)
    if (node.first, node.end) != (first, end):
        parts = _with_pauses([node], first, end)
        whole = replace(node, rule="compose", detail="", parts=(*parts,))
        node = replace(whole, first=first, own=((),) * len(neurons))
    layers = zip(neurons, node.all_neurons(), node.own, strict=True)
    own = (sorted({*given}.difference(held).union(kept)) for given, held, kept in layers)
    return replace(node, own=tuple(map(tuple, own)))


def filling(network: Network, node: Derivation) -> Derivation:
    """The root for this network: whatever the node leaves of it are wires."""
    return with_wires(node, neurons_of(network))


def leaf_of_layers(network: Network, first: int, end: int, rule: str, function: str) -> Derivation:
    return Derivation(rule, first, neurons_of(network)[first:end], function=function)


def clamp_leaf(network: Network, first: int, end: int) -> Derivation:
    return leaf_of_layers(network, first, end, "clamp", "min(max(u, lo), hi)")


def with_clamp_and_amplifier(body: Derivation, network: Network, lead: int) -> Derivation:
    """For a network with `lead` layers of --clamp before the body, and --max-weight's after it."""
    if body.depth == network.depth:
        return body
    end = lead + body.depth
    clamp = clamp_leaf(network, 0, lead)
    amplifier = leaf_of_layers(network, end, network.depth, "amplifier", "2^k*u")
    function = "the target" + "/2^k" * bool(amplifier.depth)
    parts = [clamp] * bool(lead) + [replace(body.moved(lead), function=function, contribution=1.0)]
    return combine("compose", parts + [amplifier] * bool(amplifier.depth))


def _place_within(node: Derivation, first: int, end: int) -> Derivation:
    """A node of no layers may stand anywhere."""
    return node if node.depth else node.moved(min(max(node.first, first), end) - node.first)


def _with_pauses(factors: Sequence[Derivation], first: int, end: int) -> list[Derivation]:
    """A layer in which no factor runs only carries values, on wires of this node or one above."""

    def pause(start: int, stop: int) -> list[Derivation]:
        return [Derivation("carry", start, ((),) * (stop - start), function="u")] * (stop > start)

    parts = []
    for factor in factors:
        parts += [*pause(first, factor.first), factor]
        first = max(first, factor.end)
    return parts + pause(first, end)
