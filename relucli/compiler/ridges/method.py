"""The method that refits and prunes a sum of ridges. Branch and bound proves its networks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from relucli.compiler.draft import FITS, Draft
from relucli.compiler.method import Attempt
from relucli.compiler.request import Request
from relucli.compiler.ridges.contest import RidgeContest
from relucli.compiler.ridges.start import SHAPES, ridge_network
from relucli.compiler.whole import forecast
from relucli.compiler.whole.contest import BUDGETS, MOST_NEURONS
from relucli.compiler.whole.method import WholeMethod
from relucli.core.network import Network
from relucli.errors import Shortfall
from relucli.kernel import box_budget
from relucli.options import Options

FEWEST_PIECES = 35  # with fewer, a fit from a fresh start is smaller
REFITTED_BLOCKS = 0.8  # of the blocks' size: what a refit of them may reach, so ridges must beat it
NEURONS_PER_PIECE = {
    2: 1.0,
    3: 2.5,
}  # by the number of directions; from 0.7 to 2.6 times this is seen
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
        for draft in super().drafts(attempt):
            if not rival or measure(draft.size) <= self._share_to_beat(rival) * measure(rival.size):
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
            most = min(most, self._share_to_beat(rival) * rival.network.neurons)
        return (
            samples.project.size in SHAPES
            and samples.pieces >= FEWEST_PIECES
            and forecast.proof_boxes(samples) <= MOST_BOXES[self.options.effort]
            and (self._usual_neurons() < most or bool(rival and rival.method == self.name))
        )

    def _usual_neurons(self) -> float:
        samples = self._samples
        return NEURONS_PER_PIECE[samples.project.size] * samples.pieces * len(self.claim.outputs)

    def _share_to_beat(self, rival: Draft) -> float:
        """Once ridges have won, the blocks' network is no longer refitted."""
        return 1 if rival.method in FITS or self.objective.measure == "depth" else REFITTED_BLOCKS

    def _ridge_network(self, share: float) -> Network:
        effort = self.options.effort
        network = ridge_network(self._samples, self.options, share, BUDGETS[effort].seed)
        if self._proof_share(network) > MOST_PROOF_SHARE[effort]:
            raise Shortfall("branch and bound would take too long on a sum of ridges")
        return network

    def _proof_share(self, network: Network) -> float:
        return forecast.proof_boxes(self._samples) / max(box_budget(network, self.claim), 1)
