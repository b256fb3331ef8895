"""--method textbook: the least degree and the fewest squaring steps that can be proved."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.papers.textbook_recipes import Recipe, recipes_for
from relucli.compiler.request import Request
from relucli.core.network import Network
from relucli.errors import Shortfall
from relucli.guess.floats import target_values
from relucli.progress import announce

MOST_STEPS = 26  # 4^−27 is below the rounding of float64
LISTED_PIECES = 2**16  # up to here the proof lists every piece, which is tighter than by blocks
SAMPLES = 2048


class TextbookMethod(Method):
    """The error at fixed samples picks the steps. The proof may then call for more."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        claim = self.claim
        self._rows = np.vstack([claim.domain.sample(SAMPLES), claim.domain.inner])
        self._values = target_values(claim, self._rows)[:, 0]
        sizes = np.abs(np.nan_to_num(self._values))
        self._allowed = float(claim.outputs[0].eps) + float(claim.rel_eps) * sizes
        self._eps = claim.reach * max(float(self._allowed.min()), np.finfo(float).tiny)
        self._fewest_steps = cache(self._with_fewest_steps)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        if not (found := self._fewest_steps(float(attempt.share[0]))):
            raise Shortfall.of_rounding("float64")
        announce("proving the textbook's network")
        yield min(found, key=self._rank)

    def _rank(self, draft: Draft) -> tuple[float, ...]:
        return (not self.objective.admits(draft.size), *self.objective.rank(draft.size))

    def _with_fewest_steps(self, share: float) -> list[Draft]:
        """For each recipe that reaches this share of the tolerance."""

        def is_enough(recipe: Recipe, steps: int) -> bool:
            return self._sampled_share(recipe.build(steps)[0]) <= share

        found, counts = [], range(1, MOST_STEPS + 1)
        for recipe in recipes_for(self.claim, share * self._eps):
            if (fewer := bisect_left(counts, True, key=partial(is_enough, recipe))) < MOST_STEPS:
                found.append(self._draft(recipe, counts[fewer]))
        return found

    def _draft(self, recipe: Recipe, steps: int) -> Draft:
        network, hints, derivation = recipe.build(steps)
        is_listed = network.inputs == 1 and recipe.pieces(steps) <= LISTED_PIECES
        facts, used = recipe.theorem(steps, self._eps).facts(), self._sampled_share(network)
        kept = None if is_listed else hints
        return Draft(network, "textbook", kept, facts, np.array([used]), derivation=derivation)

    @np.errstate(all="ignore")
    def _sampled_share(self, network: Network) -> float:
        error = network(self._rows)[:, 0] - self._values
        if self.claim.norm == "l2":
            return float(np.sqrt(np.mean(error**2)) / (1.05 * self._allowed[0]))
        if self.claim.side == "both":
            return float(np.max(np.abs(error) / self._allowed))
        return float(np.ptp(error) / self._allowed.min())  # once it is shifted to its side
