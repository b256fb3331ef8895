"""A bound L with max|Δoutput| <= L·max|Δinput| on a box, in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from relucli.core.claim.domain import Domain
from relucli.core.network import Layer, Network
from relucli.guess.break_points import is_listable
from relucli.kernel.rounding import above, below, step_error, up
from relucli.kernel.verdict import Ranges

WORK = 2**23  # products of integers of up to WORD_BITS
WORD_BITS = 256


@np.errstate(all="ignore")
def lipschitz_bound(network: Network, domain: Domain, ranges: Ranges) -> float:
    """`ranges` are proved on the domain. For one input and not too many pieces, L is the least."""
    if network.inputs == 1:
        exact = _steepest_piece(network, *domain.spans[0].outer)
        if exact is not None and exact < 2**1023:
            return float(exact) if float(exact) >= exact else math.nextafter(exact, math.inf)
    return float(np.nan_to_num(_by_intervals(network, ranges), nan=np.inf, posinf=np.inf))


def _by_intervals(network: Network, ranges: Ranges) -> float:
    """Intervals on the Jacobian [input, neuron]; an unstable ReLU passes none to all of it."""
    least = most = network.layers[0].weight.T
    for layer, low, high in zip(network.layers[1:], ranges.low, ranges.high, strict=False):
        least = np.where(low >= 0, least, np.where(high <= 0, 0, np.minimum(least, 0)))
        most = np.where(low >= 0, most, np.where(high <= 0, 0, np.maximum(most, 0)))
        plus, minus = np.maximum(layer.weight.T, 0), np.minimum(layer.weight.T, 0)
        error = step_error(Layer(layer.weight, 0 * layer.bias), least, most, "float64")
        lower, upper = least @ plus + most @ minus, most @ plus + least @ minus
        least, most = below(lower, error), above(upper, error)
    return float(np.max(up(np.maximum(-least, most).sum(axis=0))))


def _steepest_piece(network: Network, lo: float, hi: float) -> Fraction | None:
    """The largest slope, from every piece in integers; None if that is too much work.

    Intervals will not do here: at a fold many neurons switch at once, and their slopes cancel.
    On each piece, a layer's values are (slope·x + offset)/scale.
    """
    if not is_listable(network, lo, hi, WORK // network.dense_weights):  # a quick count, in floats
        return None
    nodes = np.array([Fraction(lo), Fraction(hi)])
    slope, offset, scale, work = np.array([[1]], object), np.array([[0]], object), 1, 0
    for index, layer in enumerate(network.layers):
        if index:
            nodes, parents = _split(nodes, slope, offset)
        work += len(nodes) * layer.weight.size * (1 + scale.bit_length() // WORD_BITS)
        if work > WORK or layer.weight.size > WORK // 64:
            return None
        if index:
            slope, offset = slope[parents], offset[parents]
            on = _signs(nodes[:-1] + np.diff(nodes) / 2, slope, offset) > 0
            slope, offset = np.where(on, slope, 0), np.where(on, offset, 0)
        numbers, denominator = _integers(np.c_[layer.weight, layer.bias])
        weight, bias = numbers[:, :-1].T, numbers[:, -1]
        slope, offset, scale = slope @ weight, offset @ weight + bias * scale, scale * denominator
    return Fraction(np.abs(slope).max(), scale)


def _split(nodes: NDArray, slope: NDArray, offset: NDArray) -> tuple[NDArray, NDArray]:
    """The nodes with every root added, and the old piece that each new one lies in."""
    crossing = _signs(nodes[:-1], slope, offset) * _signs(nodes[1:], slope, offset) < 0
    starts = [
        sorted({node, *map(Fraction, -offset[piece, inside], slope[piece, inside])})
        for piece, (node, inside) in enumerate(zip(nodes, crossing, strict=False))
    ]
    parents = np.repeat(np.arange(len(starts)), list(map(len, starts)))
    return np.concatenate([*starts, nodes[-1:]]), parents


def _signs(points: NDArray, slope: NDArray, offset: NDArray) -> NDArray:
    """Of each piece's values at its point."""
    ratios = np.array([point.as_integer_ratio() for point in points], object)
    return np.sign(slope * ratios[:, :1] + offset * ratios[:, 1:]).astype(int)


def _integers(numbers: NDArray) -> tuple[NDArray, int]:
    """Floats as integers over one denominator."""
    ratios = np.array([value.as_integer_ratio() for value in numbers.ravel().tolist()], object)
    denominator = ratios[:, 1].max()
    return (ratios[:, 0] * (denominator // ratios[:, 1])).reshape(numbers.shape), denominator
