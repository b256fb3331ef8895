"""What the driver and a method tell each other. docs/architecture.md shows how to add a method."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.draft import Built, Draft
from relucli.compiler.request import Request
from relucli.compiler.size import Objective
from relucli.errors import Shortfall

SAMPLED_SHARE = 0.995  # of the tolerance, to aim at where an error is known from samples only


@dataclass(frozen=True, eq=False)
class Attempt:
    """What the driver asks of a method."""

    dtype: str
    share: Floats  # of each output's tolerance, that the draft may use; it falls after a failure
    failures: int = 0  # proofs that have failed so far in this dtype
    suspects: Floats = field(default_factory=lambda: np.empty((0, 0)))  # their worst inputs
    ceiling: float = math.inf  # a larger draft, by --minimize, would lose to one already found
    rival: Draft | None = None  # the best of the earlier methods, to start from and to beat

    @property
    def is_optional(self) -> bool:
        """Whether the request can be met without this attempt, which need not try everything."""
        return self.ceiling < math.inf


class Method(ABC):
    """A way to make networks. It only yields drafts: the driver finishes, proves and retries.

    The request's size limits are those left once --clamp has its layers. One instance serves all
    attempts, so it may keep work that does not depend on them.
    """

    dtypes: tuple[str, ...] = ("float64", "float32")  # that --dtype auto chooses from
    float32_allowance = 1.25  # how many times larger than in float64 a float32 network may be
    reads_suspects = False  # it fits on samples, and adds an attempt's suspects to them
    gains_from_effort = False  # --effort thorough runs it a second time, to beat the first result

    def __init__(self, request: Request) -> None:
        self.request, self.claim, self.options = request, request.claim, request.options
        self.objective = Objective.from_options(request.options)
        self.facts: dict[str, Any] = {}  # for the report, whichever draft wins

    @abstractmethod
    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        """Drafts whose error, centred in the claim's band, is within the attempt's share.

        The best comes first. If a smaller share may mend its proof, the driver asks again with
        one; otherwise it takes the next draft. Raise Shortfall to say why there is none, or
        BadInput if the method does not apply. Yield nothing to leave the request to the others.
        """

    def forecast(self) -> float | None:
        """A size that float64 is sure to reach, if that is cheaper to find than the best draft.

        A float32 network that is no larger is then taken without a search in float64.
        """
        return None

    def explain(self, bound: float) -> Shortfall | None:
        """Why the least proved error was this bound, where the method knows more than the proof."""
        return None

    def conclude(self, built: Built) -> Built:
        """The accepted network, with any change to its claim or facts that follows the proof."""
        return built
