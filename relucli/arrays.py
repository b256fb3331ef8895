"""The array types, and two operations on arrays, that every package shares. Proofs trust them."""

from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Holder = TypeVar("Holder")


def read_only(holder: Holder) -> Holder:
    """A copy of an array, or of tuples and dataclasses that hold arrays, that cannot be written to.

    The numbers are kept in `bytes`, so no other view changes them and the flag cannot be reset.
    """
    result: Any = holder
    if isinstance(holder, np.ndarray):
        result = np.ndarray(holder.shape, holder.dtype, holder.tobytes())
    elif isinstance(holder, tuple):
        result = tuple(map(read_only, holder))
    elif is_dataclass(holder):
        result = copy(holder)
        vars(result).update((f.name, read_only(getattr(holder, f.name))) for f in fields(holder))
    return result


def subdivide(x: Floats, cuts: int) -> Floats:
    """The increasing nodes x, with each cell cut into equal parts."""
    if cuts <= 1:
        return x
    inside = x[:-1, None] + np.diff(x)[:, None] * (np.arange(cuts) / cuts)
    return np.unique(np.r_[np.minimum(inside, x[1:, None]).ravel(), x[-1]])
