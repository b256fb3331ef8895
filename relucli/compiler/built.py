"""What every method of the compiler returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.kernel.verdict import Verdict


@dataclass(frozen=True)
class Built:
    network: Network
    claim: Claim
    verdict: Verdict
    facts: dict[str, Any] = field(default_factory=dict)  # further keys for the report


# A method is (claim, options) -> Attempt. An attempt takes a dtype and returns a proved network, or
# raises Unmet or Undecided. Work that does not depend on the dtype is kept between attempts.
Attempt = Callable[[str], Built]
