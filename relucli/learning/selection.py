"""Choose the features that matter most to a least-squares fit.

Both functions take `moments`, the covariance matrix of the features followed by the targets.
"""

import numpy as np

from relucli.arrays import Floats, Ints

DEPENDENT = 1e-11  # a feature with less than this share of its variance left adds nothing


def add_greedily(moments: Floats, features: int, count: int) -> Ints:
    """At most `count` features, each the one that lowers the error most once all are refitted.

    This is orthogonal least squares, done as a Cholesky factorisation with that pivot rule.

    >>> add_greedily(np.array([[1.0, 1, 0, 1], [1, 1, 0, 1], [0, 0, 1, 2], [1, 1, 2, 5]]), 3, 3)
    array([2, 0])
    """
    variance = np.diag(moments)[:features]
    left, correlation = variance.copy(), moments[:features, features:].copy()
    factor = np.zeros((min(count, features), len(moments)))
    chosen: list[int] = []
    for step in range(len(factor)):
        usable = left > DEPENDENT * np.abs(variance)
        gain = np.where(usable, (correlation**2).sum(axis=1), 0) / np.where(usable, left, 1)
        best = int(gain.argmax())
        if not gain[best] > DEPENDENT**2 * np.trace(moments[features:, features:]):
            break
        factor[step] = (moments[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        left -= factor[step, :features] ** 2
        left[best] = 0
        correlation -= np.outer(factor[step, :features], factor[step, features:])
        chosen.append(best)
    return np.array(chosen, dtype=int)


def drop_greedily(moments: Floats, features: int, count: int) -> Ints:
    """The `count` features left after dropping, one by one, the one that is missed least.

    Dropping feature j adds ‖a_j‖²/(G⁻¹)_jj to the error (Hassibi and Stork 1993).

    >>> drop_greedily(np.array([[1.0, 0, 1], [0, 1, 2], [1, 2, 5]]), 2, 1)
    array([1])
    """
    inverse, weights = _solve_normal_equations(moments, features)
    kept = np.ones(features, dtype=bool)
    # The current inverse is inverse − rowsᵀ·columns. Only its diagonal and one row are formed.
    pivots, (rows, columns) = np.diag(inverse), np.zeros((2, max(features - count, 0), features))
    for step in range(features - count):
        pivots = np.where(kept, pivots, 1)
        worst = int(np.where(kept, (weights**2).sum(axis=1) / pivots, np.inf).argmin())
        rows[step] = inverse[worst] - rows[:step, worst] @ columns[:step]
        columns[step] = rows[step] / pivots[worst]
        weights -= np.outer(columns[step], weights[worst])
        pivots = pivots - columns[step] * rows[step]
        kept[worst] = False
    return np.flatnonzero(kept)


def _solve_normal_equations(moments: Floats, features: int) -> tuple[Floats, Floats]:
    """G⁻¹ and the best weights, with G just clear of singular."""
    gram = moments[:features, :features]
    inverse = np.linalg.inv(gram + DEPENDENT * np.trace(gram) * np.eye(features))
    return inverse, inverse @ moments[:features, features:]
