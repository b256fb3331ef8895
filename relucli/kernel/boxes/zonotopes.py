"""A network over a batch of boxes, forwards: the range of each neuron, in every run.

Each neuron is an affine form in the box's coordinates and in symbols that stand for the largest
errors so far. Those are mostly the gaps between a ReLU that may switch and its chord.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.arithmetic.directed import TINY, U
from relucli.core.fused import Fused
from relucli.core.network import Layer, Network
from relucli.kernel.forms import MOST_TERMS, Forms, past_relu
from relucli.kernel.rounding import above, activations, below, input_error, step_error, up

HELD = 2**22  # numbers in the forms of one batch
LARGEST_BATCH = 1024  # in one batch, so that its arrays stay in the processor's cache
SIGNIFICANT = 2.0**-8  # an error gets a symbol if it is this share of its neuron's radius


@dataclass(frozen=True, eq=False)
class Runs:
    """The float runs to cover, beside the exact one.

    By default a run's inputs are the true ones rounded to `dtype`. A block of a larger network
    instead reads arguments that are off by `argument_error`, and each of its first pre-activations
    is off by `first_noise`, rounding included.
    """

    dtype: str
    argument_error: Floats | None = None
    first_noise: Floats | None = None
    box_by_box: bool = True  # or else one bound on rounding serves a whole batch, which is faster


class LayerBounds(NamedTuple):
    """Arrays [box, neuron] about a layer's pre-activations."""

    low: Floats
    high: Floats
    error: Floats  # bounds |pre-activation − (weight·a + bias)|, and our own rounding of that map
    chord: Floats  # the slope of the ReLU's chord
    centre: Floats  # about centre + slopes·s at middle + radius·s of the box
    slopes: Floats  # [input, box, neuron]


@dataclass(frozen=True, eq=False)
class BoxBounds:
    middle: Floats  # [box, input]
    radius: Floats
    input_error: Floats
    layers: list[LayerBounds]
    underflow: Floats  # [box]: bounds Σ TINY·|a| over the inputs and the activations


