"""The Monte-Carlo scheme: draw neurons from a measure, and do not refit them."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import BadInput
from relucli.guess.floats import target_values
from relucli.learning.measure import Measure, target_measure
from relucli.learning.points import HELD_OUT, Points, rms_with_margin
from relucli.learning.shallow import outputs_of
from relucli.progress import announce

MOST_DRAWS = 2**62
MOST_WEIGHTS = 2**24  # in the hidden layer
MOST_REDRAWS = 24


@dataclass(frozen=True)
class Sample:
    network: Network
    draws: int  # at least its number of neurons, as one drawn twice is stored once
    expected_error: float  # RMS, over all samples of this many draws
    error_limit: float  # Maurey's bound 2‖μ‖/√draws on the expected error, where R = 1
    rows: Floats  # the points at which errors were estimated
    values: Floats  # of the function there


def sample_target(claim: Claim, neurons: int | None, seed: int) -> Sample:
    """`neurons` draws from the measure of a claim's one target, or else enough for its eps."""
    (output,), domain = claim.outputs, claim.domain
    measure = target_measure(output.target, domain)
    rows = domain.sample(HELD_OUT, seed=1)  # not the points at which the result is observed
    eps = None if neurons else output.eps
    most = MOST_WEIGHTS // (len(domain.names) + 1)
    rng = np.random.default_rng(seed)
    return _sample(measure, rows, target_values(claim, rows), neurons, eps, most, rng)


def sample_network(
    network: Network,
    points: Points,
    neurons: int | None,
    eps: Fraction | None,
    rng: np.random.Generator,
) -> Sample:
    """`neurons` draws from a network's own neurons, or else enough for `eps`."""
    measure, rows = Measure.of_network(network, points.training), points.validation
    return _sample(measure, rows, outputs_of(network, rows), neurons, eps, network.neurons, rng)


def _sample(
    measure: Measure,
    rows: Floats,
    values: Floats,
    neurons: int | None,
    eps: Fraction | None,
    most_neurons: int,
    rng: np.random.Generator,
) -> Sample:
    """With `eps`, a sample that misses it at the rows is drawn again, a tenth larger."""
    single = measure.single_error(rows, values)  # m draws have 1/√m of this error
    if eps is None:
        count = neurons or 1
    else:
        count = max(1, math.ceil(min(single / float(eps), 2.0**31) ** 2))
    if count > MOST_DRAWS or min(count, int(np.count_nonzero(measure.probability))) > most_neurons:
        raise BadInput(
            f"{count:,} neurons are more than can be stored; give --neurons {most_neurons} or fewer"
        )
    for _ in range(MOST_REDRAWS):
        announce(f"drawing {count:,} neurons")
        network = measure.draw(count, rng)
        if eps is None or rms_with_margin(outputs_of(network, rows) - values) <= float(eps):
            break
        count = min(math.ceil(1.1 * count), MOST_DRAWS)
    root = math.sqrt(count)
    return Sample(network, count, single / root, 2 * measure.mass / root, rows, values)
