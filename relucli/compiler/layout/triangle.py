"""triangle(t) = 2·dist(t, Z), exactly, over any number of half periods.

A stage of radix r turns u in [0, 1] into triangle(r·u/2) = σ(ru) − 2σ(ru − 1) + 2σ(ru − 2) − ...
with r neurons, and stages multiply their radices. With radix 2 throughout this is the iterated hat
of Daubechies, DeVore, Foucart, Hanin and Petrova (2022): width 2, and weights at most 4.
"""

import math
from functools import lru_cache

import numpy as np

from relucli.compiler.layout.rules import fuse
from relucli.core.network import Layer, Network, Tapped

Radices = tuple[int, ...]


def binary_radices(halves: int) -> Radices:
    return (2,) * (halves - 1).bit_length()


def even_radices(halves: int, stages: int) -> Radices:
    """So many radices, of the least sum, whose product is at least `halves`; largest first.

    >>> even_radices(100, 7), even_radices(100, 5), even_radices(100, 2)
    ((2, 2, 2, 2, 2, 2, 2), (3, 3, 3, 2, 2), (10, 10))
    """
    radices = [max(2, int(halves ** (1 / stages))) for _ in range(stages)]
    while math.prod(radices) < halves:
        radices[radices.index(min(radices))] += 1
    return tuple(radices)


@lru_cache(maxsize=4096)
def cheapest_radices(halves: int, most_stages: int | None = None) -> Radices:
    """A product of at least `halves` >= 2 with the least sum, and then with the fewest stages.

    >>> cheapest_radices(16), cheapest_radices(27), cheapest_radices(27, most_stages=2)
    ((4, 4), (3, 3, 3), (6, 5))
    """
    deepest = len(binary_radices(halves))
    counts = range(1, 1 + min(deepest, most_stages or deepest))
    return min((even_radices(halves, stages) for stages in counts), key=sum)


@lru_cache(maxsize=256)
def zigzag(radices: Radices) -> Tapped:
    """triangle(t) for 0 <= t <= Π radices / 2.

    >>> block = zigzag((3, 2))
    >>> network = Network((*block.hidden, Layer(block.taps[-1][None], [0])))
    >>> network(np.array([[0], [0.25], [0.5], [1], [2.5], [3]])).ravel().round(12).tolist()
    [0.0, 0.5, 1.0, 0.0, 1.0, 0.0]
    """
    value = Layer(np.array([[2 / math.prod(radices)]]), np.zeros(1))
    hidden = []
    for radix in radices:
        hidden.append(fuse(value, Layer(np.full((radix, 1), radix), 0.0 - np.arange(radix))))
        value = Layer(np.r_[1, 2 * (-1) ** np.arange(1, radix)][None], np.zeros(1))
    return Tapped.of(Network((*hidden, value)))
