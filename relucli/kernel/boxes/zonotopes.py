"""A network over a batch of boxes: its neurons' ranges, its outputs as lines, and its rounding."""

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.network import Layer, Network
from relucli.kernel.forms import MOST_TERMS, Forms, past_relu
from relucli.kernel.rounding import (
    UNIT_ROUNDOFF,
    above,
    activations,
    below,
    input_error,
    step_error,
    up,
)

HELD = 2**22  # numbers in the forms of one batch


@dataclass(frozen=True, eq=False)
class BoxBounds:
    """At middle + radius·s of a box, |s| <= 1, the exact outputs are centre + slopes·s ± rest."""

    low: list[Floats]  # for each layer, [box, neuron] bounds on the exact pre-activations
    high: list[Floats]
    centre: Floats  # [box, output]
    slopes: Floats  # [box, output, input]
    rest: Floats
    rounding: Floats  # how far a float run can be from the exact one


def batch_size(network: Network) -> int:
    """How many boxes `bound_boxes` should be given at a time."""
    terms = network.inputs + min(network.neurons, MOST_TERMS + network.width)
    held = max(layer.weight.size for layer in network.layers)
    return max(1, min(1024, HELD // max(held, network.width * terms * (network.depth > 1), 1)))


def halves(lo: Floats, hi: Floats, axis: Ints) -> tuple[Floats, Floats]:
    """Each box (a row) cut across its own axis: all the lower halves, then the upper ones."""
    on_axis, middle = np.arange(lo.shape[1]) == axis[:, None], np.clip(lo / 2 + hi / 2, lo, hi)
    return np.r_[lo, np.where(on_axis, middle, lo)], np.r_[np.where(on_axis, middle, hi), hi]


def middle_and_radius(lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
    middle = lo / 2 + hi / 2
    return middle, up(np.maximum(hi - middle, middle - lo))


@np.errstate(all="ignore")
def bound_boxes(network: Network, lo: Floats, hi: Floats, with_rounding: bool = True) -> BoxBounds:
    """The boxes are the rows of lo and hi."""
    centre, radius = middle_and_radius(lo, hi)
    inputs = network.inputs
    value = Forms(radius[:, :, None] * np.eye(inputs), np.zeros_like(radius), kept=inputs)
    lows, highs, low_in, high_in = list[Floats](), list[Floats](), lo, hi
    for layer in network.layers:
        if lows:
            centre, value = _relaxed(centre, value, lows[-1], highs[-1])
            low_in, high_in = np.maximum(lows[-1], 0), np.maximum(highs[-1], 0)
        ends = np.minimum(low_in, centre), np.maximum(high_in, centre)
        error = step_error(layer, *ends, "float64")
        centre, value = layer(centre), value.mapped(layer.weight, error)
        plain_low, plain_high = _intervals(layer, low_in, high_in, error)
        lows.append(np.maximum(below(centre, value.radius), plain_low))
        highs.append(np.minimum(above(centre, value.radius), plain_high))
    rest = up(np.abs(value.shared[:, :, inputs:]).sum(2) + value.own)
    rounding = _rounding(network, lo, hi, lows, highs) if with_rounding else np.zeros_like(rest)
    return BoxBounds(lows, highs, centre, value.shared[:, :, :inputs], rest, rounding)


def _intervals(layer: Layer, low: Floats, high: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Plain interval arithmetic, which on a wide box can beat the forms."""
    plus, minus = np.maximum(layer.weight, 0).T, np.minimum(layer.weight, 0).T
    # Each bound is one summation order of the layer at a corner, so `error` covers it.
    return (
        below(low @ plus + high @ minus + layer.bias, error),
        above(high @ plus + low @ minus + layer.bias, error),
    )


def _relaxed(centre: Floats, value: Forms, low: Floats, high: Floats) -> tuple[Floats, Forms]:
    """For any slope in [0, 1]: 0 <= ReLU(z) − slope·z <= max(−slope·low, (1 − slope)·high)."""
    slope = np.where(low >= 0, 1.0, np.where(high <= 0, 0.0, high / (high - low)))
    lift = up(np.maximum(np.maximum(-slope * low, (1 - slope) * high), 0)) / 2
    moved = slope * centre + lift
    slip = 4 * UNIT_ROUNDOFF["float64"] * (np.abs(slope * centre) + lift)
    return moved, value.scaled(slope, lift + slip)


def _rounding(
    network: Network, lo: Floats, hi: Floats, lows: list[Floats], highs: list[Floats]
) -> Floats:
    deviation = Forms.box(input_error(np.maximum(-lo, hi), network.dtype))
    low_in, high_in = below(lo, deviation.radius), above(hi, deviation.radius)
    for layer, low, high in zip(network.layers, lows, highs, strict=True):
        deviation = deviation.mapped(
            layer.weight, step_error(layer, low_in, high_in, network.dtype)
        )
        reach = deviation.radius
        low_in, high_in = activations(low, high, reach)
        deviation = past_relu(deviation, low, high)
    return reach
