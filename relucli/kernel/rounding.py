"""What IEEE round-to-nearest arithmetic can do to one affine map, and outward rounding of ours.

Our own arithmetic is float64, and has one rule for underflow: an operation loses at most one
smallest normal number. `up` adds that for all the operations before it, so a product passes through
`up`, or has UNDERFLOW added, before it is multiplied again. Only the proof by blocks cannot do
that, as it keeps rounded coefficients. It takes no number above LARGEST_MAGNITUDE, and so an
underflow in a coefficient costs it at most UNDERFLOW·LARGEST_MAGNITUDE.
"""

from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.directed import TINY
from relucli.core.fused import Fused
from relucli.core.network import Layer, Network
from relucli.errors import Undecided

UNIT_ROUNDOFF = {"float32": 2.0**-24, "float64": 2.0**-53}
SMALLEST_NORMAL = {"float32": 2.0**-126, "float64": 2.0**-1022}
LARGEST = {"float32": float(np.finfo(np.float32).max), "float64": float(np.finfo(np.float64).max)}

MOST_OPERATIONS = 2**22  # in a row, before `up`
MOST_SUMMANDS = MOST_OPERATIONS // 4  # of inputs, of a layer's neurons, and of blocks
UNDERFLOW = MOST_OPERATIONS * TINY
LARGEST_MAGNITUDE = 2.0**500


def require_short_sums(network: Network, blocks: int = 0) -> None:
    """Raises Undecided unless a proof for this network stays within what `up` covers."""
    if max(network.inputs, network.width, blocks) > MOST_SUMMANDS:
        raise Undecided(
            f"the proofs take at most {MOST_SUMMANDS:,} inputs, blocks, or neurons in one layer"
        )


def require_moderate(*numbers: Floats | float) -> None:
    """Raises Undecided if any is above LARGEST_MAGNITUDE, or is NaN."""
    if not all(np.all(np.abs(each) <= LARGEST_MAGNITUDE) for each in numbers):
        raise Undecided(f"the proof by blocks takes no number above {LARGEST_MAGNITUDE:.0e}")


def up(size: Any) -> Any:
    """An upper bound on a non-negative quantity that MOST_OPERATIONS sums and products gave."""
    return size * (1 + 2 * MOST_OPERATIONS * UNIT_ROUNDOFF["float64"]) + UNDERFLOW


def dot_up(left: Floats, right: Floats) -> Any:
    """An upper bound on left @ right, for non-negative vectors of any length."""
    total = left @ right
    for _ in range(1 + len(left) // MOST_OPERATIONS):
        total = up(total)
    return total


def below(value: Any, margin: Any = 0.0) -> Any:
    """A float that is at most value − margin."""
    return np.nextafter(value - margin, -np.inf)


def above(value: Any, margin: Any = 0.0) -> Any:
    """A float that is at least value + margin."""
    return np.nextafter(value + margin, np.inf)


def rounding_error(size: Any, dtype: str) -> Any:
    """The most that rounding moves a number of at most this size: half a unit in its last place.

    Underflow is left out. Past the dtype's range the answer is infinite.
    """
    leading_bit = np.ldexp(np.sign(size) / 2, np.frexp(size)[1])
    return np.where(size <= LARGEST[dtype], UNIT_ROUNDOFF[dtype] * leading_bit, np.inf)


def input_error(size: Any, dtype: str) -> Any:
    """The most that an input of at most this size moves when it is rounded, or flushed to 0."""
    return up(rounding_error(size, dtype) + SMALLEST_NORMAL[dtype])


def step_error(layer: Layer, low: Floats, high: Floats, dtype: str) -> Floats:
    """Bound |float result − exact result| for each neuron, when low <= inputs <= high (in rows).

    It holds in any summation order, with or without fused multiply-add or flushed subnormals:
    - a product is off by u·|w·a| at most, and not at all if w is a power of two;
    - n terms that may be nonzero take n − 1 additions, and no partial sum is larger than the sum
      of the positive terms or that of the negative ones, grown by the roundings so far;
    - each operation, weight and input may lose one smallest normal number.
    """
    unit, weight, bias = UNIT_ROUNDOFF[dtype], layer.weight.T, layer.bias
    plus, minus, magnitude = np.maximum(weight, 0), np.maximum(-weight, 0), np.abs(weight)
    rise, fall = np.maximum(high, 0), np.maximum(-low, 0)
    size = np.maximum(rise, fall)
    positive, negative = rise @ plus + np.maximum(bias, 0), rise @ minus + np.maximum(-bias, 0)
    if not np.all(fall == 0):
        positive, negative = positive + fall @ minus, negative + fall @ plus
    terms = np.sign(size) @ np.sign(magnitude) + (bias != 0)
    growth = np.where(terms * unit < 0.25, 1 + 2 * (terms + 1) * unit, np.inf)
    addition = rounding_error(up(np.maximum(positive, negative) * growth), dtype)
    products = unit * (size @ np.where(np.frexp(magnitude)[0] == 0.5, 0, magnitude))
    flushes = 4 * terms + magnitude.sum(0) + size.sum(1, keepdims=True)
    # An overflow makes `addition` infinite, and the sum infinite or NaN.
    error = np.maximum(terms - 1, 0) * addition + products + flushes * SMALLEST_NORMAL[dtype]
    return up(error + layer.extra_error(size) if isinstance(layer, Fused) else error)


def activations(low: Floats, high: Floats, reach: Any = 0.0) -> tuple[Floats, Floats]:
    """The range of ReLU(z + d) for low <= z <= high and |d| <= reach."""
    return np.maximum(below(low, reach), 0), np.maximum(above(high, reach), 0)


@np.errstate(over="ignore")
def float_below(numbers: Floats, dtype: str) -> Floats:
    """The largest number of the dtype at or below each of these."""
    near = numbers.astype(dtype)
    return np.where(near > numbers, np.nextafter(near, -np.inf), near).astype(float)
