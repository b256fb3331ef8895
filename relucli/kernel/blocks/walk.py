"""The numeric half of the proof by blocks: one pass through the layers of the stored weights.

A wire is followed as a `Form`. A block's first layer must read about a multiple of one form; that
form's distance from the true argument is the argument's error, and the rest is noise. The block's
error then joins the noise of its true value, which later arguments and the outputs are made of.
Whatever does not fit the hints is not refused, but bounded, and so only loosens the result.
"""

from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.directed import U
from relucli.core.claim.hints import Hints
from relucli.core.network import Layer, Network
from relucli.errors import Undecided
from relucli.kernel.blocks.affine import Affine, WrongHints
from relucli.kernel.blocks.joint import JointOutputs, enter, prove_joint
from relucli.kernel.blocks.slices import Entry, Slice, Slicer
from relucli.kernel.blocks.stages import LayerHints, stages_of
from relucli.kernel.blocks.steps import BoundedSteps
from relucli.kernel.blocks.wires import Form, Symbols, combination
from relucli.kernel.rounding import UNDERFLOW, above, below, input_error, step_error, up
from relucli.kernel.signs import sharpen
from relucli.kernel.verdict import ErrorBound, Ranges
from relucli.progress import announce


@dataclass(frozen=True, eq=False)
class BlockBounds:
    errors: tuple[ErrorBound, ...]  # output − the hints' expression for it
    ranges: Ranges


