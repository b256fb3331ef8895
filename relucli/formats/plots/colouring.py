"""How the neurons of a picture are told apart: by their part, or by their stability."""

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Ints
from relucli.compiler.derivation.node import Derivation
from relucli.formats.plots.picture import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, YELLOW
from relucli.kernel import Ranges


@dataclass(frozen=True)
class Look:
    label: str
    colour: str
    marker: str = "o"


WIRE, OTHER = Look("wire", GREY, "s"), Look("neuron", BLUE)
LOOKS = {  # by the rule of a leaf
    "clamp": Look("clamp", "#8C6D46", "D"),
    "fold": Look("fold", GREEN, "^"),
    "hat": Look("hat", SKY, "^"),
    "basis": Look("basis function", SKY),
    "hinges": Look("hinges", ORANGE),
    "squarer": Look("squarer", PINK),
    "gate": Look("gate", RED, "D"),
    "amplifier": Look("amplifier", YELLOW, "D"),
    "carry": WIRE,
}
STABILITIES = (Look("unstable", ORANGE), Look("always on", SKY, "s"), Look("always off", GREY, "^"))


@dataclass(frozen=True, eq=False)
class Colouring:
    """The neurons in groups. A group has one look, which others may share."""

    groups: list[Ints]  # for each hidden layer, the group of each neuron
    looks: list[Look]  # of each group
    derivation: Derivation | None = None  # whose leaves the groups are

    def legend(self) -> dict[Look, str]:
        """The looks in use, each with its number of neurons."""
        counts = dict.fromkeys(sorted(self.looks, key=lambda look: look == WIRE), 0)
        for look, size in zip(self.looks, np.bincount(np.concatenate(self.groups)), strict=False):
            counts[look] += size
        return {look: f"{look.label} ({count:,})" for look, count in counts.items() if count}


def by_stability(ranges: Ranges) -> Colouring:
    hidden = zip(ranges.low[:-1], ranges.high[:-1], strict=True)
    groups = [np.select([low >= 0, high <= 0], [1, 2], 0) for low, high in hidden]
    return Colouring(groups, list(STABILITIES))


def by_part(root: Derivation) -> Colouring:
    """A group for each leaf, and group 0 for all wires."""
    groups, looks = [np.zeros(size, int) for size in root.sizes], [WIRE]
    for node in root.walk():
        if not node.parts and node.neurons:
            for layer, own in zip(groups[node.first : node.end], node.own, strict=True):
                layer[list(own)] = len(looks)
            looks.append(LOOKS.get(node.rule, OTHER))
    return Colouring(groups, looks, root)
