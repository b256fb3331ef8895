"""What the encoder is given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.kernel import Certificate, Ranges


@dataclass(frozen=True, eq=False)
class Allowance:
    """Output y may be off by eps + rel·|y|."""

    eps: Floats
    rel: float = 0.0

    def __call__(self, outputs: Floats) -> Floats:
        return np.maximum(self.eps + self.rel * np.abs(outputs), 2.0**-900)


@dataclass(frozen=True, eq=False)
class MilpTerm:
    """A network on a box, as a term of somebody's program."""

    network: Network
    box: Domain
    ranges: Ranges  # on the box
    outputs: Sequence[str]
    allowed: Allowance  # how far the solver's outputs may be from the network's
    band: Certificate | None  # if the outputs stand for the targets, and not for the network's own
