"""The methods for Fourier sums on [0,1]ᵈ: by terms of the Riesz basis, and by directions."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.draft import Built, Draft
from relucli.compiler.fourier.directions import Directions
from relucli.compiler.fourier.lattice import first_radius_past
from relucli.compiler.fourier.problem import FourierProblem
from relucli.compiler.fourier.program import WaveSumBuilder
from relucli.compiler.fourier.riesz import RieszSum
from relucli.compiler.fourier.riesz_selection import (
    MAX_TERMS,
    Selection,
    fewest_terms,
    smallest_ball,
    whole_ball,
)
from relucli.compiler.fourier.riesz_theorem import RieszTheorem
from relucli.compiler.fourier.terms import ball_program, rounding_of_terms, terms_program
from relucli.compiler.method import SAMPLED_SHARE, Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.size import MOST_STACKED_WEIGHTS
from relucli.compiler.theorem import Theorem
from relucli.decimals import count_text, rounded_up
from relucli.errors import Shortfall
from relucli.kernel import UNIT

EXACT_SHARE = 1 - 1e-7
MOST_STACKED_TERMS = math.isqrt(MOST_STACKED_WEIGHTS) // 2  # of two neurons a layer
QUICK_TERMS = 256
BASIS_WEIGHT = 8.0  # the last map of a basis function is 1 − 4h₁ + 8h₂


class BasisMethod(Method):
    """For a target that is a sum of basis functions. Its only error is rounding."""

    def __init__(self, request: Request, terms: RieszSum) -> None:
        super().__init__(request)
        self.terms = terms

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        domain, terms = self.claim.domain, self.terms
        program = terms_program(terms, domain)
        network, hints, facts = program.lay_out(self.options)
        # Two neurons a layer for each term, and one layer for each halving of its half periods.
        _, depth = program.stacked_shape
        is_basis_function = np.abs([terms.c, terms.s]).sum() == len(terms.k) == 1
        is_bounded = is_basis_function and all(span == UNIT for span in domain.spans)
        theorem = Theorem(2 * len(program.terms), depth, BASIS_WEIGHT if is_bounded else None, 0.0)
        facts, derivation = facts | theorem.facts(), program.derivation(network, hints)
        yield Draft(network, "riesz", hints, facts, used=np.zeros(1), derivation=derivation)


class _SeriesMethod(Method):
    def __init__(self, problem: FourierProblem) -> None:
        super().__init__(replace(problem.request, options=problem.options))
        self.problem = problem

    def _draft(self, program: WaveSumBuilder, method: str, facts: dict[str, Any]) -> Draft:
        network, hints, layout = program.lay_out(self.options)
        claim, derivation = self.problem.provable, program.derivation(network, hints)
        return Draft(network, method, hints, facts | layout, claim=claim, derivation=derivation)

    def conclude(self, built: Built) -> Built:
        """What is proved of an FFT in several variables is only an estimate for its function."""
        problem = self.problem
        if problem.provable is problem.claim or not built.verdict:
            return built
        claim = replace(built.claim, outputs=problem.claim.outputs, estimated=True)
        facts = {
            "bound_to_series": built.verdict.error_bound,
            "series_error": problem.series.distance,
        }
        return replace(built, claim=claim, verdict=None, facts={**built.facts, **facts}, draft=None)


class DirectionsMethod(_SeriesMethod):
    """One folded block for each direction of the frequencies."""

    @cached_property
    def _directions(self) -> Directions:
        return Directions(self.problem.series.f, self.claim.domain, self.claim.norm, self.options)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        budget = SAMPLED_SHARE * attempt.share[0] * self.problem.budget
        program = self._directions.program(budget, attempt.dtype)
        yield self._draft(program, "directions", {"blocks": len(program.terms)})


class TermsMethod(_SeriesMethod):
    """An exact network for each Riesz term: those in a ball (riesz), or the largest (barron)."""

    float32_allowance = 1.0  # both promise the fewest terms, so none is added to fit float32

    def __init__(self, problem: FourierProblem, name: str) -> None:
        super().__init__(problem)
        self.name = name

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        problem, is_asked_for = self.problem, self.options.method == self.name
        if not (is_asked_for or attempt.rival):  # on its own it could take thousands of terms
            return
        aim = EXACT_SHARE if problem.series.distance is None else SAMPLED_SHARE
        budget = aim * attempt.share[0] * problem.budget
        theorem = problem.theorem if self.options.theorem else None
        if self.name == "riesz" and theorem:
            yield self._whole_ball(theorem)
            return
        if self.name == "riesz":
            selection = smallest_ball(problem.spectrum, budget)
        elif theorem:
            selection = self._largest_in_ball(theorem, budget)
        else:
            most = attempt.rival.network.neurons // 2 if attempt.rival else MAX_TERMS  # two a term
            selection = fewest_terms(problem.spectrum, budget, most=min(most, MAX_TERMS))
        if selection.error > budget:
            reached = math.hypot(selection.error, problem.series.distance or 0.0)
            raise Shortfall(
                f"--method {self.name} stops at {MAX_TERMS:,} terms, with an error of "
                f"{reached:.3g}",
                excess=reached / problem.eps,
            )
        rounding = rounding_of_terms(selection.terms, attempt.dtype)
        if rounding > budget - attempt.is_optional * selection.error:  # spare the proof
            raise Shortfall.of_rounding(attempt.dtype, rounding / budget)
        program = terms_program(selection.terms, self.claim.domain)
        radius = float(np.linalg.norm(selection.terms.k, axis=1).max(initial=0))
        yield self._terms_draft(program, radius)

    def _terms_draft(self, program: WaveSumBuilder, radius: float) -> Draft:
        facts: dict[str, Any] = {"terms": len(program.terms), "radius": radius}
        if self.options.theorem:  # in groups the terms would be deeper than the theorem says
            if not program.can_be_stacked:
                raise self._too_large()
            if not self.options.admits(*(shape := program.stacked_shape)):
                raise Shortfall("the theorem's network is past the size limits", shape=shape)
            facts["theorem"] = self.problem.figures
        return self._draft(program, self.name, facts)

    def _largest_in_ball(self, theorem: RieszTheorem, budget: float) -> Selection:
        problem = self.problem
        radius = theorem.radius(problem.eps)
        selection = fewest_terms(problem.spectrum, budget, radius, MOST_STACKED_TERMS)
        if selection.error > budget:
            raise self._too_large()
        return selection

    def _whole_ball(self, theorem: RieszTheorem) -> Draft:
        problem, figures = self.problem, self.problem.figures
        if figures["width"] is None or figures["width"] > 2 * MOST_STACKED_TERMS:
            raise self._too_large()
        radius = theorem.radius(problem.eps)
        terms = whole_ball(problem.spectrum, radius).terms
        draft = self._terms_draft(ball_program(terms, self.claim.domain, radius), radius)
        return replace(draft, used=np.zeros(1))  # the theorem fixes it, whatever the share

    def _too_large(self) -> Shortfall:
        """With a tolerance whose network is quick to build, since the advice builds it first."""
        problem, theorem, figures = self.problem, self.problem.theorem, self.problem.figures
        assert theorem
        if self.name == "barron":
            error = fewest_terms(problem.spectrum, 0, most=QUICK_TERMS).error / SAMPLED_SHARE
        else:
            error = theorem.sobolev_error(first_radius_past(QUICK_TERMS // 2, theorem.inputs))
        eps = rounded_up(1.001 * error / (theorem.norm * self.claim.reach), 2)
        sizes = "is too large to count"
        if figures["width"] is not None:
            sizes = f"has width {count_text(figures['width'])} and depth {figures['depth']}"
        return Shortfall(
            f"the theorem's network {sizes}, and its dense layers would hold over "
            f"{MOST_STACKED_WEIGHTS:,} numbers",
            excess=error / problem.eps,
            ways=[{"eps": eps}],
            aside="leave out --theorem",
            theorem=figures,
        )
