"""How neurons are scaled."""

import numpy as np

from relucli.arrays import Floats


def power_of_two(size: Floats) -> Floats:
    """The power of two nearest to each size; 1 for 0. Dividing by it is exact."""
    return np.exp2(np.round(np.log2(np.where(size > 0, size, 1.0))))
