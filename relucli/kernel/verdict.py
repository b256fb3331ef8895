"""What a proof finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.claim import Claim, Output
from relucli.kernel.rounding import up

if TYPE_CHECKING:
    from relucli.kernel.certificate import Certificate


@dataclass(frozen=True, eq=False)
class Ranges:
    """Proved bounds on the pre-activations of each layer, in exact arithmetic."""

    low: tuple[Floats, ...]  # an array for each hidden layer, then one for the outputs
    high: tuple[Floats, ...]

    @property
    def unstable(self) -> int:
        """Hidden neurons that are not proved to stay on one side of 0."""
        hidden = zip(self.low[:-1], self.high[:-1], strict=True)
        return sum(int(np.sum(~((low >= 0) | (high <= 0)))) for low, high in hidden)

    def meet(self, other: "Ranges") -> "Ranges":
        """The tighter of two proofs, at each end."""
        low, high = map(np.fmax, self.low, other.low), map(np.fmin, self.high, other.high)
        return Ranges(tuple(low), tuple(high))


@dataclass(frozen=True)
class ErrorBound:
    """low <= output − target <= high, in exact and in float runs. For L² claims, ± the RMS."""

    low: float
    high: float
    rounding: float = 0.0  # the share that is due to float arithmetic
    ratio: float | None = None  # bounds |error| / (eps + rel·|target|), for relative claims

    @property
    def size(self) -> float:
        """Infinite where nothing is proved, which is what a NaN or an empty range stands for."""
        return float(max(-self.low, self.high)) if self.low <= self.high else np.inf


@dataclass(frozen=True, eq=False)
class Verdict:
    """Anybody can make or edit one, so outside the kernel only its certificate means "proved"."""

    status: str  # "proved", "refuted" or "undecided"
    errors: tuple[ErrorBound, ...] = ()  # one for each output; none if no bound was reached
    ranges: Ranges | None = None
    suspects: Floats = field(default_factory=lambda: np.empty((0, 0)))  # the worst inputs, as rows
    witness: tuple[float, ...] | None = None  # an input at which the claim is false
    reason: str = ""  # why it is not proved
    certificate: "Certificate | None" = None  # if it is proved

    @property
    def proved(self) -> bool:
        return self.status == "proved"

    @property
    def error_bound(self) -> float | None:
        return float(np.max([error.size for error in self.errors])) if self.errors else None

    def with_suspects(self, rows: Floats) -> "Verdict":
        return replace(self, suspects=rows)


def judge(claim: Claim, errors: Sequence[ErrorBound], ranges: Ranges | None) -> Verdict:
    """Compare proved bounds with the claim. This is the one place that decides if they meet it."""
    pairs = zip(errors, claim.outputs, strict=True)
    failed = [output.name for error, output in pairs if not _holds(claim, output, error)]
    if errors and not failed:
        return Verdict("proved", tuple(errors), ranges)
    reason = (
        f"the best bound that could be proved for {', '.join(failed[:3])} exceeds the tolerance"
    )
    return Verdict("undecided", tuple(errors), ranges, reason=reason)


def _holds(claim: Claim, output: Output, error: ErrorBound) -> bool:
    # A float and a Fraction compare exactly, and every comparison with NaN is false.
    bottom, top = claim.band
    low, high = float(error.low), float(error.high)
    if not (low <= high and (bottom or low >= 0) and (top or high <= 0)):
        return False
    if claim.rel_eps and error.ratio is not None and error.ratio <= 1:
        return True
    return -output.eps <= low and high <= output.eps


def band_excess(claim: Claim, low: Floats, high: Floats, allowed: Floats) -> Floats:
    """By how many tolerances an error between `low` and `high` may leave the claim's band."""
    bottom, top = claim.band
    return np.maximum(bottom * allowed - low, high - top * allowed) / up(allowed)


def least_allowed(eps: float | Floats, rel: float, least: Floats) -> Floats:
    """At most eps + rel·|target|, where |target| >= least.

    The float tolerances may lie half a unit above the exact ones.
    """
    return (eps + rel * least) * (1 - 2.0**-48)
