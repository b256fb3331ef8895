"""The kernel's word that a network meets a claim."""

from dataclasses import dataclass

from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.kernel.verdict import ErrorBound, Ranges


@dataclass(frozen=True, eq=False)
class Certificate:
    network: Network
    claim: Claim
    errors: tuple[ErrorBound, ...]  # one for each output
    ranges: Ranges | None

    @property
    def error_bound(self) -> float:
        return max(error.size for error in self.errors)
