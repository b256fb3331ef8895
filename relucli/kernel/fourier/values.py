"""A long Fourier sum at many points: its slow terms in Arb, and the others in floats."""

import math
from collections.abc import Iterator

import numpy as np
from flint import acb, arb

from relucli.arrays import Floats
from relucli.core.arithmetic.arb_tools import precise
from relucli.core.expression.harmonics import Harmonics, within
from relucli.errors import Undecided

SLOW = 512  # the first terms, which are usually the largest, and whose rounding would show
DENSE = 8  # the others fill a table if one frequency in so many is among them
MOST_PRODUCTS = 10**9  # of a point and a term in Arb
FLOAT_SPEEDUP = 100  # so many products in the table count for one
CHUNK = 512  # points
# With u = 2⁻⁵³ and a table of side n: a rounded z is within 2u and a complex product within 3u, so
# a power is within 5nu. A complex dot product, in any order, is within 3nu of the sum of its terms'
# sizes. There are two powers and two dot products, which makes 16nu of Σ|c| to first order.
ROUNDING = 64 * 2.0**-53  # times n·Σ|c|
UNDERFLOW = 2.0**-1000  # times n²


def values_at(g: Harmonics, x: Floats) -> Iterator[arb]:
    """A ball around g at each x in [0, 1]."""
    fast = g.terms[SLOW:]
    fast = fast if fast and fast[-1][0] <= DENSE * len(fast) else []
    slow = Harmonics(g.terms[: len(g.terms) - len(fast)])
    if len(x) * (len(slow.terms) + len(fast) / FLOAT_SPEEDUP) > MOST_PRODUCTS:
        raise Undecided(
            f"{len(x):,} pieces times {len(g.terms):,} Fourier terms are too many to integrate; "
            "try a larger --eps"
        )
    values = map(slow, map(arb, x.tolist()))
    if not fast:
        return values
    sums, error = _in_floats(fast, x)
    return (value + rest + error for value, rest in zip(values, sums.tolist(), strict=True))


@precise()
def _in_floats(terms: list[tuple[int, acb]], x: Floats) -> tuple[Floats, arb]:
    """Re Σ table[i, j]·z^(i·side + j) at z = e^(2πix), and a ball around its error."""
    side = math.isqrt(terms[-1][0]) + 1
    table, size, error = np.zeros((side, side), complex), arb(0), arb(UNDERFLOW) * side**2
    for n, c in terms:
        table.flat[n] = rounded = complex(c)
        size, error = size + abs(acb(rounded)), error + abs(c - acb(rounded))
    sums = []
    for part in np.array_split(x, 1 + len(x) // CHUNK):
        powers = np.ones((side, 2, len(part)), complex)
        powers[1:] = [[complex((acb(t) * n).exp_pi_i()) for t in part] for n in (2, 2 * side)]
        np.cumprod(powers, axis=0, out=powers)
        sums.append(np.sum(powers[:, 1] * (table @ powers[:, 0]), axis=0).real)
    return np.concatenate(sums), within(error + size * side * ROUNDING)
