"""Write a network layer by layer, exactly as a paper lays it out, with hints and a derivation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.derivation.roles import Role, from_roles
from relucli.compiler.layout.carry import carrier
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.hints import Block, Hints, Step, block_value
from relucli.core.expression.node import Expr, var
from relucli.core.network import Layer, Network


@dataclass(frozen=True, eq=False)
class Value:
    """weights·(the latest layer) + bias. Outside a block, it stands for `exact`."""

    weights: Floats
    bias: float = 0.0
    known: Expr | None = None

    @property
    def exact(self) -> Expr:
        assert self.known is not None
        return self.known

    @staticmethod
    def number(constant: Expr | float) -> float:
        return float_bounds(constant)[0] if isinstance(constant, Expr) else constant

    def meaning(self, exact: Expr | None) -> Value:
        return Value(self.weights, self.bias, exact)

    def __add__(self, other: Value | Expr | float) -> Value:
        if not isinstance(other, Value):
            return Value(
                self.weights, self.bias + self.number(other), self.known and self.known + other
            )
        known = self.known and other.known and self.known + other.known
        return Value(self.weights + other.weights, self.bias + other.bias, known)

    def __mul__(self, factor: Expr | float) -> Value:
        number = self.number(factor)
        return Value(self.weights * number, self.bias * number, self.known and self.known * factor)

    def __neg__(self) -> Value:
        return self * -1

    def __sub__(self, other: Value | float) -> Value:
        return self + -other


@dataclass(eq=False)
class OpenBlock:
    """A block that is being written: function(T) at T = argument."""

    function: Expr
    argument: Value
    role: Role | None = None  # in the derivation; without one its neurons go to the open part
    first_layer: int = 0
    neurons: list[range] = field(default_factory=list)
    taps: list[Floats] = field(default_factory=list)

    def tap(self, value: Value) -> None:
        """Add a combination of the block's latest neurons to its value."""
        self.taps[-1] += value.weights[self.neurons[-1]]


@dataclass(eq=False)
class Wire:
    """A value that one always-on neuron carries from layer to layer."""

    value: Value
    scale: float
    shift: float
    role: Role | None  # the part in which it was first held


class Tape:
    def __init__(self, names: Sequence[str]) -> None:
        self.inputs = [
            Value(row, 0.0, var(n)) for row, n in zip(np.eye(len(names)), names, strict=True)
        ]
        self._layers: list[Layer] = []
        self._blocks: list[Block] = []
        self._wires: list[Wire] = []
        self._roles: list[list[Role | None]] = []
        self._part: Role | None = None

    def role(self, role: Role) -> Role:
        """A new part, within the one that is open."""
        return replace(role, within=self._part)

    @contextmanager
    def part(self, role: Role) -> Iterator[None]:
        """Open a part. It has the roles made meanwhile, and the neurons that get no other role."""
        outer, self._part = self._part, self.role(role)
        yield
        self._part = outer

    def layer(
        self, blocks: Sequence[tuple[OpenBlock | None, Sequence[Value]]]
    ) -> list[list[Value]]:
        """Add a layer with the ReLU of each value, and return these, block by block."""
        values = [value for _, each in blocks for value in each]
        values += [wire.value.meaning(None) * wire.scale + wire.shift for wire in self._wires]
        neurons = [Value(row) for row in np.eye(len(values))]
        results, start = [], 0
        for block, each in blocks:
            if block:
                block.first_layer = len(self._layers) - len(block.neurons)
                block.neurons.append(range(start, start + len(each)))
                block.taps.append(np.zeros(len(each)))
            results.append(neurons[start : start + len(each)])
            start += len(each)
        for wire, neuron in zip(self._wires, neurons[start:], strict=True):
            wire.value = ((neuron - wire.shift) * (1 / wire.scale)).meaning(wire.value.exact)
        self._layers.append(_layer_of(values))
        roles = [(block and block.role) or self._part for block, each in blocks for _ in each]
        self._roles.append([*roles, *(wire.role for wire in self._wires)])
        return results

    def hold(self, value: Value, reach: float) -> Wire:
        """Carry a value in [−reach, reach] through the coming layers."""
        scale, shift = carrier(np.array([-reach]), np.array([reach]))
        self._wires.append(Wire(value, float(scale[0]), float(shift[0]), self._part))
        return self._wires[-1]

    def release(self, wire: Wire) -> Value:
        self._wires.remove(wire)
        return wire.value

    def close(self, block: OpenBlock) -> Expr:
        """Record a finished block, and return the variable for its true value."""
        neurons = tuple(tuple(each) for each in block.neurons)
        taps = tuple(tuple(each.tolist()) for each in block.taps)
        step = Step(block.function, block.argument.exact)
        self._blocks.append(Block(step, block.first_layer, neurons, taps, 0.0))
        return block_value(len(self._blocks) - 1)

    def finish(self, output: Value) -> tuple[Network, Hints, Derivation]:
        network = Network((*self._layers, _layer_of([output])))
        return network, Hints(tuple(self._blocks), (output.exact,)), from_roles(self._roles)


def _layer_of(values: Sequence[Value]) -> Layer:
    return Layer(
        np.array([each.weights for each in values]), np.array([each.bias for each in values])
    )
