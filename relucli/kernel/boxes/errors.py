"""The error of a network on a batch of boxes: its upper lines, less the targets' quadratics.

A row is one bound to prove: a box, an output, and a sign of output − target.
"""

from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.arithmetic.directed import U
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.guess.relaxation import tuned_slopes
from relucli.kernel.boxes.dual import UpperLines, upper_lines
from relucli.kernel.boxes.quadratics import Quadratics, enclose_targets
from relucli.kernel.boxes.zonotopes import Runs, bound_boxes
from relucli.kernel.rounding import above, below, up
from relucli.kernel.verdict import least_allowed

SIGNS = np.array([1.0, -1.0])


class RowBounds(NamedTuple):
    bound: Floats  # at least sign·(output − target), in every run
    ratio: Floats  # at least that, divided by eps + rel·|target|
    rounding: Floats  # the part of the bound that is due to float arithmetic
    # The rest only steers the search.
    target: Quadratics
    place: Floats  # [input, row]: the s at which the bound is reached
    looseness: Floats  # [input, row]: about what its slope and the ReLUs add, along each input


def limits(claim: Claim) -> Floats:
    """The share of the tolerance that each of the SIGNS may take: 1, or 0 on a barred side."""
    return np.abs(claim.band[::-1]).astype(float)


def bound_rows(
    network: Network, claim: Claim, runs: Runs, lo: Floats, hi: Floats, rows: tuple[Ints, ...]
) -> RowBounds:
    """Where nothing is proved, the bound and the ratio are infinite or NaN."""
    box, output, side = rows
    tolerances, rel = np.array([float(each.eps) for each in claim.outputs]), float(claim.rel_eps)
    sign, limit, eps = SIGNS[side], limits(claim)[side], tolerances[output]
    targets = enclose_targets(claim.targets, claim.domain.names, lo, hi, tolerances / 64)
    f = Quadratics(*(part[..., box, output] for part in targets))
    reach = up(np.abs(f.slopes).sum(0) + np.abs(f.bends).sum(0) + f.remainder)
    least, most = np.maximum(below(np.abs(f.value), reach), 0), up(np.abs(f.value) + reach)

    # We bound sign·(output − f) − share·|f| by sign·output + scale·f, since |f| >= ±f.
    share = limit * rel
    scale = -sign - share * np.sign(f.value)
    remainder = up(np.abs(scale) * f.remainder + 8 * U * (1 + share) * most)
    scaled = Quadratics(scale * f.value, scale * f.slopes, scale * f.bends, remainder)

    bounds = bound_boxes(network, lo, hi, runs)
    weights, hidden = sign[:, None] * np.eye(network.outputs)[output], bounds.layers[:-1]
    lines = upper_lines(network, bounds, box, weights, [layer.chord[box] for layer in hidden])
    top, tilt = _largest_sum(lines, scaled), lines.slopes + scaled.slopes
    place, looseness = np.sign(tilt), np.abs(tilt)
    if hidden and (failed := np.flatnonzero(top > limit * eps)).size:
        part = Quadratics(*(each[..., failed] for each in scaled))
        factors = np.hstack(lines.factors)[failed]
        slopes, place[:, failed], looseness[:, failed] = tuned_slopes(
            hidden, box[failed], factors, tilt[:, failed], part.squares
        )
        tuned = upper_lines(network, bounds, box[failed], weights[failed], slopes)
        top[failed] = np.fmin(top[failed], _largest_sum(tuned, part))

    # The error is at most top + share·|f|, whose ratio to the tolerance is monotone in |f|.
    sizes = np.array([least, most])
    errors = above(top, up(share * sizes))
    ratio = up(up(np.maximum(errors, 0)) / least_allowed(eps, rel, sizes)).max(0)
    return RowBounds(errors[1], ratio, lines.rounding, f, place, looseness)


def _largest_sum(lines: UpperLines, f: Quadratics) -> Floats:
    """Bound line + f on the box. Each tilt·s + square·s² peaks at an end or at its vertex."""
    tilt, squares = np.abs(lines.slopes + f.slopes), f.squares
    place = np.where(tilt < -2 * squares, tilt / (-2 * squares), 1)
    peaks = (place * (tilt + squares * place)).sum(0)
    crossed, centre = np.abs(f.bends[len(tilt) :]).sum(0), lines.value + f.value
    return above(centre, up(peaks + crossed + f.remainder + 2 * U * np.abs(centre)))
