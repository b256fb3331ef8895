"""Whether a target's sines and cosines have too many pieces to list, as cos(1e6·x) has."""

import math

import numpy as np

from relucli.core.claim.claim import Claim
from relucli.core.expression.node import walk
from relucli.core.expression.piecewise import stairs_of
from relucli.guess.floats import evaluate

# Past either of these, a wave has too many pieces to list, and is folded first.
MOST_PERIODS, MOST_PIECES = 256, 20_000
PIECES_PER_PERIOD = 1.2  # at a tolerance of 1: ∫√|cos| / 4
FEWEST_PERIODS = 2  # that a fold can pay for


def most_periods(claim: Claim) -> float:
    """About the most periods that any sine or cosine goes through."""
    waves = (node for node in walk(claim.targets) if node.op in ("sin", "cos"))
    angles = [node.args[0] for node in waves if node.variables]
    rows = np.r_[claim.domain.inner, claim.domain.sample(256)]
    values = (each[np.isfinite(each)] for each in evaluate(angles, claim.domain.columns(rows)))
    return max((float(np.ptp(each)) for each in values if each.size), default=0.0) / (2 * math.pi)


def _pieces_per_period(claim: Claim) -> float:
    eps = min(float(output.eps or claim.rel_eps) for output in claim.outputs)
    return PIECES_PER_PERIOD / math.sqrt(eps)


def wave_pieces(claim: Claim) -> float:
    """About how many pieces the longest wave has, if it is not folded."""
    return most_periods(claim) * _pieces_per_period(claim)


def listable_periods(claim: Claim) -> float:
    return min(max(MOST_PIECES / _pieces_per_period(claim), FEWEST_PERIODS), MOST_PERIODS)


def is_too_wavy(claim: Claim) -> bool:
    if claim.norm == "l2" and stairs_of(claim.targets):  # blocks have only uniform bounds
        return False
    return most_periods(claim) > listable_periods(claim)
