"""A target as a sum of the textbook's terms, with the number of squaring steps left open."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.calculus.combine import (
    group_terms,
    merge_hints,
    place_derivation,
    require_storable_sum,
    sum_rule,
)
from relucli.compiler.derivation.node import FUNCTION_CHARACTERS
from relucli.compiler.derivation.rules import combine, filling
from relucli.compiler.draft import Draft
from relucli.compiler.layout.rules import NetworkTerm, add
from relucli.compiler.papers.tape import Value
from relucli.compiler.papers.textbook_forms import (
    Chain,
    Sinusoid,
    chains_of,
    expand,
    split_off_waves,
)
from relucli.compiler.papers.textbook_terms import (
    CosineTerm,
    Frames,
    PolynomialTerm,
    TextbookTerm,
    size_of,
)
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import LARGEST
from relucli.core.expression.node import PI, Expr, const, substitute, var
from relucli.core.expression.text import to_text
from relucli.errors import BadInput, Shortfall
from relucli.kernel import UNIT_ROUNDOFF

MOST_COSINE_DEGREE = 12  # in x²; the next term is below the rounding of float64
DEGREES_TRIED = 2  # the least that will do, and the next, which allows coarser squarers
MOST_PRODUCTS = 2000  # in all the terms together
# The proof lists the pieces of each squarer, of which there are 2^(steps + 1).
MOST_STEPS = 20
MOST_PIECES = 2**24  # of all the squarers together
CENTRING_COST = 3  # centring is not tried where it takes more than this many times the products


@dataclass(frozen=True)
class Recipe:
    """Terms that are added by the sum rule. All their squarers have the same number of steps."""

    terms: tuple[TextbookTerm, ...]

    @property
    def waves(self) -> list[CosineTerm]:
        return [term for term in self.terms if isinstance(term, CosineTerm)]

    @property
    def products(self) -> int:
        return sum(term.products for term in self.terms)

    @property
    def most_steps(self) -> int:
        """That can be proved. A product has two squarers; a lone one on [0, 1] is smaller."""
        if self.products == 1 and max(term.theorem(1).depth for term in self.terms) == 1:
            return MOST_STEPS + 1
        return min(MOST_STEPS, int(math.log2(MOST_PIECES / max(4 * self.products, 1))))

    def values(self, steps: int, rows: Floats) -> Floats:
        """Of the network, which need not be laid out for that."""
        return np.sum([term.build(steps)[0](rows)[:, 0] for term in self.terms], axis=0)

    def pieces(self, steps: int) -> int:
        return sum(term.pieces(steps) for term in self.terms)

    def draft(self, steps: int, max_width: int | None) -> Draft:
        """The terms run side by side, or in groups one after another if that is too wide."""
        networks, hints, derivations = zip(*(term.build(steps) for term in self.terms), strict=True)
        theorems = [term.theorem(steps) for term in self.terms]
        if len(self.terms) == 1:
            facts = theorems[0].facts()
            return Draft(networks[0], "textbook", hints[0], facts, derivation=derivations[0])
        domain = self.terms[0].domain
        carried = len(domain.names) + 1
        layout, groups = group_terms(networks, carried, 1, "stacked", max_width)
        require_storable_sum(networks, groups)
        terms = [
            NetworkTerm(network, slice(0, 1), np.array([-term.size]), np.array([term.size]))
            for network, term in zip(networks, self.terms, strict=True)
        ]
        network, places = add(terms, groups, domain.outer)
        parts = []
        for term, node, place, own in zip(self.terms, derivations, places, theorems, strict=True):
            function = to_text(term.function, FUNCTION_CHARACTERS)
            node = replace(node, function=function, error=own.error)
            parts.append(place_derivation(node, place, own.error))
        # A term of no layers takes the neuron of the partial sum.
        sizes = [replace(each, width=max(each.width, 1)) for each in theorems]
        error = sum(each.error or 0.0 for each in theorems)
        facts = replace(sum_rule(sizes, layout, groups, carried), error=error).facts()
        derivation = filling(network, combine("sum", parts))
        merged = merge_hints(hints, terms, places, 1)
        return Draft(network, "textbook", merged, facts, derivation=derivation)


class Recipes:
    """The ways to write one target as terms. Raises BadInput if the textbook does not cover it."""

    def __init__(self, target: Expr, domain: Domain) -> None:
        polynomial, waves = split_off_waves(target)
        angles = [float(np.abs(_angles(wave, domain)).max()) for wave in waves]
        if not max(angles, default=0) * UNIT_ROUNDOFF["float64"] < 1:
            raise BadInput("float64 cannot hold an angle of the target; try a smaller --domain")
        heights = [size_of(wave.height) for wave in waves]
        self._angle_rounding = UNIT_ROUNDOFF["float64"] * float(np.dot(heights, angles))
        self._waves = [_cosine_term(wave, domain) for wave in waves]
        self._polynomials: list[list[PolynomialTerm]] = [[]]
        if waves and not polynomial.variables:
            self._waves[0] = replace(self._waves[0], offset=polynomial)
        else:
            self._polynomials = _polynomial_terms(polynomial, domain)

    @property
    def has_waves(self) -> bool:
        return bool(self._waves)

    def require_angles_within(self, eps: float) -> None:
        least = self._angle_rounding
        if not least <= eps:
            raise Shortfall(
                "rounding the angle in float64 leaves no room for this tolerance",
                excess=100 * least / eps,
                aside="a smaller --domain",
            )

    def by_taylor(self, degree: int) -> list[Recipe]:
        """An odd degree adds nothing to a cosine's Taylor sum."""
        return self._with([replace(each, n=degree // 2, is_taylor=True) for each in self._waves])

    def within(self, eps: float) -> list[Recipe]:
        """The least degrees that leave some of the tolerance to the squarers, and the next."""
        least = [
            next((t for t in _degrees(wave) if t.sampled_remainder < eps / len(self._waves)), None)
            or replace(wave, n=MOST_COSINE_DEGREE)
            for wave in self._waves
        ]
        return [
            recipe
            for more in range(DEGREES_TRIED if least else 1)
            for recipe in self._with([replace(term, n=term.n + more) for term in least])
        ]

    def balanced_recipes(self, steps: int) -> list[Recipe]:
        """The least degrees that err no more than squarers of this many steps."""
        return self._with(
            [
                next(t for t in _degrees(wave) if t.remainder <= t.products_error(steps))
                for wave in self._waves
            ]
        )

    def _with(self, waves: Sequence[CosineTerm]) -> list[Recipe]:
        recipes = [Recipe((*polynomial, *waves)) for polynomial in self._polynomials]
        if (least := min(recipe.products for recipe in recipes)) > MOST_PRODUCTS:
            raise BadInput(
                f"--method textbook takes at most {MOST_PRODUCTS:,} products, and this target "
                f"needs {least:,}; try --method auto"
            )
        return [recipe for recipe in recipes if recipe.products <= MOST_PRODUCTS]


def _polynomial_terms(polynomial: Expr, domain: Domain) -> list[list[PolynomialTerm]]:
    """In x/D, as the papers have it; and centred, which keeps the coefficients small."""
    ends = {n: [*map(Fraction, s.outer)] for n, s in zip(domain.names, domain.spans, strict=True)}
    scaled = {n: (Fraction(0), max(hi, lo, key=abs) or Fraction(1)) for n, (lo, hi) in ends.items()}
    centred = {n: ((lo + hi) / 2, (hi - lo) / 2 or Fraction(1)) for n, (lo, hi) in ends.items()}

    def terms_in(frames: Frames) -> list[PolynomialTerm]:
        moved = {var(n): centre + radius * var(n) for n, (centre, radius) in frames.items()}
        chains = chains_of(expand(substitute([polynomial], moved)[0])) or [Chain((), (const(0),))]
        return [PolynomialTerm(domain, chain, frames) for chain in chains]

    def products(terms: Sequence[TextbookTerm]) -> int:
        return sum(term.products for term in terms)

    found = [terms_in(scaled)]
    if centred != scaled and not any(term.is_sum_of_hats for term in found[0]):
        with suppress(BadInput):  # centring gave it too many terms
            if products(terms := terms_in(centred)) <= CENTRING_COST * products(found[0]):
                found.append(terms)
    if fitting := [terms for terms in found if sum(term.size for term in terms) <= LARGEST]:
        return fitting
    raise BadInput(f"a term of the target passes {LARGEST:.0e}; try a smaller --domain")


def _angles(wave: Sinusoid, domain: Domain) -> Floats:
    """The least and the largest."""
    spans = dict(zip(domain.names, domain.spans, strict=True))
    parts = [Value.number(rate) * np.array(spans[n].outer) for n, rate in wave.rates.items()]
    return np.sort(parts).sum(axis=0) + Value.number(wave.phase)


def _cosine_term(wave: Sinusoid, domain: Domain) -> CosineTerm:
    """With whole turns taken off the angle, and of degree 1."""
    angles = _angles(wave, domain)
    turns = round(angles.mean() / (2 * math.pi))
    reach = float(np.abs(angles - 2 * math.pi * turns).max())
    return CosineTerm(domain, replace(wave, phase=wave.phase - 2 * turns * PI), reach, const(0), 1)


def _degrees(term: CosineTerm) -> list[CosineTerm]:
    return [replace(term, n=n) for n in range(1, MOST_COSINE_DEGREE + 1)]
