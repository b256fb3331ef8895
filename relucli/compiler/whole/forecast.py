"""What a fit and its proof would cost, from the target's curvature."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from relucli.compiler.whole.samples import Samples
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import LARGEST
from relucli.core.network import Layer, Network
from relucli.kernel import prove, rounding_bound

MOST_INPUTS = 6
MOST_FORECAST_BOXES = 6e5  # long proofs mostly end far below their forecast, or not at all


def usual_neurons(samples: Samples) -> float:
    """What a fresh start reaches on an easy target. The formula is fitted to measured sizes."""
    return neurons_to_resolve(samples.pieces)


def neurons_to_resolve(pieces: float) -> float:
    return float(pieces * max(pieces / 12, 1) ** 0.4)


def fewest_neurons(samples: Samples) -> float:
    """A fresh start seldom gets below this."""
    return 0.7 * usual_neurons(samples) - 2


def provable_share(samples: Samples) -> float:
    """Of the tolerance, that a fit may use. The rest saves the proof many boxes.

    Along a direction that the target ignores, a peak of the error is a whole line to be covered.
    """
    inputs = samples.relevant_inputs
    ignored = max(inputs - len(samples.project.weight), 0)
    return float(max(0.97 - 0.03 * max(inputs - 2, 0) - 0.05 * ignored, 0.75))


def proof_boxes(samples: Samples) -> float:
    """About how many boxes the proof takes: they must resolve the pieces in every input."""
    return boxes_to_resolve(samples.pieces, samples.relevant_inputs)


def boxes_to_resolve(pieces: float, inputs: int) -> float:
    return float(2 * (5.4 + 1.35 * pieces) ** inputs)


def proof_effort(samples: Samples, saving: float, is_thorough: bool) -> float:
    """The share of branch and bound's 2²¹ boxes that a fit gets, which saves this much in size."""
    boxes = 2e4 + min(5 * proof_boxes(samples), MOST_FORECAST_BOXES) + 6e5 * saving**2
    return min(boxes * (4 if is_thorough else 1) / 2**21, 1)


def is_enclosed_by_boxes(claim: Claim) -> bool:
    """Whether branch and bound finds any bound on the targets. At a 0/0 it does not."""
    inputs, outputs = len(claim.domain.names), len(claim.outputs)
    zero = Network((Layer(np.zeros((outputs, inputs)), np.zeros(outputs)),))
    loose = replace(claim, side="both", rel_eps=Fraction(0), clamp=False, norm="max")
    return prove(zero, loose.with_eps(LARGEST), effort=1e-3).proved


@np.errstate(all="ignore")
def float32_rounding(network: Network, samples: Samples) -> float:
    """About the share of the tolerance that the proof will set aside for float32."""
    rows = samples.claim.domain.sample(256)
    gain = samples.at_inputs(rows).gain.T / samples.restore.weight.diagonal()
    shares = rounding_bound(network.astype("float32"), rows, rows) * gain
    return float(np.nan_to_num(shares, nan=np.inf).max())
