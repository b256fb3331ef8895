"""What the decomposition knows about its forms: what each means, and roughly where it lies.

A form is an affine expression of the inputs and of pieces, which are functions of one ridge each.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import T
from relucli.core.expression.node import Expr, var
from relucli.guess.floats import evaluate
from relucli.guess.ridges import Ridges, atoms_of, offset_of

SAMPLES = 1024
SHORT_BITS = 8  # centres and scales are this short, so that weights made of them round little


def round_coarsely(number: float, size: float) -> Fraction:
    """The number, rounded to a power of two that is a small share of `size`.

    >>> round_coarsely(3.14159, 2.0)
    Fraction(201, 64)
    """
    spacing = Fraction(2) ** (math.frexp(size)[1] - SHORT_BITS)
    return round(Fraction(number) / spacing) * spacing


@lru_cache(maxsize=8)
def sample_columns(domain: Domain, count: int = SAMPLES) -> Mapping[str, Floats]:
    """Random inputs, with ever more of them on faces, and then at corners."""
    rows, (lo, hi) = domain.sample(count), domain.inner
    draws = np.random.default_rng(0).random(rows.shape)
    faces = np.linspace(0, 0.5, count)[:, None]
    return domain.columns(np.where(draws < faces, lo, np.where(draws > 1 - faces, hi, rows)))


class SampledRidges(Ridges):
    """Ridges on a domain. Ranges here are sampled: they only steer choices."""

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        self.readings: dict[Expr, Expr] = {}  # ridges that read pieces, over the inputs
        self._box = dict(zip(map(var, domain.names), domain.outer.T, strict=True))
        self._columns = dict(sample_columns(domain))
        self.span = cache(self._span)

    def of_inputs(self, form: Expr) -> bool:
        return all(atom in self._box for atom in atoms_of(form))

    def note(self, form: Expr, meaning: Expr) -> Expr:
        """Record that the form equals this expression of the inputs; return the form."""
        if form.variables and not self.of_inputs(form):
            ridge, scale = self.direction(form)
            if ridge not in self.readings:
                self.readings[ridge] = (meaning - offset_of(form)) / scale
        return form

    def reading(self, form: Expr) -> Expr:
        """A noted form, or a multiple of one, as an expression of the inputs."""
        if self.of_inputs(form):
            return form
        ridge, scale = self.direction(form)
        return scale * self.readings[ridge] + offset_of(form)

    def _span(self, form: Expr) -> tuple[float, float]:
        values = self._values(form)
        if self.of_inputs(form):
            ends = [np.sort(float(c) * self._box[atom]) for atom, c in atoms_of(form).items()]
            values = sum(ends, self._values(offset_of(form))[:2])
        finite = values[np.isfinite(values)]  # the proof of the ranges reports the rest
        return (float(finite.min()), float(finite.max())) if finite.size else (-1.0, 1.0)

    def centre_and_radius(self, form: Expr) -> tuple[Fraction, Fraction]:
        """About the middle of the form's range, and half its width."""
        lo, hi = self.span(form)
        half = hi / 2 - lo / 2 or 1.0
        return round_coarsely(lo / 2 + hi / 2, half), round_coarsely(half, half)

    def _values(self, form: Expr) -> Floats:
        for atom, piece in islice(self.pieces.items(), len(self._columns) - len(self._box), None):
            argument = self._evaluate(piece.ridge)
            self._columns[atom.value] = evaluate([piece.function], {T.value: argument})[0]
        return self._evaluate(form)

    def _evaluate(self, form: Expr) -> Floats:
        columns = {name: self._columns[name] for name in form.variables}
        return np.broadcast_to(evaluate([form], columns)[0], SAMPLES)
