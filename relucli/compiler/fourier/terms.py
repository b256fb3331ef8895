"""Programs with one exact network for each term of the Riesz basis."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from relucli.arrays import Ints
from relucli.compiler.fourier.program import WaveSumBuilder, half_periods
from relucli.compiler.fourier.riesz import RieszSum
from relucli.compiler.fourier.riesz_basis import riesz_basis
from relucli.compiler.layout.folds import binary_radices
from relucli.core.claim.domain import Domain
from relucli.kernel import UNIT_ROUNDOFF

BasisTerm = tuple[Ints, bool, float]  # k, whether it is S, coefficient


def terms_program(g: RieszSum, domain: Domain) -> WaveSumBuilder:
    """The nonzero terms, each no deeper than it must be."""
    terms = [
        (k, sine, weight)
        for k, c, s in zip(g.k, g.c, g.s, strict=True)
        for sine, weight in ((False, c), (True, s))
        if weight
    ]
    return _program(terms, domain)


def ball_program(g: RieszSum, domain: Domain, radius: float) -> WaveSumBuilder:
    """Every term with ‖k‖₂ <= radius, at one depth, so that only the last layer depends on g."""
    given = {tuple(k): pair for k, *pair in zip(g.k.tolist(), g.c, g.s, strict=True)}
    terms = [
        (np.array(each.k), each.sine, given.get(each.k, (0.0, 0.0))[each.sine])
        for each in riesz_basis(radius, len(domain.names))
    ]
    return _program(terms, domain, max(half_periods(k, Fraction(1, 4)) for k, _, _ in terms))


def rounding_of_terms(g: RieszSum, dtype: str) -> float:
    """A low guess at the proof's rounding bound: that of the folds, and that of the last sum."""
    sizes = (np.abs(g.c) + np.abs(g.s)) * g.k.any(axis=1)
    return UNIT_ROUNDOFF[dtype] * float(sizes @ (8 * np.abs(g.k).sum(axis=1) + len(sizes) / 4))


def _program(
    terms: Iterable[BasisTerm], domain: Domain, halves: int | None = None
) -> WaveSumBuilder:
    """C(t) = 1 − 2·triangle(t), and S(t) = 2·triangle(t + ¼) − 1."""
    program = WaveSumBuilder(domain, Fraction(0))
    for k, sine, coefficient in terms:
        phase, weight = Fraction(sine, 4), Fraction(-coefficient if sine else coefficient)
        program.constant += weight
        if k.any():
            radices = binary_radices(halves or program.halves_to_fold(k, phase))
            program.terms.append((-2 * weight, program.basis_function(k, sine, radices)))
    return program
