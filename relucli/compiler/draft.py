"""A network before its proof, and after it."""

from dataclasses import dataclass, field
from typing import Any

from relucli.arrays import Floats
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.size import Size
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.network import Network
from relucli.kernel import Verdict

FITS = ("whole", "ridges")  # the methods that fit all weights of a network of several inputs


@dataclass(frozen=True, eq=False)
class Draft:
    """What a method proposes. It is not yet clamped, moved to one side, rounded or proved."""

    network: Network
    method: str  # as the report and the file name it
    hints: Hints | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # further keys for the report
    # The method's own estimates, where it has them.
    used: Floats | None = None  # each output's error, as a share of its tolerance
    unstable: int | None = None
    is_in_band: bool = False  # its error is already on the side that the claim asks for
    proof_effort: float = 1  # less where a proof that takes long is better given up
    # For methods that prove something other than the request's claim, or start from a file.
    claim: Claim | None = None
    is_clamped: bool = False
    derivation: Derivation | None = None  # without one it gets that of its hints, or a single leaf

    @property
    def size(self) -> Size:
        """Without an estimate, every neuron counts as unstable."""
        network = self.network
        return Size.of(network, network.neurons if self.unstable is None else self.unstable)


@dataclass(frozen=True, eq=False)
class Built:
    """A network as it will be stored. It has no verdict if its claim is empty or an estimate."""

    network: Network
    claim: Claim
    verdict: Verdict | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    draft: Draft | None = None  # the one that was finished to make this network
    derivation: Derivation | None = None

    @property
    def is_accepted(self) -> bool:
        return self.verdict is None or self.verdict.certificate is not None

    @property
    def size(self) -> Size:
        ranges = self.verdict.ranges if self.verdict else None
        return Size.of(self.network, ranges.unstable if ranges else self.network.neurons)
