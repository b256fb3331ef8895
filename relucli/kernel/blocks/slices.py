"""One block of a network, cut out of the stored weights and compared with its function."""

import math
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.hints import Block
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.core.network import Layer, Network, Tapped
from relucli.guess.grading import nodes_to_the_ends
from relucli.guess.slack import least_errors, sampled_error
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.envelopes import Cells, Envelope
from relucli.kernel.one_input.enclosure import Enclosure, enclose
from relucli.kernel.one_input.prove import Profile, profile, slack_for
from relucli.kernel.one_input.trace import Trace, trace
from relucli.kernel.rounding import above, below, require_moderate
from relucli.kernel.verdict import ErrorBound, Ranges

NOISE_BITS, ERROR_BITS = 4, 12  # errors are rounded up to this many, so that like blocks are equal
LOCAL_CELLS = 2048  # a bound that varies with the value is only as tight as its cells are small


@dataclass(frozen=True, eq=False)
class Entry:
    """A first layer is layer(t) ± noise, for a t within `error` of the true argument."""

    layer: Layer
    noise: Floats
    error: float
    rounding: float  # about how much of the error is due to float arithmetic
    envelope: Envelope | None = None  # bounds the error more closely, by the true argument


@dataclass(frozen=True, eq=False)
class Slice:
    """The block's value is offset + its sum: slope·(t − origin) + Σ taps·activations."""

    error: ErrorBound  # value − function(true argument)
    offset: float
    origin: float
    ranges: Ranges
    run_ranges: Ranges
    sums: list[tuple[float, float]]  # the range of the sum after each layer
    cells: Cells | None  # the error by the true value, if the entry has an envelope


class Slicer:
    """Proves blocks of one network, and equal blocks only once."""

    def __init__(self, network: Network, detail: int) -> None:
        self.network, self.detail = network, detail
        self._reads = [np.count_nonzero(layer.weight, axis=1) for layer in network.hidden]
        self._proved: dict[tuple, Slice] = {}

    def prove(self, block: Block, span: Interval, entry: Entry) -> Slice:
        is_noise = entry.rounding > 0.9 * entry.error
        error = float(_round_up(entry.error, NOISE_BITS if is_noise else ERROR_BITS))
        entry = replace(entry, noise=_round_up(entry.noise, NOISE_BITS), error=error)
        hidden = [entry.layer, *self.later_layers(block)]
        arrays = [entry.noise, *(each for layer in hidden for each in (layer.weight, layer.bias))]
        arrays += [entry.envelope.slopes, entry.envelope.intercepts] if entry.envelope else []
        numbers = (block.taps, block.offset, block.slope, error, *(a.tobytes() for a in arrays))
        key = (block.step.function, span, numbers)
        if key not in self._proved:
            self._proved[key] = self._prove(block, hidden, span, entry)
        return self._proved[key]

    def later_layers(self, block: Block) -> list[Layer]:
        layers = []
        for j in range(1, len(block.neurons)):
            depth, own = block.first_layer + j, list(block.neurons[j])
            layer = self.network.layers[depth]
            weight = layer.weight[np.array(own)[:, None], list(block.neurons[j - 1])]
            if np.count_nonzero(weight) != self._reads[depth][own].sum():
                raise WrongHints(f"in hidden layer {depth + 1} a block reads outside itself")
            layers.append(Layer(weight, layer.bias[own]))
        return layers

    def _prove(self, block: Block, hidden: list[Layer], span: Interval, entry: Entry) -> Slice:
        lo, hi = span.outer
        origin = float(below(lo, 2 * entry.error + (hi - lo) / 16))
        tapped, envelope = _with_slope(block, hidden, origin), entry.envelope
        cells = LOCAL_CELLS * 4**self.detail
        traced = trace(
            tapped,
            lo,
            hi,
            self.network.dtype,
            argument_error=envelope.on_cells if envelope else entry.error,
            first_noise=np.r_[entry.noise, 0],
            cells=cells if envelope else 1,
            nodes=[nodes_to_the_ends(lo, hi, cells // 2)] if envelope else (),
            detail=self.detail,
        )
        slacks = (_local_slacks if envelope else _slack)(block.step.function, traced)
        enclosure = enclose(block.step.function, span, *(s / 4**self.detail for s in slacks))
        found = profile(traced, enclosure)
        bound = found.uniform
        # What the argument's error causes is rounding in the same share as that error is.
        shift = float(
            np.max(entry.noise / np.abs(entry.layer.weight[:, 0]).max(initial=0), initial=0)
        )
        share = (entry.rounding + shift) / (entry.error + shift) if entry.error else 0.0
        rounding = bound.rounding + min(share, 1) * float((traced.stray - traced.rounding).max())
        ends = zip(traced.run_ranges.low[1:], traced.run_ranges.high[1:], strict=True)
        *sums, (low, high) = ((float(low[-1]), float(high[-1])) for low, high in ends)
        total = float(below(low, tapped.offset)), float(above(high, -tapped.offset))
        return Slice(
            ErrorBound(bound.low, bound.high, rounding),
            tapped.offset,
            origin,
            traced.ranges,
            traced.run_ranges,
            [*sums, total],
            _cells(found, enclosure) if envelope else None,
        )


def _round_up(size: Floats | float, bits: int) -> Floats:
    fraction, exponent = np.frexp(size)
    return np.ldexp(np.ceil(fraction * 2**bits), exponent - bits)


def _with_slope(block: Block, hidden: list[Layer], origin: float) -> Tapped:
    """The block with one more first neuron, which is exact and always on, for its linear part."""
    first, *later = hidden
    layers = [Layer(np.r_[first.weight, [[1.0]]], np.r_[first.bias, -origin]), *later]
    if later:
        layers[1] = Layer(np.c_[later[0].weight, np.zeros(later[0].size)], later[0].bias)
    taps = [np.array(each, dtype=float) for each in block.taps] or [np.empty(0)]
    taps[0] = np.r_[taps[0], block.slope]
    return Tapped(tuple(layers), tuple(taps), block.offset + block.slope * origin)


def _slack(function: Expr, traced: Trace) -> tuple[float]:
    """A small share of the block's own error, so that the outputs' bounds lose that share too."""
    seen = sampled_error(function, traced.x, traced.y[:, 0])
    sizes = [seen, traced.stray.max(), np.abs(traced.y).max() * 1e-13]
    if not all(map(math.isfinite, sizes)):
        raise WrongHints("a block overflows")
    return (slack_for(4 * float(max(sizes))),)


def _local_slacks(function: Expr, traced: Trace) -> tuple[float, float]:
    """Absolute and relative: a small share of the block's error at every place."""
    if not (np.isfinite(traced.y).all() and np.isfinite(traced.stray).all()):
        raise WrongHints("a block overflows")
    absolute, relative = least_errors(function, traced.x, traced.y[:, 0], traced.stray[:, 0])
    return slack_for(2 * absolute), slack_for(2 * relative)


def _cells(found: Profile, enclosure: Enclosure) -> Cells:
    minus_high, minus_low, _ = enclosure.gap(found.x, np.zeros_like(found.x))  # of 0 − f
    require_moderate(minus_high, minus_low, found.size)
    return Cells(-minus_low, -minus_high, found.size)
