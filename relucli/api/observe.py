"""A file's error as onnxruntime shows it: a check on the proof, and no part of it."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from relucli.arrays import Floats, subdivided
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.guess.break_points import break_points
from relucli.guess.floats import target_values
from relucli.kernel import Certificate, Verdict, exceeds

MOST_ROWS, FEWEST_ROWS = 8192, 256
MOST_RECHECKS = 64  # rows that seem to break the bound, and are redone in Arb
WORK = 2 * 10**9  # multiplications


def rows_to_run(network: Network, claim: Claim) -> Floats:
    """Inputs at which to run: random ones and, for a uniform claim, those where errors peak."""
    count = min(max(WORK // max(network.dense_weights, 1), FEWEST_ROWS), MOST_ROWS)
    rows = claim.domain.sample(count)
    lo, hi = claim.domain.inner
    if claim.norm == "l2" and network.inputs == 1:
        # One in each of `count` equal cells, or chance would often lift the RMS past its bound.
        return np.clip(lo + (np.arange(count)[:, None] * (hi - lo) + (rows - lo)) / count, lo, hi)
    if claim.norm == "l2":
        return rows
    peaks = np.where(rows > (lo + hi) / 2, hi, lo)[: min(4 * 2**network.inputs, count // 8)]
    if network.inputs == 1:
        with suppress(Undecided):
            x = subdivided(break_points(network.hidden, lo[0], hi[0], most=4 * count), 2)
            peaks = x[:: 1 + len(x) // count, None]
    return np.r_[peaks, rows[: max(count - len(peaks), count // 4)]]


@np.errstate(all="ignore")
def observed_error(
    run: Callable[[Floats], Floats],
    rows: Floats,
    claim: Claim,
    verdict: Certificate | Verdict | None,
) -> float:
    """The largest error at the rows, or its RMS for an L² claim."""
    outputs, truth = run(rows), target_values(claim, rows)
    errors = np.abs(outputs - truth)
    errors[np.isnan(truth)] = 0  # a removable 0/0 of the target
    if claim.norm == "l2":
        return float(np.sqrt(np.mean(errors**2, axis=0)).max())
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