class Walk:
    """Symbols are numbered as the values of the program are."""

    def __init__(self, network: Network, hints: Hints, program: BoundedSteps, detail: int) -> None:
        self.network, self.hints, self.program = network, hints, program
        self.stages, self.slicer = stages_of(network, hints, program), Slicer(network, detail)
        self.symbols = Symbols(program.inputs + len(hints.blocks))
        self.values: dict[int, Form] = {}  # the true ones
        self.slices: dict[int, Slice] = {}
        self.unread: dict[int, Form] = {}  # t − origin, until a block's sum becomes a symbol
        self.joint: dict[int, JointOutputs] = {}  # by a joint block's first output
        # The latest layer: its stage, its wires, and its activations' range in any run.
        self.stage, self.wires = LayerHints(), dict[int, Form]()
        self.low, self.high = self._enter_inputs()
        self.sizes: list[float] = []

    def _enter_inputs(self) -> tuple[Floats, Floats]:
        lo, hi = self.program.domain.outer
        moved = input_error(np.maximum(-lo, hi), self.network.dtype)
        low, high = np.maximum(below(lo, moved), np.where(lo >= 0, 0, -np.inf)), above(hi, moved)
        for i, error in enumerate(moved.tolist()):
            self.symbols.set(i, float(low[i]), float(high[i]))
            self.wires[i] = Form({i: 1.0})
            self.symbols.measure(self.wires[i])
            self.values[i] = replace(self.wires[i], noise=error, rounding=error)
        return low, high

    @np.errstate(all="ignore")
    def run(self) -> BlockBounds:
        lows, highs = [], []
        for depth, (layer, stage) in enumerate(zip(self.network.layers, self.stages, strict=True)):
            announce(f"proving layer {depth + 1:,} of {len(self.stages):,}")
            forms, exact, run = self._advance(depth, layer, stage)
            if not np.isfinite(run).all():  # even a weight of 0 would pass on a NaN
                raise Undecided(f"a value in layer {depth + 1} may overflow {self.network.dtype}")
            lows.append(exact[0])
            highs.append(exact[1])
            if depth < self.network.depth:
                self._rectify(stage, forms, run)
        errors = map(self._error, forms.values(), map(self.program.affine, self.hints.outputs))
        ranges = Ranges(tuple(lows), tuple(highs))
        return BlockBounds(
            tuple(errors),
            sharpen(ranges, self.network.hidden, self.program.domain.outer),
        )

    def _advance(
        self, depth: int, layer: Layer, stage: LayerHints
    ) -> tuple[dict[int, Form], Floats, Floats]:
        """The forms of a layer's wires, and all ranges in the exact run and in any, before ReLU."""
        blocks, magnitude = self.hints.blocks, np.maximum(-self.low, self.high)
        self.sizes = magnitude.tolist()
        rounding = step_error(layer, self.low[None], self.high[None], self.network.dtype)[0]
        for k in self.stage.taps:
            low, high = self.slices[k].sums[depth - 1 - blocks[k].first_layer]
            self.symbols.set(self.program.inputs + k, low, high)
        for k in stage.starting:
            if k in stage.joint:
                self._start_joint(stage.joint[k], layer, rounding)
            else:
                self._start(k, layer, rounding, magnitude)
        forms, exact = self._follow_wires(layer, stage, rounding)
        run = exact.copy()
        for k in stage.taps:
            j, found = depth - blocks[k].first_layer, self.slices[k]
            own = list(blocks[k].neurons[j])
            for ends, ranges in ((exact, found.ranges), (run, found.run_ranges)):
                ends[0, own], ends[1, own] = ranges.low[j][: len(own)], ranges.high[j][: len(own)]
        for k, taps in self.stage.taps.items():
            if taps:
                self.unread.pop(k, None)
        return forms, exact, run

    def _follow_wires(
        self, layer: Layer, stage: LayerHints, rounding: Floats
    ) -> tuple[dict[int, Form], Floats]:
        """Their forms, and rows (low, high) for the layer in which theirs are filled in."""
        forms, centre, radius = {}, np.zeros(layer.size), np.zeros(layer.size)
        for i in range(layer.size):
            if i not in stage.owners:
                forms[i] = self._read(layer.weight[i], float(layer.bias[i]))
                forms[i].add_rounding(float(rounding[i]))
                centre[i], radius[i] = self.symbols.measure(forms[i])
        # A sum with no negative term is not negative, however it is rounded.
        negative = (layer.weight < 0) | ((layer.weight != 0) & (self.low < 0))
        floor = np.where(negative.any(1) | (layer.bias < 0), -np.inf, 0)
        return forms, np.array([np.maximum(below(centre, radius), floor), above(centre, radius)])

    def _rectify(self, stage: LayerHints, forms: dict[int, Form], run: Floats) -> None:
        """Pass the ReLU. What it may cut off a wire becomes noise."""
        for i, form in forms.items():
            low, high = run[:, i].tolist()
            if low >= 0:
                continue
            if high < -low:
                top = max(high, 0.0)
                forms[i] = Form({}, top / 2, up(top / 2), size=top)
            else:
                forms[i] = combination([(1.0, form)], -low / 2)
                forms[i].noise = up(forms[i].noise - low / 2)
        self.stage, self.wires = stage, forms
        self.low, self.high = np.maximum(run, 0)

    def _read(self, row: Floats, bias: float) -> Form:
        """The form of row·(the latest layer) + bias, without the rounding of this sum."""
        sources = np.flatnonzero(row)
        wires, blocks = [], dict[int, dict[int, float]]()
        for neuron, weight in zip(sources.tolist(), row[sources].tolist(), strict=True):
            if neuron in self.wires:
                wires.append((weight, self.wires[neuron]))
            else:
                blocks.setdefault(self.stage.owners[neuron], {})[neuron] = weight
        form, first = combination(wires, bias), self.program.inputs
        # Each tapped block's symbol now stands for a longer sum, whether the row follows or not.
        tapped = {symbol - first for symbol in form.weights} & self.stage.taps.keys()
        slopes = [(1.0, form)]
        for k in sorted(tapped | blocks.keys()):
            taps, weights = self.stage.taps[k], blocks.get(k, {})
            if k in self.stage.ending:
                slopes.append((1.0, self.joint[k].read(weights, self.symbols)))
                continue
            if taps and k in self.unread:
                lead = max(taps, key=lambda neuron: abs(taps[neuron]) * self.sizes[neuron])
                form.weights[first + k] = weights.get(lead, 0.0) / taps[lead]
                if slope := self.hints.blocks[k].slope:
                    slopes.append((-slope * form.weights[first + k], self.unread[k]))
            form.add_rounding(self._misfit(weights, taps, form.weights.get(first + k, 0.0)))
        self.symbols.measure(form)
        return combination(slopes) if len(slopes) > 1 else form

    def _misfit(self, weights: dict[int, float], taps: dict[int, float], scale: float) -> float:
        """Bound Σ (weight − scale·tap)·activation."""
        total = 0.0
        for neuron in sorted(weights.keys() | taps.keys()):
            wanted = scale * taps.get(neuron, 0.0)
            gap = abs(weights.get(neuron, 0.0) - wanted) + U * abs(wanted) + UNDERFLOW
            total += gap * self.sizes[neuron]
        return total

    def _true_value(self, line: Affine) -> Form:
        terms = [(weight, self.values[value]) for value, weight in line.weights.items()]
        form = combination(terms, line.constant)
        if line.radius:
            form.add_rounding(
                line.radius * (1 + sum(value.size + value.noise for _, value in terms))
            )
        return form

    def _error(self, computed: Form, line: Affine) -> ErrorBound:
        return self._distance(computed, self._true_value(line))

    def _distance(self, computed: Form, wanted: Form) -> ErrorBound:
        error = combination([(1.0, computed), (-1.0, wanted)])
        centre, radius = self.symbols.measure(error)
        return ErrorBound(
            float(below(centre, radius)), float(above(centre, radius)), error.rounding
        )

    def _start(self, k: int, layer: Layer, rounding: Floats, magnitude: Floats) -> None:
        """Prove a block, and record its value. One without neurons is a line of its argument."""
        block, symbol = self.hints.blocks[k], self.program.inputs + k
        argument = self._argument(k) if block.neurons or block.slope else Form()
        entry = Entry(Layer(np.empty((0, 1)), np.empty(0)), np.empty(0), 0.0, 0.0)
        if block.neurons:
            own = list(block.neurons[0])
            first = Layer(layer.weight[own], layer.bias[own])
            entry, argument = self._enter(first, argument, rounding[own], magnitude)
        found = self.slices[k] = self._prove_slice(k, entry)
        from_origin = combination([(1.0, argument)], -found.origin)
        if block.neurons:
            self.unread[k] = from_origin
            self._record(
                symbol, 1.0, Form({symbol: 1.0}, size=max(map(abs, found.sums[-1]))), found
            )
        else:
            self._record(symbol, block.slope, from_origin, found)

    def _start_joint(self, outputs: list[int], layer: Layer, rounding: Floats) -> None:
        """Prove a joint block, and record the value of each of its outputs."""
        blocks, program = [self.hints.blocks[k] for k in outputs], self.program
        values, box = program.box_of([block.step for block in blocks])
        if not values:
            raise WrongHints("a joint block reads no value")
        rows = []
        for i in blocks[0].neurons[0]:
            rows.append(self._read(layer.weight[i], float(layer.bias[i])))
            rows[-1].add_rounding(float(rounding[i]))
        wanted = [self._true_value(Affine({value: 1.0}, 0.0, 0.0)) for value in values]
        entry, later = enter(rows, wanted, self.symbols), self.slicer.later_layers(blocks[0])
        symbols = [program.inputs + k for k in outputs]
        ranges = [program.ranges[symbol] for symbol in symbols]
        slices = prove_joint(blocks, box, ranges, entry, later, self.network.dtype)
        reader = self.joint[outputs[0]] = JointOutputs(symbols, blocks, slices[0])
        for k, symbol, found in zip(outputs, symbols, slices, strict=True):
            self.slices[k] = found
            self.symbols.set(symbol, *found.sums[-1])
        # Outputs may depend on each other, so each is spelled as a neuron that read it would be.
        for symbol, block, found in zip(symbols, blocks, slices, strict=True):
            taps = dict(zip(block.neurons[-1], block.taps[-1], strict=True))
            self._record(symbol, 1.0, reader.read(taps, self.symbols), found)

    def _argument(self, k: int) -> Form:
        return self._true_value(self.program.arguments[k])

    def _prove_slice(self, k: int, entry: Entry) -> Slice:
        return self.slicer.prove(self.hints.blocks[k], self.program.spans[k], entry)

    def _record(self, symbol: int, scale: float, total: Form, found: Slice) -> None:
        """The true value is the computed one, offset + scale·total, less the block's error."""
        low, high = found.error.low, found.error.high
        error = Form({}, low / 2 + high / 2, up(high / 2 - low / 2), found.error.rounding)
        error.size = max(-low, high)
        self.values[symbol] = combination([(scale, total), (-1.0, error)], found.offset)

    def _enter(
        self, first: Layer, argument: Form, rounding: Floats, magnitude: Floats
    ) -> tuple[Entry, Form]:
        """Write a first layer as column·t + bias + noise. Also returns the form of t."""
        strength = np.abs(first.weight) * magnitude
        lead, source = np.unravel_index(strength.argmax(), strength.shape)
        read = self._read(first.weight[lead], 0.0)
        spreads = {s: abs(w) * self.symbols.radii[s] for s, w in argument.weights.items()}
        symbol = max(spreads, key=spreads.__getitem__, default=-1)
        if not read.weights.get(symbol):
            raise WrongHints("a block does not read its argument")
        # t = scale·read − centre, where the centre is that of scale·read − the true argument.
        scale = argument.weights[symbol] / read.weights[symbol]
        bare = replace(argument, noise=0.0, rounding=0.0)
        centre, radius = self.symbols.measure(combination([(scale, read), (-1.0, bare)]))
        column = first.weight[:, source] / (first.weight[lead, source] * scale)
        fitted = np.outer(column * scale, first.weight[lead])
        # Either of the two products in `fitted` may have underflowed.
        lost = 2 * U * np.abs(fitted) + UNDERFLOW * (1 + np.abs(first.weight[lead]))
        misfit = (np.abs(first.weight - fitted) + lost) @ magnitude
        bias = first.bias + column * centre
        noise = up(rounding + misfit + U * (np.abs(bias) + np.abs(column * centre)))
        error = up(radius + argument.noise)
        if not np.isfinite([error, *noise]).all():
            raise WrongHints("a block's argument overflows")
        entry = Entry(Layer(column[:, None], bias), noise, error, radius + argument.rounding)
        return entry, replace(argument, noise=radius, rounding=radius)
