"""A clamped claim: a run outside the domain is exactly a run at its nearest point."""

import math
from fractions import Fraction

import numpy as np

from relucli.core.claim.domain import Domain
from relucli.core.network import Layer, Network
from relucli.kernel.rounding import LARGEST, SMALLEST_NORMAL, float_below


def saturates(network: Network, domain: Domain) -> bool:
    """Whether the second layer is the same for every finite input as for its nearest point.

    Each input must pass a = ReLU(s·x + b) and then ReLU(d − w·a), with s and w powers of two.
    Rounding is monotone, so in every run a is 0 at and below the domain's lower end, and the
    second neuron is 0 at and above its upper end. The proof on the domain then covers all inputs.
    """
    if network.depth < 2 or not all(_is_diagonal(each, domain) for each in network.layers[:2]):
        return False
    first, second = network.layers[:2]
    numbers = np.array([np.diag(first.weight), first.bias, -np.diag(second.weight), second.bias])
    return bool(np.isfinite(numbers).all()) and all(
        _saturates(column, lo, hi, network.dtype)
        for column, (lo, hi) in zip(numbers.T.tolist(), domain.inner.T.tolist(), strict=True)
    )


def _is_diagonal(layer: Layer, domain: Domain) -> bool:
    square = type(layer) is Layer and layer.weight.shape == (len(domain.names),) * 2
    return square and np.count_nonzero(layer.weight) == np.count_nonzero(np.diag(layer.weight))


def _saturates(numbers: list[float], lo: float, hi: float, dtype: str) -> bool:
    s, b, w, d = map(Fraction, numbers)
    largest, smallest = Fraction(LARGEST[dtype]), Fraction(SMALLEST_NORMAL[dtype])

    def is_normal(number: Fraction) -> bool:
        """0, or a number of the dtype that is never flushed. Rounding cannot jump over one."""
        in_range = smallest <= abs(number) <= largest
        return not number or (in_range and float(np.dtype(dtype).type(float(number))) == number)

    if not s:  # the network does not read this input at all
        return True
    if not all(math.frexp(factor)[0] == 0.5 for factor in (s, w)) or d <= 0:
        return False
    # No input at or above hi is rounded below `top`.
    top = Fraction(max(float(float_below(np.array(hi), dtype)), -LARGEST[dtype]))
    bottom, most = -b / s, s * largest + abs(b)
    return (
        all(map(is_normal, (s, b, w, d, bottom, top, s * top, d / w)))
        and lo <= bottom
        and top <= hi
        and s * top + b >= d / w
        and max(most, w * most) <= largest
    )
