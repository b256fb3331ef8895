"""Extra nodes for the proof of a relative tolerance, where |f| changes by a large factor."""

from collections.abc import Callable

import numpy as np

from relucli.arrays import Floats

EVEN_CELLS = 4096  # as many as the proof has anyway
MOST_CHANGE = 0.01  # of the tolerance across a cell; the search leaves the proof 2%
MOST_NODES, MOST_HALVINGS = 2**16, 200


@np.errstate(all="ignore")
def graded_nodes(
    f: Callable[[Floats], Floats], lo: float, hi: float, eps: float, rel: float
) -> Floats:
    """Halves even cells until eps + rel·|f| is nearly constant on each. Returns the new nodes.

    The proof compares a cell's largest error with its least tolerance, so it needs such cells.

    >>> len(graded_nodes(np.exp, 0, 1, 0, 0.01))
    0
    >>> bool(graded_nodes(np.sqrt, 1e-9, 1, 0, 0.01).min() < 1.03e-9)
    True
    """
    edges = np.linspace(lo, hi, EVEN_CELLS + 1)
    left, right, nodes = edges[:-1], edges[1:], np.empty(0)
    for _ in range(MOST_HALVINGS):
        a, b, middle = f(left), f(right), left / 2 + right / 2
        least = eps + rel * np.minimum(np.abs(a), np.abs(b))
        uneven = (rel * np.abs(b - a) > MOST_CHANGE * least) & (left < middle) & (middle < right)
        if not 0 < uneven.sum() <= MOST_NODES - len(nodes):
            break
        nodes = np.r_[nodes, middle[uneven]]
        left, right = np.r_[left[uneven], middle[uneven]], np.r_[middle[uneven], right[uneven]]
    return nodes


def nodes_to_the_ends(lo: float, hi: float, count: int) -> Floats:
    """Even nodes, and as many that close in geometrically on 0, or on each end if 0 is no guide.

    >>> nodes_to_the_ends(1, 9, 3).round(9).tolist()
    [1.0, 3.0, 5.0, 9.0]
    """
    if lo * hi > 0 and max(lo / hi, hi / lo) > 2:
        graded = np.geomspace(lo, hi, count)
    else:
        gaps = (hi - lo) * np.geomspace(2.0**-24, 1, count // 2)
        graded = np.r_[lo + gaps, hi - gaps]
    return np.unique(np.clip(np.r_[lo, hi, np.linspace(lo, hi, count), graded], lo, hi))
