"""Choices for branch and bound: the slopes that stand for ReLUs that may switch, and where to cut.

A row is one bound that is to be proved on one box, whose coordinates are s in [−1, 1].
"""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats, Ints

KINKS = 6  # in each row, the ReLUs whose slopes are tuned; more gain about 1% of the boxes
SWEEPS = 3  # twice as many gain about 1%
TINY = 1e-300


def tuned_slopes(
    layers: Sequence[Sequence[Floats]], box: Ints, factors: Floats, tilt: Floats, squares: Floats
) -> tuple[list[Floats], Floats, Floats]:
    """Slopes, for each layer, that lower the largest value of tilt·s + squares·s² + a constant.

    `layers` are the kernel's `LayerBounds`, and `factors` [row, neuron] multiply their ReLUs. The
    other results are [input, row], as tilt and squares are: the s at which that value is reached,
    and about how much its slope and the ReLUs add to it along each input.

    An error peaks along a ReLU with a negative factor. The chord overstates that ridge in
    proportion to the box, but the slope that levels the bound across the ridge does not. We find it
    by coordinate descent on Σ|tilt|, each step minimising a parabola that lies above that sum.
    """
    low, _, _, chord, centre, normal = zip(*layers, strict=True)
    tuned, row = np.hstack(chord)[box], np.arange(len(box))
    gaps = np.abs(factors) * tuned * np.maximum(-np.hstack(low)[box], 0)
    chosen = np.argsort(gaps, axis=1)[:, : -KINKS - 1 : -1].T
    gaps, factors, slopes = gaps[row, chosen], factors[row, chosen], tuned[row, chosen]
    centres = np.hstack(centre)[box, chosen]
    normals = np.dstack(normal)[:, box, chosen].transpose(1, 0, 2)  # [kink, input, row]
    is_free, tilt, scale = (gaps > 0) & (factors < 0), tilt.copy(), gaps.sum(0) + TINY
    for sweep in range(SWEEPS):
        floor = np.maximum(-2 * squares, scale / 4 ** (sweep + 1))
        for k in np.flatnonzero(is_free.any(1)):
            pull = normals[k] / np.maximum(np.abs(tilt), floor)
            step = (centres[k] + (pull * tilt).sum(0)) / (pull * normals[k]).sum(0) / factors[k]
            step = np.where(is_free[k], np.clip(-step, -slopes[k], 1 - slopes[k]), 0)
            tilt += step * factors[k] * normals[k]
            slopes[k] += step
    tuned[row, chosen] = slopes
    sizes = np.abs(normals)
    looseness = np.abs(tilt) / 4 + (sizes * (gaps / (sizes.sum(1) + TINY))[:, None]).sum(0)
    by_layer = np.split(tuned, np.cumsum([each.shape[1] for each in low[:-1]], dtype=int), axis=1)
    return by_layer, tilt / np.maximum(np.abs(tilt), floor), looseness


def gains_of_cuts(
    looseness: Floats, bends: Floats, pairs: Ints, remainder: Floats, width: Floats
) -> Floats:
    """About how much a cut across each input would tighten a row's bound, [input, row].

    The remainder's cause is unknown. It is shared out by the target's second derivatives, and by
    the box's widths as shares of the domain, so that no input is neglected for ever.
    """
    inputs = len(width)
    touches, sizes = np.eye(inputs)[:, pairs].sum(1), np.abs(bends)
    bent, crossed = touches @ sizes, touches[:, inputs:] @ sizes[inputs:]
    shares = 2 * bent / (bent.sum(0) + TINY) + width / width.sum(0)
    gains = looseness + crossed + remainder * shares
    return np.where(np.isfinite(gains).all(0), gains, width)
