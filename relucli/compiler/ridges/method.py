"""The method that refits and prunes a sum of ridges. Branch and bound proves its networks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt
from relucli.compiler.request import Request
from relucli.compiler.ridges.contest import RidgeContest, share_to_beat
from relucli.compiler.ridges.start import SHAPES, ridge_network
from relucli.compiler.whole import forecast
from relucli.compiler.whole.contest import BUDGETS, MOST_NEURONS
from relucli.compiler.whole.method import WholeMethod
from relucli.core.network import Network
from relucli.errors import Shortfall
from relucli.kernel import box_budget
from relucli.options import Options

FEWEST_PIECES = 35  # with fewer, a fit from a fresh start is smaller
# By the number of directions in which the target varies. Sizes of 0.7 to 2.6 times this are seen.
NEURONS_PER_PIECE = {2: 1.0, 3: 2.5}
# The most boxes that may be forecast for the proof: in all, and as a share of its budget for the
# network before pruning. A proof takes up to PROOF_MARGIN times its forecast.
MOST_BOXES = {"normal": 2e5, "thorough": 1e6}
MOST_PROOF_SHARE = {"normal": 0.25, "thorough": 0.65}
PROOF_MARGIN = 4
FAR = 3.5  # ridges go first if the blocks are estimated to be this many times as large


class RidgesMethod(WholeMethod):
    """Only its search differs from a fit of the whole: audits, retries and dtypes are the same."""

    name, contest_type = "ridges", RidgeContest

    def __init__(self, request: Request) -> None:
        super().__init__(request, self._ridge_network)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        rival, measure = attempt.rival, self.objective.of
        most = share_to_beat(rival, self.objective) * measure(rival.size) if rival else math.inf
        for draft in super().drafts(attempt):
            if measure(draft.size) <= most:
                needed = min(PROOF_MARGIN * self._proof_share(draft.network), 1)
                yield replace(draft, proof_effort=max(draft.proof_effort, needed))

    def is_far_below(self, estimate: Callable[[], float]) -> bool:
        is_plain = self.options == Options(dtype=self.options.dtype)
        return is_plain and self._applies(None) and FAR * self._usual_neurons() < estimate()

    def _applies(self, rival: Draft | None) -> bool:
        if self.options.max_depth == 0 or len(self.claim.domain.names) > forecast.MOST_INPUTS:
            return False
        samples, most = self._samples, float(MOST_NEURONS)
        if rival and self.objective.measure != "depth":
            most = min(most, share_to_beat(rival, self.objective) * rival.network.neurons)
        return (
            samples.project.size in SHAPES
            and samples.pieces >= FEWEST_PIECES
            and self._proof_boxes() <= MOST_BOXES[self.options.effort]
            and (self._usual_neurons() < most or bool(rival and rival.method == self.name))
        )

    def _usual_neurons(self) -> float:
        samples = self._samples
        return NEURONS_PER_PIECE[samples.project.size] * samples.pieces * len(self.claim.outputs)

    def _ridge_network(self, share: float) -> Network:
        effort = self.options.effort
        network = ridge_network(self._samples, self.options, share, BUDGETS[effort].seed)
        if self._proof_share(network) > MOST_PROOF_SHARE[effort]:
            raise Shortfall("branch and bound would take too long on a sum of ridges")
        return network

    def _proof_share(self, network: Network) -> float:
        return self._proof_boxes() / max(box_budget(network, self.claim), 1)

    def _proof_boxes(self) -> float:
        """With three inputs the forecast for a fresh start is on the safe side."""
        excess = 1.7 if self._samples.relevant_inputs > 2 else 1
        return forecast.proof_boxes(self._samples) / excess
