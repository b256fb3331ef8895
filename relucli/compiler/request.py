"""What the compiler is asked for."""

from dataclasses import dataclass, field

from relucli.core.claim.claim import Claim
from relucli.options import Options


@dataclass(frozen=True)
class Kind:
    """What is known about a target beyond its formula. It lets a method of its own take it."""


@dataclass(frozen=True)
class Sawtooth(Kind):
    """The hat, composed with itself."""

    hats: int


@dataclass(frozen=True)
class Periodic(Kind):
    """A function on the unit cube, to be built from its Fourier series."""


@dataclass(frozen=True)
class Request:
    claim: Claim
    options: Options = field(default_factory=Options)
    kind: Kind = field(default_factory=Kind)
