"""A derivation: a tree whose nodes share out the neurons of one network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from relucli.core.network import Network

Neurons = tuple[tuple[int, ...], ...]  # for each of some consecutive layers, indices into it

# The rules of nodes that have parts; docs/calculus.md has their formulas. Any other rule is a leaf.
COMBINATIONS = ("compose", "sum", "stack", "program")
FUNCTION_CHARACTERS = 120


@dataclass(frozen=True, eq=False)
class Derivation:
    """It takes the hidden layers from `first` on, one for each entry of `own`.

    A node's own neurons are those in none of its parts: all of a leaf's, and otherwise its wires.
    """

    rule: str
    first: int
    own: Neurons
    parts: tuple[Derivation, ...] = ()
    function: str = ""
    detail: str = ""  # how it computes the function, such as "radices 4, 4, 3"
    error: float | None = None  # against its own function
    contribution: float | None = None  # to its parent's error, in any unit that its siblings share

    @property
    def depth(self) -> int:
        return len(self.own)

    @property
    def end(self) -> int:
        return self.first + self.depth

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Its neurons in each of its layers, those of the parts included."""
        sizes = [len(each) for each in self.own]
        for part in self.parts:
            for layer, size in enumerate(part.sizes, part.first - self.first):
                sizes[layer] += size
        return tuple(sizes)

    @property
    def width(self) -> int:
        return max(self.sizes, default=0)

    @property
    def neurons(self) -> int:
        return sum(self.sizes)

    def walk(self) -> Iterator[Derivation]:
        """Every node, each before its parts."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.parts)

    def all_neurons(self) -> Neurons:
        layers: list[list[int]] = [[] for _ in self.own]
        for node in self.walk():
            for layer, own in enumerate(node.own, node.first - self.first):
                layers[layer] += own
        return tuple(tuple(sorted(each)) for each in layers)

    def fits(self, network: Network) -> bool:
        """Whether each part lies in its parent's layers, and each neuron is in just one node."""
        is_nested = all(
            node.first <= part.first and part.end <= node.end
            for node in self.walk()
            for part in node.parts
        )
        return is_nested and self.first == 0 and self.all_neurons() == neurons_of(network)

    def moved(self, first: int, starts: Sequence[int] = ()) -> Derivation:
        """In a larger network: `first` layers later, and in layer l from neuron starts[l] on."""
        own = self.own
        if starts:
            pairs = zip(own, starts[self.first : self.end], strict=True)
            own = tuple(tuple(start + n for n in each) for each, start in pairs)
        parts = tuple(part.moved(first, starts) for part in self.parts)
        return replace(self, first=self.first + first, own=own, parts=parts)


def neurons_of(network: Network) -> Neurons:
    return tuple(tuple(range(layer.size)) for layer in network.hidden)


def leaf_for(network: Network) -> Derivation:
    """The whole network, where nothing is known of its parts."""
    return Derivation(rule_by_depth(network.depth), 0, neurons_of(network))


def rule_by_depth(depth: int) -> str:
    return "network" if depth > 1 else "hinges" if depth else "affine"


def shorten(text: str) -> str:
    return text if len(text) <= FUNCTION_CHARACTERS else text[: FUNCTION_CHARACTERS - 3] + "..."
