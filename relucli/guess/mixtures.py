"""Writing a row of numbers as a mixture of some others, by least squares."""

import numpy as np

from relucli.arrays import Floats

DEPENDENT = 1e-6  # rows that are this close to dependent may be so, but for rounding to float32


@np.errstate(all="ignore")
def mixing_matrix(rows: Floats) -> Floats:
    """M such that (row @ M) @ rows is nearest to a row.

    >>> (np.array([3.0, 1.0]) @ mixing_matrix(np.array([[1.0, 1.0], [1.0, -1.0]]))).round(9)
    array([2., 1.])
    """
    scales = np.nan_to_num(1 / np.abs(rows).max(1, initial=0), posinf=0)
    return np.linalg.pinv(np.nan_to_num(rows * scales[:, None]), DEPENDENT) * scales