def batch_size(network: Network) -> int:
    """How many boxes `bound_boxes` should be given at a time."""
    terms = network.inputs + min(sum(layer.size for layer in network.hidden[:-1]), MOST_TERMS)
    held = max(network.width, network.inputs, network.outputs) * terms
    held += 2 * network.outputs * (network.inputs + network.neurons)  # in `upper_lines`
    return max(1, min(LARGEST_BATCH, HELD // held))


def halves(lo: Floats, hi: Floats, axis: Ints) -> tuple[Floats, Floats]:
    """Each box (a row) cut across its own axis: all the lower halves, then the upper ones."""
    on_axis, middle = np.arange(lo.shape[1]) == axis[:, None], np.clip(lo / 2 + hi / 2, lo, hi)
    return np.r_[lo, np.where(on_axis, middle, lo)], np.r_[np.where(on_axis, middle, hi), hi]


def middle_and_radius(lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
    middle = lo / 2 + hi / 2
    return middle, up(np.maximum(hi - middle, middle - lo))


@np.errstate(all="ignore")
def bound_boxes(network: Network, lo: Floats, hi: Floats, runs: Runs | None = None) -> BoxBounds:
    """The boxes are the rows of lo and hi. Without `runs` only the exact run is covered."""
    middle, radius = middle_and_radius(lo, hi)
    moved = _input_errors(lo, hi, runs) if runs else np.zeros_like(radius)
    # A layer reads a = centre + Σ terms[k]·s[k] ± own, with |s| <= 1 and low <= a <= high.
    terms: Floats = np.eye(network.inputs)[:, None, :] * radius
    centre, own = middle, moved
    low, high, size = below(lo, moved), above(hi, moved), up(np.abs(middle) + radius + moved)
    # No sum here or in `upper_lines` has more terms than this, nor a term larger than `size` gives.
    slack = 2 * (max(network.width, network.inputs, network.outputs) + 2 * network.depth + 16) * U
    layers, underflow = list[LayerBounds](), np.zeros(len(lo))
    for layer in network.layers:
        weight, magnitude = layer.weight.T, np.abs(layer.weight.T)
        error = _run_error(layer, low, high, runs, is_first=not layers)
        error = up(error + slack * (size @ magnitude + np.abs(layer.bias)))
        underflow += size.sum(1)
        centre, own = layer(centre), up(own @ magnitude + error)
        terms = (terms.reshape(-1, len(weight)) @ weight).reshape(len(terms), len(lo), -1)
        reach = up(np.abs(terms).sum(0) + own)
        # On a wide box, plain intervals can beat the forms.
        plain, spread = layer(low / 2 + high / 2), up(up((high - low) / 2) @ magnitude + error)
        low = np.maximum(centre - reach, plain - spread)
        high = np.minimum(centre + reach, plain + spread)
        chord = np.maximum(high, 0)
        chord /= np.maximum(chord - np.minimum(low, 0), TINY)
        layers.append(LayerBounds(low, high, error, chord, centre, terms[: network.inputs]))
        if len(layers) > network.depth:
            break
        # For any slope in [0, 1]: 0 <= ReLU(z) − slope·z <= max(−slope·low, (1 − slope)·high).
        lift = up(np.maximum(np.maximum(-chord * low, (1 - chord) * high), 0) / 2)
        size = up(chord * (np.abs(centre) + reach) + 2 * lift)
        centre, own = chord * centre + lift, up(chord * own + lift)
        terms, low, high = chord * terms, np.maximum(low, 0), np.maximum(high, 0)
        if len(layers) < network.depth:
            terms, own = _with_symbols(terms, own, reach, 1 + MOST_TERMS // (network.depth - 1))
    return BoxBounds(middle, radius, moved, layers, up(TINY * (1 + underflow)))


@np.errstate(all="ignore")
def rounding_bound(network: Network, lo: Floats, hi: Floats, runs: Runs | None = None) -> Floats:
    """How far a float run's outputs can be from the exact ones, as [box, output]."""
    runs = runs or Runs(network.dtype)
    deviation = Forms.box(_input_errors(lo, hi, runs))
    low, high = below(lo, deviation.radius), above(hi, deviation.radius)
    for depth, exact in enumerate(bound_boxes(network, lo, hi).layers):
        layer = network.layers[depth]
        error = _run_error(layer, low, high, runs, is_first=not depth)
        deviation = deviation.map(layer.weight, np.broadcast_to(error, exact.low.shape))
        reach = deviation.radius
        low, high = activations(exact.low, exact.high, reach)
        deviation = past_relu(deviation, exact.low, exact.high)
    return reach


def _input_errors(lo: Floats, hi: Floats, runs: Runs) -> Floats:
    """How far the inputs of a run may be from the true ones."""
    if runs.argument_error is None:
        return input_error(np.maximum(-lo, hi), runs.dtype)
    return np.zeros_like(lo) + runs.argument_error


def _run_error(
    layer: Layer, low: Floats, high: Floats, runs: Runs | None, is_first: bool
) -> Floats:
    if runs is None:
        size = np.maximum(-low, high)
        return layer.extra_error(size) if isinstance(layer, Fused) else np.zeros(layer.size)
    if is_first and runs.first_noise is not None:
        return runs.first_noise
    if not runs.box_by_box:
        low, high = low.min(0, keepdims=True), high.max(0, keepdims=True)
    return step_error(layer, low, high, runs.dtype)


def _with_symbols(terms: Floats, own: Floats, reach: Floats, most: int) -> tuple[Floats, Floats]:
    """Give the largest errors of each box a symbol, so that they can cancel in later layers."""
    counts = np.count_nonzero(own > SIGNIFICANT * reach, axis=1)
    count = min(counts.max(), int(2 * counts.mean()) + 1, most)
    if not count:
        return terms, own
    largest, box = np.argsort(own, axis=1)[:, -count:].T, np.arange(len(own))
    longer = np.zeros((len(terms) + count, *own.shape))
    longer[: len(terms)] = terms
    longer[len(terms) + np.arange(count)[:, None], box, largest] = own[box, largest]
    own[box, largest] = 0
    return longer, own
