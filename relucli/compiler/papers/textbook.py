"""--method textbook: the least degree and the fewest steps that can be proved, or those given."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.papers.textbook_forms import MAX_DEGREE
from relucli.compiler.papers.textbook_recipes import MOST_STEPS, Recipe, Recipes
from relucli.compiler.request import Request
from relucli.core.claim.parse import LARGEST
from relucli.decimals import rounded_up
from relucli.errors import BadInput, Shortfall
from relucli.guess.floats import target_values
from relucli.progress import announce

QUICK_MARGIN = 5  # this many steps short of the most, a proof is quick
LISTED_PIECES = 2**16  # up to here the proof lists every piece, which is tighter than by blocks
GROUP_WIDTH = 128  # layers are stored densely, so a wider sum runs in groups unless depth matters
SAMPLES = 2048


class TextbookMethod(Method):
    """The error at fixed samples picks the steps. The proof may then call for more."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        claim, options = self.claim, self.options
        if len(claim.outputs) > 1:
            raise BadInput(
                "--method textbook builds one output; build each by itself and join them with "
                "relucli stack"
            )
        self._recipes = Recipes(claim.targets[0], claim.domain)
        if (options.degree or 0) > MAX_DEGREE:
            raise BadInput(f"--degree can be at most {MAX_DEGREE}")
        if options.degree and not self._recipes.has_waves:
            raise BadInput("--degree is that of a cosine's Taylor sum, and this target has none")
        if request.finds_tolerance:  # rounding in float32 would hide the construction's own error
            self.dtypes = ("float64",)
        if options.steps:
            most = max(recipe.most_steps for recipe in self._given_recipes())
            if options.steps > most:
                raise BadInput(
                    f"--steps can be at most {most} for this target, since each step doubles the "
                    "pieces that the proof lists"
                )
        self._rows = np.vstack([claim.domain.sample(SAMPLES), claim.domain.inner])
        self._values = target_values(claim, self._rows)[:, 0]
        sizes = np.abs(np.nan_to_num(self._values))
        self._allowed = float(claim.outputs[0].eps) + float(claim.rel_eps) * sizes
        self._eps = claim.reach * max(float(self._allowed.min()), np.finfo(float).tiny)
        self._fewest_steps = cache(self._with_fewest_steps)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        if self.request.finds_tolerance:
            draft = self._as_given()
        else:
            self._recipes.require_angles_within(self._eps)
            if not (found := self._fewest_steps(float(attempt.share[0]))):
                raise self._shortfall()
            draft = min(found, key=self._rank)
        announce("proving the textbook's network")
        yield draft

    def explain(self, bound: float) -> Shortfall | None:
        is_unmet = self.options.fixes_network and not self.request.finds_tolerance
        return self._shortfall() if is_unmet else None

    def _rank(self, draft: Draft) -> tuple[float, ...]:
        return (not self.objective.admits(draft.size), *self.objective.rank(draft.size))

    def _given_recipes(self) -> list[Recipe]:
        """Without --degree, it is chosen to match the error of --steps."""
        if self.options.degree:
            return self._recipes.by_taylor(self.options.degree)
        return self._recipes.balanced_recipes(min(self.options.steps or 1, MOST_STEPS))

    def _as_given(self) -> Draft:
        """In the papers' variables x/D, unless only the centred ones fit the size limits."""
        steps = self.options.steps
        provable = (each for each in self._given_recipes() if (steps or 0) <= each.most_steps)
        drafts = [self._draft(recipe, steps or _balanced_steps(recipe)) for recipe in provable]
        best = min(drafts, key=lambda draft: not self.objective.admits(draft.size))
        return replace(best, used=np.zeros(1))

    def _recipes_for(self, share: float, degree: int | None) -> list[Recipe]:
        if degree:
            return self._recipes.by_taylor(degree)
        return self._recipes.within(share * self._eps)

    def _with_fewest_steps(self, share: float) -> list[Draft]:
        """For each recipe that reaches this share of the tolerance."""
        found, given = [], self.options.steps
        for recipe in self._recipes_for(share, self.options.degree):
            if steps := self._least_steps(recipe, share, given or 1, given or math.inf):
                used = np.array([self._sampled_share(recipe, steps)])
                found.append(replace(self._draft(recipe, steps), used=used))
        return found

    def _least_steps(self, recipe: Recipe, share: float, least: int, most: float) -> int | None:
        counts = range(least, int(min(most, recipe.most_steps)) + 1)
        index = bisect_left(counts, True, key=lambda m: self._sampled_share(recipe, m) <= share)
        return counts[index] if index < len(counts) else None

    def _draft(self, recipe: Recipe, steps: int) -> Draft:
        claim, options, inputs = self.claim, self.options, len(self.claim.domain.names)
        depth_matters = options.max_depth is not None or options.minimize == "depth"
        usual = None if depth_matters else max(GROUP_WIDTH, 4 * inputs)
        draft = recipe.draft(steps, options.max_width or usual)
        is_uniform = claim.norm == "max" and not claim.rel_eps
        if recipe.waves and len(recipe.terms) == 1 and is_uniform and not options.fixes_network:
            draft = replace(draft, facts=recipe.waves[0].theorem_for(self._eps).facts())
            draft.facts["theorem"]["for_tolerance"] = True
        elif draft.facts["theorem"]["error"]:  # an affine target has no squarer
            draft.facts["theorem"]["steps"] = steps
        is_listed = inputs == 1 and recipe.pieces(steps) <= LISTED_PIECES
        return replace(draft, hints=None) if is_listed else draft

    def _shortfall(self) -> Shortfall:
        steps, degree = self.options.steps, self.options.degree
        recipes = self._recipes_for(1, degree)
        most = min(recipe.most_steps for recipe in recipes)

        def excess(steps: int) -> float:
            return min(self._sampled_share(recipe, steps) for recipe in recipes)

        if self.options.fixes_network:
            given = (f"--{k} {v}" for k, v in (("steps", steps), ("degree", degree)) if v)
            return Shortfall(
                f"the network of {' '.join(given)} is not proved to meet this tolerance",
                excess=excess(steps or most),
                ways=self._finer_options(),
                aside="no tolerance, to get the one that is proved",
            )
        # The advice is proved before it is given, so it names a tolerance whose proof is quick.
        quick = 4 * excess(most - QUICK_MARGIN) * self._eps / self.claim.reach
        reached = excess(most) * self._eps / self.claim.reach
        return Shortfall(
            f"the proof takes squarers of up to {most} steps for this target, and those leave an "
            f"error of about {reached:.0e}",
            excess=excess(most),
            ways=[{"eps": rounded_up(quick, 1)}] if quick < LARGEST else [],
        )

    def _finer_options(self) -> list[dict[str, Any]]:
        """Larger values for --steps and --degree, from the least that the samples allow."""
        steps, degree = self.options.steps, self.options.degree
        given, needed = {"steps": steps, "degree": degree}, degree

        def remainder(degree: int) -> float:
            return sum(wave.remainder for wave in self._recipes.by_taylor(degree)[0].waves)

        while needed and needed < MAX_DEGREE - 1 and remainder(needed) > self._eps / 2:
            needed += 2
        recipes = self._recipes_for(1, needed)
        enough = (self._least_steps(each, 1, steps or 1, math.inf) for each in recipes)
        least = min(filter(None, enough), default=MOST_STEPS + 1)
        ways: list[dict[str, Any]] = []
        for more in range(least, min(least + 4, MOST_STEPS + 1)):
            values = {"steps": more, "degree": needed}
            way = {key: value for key, value in values.items() if given[key] not in (None, value)}
            if way and way not in ways:
                ways.append(way)
        return ways

    @np.errstate(all="ignore")
    def _sampled_share(self, recipe: Recipe, steps: int) -> float:
        error = recipe.values(steps, self._rows) - self._values
        if self.claim.norm == "l2":
            return float(np.sqrt(np.mean(error**2)) / (1.05 * self._allowed[0]))
        if self.claim.side == "both":
            return float(np.max(np.abs(error) / self._allowed))
        return float(np.ptp(error) / self._allowed.min())  # once it is shifted to its side


def _balanced_steps(recipe: Recipe) -> int:
    """The fewest with which the products err no more than the cosines' polynomials."""
    remainder = sum(wave.remainder for wave in recipe.waves)

    def is_enough(steps: int) -> bool:
        return sum(term.theorem(steps).error or 0 for term in recipe.terms) <= 2 * remainder

    quick = recipe.most_steps - QUICK_MARGIN
    return next(filter(is_enough, range(1, quick)), quick)
