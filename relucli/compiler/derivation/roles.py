"""Derivations of constructions that say, as they make each neuron, which part it belongs to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from relucli.compiler.derivation.node import Derivation, Neurons, rule_by_depth
from relucli.compiler.derivation.rules import combine, in_turn, with_wires


@dataclass(frozen=True, eq=False)
class Role:
    """One part: two roles with equal fields are still two. A role that holds others has wires."""

    rule: str
    function: str = ""
    detail: str = ""
    within: Role | None = None
    error: float | None = None
    contribution: float | None = None


Roles = Sequence[Sequence[Role | None]]  # of each neuron, layer by layer; None for a wire
_Held = dict[int, list[int]]  # neurons, by their layer


def from_roles(roles: Roles, neurons: Neurons | None = None, first: int = 0) -> Derivation:
    """The roles that are within no other, in turn. They go in order to the `neurons`, if given.

    >>> fold, square = Role("fold"), Role("squarer")
    >>> root = from_roles([[fold, fold], [square, square, None], [square, square, None]])
    >>> root.rule, root.sizes, [(part.rule, part.width, part.depth) for part in root.parts]
    ('compose', (2, 3, 3), [('fold', 2, 1), ('squarer', 2, 2)])
    """
    if neurons is None:
        neurons = tuple(tuple(range(len(layer))) for layer in roles)
    held: dict[Role, _Held] = defaultdict(lambda: defaultdict(list))
    for layer, (own, indices) in enumerate(zip(roles, neurons, strict=False), first):
        for role, index in zip(own, indices, strict=False):
            if role:
                held[role][layer].append(index)
    members: dict[Role | None, dict[Role, None]] = defaultdict(dict)  # sets that keep their order
    for role in list(held):
        while role:
            members[role.within][role], role = None, role.within

    def node_of(role: Role) -> Derivation:
        own, parts = held[role], [node_of(member) for member in members[role]]
        start = min([*own, *(part.first for part in parts)])
        end = max([*(layer + 1 for layer in own), *(part.end for part in parts)])
        indices = tuple(tuple(own.get(layer, ())) for layer in range(start, end))
        if not parts:
            node = Derivation(role.rule, start, indices)
        else:
            node = in_turn(parts) if role.rule == "compose" else combine(role.rule, parts)
            node = with_wires(node, indices, start)
        return replace(
            node,
            function=role.function or node.function,
            detail=role.detail or node.detail,
            error=node.error if role.error is None else role.error,
            contribution=node.contribution if role.contribution is None else role.contribution,
        )

    if not held:
        return Derivation(rule_by_depth(len(neurons)), first, neurons)
    return with_wires(in_turn([node_of(role) for role in members[None]]), neurons, first)


def polyline_role(lines: int) -> Role:
    return Role("hinges", "a polyline of u", number_of(lines, "line"))


def gate_role() -> Role:
    return Role("gate", "v where u > 0, and 0 elsewhere")


def radices_text(radices: Sequence[int]) -> str:
    return f"{'radix' if len(radices) == 1 else 'radices'} {', '.join(map(str, radices))}"


def number_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
