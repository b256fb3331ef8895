"""The method that fits all weights at once. Branch and bound proves its networks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from relucli.compiler.draft import FITS, Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.whole import forecast
from relucli.compiler.whole.contest import BUDGETS, NAME, Budget, CoarserNetwork, Contender, Contest
from relucli.compiler.whole.samples import Samples
from relucli.options import Options

FAR, FEW = 7, 45  # a fit goes first if it is to be FAR times smaller, and to have FEW neurons
MOST_MENDS = 3  # after audits; and after proofs that found a peak between the samples
MUCH_ROUNDING, LITTLE_ROUNDING = 0.3, 0.02  # of the tolerance, in float32
PROVABLE = 0.99  # of the tolerance: the most that the error and the rounding may take together
HELP_FOR_THE_PROOF = 0.82  # the factor on the error, once branch and bound has run out of boxes


class WholeMethod(Method):
    name, contest_type = NAME, Contest
    reads_suspects = True
    gains_from_effort = True

    def __init__(
        self,
        request: Request,
        coarser_network: CoarserNetwork = lambda share: None,
        budget: Budget | None = None,
    ) -> None:
        """A `budget` replaces that of the effort."""
        super().__init__(request)
        self._coarser_network, self._budget = coarser_network, budget
        self._contest: Contest | None = None
        self._offered: Contender | None = None
        self._has_run_out = False
        self._rounding = 0.0  # the share of the tolerance that the latest attempt's dtype takes

    def forecast(self) -> float:
        """Both dtypes get the same fit, so float32 is tried first, and taken if it is proved."""
        return math.inf

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        if not self._applies(attempt.rival):
            return
        # scipy has a BLAS of its own, which may have been loaded since the driver set its limit.
        with np.errstate(all="ignore"), threadpool_limits(1):
            entry = self._after_failure(attempt) if attempt.failures else self._first(attempt)
        self._offered = entry
        if entry:
            rival, draft = attempt.rival, entry.draft
            saving = 1 - min(self.objective.of(draft.size) / max(attempt.ceiling, 1), 1)
            effort = forecast.proof_effort(self._samples, saving, self.options.effort == "thorough")
            # What the blocks report is true of the target, whichever network is written.
            facts = rival.facts if rival else self.facts
            yield replace(draft, method=self.name, facts=facts, proof_effort=effort)

    def is_far_below(self, estimate: Callable[[], float]) -> bool:
        """Whether a quick fresh start should take a fraction of another method's neurons."""
        options = self.options
        if options != Options(dtype=options.dtype) or not self._applies(None):
            return False
        other = estimate()
        return bool(other) and forecast.usual_neurons(self._samples) < min(other / FAR, FEW)

    def _applies(self, rival: Draft | None) -> bool:
        is_done = rival and rival.method in FITS and self.options.effort != "thorough"
        return (
            self.options.effort in BUDGETS
            and self.options.max_depth != 0
            and len(self.claim.domain.names) <= forecast.MOST_INPUTS
            and not (is_done or (rival and rival.network.neurons <= 2))
        )

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self.claim)

    def _first(self, attempt: Attempt) -> Contender | None:
        """The best fit, made finer if the rounding of this dtype needs some of the tolerance."""
        is_repeat, self._has_run_out = self._contest is not None, False
        if self._contest is None:
            budget = self._budget or BUDGETS[self.options.effort]
            self._contest = self.contest_type(self._samples, self.objective, budget, attempt.rival)
            self._contest.run(attempt.ceiling, self._coarser_network)
        if not self._contest.entries:
            return None
        best = self._contest.entries[-1]
        rounding = forecast.float32_rounding(best.draft.network, self._samples)
        if attempt.dtype == "float64":
            if is_repeat and rounding < LITTLE_ROUNDING:  # it would fail as it did in float32
                return None
            rounding = 0.0
        if rounding > (MUCH_ROUNDING if self.options.dtype == "auto" else 0.8):
            return None
        self._rounding = rounding
        return self._meeting(best, self._aim())

    def _aim(self) -> float:
        assert self._contest
        return self._contest.aim - max(self._rounding - LITTLE_ROUNDING, 0)

    def _after_failure(self, attempt: Attempt) -> Contender | None:
        """The proof found a peak between the samples, or else it needs more of the tolerance."""
        if not (self._contest and (last := self._offered)) or attempt.failures > MOST_MENDS:
            return None
        error = last.fitter.watch(attempt.suspects, last.fit) if attempt.suspects.size else 0
        if error > max(PROVABLE - self._rounding, last.fit.error):
            aim = self._aim() * 0.98**attempt.failures
            return self._meeting(replace(last, fit=replace(last.fit, error=error)), aim)
        if self._has_run_out:
            return None
        self._has_run_out = True
        return self._meeting(last, min(attempt.share.min(), HELP_FOR_THE_PROOF * last.fit.error))

    def _meeting(self, entry: Contender, aim: float) -> Contender | None:
        """The entry, mended until a long search for its peaks finds none much above the aim."""
        assert self._contest
        for _ in range(MOST_MENDS):
            mended = entry if entry.fit.error <= aim else self._contest.mend(entry, aim)
            if not mended:
                return None
            error = mended.fitter.audit(mended.fit)
            if error <= min(aim + 0.5 * (1 - self._contest.aim), PROVABLE - self._rounding):
                return mended
            entry = replace(mended, fit=replace(mended.fit, error=error))
        return self._contest.mend(entry, 0.97 * aim)
