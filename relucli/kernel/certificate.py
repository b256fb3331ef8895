"""The kernel's word that a network meets a claim."""

from dataclasses import dataclass, replace

from relucli.arrays import read_only
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.kernel.verdict import ErrorBound, Ranges, Verdict


@dataclass(frozen=True, eq=False, init=False)
class Certificate:
    """It has no constructor, so `dataclasses.replace` fails too, and its arrays are read-only."""

    network: Network
    claim: Claim
    errors: tuple[ErrorBound, ...]  # one for each output
    ranges: Ranges | None

    def __init__(self, *fields: object, **named: object) -> None:
        raise TypeError("only a proof makes a certificate; call relucli.kernel.prove")

    @property
    def error_bound(self) -> float:
        return max(error.size for error in self.errors)


def with_certificate(verdict: Verdict, network: Network, claim: Claim) -> Verdict:
    """The verdict that a tier reached on this network and claim, certified if it is "proved"."""
    if not verdict.proved:
        return verdict
    certificate = object.__new__(Certificate)
    vars(certificate).update(
        network=read_only(network),
        claim=claim,
        errors=verdict.errors,
        ranges=read_only(verdict.ranges),
    )
    return replace(verdict, certificate=certificate)
