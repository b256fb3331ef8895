"""A file's error as onnxruntime shows it: a check on the proof, and no part of it."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from flint import fmpz

from relucli.arrays import Floats, subdivide
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.guess.break_points import break_points
from relucli.guess.floats import target_values
from relucli.kernel import Certificate, Verdict, exceeds

MOST_ROWS, FEWEST_ROWS = 8192, 256
MOST_RECHECKS = 64  # rows that seem to break the bound, and are redone in Arb
WORK = 2 * 10**9  # multiplications
MOST_NODES, FEWEST_CELLS = 2**16, 2048  # of a quadrature
GAUSS_NODES, MOST_CUTS = 3, 16  # in each cell; of each linear piece
GRADES = 8  # cells of doubling length, that lead from a short piece into a long one


def rows_to_run(network: Network, claim: Claim) -> Floats:
    """Inputs at which to run: random ones and, for a uniform claim, those where errors peak."""
    count = min(max(_affordable_rows(network), FEWEST_ROWS), MOST_ROWS)
    rows = claim.domain.sample(count)
    lo, hi = claim.domain.inner
    if claim.norm == "l2":
        return rows
    peaks = np.where(rows > (lo + hi) / 2, hi, lo)[: min(4 * 2**network.inputs, count // 8)]
    if network.inputs == 1:
        with suppress(Undecided):
            x = subdivide(break_points(network.hidden, lo[0], hi[0], most=4 * count), 2)
            peaks = x[:: 1 + len(x) // count, None]
    return np.r_[peaks, rows[: max(count - len(peaks), count // 4)]]


def _affordable_rows(network: Network) -> int:
    return WORK // max(network.dense_weights, 1)


def _quadrature(network: Network, lo: float, hi: float) -> tuple[Floats, Floats]:
    """Nodes and weights for the mean over [lo, hi]: Gauss's rule within each linear piece.

    Where the pieces are too many, it is the midpoint rule. A prime number of cells meets a periodic
    error at all its phases, and twice the width resolves every wave of a ball of frequencies.
    """
    most = min(_affordable_rows(network), MOST_NODES)
    ends: Floats
    try:
        corners = break_points(network.hidden, lo, hi, most=most // GAUSS_NODES)
    except Undecided:
        least = max(most, FEWEST_CELLS, 2 * network.width)
        cells = next(n for n in itertools.count(least + 1) if fmpz(n).is_prime())
        ends, order = np.linspace(lo, hi, cells + 1), 1
    else:
        ends, order = _cell_ends(corners), GAUSS_NODES
    nodes, weights = np.polynomial.legendre.leggauss(order)
    lengths = np.diff(ends)[:, None]
    x = np.clip(ends[:-1, None] + lengths * (nodes + 1) / 2, lo, hi)
    return x.ravel(), (lengths / (hi - lo) * weights).ravel()


def _cell_ends(corners: Floats) -> Floats:
    """The target varies within a piece, and what called for a short piece reaches into the next."""
    gaps = np.diff(corners)
    shorter = np.minimum(gaps[:-1], gaps[1:])[:, None] * 2.0 ** np.arange(-1, GRADES)
    beside = [
        (corners[1:-1, None] + sign * shorter)[4 * shorter < longer[:, None]]
        for sign, longer in ((-1, gaps[:-1]), (1, gaps[1:]))
    ]
    pieces = subdivide(corners, min(FEWEST_CELLS // len(corners), MOST_CUTS))
    even = np.linspace(corners[0], corners[-1], FEWEST_CELLS)
    return np.unique(np.concatenate([pieces, even, *(each[:FEWEST_CELLS] for each in beside)]))


def observe(
    run: Callable[[Floats], Floats],
    network: Network,
    claim: Claim,
    verdict: Certificate | Verdict | None,
    witness: Sequence[float] | None = None,
) -> float:
    """The report's `observed_error`."""
    lo, hi = claim.domain.inner
    if claim.norm == "l2" and network.inputs == 1 and lo[0] < hi[0]:
        x, weights = _quadrature(network, lo[0], hi[0])
        return observed_error(run, x[:, None], claim, verdict, weights)
    rows = rows_to_run(network, claim)
    return observed_error(run, np.r_[rows, [witness]] if witness else rows, claim, verdict)


@np.errstate(all="ignore")
def observed_error(
    run: Callable[[Floats], Floats],
    rows: Floats,
    claim: Claim,
    verdict: Certificate | Verdict | None,
    weights: Floats | None = None,
) -> float:
    """The largest error at the rows, or its RMS for an L² claim."""
    outputs, truth = run(rows), target_values(claim, rows)
    errors = np.abs(outputs - truth)
    errors[np.isnan(truth)] = 0  # a removable 0/0 of the target
    if claim.norm == "l2":
        return float(np.sqrt(np.average(errors**2, axis=0, weights=weights)).max())
    bounds = verdict.errors if verdict and not claim.estimated else ()
    for index, bound in enumerate(bounds):
        if not np.isfinite(bound.size):
            continue
        # The target in floats may itself be wrong, so Arb has the last word.
        past = np.flatnonzero(~(errors[:, index] <= bound.size))
        for row in past[np.argsort(errors[past, index])[::-1][:MOST_RECHECKS]]:
            if exceeds(claim, index, rows[row], outputs[row, index], bound.size):
                raise Undecided(
                    f"onnxruntime is off by {errors[row, index]:.3g} at {rows[row].tolist()}, past "
                    f"the proved {bound.size:.3g}. That is a fault in relucli or in this "
                    "onnxruntime; please report it"
                )
        errors[past, index] = 0
    return float(errors.max())
