"""Training, validation and test points, for approximating a function known everywhere."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.learning.rows import rms, splits

HELD_OUT = 8192  # random points for validation, and as many for the test
TRAINING = (8192, 32768)  # fewest and most
POINTS_PER_WEIGHT = 8
MOST_NUMBERS = 2**24  # in the training points, so that many inputs do not exhaust memory
FEWEST_ROWS = 3  # one of each kind


@dataclass(frozen=True)
class Points:
    training: Floats
    validation: Floats  # decide between networks
    test: Floats  # decide nothing, so their error is fair

    @classmethod
    def in_box(cls, domain: Domain, neurons: int, rng: np.random.Generator) -> Points:
        """Uniformly random points, enough to place this many neurons."""
        count = _training_count(len(domain.names), neurons)
        rows = domain.sample(count + 2 * HELD_OUT, int(rng.integers(2**63)))
        return cls(*np.split(rows, [count, count + HELD_OUT]))

    @classmethod
    def among(cls, rows: Floats, neurons: int, rng: np.random.Generator) -> Points:
        """A fifth of the rows to test, a fifth of the rest to validate, and the others to train.

        The function is known everywhere, so too few training rows are made up with points that lie
        between two of them.
        """
        rest, test = (rows[part] for part in next(splits(rows, 0.2, rng)))
        training, validation = (rest[part] for part in next(splits(rest, 0.2, rng)))
        count = _training_count(rows.shape[1], neurons)
        training = training[: max(count, min(TRAINING[1], MOST_NUMBERS // rows.shape[1]))]
        missing = max(0, count - len(training))
        near, far = training[rng.integers(len(training), size=(2, missing))]
        between = near + rng.uniform(-0.25, 0.5, (missing, 1)) * (far - near)
        return cls(np.vstack([training, between]), validation[: TRAINING[1]], test)


def _training_count(inputs: int, neurons: int) -> int:
    wanted = min(POINTS_PER_WEIGHT * neurons * (inputs + 2), TRAINING[1], MOST_NUMBERS // inputs)
    return max(wanted, TRAINING[0])


def rms_with_margin(misses: Floats) -> float:
    """The worst column's RMS, raised by three standard errors so that fresh points seldom top it.

    >>> rms_with_margin(np.array([[2.0, 1], [-2, 1]]))
    2.0
    """
    size = rms(misses) or 1.0
    squares = (misses / size) ** 2
    margin = 3 * squares.std(axis=0) / np.sqrt(len(misses))
    return size * float(np.sqrt((squares.mean(axis=0) + margin).max()))
