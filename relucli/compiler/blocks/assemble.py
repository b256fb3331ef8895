"""One network from the one-input networks of a program's steps, with the hints that prove it."""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.parts import Margins, parts_of
from relucli.compiler.blocks.program import Program
from relucli.compiler.blocks.schedule import Schedule, best_schedule
from relucli.compiler.blocks.wiring import LayerSum, LayerWiring, Row, Wiring
from relucli.compiler.layout.carry import carrier
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints
from relucli.core.expression.node import Expr
from relucli.core.network import Layer, Network, Tapped
from relucli.errors import Shortfall
from relucli.kernel import BoundedSteps, bound_steps
from relucli.options import Options


def assemble(
    program: Program,
    parts: Sequence[Tapped],
    domain: Domain,
    options: Options,
    margins: Margins | None = None,
) -> tuple[Network, Hints]:
    """Lay the parts out with as few wires as we can. parts[k] reads the argument of steps[k].

    >>> from relucli.core.claim.hints import Step, T, block_value
    >>> from relucli.core.expression.interval import Interval
    >>> from relucli.core.expression.node import call, var
    >>> x, y, unit = var("x"), var("y"), Interval.between(0, 1)
    >>> hinge = Tapped((Layer([[1]], [0]),), (np.ones(1),), 0.0)
    >>> larger = Program((Step(call("relu", T), x - y),), (y + block_value(0),))
    >>> network, _ = assemble(larger, [hinge], Domain(("x", "y"), (unit, unit)), Options())
    >>> network.neurons, network(np.array([[0.25, 0.75], [0.5, 0.25]])).ravel()
    (2, array([0.75, 0.5 ]))
    """
    steps, outputs = program.steps, program.outputs
    bounded = bound_steps(steps, domain)
    schedule = _schedule(bounded, parts, outputs, options, margins)
    if not options.admits(schedule.width, schedule.depth):
        raise Shortfall(
            f"the target's {len(steps)} block(s) do not fit the size limits",
            width=schedule.width,
            depth=schedule.depth,
        )
    writer = _LayerWriter(bounded, schedule)
    network = Network(
        tuple(writer.layer(depth, wiring) for depth, wiring in enumerate(schedule.layers))
    )
    return network, Hints(tuple(map(writer.block, range(len(steps)))), outputs)


def _schedule(
    program: BoundedSteps,
    networks: Sequence[Tapped],
    outputs: Sequence[Expr],
    options: Options,
    margins: Margins | None,
) -> Schedule:
    """The parts stay as they are, unless sharing their linear terms saves neurons."""
    lines, box = [program.affine(each) for each in outputs], program.ranges[: program.inputs]
    choices = [parts_of(program, networks, margins, share_lines=True)]
    if any(
        p.sizes != [a.size for a in n.hidden] for p, n in zip(choices[0], networks, strict=True)
    ):
        # The first wins a tie. A wire is surely on; an argument's error may switch a part's neuron.
        place = int(options.minimize == "unstable")
        choices.insert(place, parts_of(program, networks, margins, share_lines=False))
    schedules = (best_schedule(Wiring(parts, lines, box), options) for parts in choices)
    return min(schedules, key=lambda each: each.cost(options))


class _LayerWriter:
    """Writes the weights of a schedule, layer by layer."""

    def __init__(self, program: BoundedSteps, schedule: Schedule) -> None:
        self.program, self.parts, self.starts = program, schedule.parts, schedule.starts
        self.sizes = [*schedule.widths, len(schedule.layers[-1].arguments)]
        self.active: list[list[int]] = [[] for _ in self.sizes]
        for k, part in enumerate(self.parts):
            for layer in range(self.starts[k], self.starts[k] + part.depth):
                self.active[layer].append(k)
        self.neurons: list[list[slice]] = [[] for _ in self.parts]
        self.ranges = list(program.ranges)  # of the inputs, and of each part's sum so far
        # The latest layer. The wire with pivot p is neuron i, and holds scale·(its row) + shift.
        self.depth, self.width = 0, program.inputs
        self.wires = {i: (i, 1.0, 0.0) for i in range(program.inputs)}

    def layer(self, depth: int, wiring: LayerWiring) -> Layer:
        weight, bias = np.zeros((self.sizes[depth], self.width)), np.zeros(self.sizes[depth])
        self.depth, at = depth, 0
        for k in self.active[depth - 1] if depth else []:
            self.ranges[self.program.inputs + k] = self.parts[k].ranges[depth - 1 - self.starts[k]]
        if depth == len(self.sizes) - 1:
            for i, total in wiring.arguments.items():
                weight[i], bias[i] = self._read(total)
        for k in self.active[depth]:
            own = self.parts[k].tapped.hidden[depth - self.starts[k]]
            rows, at = slice(at, at + own.size), at + own.size
            if depth == self.starts[k]:
                row, constant = self._read(wiring.arguments[k])
                weight[rows], bias[rows] = own.weight * row, own.bias + own.weight[:, 0] * constant
            else:
                weight[rows, self.neurons[k][-1]], bias[rows] = own.weight, own.bias
            self.neurons[k].append(rows)
        wires = {}
        for i, (pivot, values) in enumerate(wiring.wires.items(), at):
            total = wiring.carried[pivot]
            row, constant = self._read(total)
            if depth and total == LayerSum({pivot: 1.0}, {}, 0.0):  # a copy, which is exact
                _, scale, shift = self.wires[pivot]
            else:
                scale, shift = self._frame(values, row, constant)
            weight[i], bias[i] = scale * row, scale * constant + shift
            wires[pivot] = i, scale, shift
        self.width, self.wires = len(bias), wires
        return Layer(weight + 0.0, bias + 0.0)  # no −0 in the file

    def _read(self, total: LayerSum) -> tuple[Floats, float]:
        row, constant = np.zeros(self.width), total.constant
        for pivot, factor in sorted(total.wires.items()):
            i, scale, shift = self.wires[pivot]
            row[i] = factor / scale
            constant -= factor / scale * shift
        for k, factor in total.taps.items():
            j = self.depth - 1 - self.starts[k]
            row[self.neurons[k][j]] = factor * self.parts[k].tapped.taps[j]
        return row, constant

    def _frame(self, values: Row, row: Floats, constant: float) -> tuple[float, float]:
        """(scale, shift) for a wire that holds Σ values = row·(the latest layer) + constant."""
        low = high = 0.0
        for value, weight in values.items():
            lo, hi = self.ranges[value]
            low, high = (
                low + weight * (lo if weight > 0 else hi),
                high + weight * (hi if weight > 0 else lo),
            )
        scale, shift = (float(each[0]) for each in carrier(np.array([low]), np.array([high])))
        sources = np.flatnonzero(row)
        is_signed = not self.depth and any(self.ranges[i][0] < 0 for i in sources)
        # Terms of one sign need no shift, unless they are far from 0.
        for sign, gap in ((1, low - constant), (-1, constant - high)):
            if not is_signed and np.all(sign * row[sources] > 0) and gap <= high - low:
                return sign * scale, -sign * scale * constant
        return scale, shift

    def block(self, k: int) -> Block:
        part = self.parts[k]
        return Block(
            self.program.steps[k],
            self.starts[k] if part.depth else 0,
            tuple(tuple(range(rows.start, rows.stop)) for rows in self.neurons[k]),
            tuple(tuple(taps.tolist()) for taps in part.tapped.taps),
            float(part.tapped.offset),
            part.slope,
        )
