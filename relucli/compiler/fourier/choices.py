"""Each method's program for a Fourier sum, before layout and proof."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.fourier.directions import Directions
from relucli.compiler.fourier.program import Program
from relucli.compiler.fourier.riesz import Spectrum
from relucli.compiler.fourier.riesz_basis import lattice_count
from relucli.compiler.fourier.riesz_selection import (
    MAX_TERMS,
    Selection,
    fewest_terms,
    smallest_ball,
    whole_ball,
)
from relucli.compiler.fourier.riesz_theorem import Theorem, sobolev_constant
from relucli.compiler.fourier.series import Series, left_of
from relucli.compiler.fourier.terms import ball_program, least_rounding, terms_program
from relucli.core.claim.claim import Claim
from relucli.errors import Unmet
from relucli.options import Options

TERMWISE = ("riesz", "barron")
SAMPLED_AIM = 0.995  # of the tolerance, where an error is known from samples only
EXACT_AIM = 1 - 1e-7


@dataclass(frozen=True)
class Plan:
    program: Program
    method: str
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Methods:
    series: Series
    claim: Claim
    options: Options
    theorem: Theorem | None  # the one to build by, with --theorem

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.series.f)

    @cached_property
    def _directions(self) -> Directions:
        return Directions(self.series.f, self.claim.domain, self.claim.norm, self.options)

    def plan(self, share: float, dtype: str) -> Plan:
        """For this share of what the series leaves of the tolerance."""
        eps = self.claim.reach * float(self.claim.outputs[0].eps)
        distance = self.series.distance or 0.0
        if distance > 0.9 * eps:
            raise Unmet(
                f"the FFT's series is still {distance:.3g} from the function, which is rough or "
                f"not periodic; try --eps {self._as_typed(4 * distance)}, or build the expression "
                "without fourier"
            )
        budget = share * left_of(eps, distance, self.claim.norm)
        exact = budget * (EXACT_AIM if self.series.distance is None else SAMPLED_AIM)
        radius = self.theorem.radius(eps) if self.theorem else math.inf
        if self.options.method == "riesz" and self.theorem:
            return self._whole_ball(radius, self.theorem.s)
        if self.options.method in TERMWISE:
            return self._selected(exact, radius, dtype)
        if self.options.method == "auto" and self.claim.norm == "l2":
            return self._smaller(budget, exact, dtype)
        return self._by_directions(budget, dtype)

    def is_final(self, dtype: str) -> bool:
        """riesz and barron promise the fewest terms, so they add none merely to fit float32."""
        return self.options.method in TERMWISE and (self.options.dtype, dtype) == (
            "auto",
            "float32",
        )

    def _selected(self, budget: float, radius: float, dtype: str) -> Plan:
        if self.options.method == "riesz":
            selection = smallest_ball(self.spectrum, budget)
        else:
            selection = fewest_terms(self.spectrum, budget, radius)
        plan = self._termwise(selection, budget, self.options.method)
        room = budget - selection.error if self.is_final(dtype) else budget
        if dtype == "float32" and least_rounding(selection.terms, dtype) > room:  # spare the proof
            raise Unmet(
                "rounding in float32 leaves no room for this tolerance; try --dtype float64"
            )
        return plan

    def _as_typed(self, error: float) -> str:
        """The --eps that asks for this error, rounded up."""
        unit = self.theorem.norm if self.theorem else 1
        return f"{1.06 * error / self.claim.reach / (unit or 1):.1e}"

    def _termwise(self, selection: Selection, budget: float, method: str) -> Plan:
        if selection.error > budget:
            reached = math.hypot(selection.error, self.series.distance or 0.0)
            raise Unmet(
                f"--method {method} stops at {MAX_TERMS:,} terms, with an error of {reached:.3g}; "
                f"try --method auto, or --eps {self._as_typed(2 * reached)}"
            )
        program = terms_program(selection.terms, self.claim.domain)
        radius = float(np.linalg.norm(selection.terms.k, axis=1).max(initial=0))
        return Plan(program, method, {"terms": len(program.terms), "radius": radius})

    def _whole_ball(self, radius: float, s: float) -> Plan:
        inputs = self.series.f.inputs

        def too_many(radius: float) -> bool:
            if radius > MAX_TERMS:
                return True
            return (lattice_count(radius, inputs) or math.inf) - 1 > MAX_TERMS

        if too_many(radius):
            squares = range(MAX_TERMS**2)
            largest = math.sqrt(bisect_left(squares, True, key=lambda n: too_many(math.sqrt(n))))
            raise Unmet(
                f"the theorem's ball of radius {radius:.4g} holds over {MAX_TERMS:,} terms; try "
                f"--eps {1.06 * sobolev_constant(s) * largest**-s:.1e}, or leave out --theorem"
            )
        program = ball_program(whole_ball(self.spectrum, radius).terms, self.claim.domain, radius)
        return Plan(program, "riesz", {"terms": len(program.terms), "radius": radius})

    def _by_directions(self, budget: float, dtype: str) -> Plan:
        program = self._directions.program(SAMPLED_AIM * budget, dtype)
        return Plan(program, "directions", {"blocks": len(program.terms)})

    def _smaller(self, budget: float, exact: float, dtype: str) -> Plan:
        """By directions, unless the fewest Riesz terms are smaller."""
        fitted = self._by_directions(budget, dtype)
        most = min(fitted.program.neurons // 2, MAX_TERMS)  # a term takes two neurons or more
        selection = fewest_terms(self.spectrum, exact, most=most)
        if selection.error > exact:
            return fitted
        return min(fitted, self._termwise(selection, exact, "barron"), key=self._size)

    def _size(self, plan: Plan) -> tuple[float, ...]:
        try:
            network = plan.program.laid_out(self.options)[0]
        except Unmet:
            return (math.inf,)
        return getattr(network, self.options.minimize, network.neurons), network.neurons
