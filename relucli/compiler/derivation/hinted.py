"""The derivation that hints give: their blocks, grouped by which of them read which."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from relucli.compiler.derivation.formulas import brief_text, spelled_out, step_text, sum_text
from relucli.compiler.derivation.node import (
    Derivation,
    leaf_for,
    shorten,
)
from relucli.compiler.derivation.roles import Roles, from_roles
from relucli.compiler.derivation.rules import clamp_leaf, combine, filling, sharing_layers
from relucli.core.claim.hints import Block, Hints, T, block_value
from relucli.core.expression.node import Expr, call, const, terms_of
from relucli.core.network import Network
from relucli.guess.ridges import is_affine

MOST_LEVELS = 24  # of grouping; below them, steps are listed as a program
_TENT = 1 - call("abs", 2 * T - 1)
_RULES = {
    _TENT: "hat",
    call("relu", _TENT): "hat",
    call("abs", T): "fold",
    call("triangle", T): "fold",
}


def derivation_or_default(
    derivation: Derivation | None, network: Network, hints: Hints | None
) -> Derivation:
    """The first that fits the network: the one given, that of the hints, or a leaf."""
    if derivation and derivation.fits(network):
        return derivation
    if hints and _lie_within(hints, network):
        derivation = from_hints(network, hints)
        if derivation.fits(network):
            return derivation
    return leaf_for(network)


def with_clamp_named(root: Derivation, network: Network) -> Derivation:
    """For a clamped network. Its hints count the layers of the clamp as wires."""
    if not root.parts or (lead := root.parts[0]).rule != "carry":
        return root
    own = (*lead.own, *root.own[lead.depth :])
    return replace(root, own=own, parts=(clamp_leaf(network, 0, lead.end), *root.parts[1:]))


def _lie_within(hints: Hints, network: Network) -> bool:
    spans = ((each.first_layer, len(each.neurons)) for each in hints.blocks if each.neurons)
    return all(0 <= first <= network.depth - depth for first, depth in spans)


def block_node(block: Block, roles: Roles = ()) -> Derivation:
    """`roles` are those of the block's own network. Its last neurons may have become wires."""
    node = from_roles(roles, block.neurons, block.first_layer)
    rule = node.depth and not node.parts and _rule_for(block.step.function)
    return replace(node, rule=rule or node.rule)


def _rule_for(function: Expr) -> str | None:
    is_square = (
        function.op == "pow" and function.args[1] == const(2) and is_affine(function.args[0])
    )
    return "squarer" if is_square else _RULES.get(function)


def from_hints(network: Network, hints: Hints, blocks: Sequence[Derivation] = ()) -> Derivation:
    """`blocks` has a node for each block, where the method knows more than the hints say."""
    if not hints.blocks:
        return leaf_for(network)
    program = _StepGraph(hints, blocks or [block_node(block) for block in hints.blocks])
    return filling(network, program.node_of(list(range(len(hints.blocks))), MOST_LEVELS))


class _StepGraph:
    """Steps go by their numbers. The outputs are readers too, numbered after the steps."""

    def __init__(self, hints: Hints, nodes: Sequence[Derivation]) -> None:
        numbers = {block_value(k).value: k for k in range(len(nodes))}
        forms = [*(block.step.argument for block in hints.blocks), *hints.outputs]
        self.sources: list[set[int]] = [set() for _ in forms]
        self.readers: list[list[tuple[int, float, Expr]]] = [[] for _ in nodes]
        for reader, form in enumerate(forms):
            for weight, term in terms_of(form)[1]:
                for k in sorted(numbers[name] for name in term.variables if name in numbers):
                    self.sources[reader].add(k)
                    self.readers[k].append((reader, float(weight), term))
        self.nodes = list(nodes)
        self.values: list[str] = []
        for k, (block, node) in enumerate(zip(hints.blocks, nodes, strict=True)):
            text = step_text(block.step)
            self.values.append(spelled_out(text, self.values) if self.sources[k] else text)
            if not node.depth:
                ready = max((self.nodes[j].end for j in self.sources[k]), default=0)
                node = replace(node, first=ready)
            named = shorten(f"#{k + 1} = {text}") if len(nodes) > 1 else text
            self.nodes[k] = replace(node, function=named)

    def node_of(self, steps: list[int], levels: int) -> Derivation:
        if len(steps) == 1:
            return self.nodes[steps[0]]
        is_sum, function = self._value_of(steps)
        if len(groups := self._independent(steps)) > 1:
            rule = "sum" if is_sum else "stack"
        elif levels > 0 and len(groups := self._stages(steps)) > 1:
            rule = "compose"
        else:
            rule, groups = "program", [[k] for k in steps]
        return combine(rule, [self.node_of(group, levels - 1) for group in groups], function)

    def _independent(self, steps: list[int]) -> list[list[int]]:
        """The most groups such that none reads another."""
        left, groups = set(steps), []
        for k in steps:
            if k in left:
                left.remove(k)
                group = [k]
                for member in group:
                    linked = left & {*self.sources[member], *(r[0] for r in self.readers[member])}
                    left -= linked
                    group += linked
                groups.append(sorted(group))
        return groups

    def _stages(self, steps: list[int]) -> list[list[int]]:
        """Groups that run in turn, each of which reads the one before it."""
        numbers = {self.nodes[k]: k for k in steps}
        stages: list[set[int]] = []
        for group in sharing_layers(list(numbers)):
            members = {numbers[node] for node in group}
            if not stages or any(self.sources[k] & stages[-1] for k in members):
                stages.append(set())
            stages[-1] |= members
        return [sorted(stage) for stage in stages]

    def _value_of(self, steps: list[int]) -> tuple[bool, str]:
        """Whether others read just one combination of these steps; and what they read, as text."""
        inside = set(steps)
        rows: dict[int, dict[Expr, float]] = defaultdict(dict)
        for k in steps:
            for reader, weight, term in self.readers[k]:
                if reader not in inside:
                    rows[reader][term] = weight
        if len({_direction(row) for row in rows.values()}) > 1:
            terms = dict.fromkeys(term for row in rows.values() for term in row)
            return False, shorten(f"({', '.join(map(self._text, list(terms)[:40]))})")
        row = next(iter(rows.values()), {})
        if len(row) == 1:  # its factor belongs to the sum that reads it
            row = dict.fromkeys(row, 1.0)
        return True, sum_text((weight, self._text(term)) for term, weight in row.items())

    def _text(self, term: Expr) -> str:
        return spelled_out(brief_text(term), self.values)


def _direction(row: dict[Expr, float]) -> tuple[tuple[Expr, float], ...]:
    lead = next(iter(row.values())) or 1.0
    return tuple((term, round(weight / lead, 12)) for term, weight in row.items())
