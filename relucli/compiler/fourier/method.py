"""The methods for Fourier sums on [0,1]ᵈ: by terms of the Riesz basis, and by directions."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.draft import Built, Draft
from relucli.compiler.fourier.directions import Directions
from relucli.compiler.fourier.problem import FourierProblem
from relucli.compiler.fourier.program import WaveSumBuilder
from relucli.compiler.fourier.riesz import RieszSum
from relucli.compiler.fourier.riesz_basis import lattice_count
from relucli.compiler.fourier.riesz_selection import (
    MAX_TERMS,
    fewest_terms,
    smallest_ball,
    whole_ball,
)
from relucli.compiler.fourier.riesz_theorem import RieszTheorem
from relucli.compiler.fourier.terms import ball_program, least_rounding, terms_program
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.errors import Shortfall

SAMPLED_AIM = 0.995  # of the tolerance, where an error is known from samples only
EXACT_AIM = 1 - 1e-7


class BasisMethod(Method):
    """For a target that is a sum of basis functions. Its only error is rounding."""

    def __init__(self, request: Request, terms: RieszSum) -> None:
        super().__init__(request)
        self.terms = terms

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        network, hints, facts = terms_program(self.terms, self.claim.domain).lay_out(self.options)
        yield Draft(network, "riesz", hints, facts, used=np.zeros(1))


class _SeriesMethod(Method):
    def __init__(self, problem: FourierProblem) -> None:
        super().__init__(replace(problem.request, options=problem.options))
        self.problem = problem

    def _draft(self, program: WaveSumBuilder, method: str, facts: dict[str, Any]) -> Draft:
        network, hints, layout = program.lay_out(self.options)
        return Draft(network, method, hints, facts | layout, claim=self.problem.provable)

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
        return Built(built.network, claim, None, {**built.facts, **facts})


class DirectionsMethod(_SeriesMethod):
    """One folded block for each direction of the frequencies."""

    @cached_property
    def _directions(self) -> Directions:
        return Directions(self.problem.series.f, self.claim.domain, self.claim.norm, self.options)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        budget = SAMPLED_AIM * attempt.share[0] * self.problem.budget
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
        aim = EXACT_AIM if problem.series.distance is None else SAMPLED_AIM
        budget = aim * attempt.share[0] * problem.budget
        theorem = problem.theorem if self.options.theorem else None
        if self.name == "riesz" and theorem:
            yield self._whole_ball(theorem)
            return
        if self.name == "riesz":
            selection = smallest_ball(problem.spectrum, budget)
        else:
            radius = theorem.radius(problem.eps) if theorem else math.inf
            most = attempt.rival.network.neurons // 2 if attempt.rival else MAX_TERMS  # two a term
            selection = fewest_terms(problem.spectrum, budget, radius, min(most, MAX_TERMS))
        if selection.error > budget:
            reached = math.hypot(selection.error, problem.series.distance or 0.0)
            raise Shortfall(
                f"--method {self.name} stops at {MAX_TERMS:,} terms, with an error of "
                f"{reached:.3g}",
                excess=reached / problem.eps,
            )
        rounding = least_rounding(selection.terms, attempt.dtype)
        if rounding > budget - attempt.is_optional * selection.error:  # spare the proof
            raise Shortfall.of_rounding(attempt.dtype, rounding / budget)
        program = terms_program(selection.terms, self.claim.domain)
        radius = float(np.linalg.norm(selection.terms.k, axis=1).max(initial=0))
        yield self._draft(program, self.name, {"terms": len(program.terms), "radius": radius})

    def _whole_ball(self, theorem: RieszTheorem) -> Draft:
        problem = self.problem
        inputs, radius = problem.series.f.inputs, theorem.radius(problem.eps)

        def holds_more_than(most: int, radius: float) -> bool:
            return radius > most or (lattice_count(radius, inputs) or math.inf) - 1 > most

        if holds_more_than(MAX_TERMS, radius):
            squares = range(MAX_TERMS**2)
            square = bisect_left(squares, True, key=lambda n: holds_more_than(MAX_TERMS, n**0.5))
            raise Shortfall(
                f"the theorem's ball of radius {radius:.4g} holds over {MAX_TERMS:,} terms",
                excess=(radius / math.sqrt(square)) ** theorem.s,
                aside="leave out --theorem",
            )
        program = ball_program(
            whole_ball(problem.spectrum, radius).terms, self.claim.domain, radius
        )
        draft = self._draft(program, "riesz", {"terms": len(program.terms), "radius": radius})
        return replace(draft, used=np.zeros(1))  # the theorem fixes it, whatever the share
