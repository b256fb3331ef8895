"""The claim that a file carries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Hints
from relucli.core.expression.node import Expr
from relucli.core.network import Network


@dataclass(frozen=True)
class Output:
    name: str
    target: Expr  # over the domain's variables; polylines and Fourier sums are nodes too
    eps: Fraction


@dataclass(frozen=True)
class Claim:
    """On the domain, each output is within eps + rel_eps·|target| of its target.

    With no outputs nothing is claimed, and the file only records its domain.
    """

    domain: Domain
    outputs: tuple[Output, ...] = ()
    norm: str = "max"
    side: str = "both"  # "below" adds network <= target, "above" the reverse
    rel_eps: Fraction = Fraction(0)
    clamp: bool = False  # it holds at every finite input, for the nearest point of the domain
    hints: Hints | None = None
    # What the builder recorded. No proof reads these.
    method: str = ""
    error_bound: float | None = None
    estimated: bool = False  # the error was only measured on samples

    @property
    def targets(self) -> list[Expr]:
        return [output.target for output in self.outputs]

    @property
    def band(self) -> tuple[int, int]:
        """network − target must lie between these multiples of the tolerance."""
        return {"both": (-1, 1), "above": (0, 1), "below": (-1, 0)}[self.side]

    @property
    def reach(self) -> float:
        """The share of the tolerance that an error centred in the band may take."""
        return (self.band[1] - self.band[0]) / 2

    def with_eps(self, eps: float | Fraction | Sequence[float | Fraction]) -> "Claim":
        """With one tolerance for all outputs, or one for each."""
        tolerances = eps if isinstance(eps, Sequence) else [eps] * len(self.outputs)
        pairs = zip(self.outputs, tolerances, strict=True)
        return replace(self, outputs=tuple(replace(o, eps=Fraction(each)) for o, each in pairs))


@dataclass(frozen=True)
class Model:
    """What a file holds."""

    network: Network
    claim: Claim | None = None
