"""A joint block: neurons that compute one or more functions of several values.

Its slice of the stored weights is a small network, which branch and bound compares with the
functions on the box of those values' ranges. The outputs are read from its last layer alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.directed import U
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block
from relucli.core.expression.interval import Interval
from relucli.core.network import Layer, Network
from relucli.guess.mixtures import mixing_matrix
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.envelopes import Cells
from relucli.kernel.blocks.slices import Slice
from relucli.kernel.blocks.wires import Form, Symbols, combination
from relucli.kernel.boxes.prove import largest_deviation, network_ranges, prove_boxes
from relucli.kernel.boxes.zonotopes import Runs
from relucli.kernel.rounding import LARGEST_MAGNITUDE, UNDERFLOW, above, below, require_moderate, up
from relucli.kernel.verdict import ErrorBound

# Branch and bound needs a bound to aim at. These multiples of the hints' tolerance are tried in
# turn, each with its effort. What it finds holds whether or not it meets the aim.
AIMS = ((1.0, 1.0), (1.0625, 0.125), (1.25, 0.0625), (2.0, 0.0625))
MOVES = 256
NEGLIGIBLE = 2.0**-9  # of the tolerance: a smaller deviation is not bounded more closely


@dataclass(frozen=True, eq=False)
class JointEntry:
    """A first layer is layer(t) ± noise, where each t is within its error of the true value."""

    layer: Layer
    noise: Floats
    errors: Floats
    rounding_share: float  # about how much of those errors is due to float arithmetic


def enter(rows: Sequence[Form], values: Sequence[Form], symbols: Symbols) -> JointEntry:
    """From the forms of the first layer's pre-activations, and of the values that it reads.

    Each t is a value's form without its noise. Any weights would do: what they miss is noise.
    """
    named = sorted({symbol for form in values for symbol in form.weights})

    def spreads(forms: Sequence[Form]) -> Floats:
        return np.array([[f.weights.get(s, 0.0) * symbols.radii[s] for s in named] for f in forms])

    weight = spreads(rows) @ mixing_matrix(spreads(values))
    require_moderate(weight)
    bare = [Form(each.weights, each.constant, size=each.size) for each in values]
    rests = (
        combination([(1.0, row), *zip((-own).tolist(), bare, strict=True)])
        for row, own in zip(rows, weight, strict=True)
    )
    bias, noise = np.array([symbols.measure(rest) for rest in rests]).T
    errors = np.array([each.noise for each in values])
    require_moderate(bias, noise, errors)
    share = sum(each.rounding for each in values) / up(errors.sum())
    return JointEntry(Layer(weight, bias), up(noise), errors, min(share, 1.0))


def prove_joint(
    blocks: Sequence[Block],
    box: Domain,
    ranges: Sequence[tuple[float, float]],
    entry: JointEntry,
    later: Sequence[Layer],
    dtype: str,
) -> list[Slice]:
    """A slice for each output. `ranges` are those of their true values."""
    last = Layer(np.array([b.taps[-1] for b in blocks]), np.array([b.offset for b in blocks]))
    tolerances = np.array([block.tolerance for block in blocks])
    if not np.all((tolerances >= 0) & (tolerances <= LARGEST_MAGNITUDE)):
        raise WrongHints("a joint block's tolerance is out of range")
    outputs = (Output("", b.step.argument, Fraction(b.tolerance)) for b in blocks)
    claim, network = Claim(box, tuple(outputs)), Network((entry.layer, *later, last))
    # The error is that of the exact slice at the true values, plus a run's deviation from it.
    deviations = _deviations(network, box, entry, dtype, NEGLIGIBLE * tolerances).tolist()
    neurons, slices = network_ranges(network, box, Runs(dtype, entry.errors, entry.noise)), []
    for block, own, deviation, (low, high) in zip(
        blocks, _exact_errors(network, claim), deviations, ranges, strict=True
    ):
        error = ErrorBound(
            float(below(own.low, deviation)),
            float(above(own.high, deviation)),
            entry.rounding_share * deviation,
        )
        if not error.size <= LARGEST_MAGNITUDE:
            raise WrongHints("no bound on the error of a joint block is found")
        total = (
            float(below(below(low, -error.low), block.offset)),
            float(above(above(high, error.high), -block.offset)),
        )
        cells = Cells(np.array([low]), np.array([high]), np.array([error.size]))
        sums = [total] * len(block.neurons)
        slices.append(Slice(error, block.offset, 0.0, neurons, neurons, sums, cells))
    return slices


def _deviations(
    network: Network, box: Domain, entry: JointEntry, dtype: str, negligible: Floats
) -> Floats:
    """Bound |a run at t − the exact slice at the true values|, for each output.

    The exact slice goes from the true values to t in many equal moves, all in a wider box. Few
    ReLUs switch within one move, so its bound is about the slice's slope.
    """
    lo, hi = box.outer
    spans = map(Interval.between, below(lo, entry.errors), above(hi, entry.errors))
    wider = Domain(box.names, tuple(spans))
    move = Runs("float64", up(entry.errors / MOVES), np.zeros_like(entry.noise))
    rounding = Runs(dtype, np.zeros_like(entry.errors), entry.noise)
    return up(
        MOVES * largest_deviation(network, wider, move, negligible / MOVES)
        + largest_deviation(network, wider, rounding, negligible)
    )


def _exact_errors(network: Network, claim: Claim) -> tuple[ErrorBound, ...]:
    arrays = (each for layer in network.layers for each in (layer.weight, layer.bias))
    return _errors_of_bytes(tuple((each.shape, each.tobytes()) for each in arrays), claim)


@lru_cache(maxsize=64)
def _errors_of_bytes(
    stored: tuple[tuple[tuple[int, ...], bytes], ...], claim: Claim
) -> tuple[ErrorBound, ...]:
    """The proof by blocks makes several passes, and each meets the same slice."""
    arrays = [np.frombuffer(data).reshape(shape) for shape, data in stored]
    network, found = Network(tuple(map(Layer, arrays[::2], arrays[1::2]))), []
    for factor, effort in AIMS:
        aims = [factor * float(output.eps) for output in claim.outputs]
        found.append(prove_boxes(network, claim.with_eps(aims), effort))
        if found[-1].proved:
            break
    by_output = zip(*(verdict.errors for verdict in found), strict=True)
    return tuple(min(errors, key=lambda error: error.size) for errors in by_output)


class JointOutputs:
    """Reads a joint block's last layer as a mixture of its outputs' symbols."""

    def __init__(self, symbols: Sequence[int], blocks: Sequence[Block], found: Slice) -> None:
        self.symbols, self.neurons = symbols, blocks[0].neurons[-1]
        self.taps = np.array([block.taps[-1] for block in blocks])
        self.sizes = np.maximum(found.run_ranges.high[-2], 0)
        require_moderate(self.sizes)
        self._mixing = self.sizes[:, None] * mixing_matrix(self.taps * self.sizes)

    def read(self, weights: Mapping[int, float], symbols: Symbols) -> Form:
        """The form of Σ weight·activation. Any mixture would do: what it misses is noise."""
        row = np.array([weights.get(neuron, 0.0) for neuron in self.neurons])
        scales = row @ self._mixing
        require_moderate(scales)
        lost = 2 * (len(scales) + 1) * U * (np.abs(scales) @ np.abs(self.taps)) + UNDERFLOW
        form = Form(dict(zip(self.symbols, scales.tolist(), strict=True)))
        form.add_rounding(float((np.abs(row - scales @ self.taps) + lost) @ self.sizes))
        symbols.measure(form)
        return form
