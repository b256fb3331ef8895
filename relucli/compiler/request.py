"""What the compiler is asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from relucli.compiler.draft import Draft
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.options import Options


@dataclass(frozen=True)
class Kind:
    """What is known about a target beyond its formula. It lets a method of its own take it."""

    @property
    def facts(self) -> Mapping[str, Any]:
        """For the report, whichever method builds the target."""
        return {}

    @property
    def reads_seed(self) -> bool:
        return False

    def with_parameters(self, request: "Request", **parameters: Any) -> "Request":
        """The request with other values for this kind's own options, for the advice to try."""
        raise NotImplementedError


@dataclass(frozen=True)
class Sawtooth(Kind):
    """The hat, composed with itself."""

    hats: int

    def with_parameters(self, request: "Request", **parameters: Any) -> "Request":
        from relucli.compiler.papers.sawtooth import sawtooth_target

        claim, hats = request.claim, parameters["n"]
        output = replace(claim.outputs[0], target=sawtooth_target(hats, claim.domain.names[0]))
        return replace(request, claim=replace(claim, outputs=(output,)), kind=Sawtooth(hats))


@dataclass(frozen=True)
class Periodic(Kind):
    """A function on the unit cube, to be built from its Fourier series."""

    truncation: Mapping[str, Any] = field(default_factory=dict)  # where it was cut, and its tail

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.truncation


@dataclass(frozen=True)
class Sobolev(Periodic):
    """A truncated series whose smoothness --s is part of the target."""

    has_random_signs: bool = False

    @property
    def reads_seed(self) -> bool:
        return self.has_random_signs


@dataclass(frozen=True)
class Combination(Kind):
    """Finished networks, composed, summed or stacked."""

    # Takes --max-width. Its drafts are one network, with different spellings of its claim or hints.
    lay_out: Callable[[int | None], list[Draft]]
    dtype: str
    summands: int = 1  # networks side by side, even if their targets merge into fewer terms


@dataclass(frozen=True)
class ReluModel(Kind):
    """A model whose function is this network's, up to the rounding of fused weights."""

    network: Network


@dataclass(frozen=True)
class Request:
    claim: Claim
    options: Options = field(default_factory=Options)
    kind: Kind = field(default_factory=Kind)
    finds_tolerance: bool = False  # the network is fixed, and the claim gets the least eps proved
