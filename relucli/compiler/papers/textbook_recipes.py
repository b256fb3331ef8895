"""The textbook's networks for a target, with the number of squaring steps left open."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

import numpy as np

from relucli.compiler.derivation.node import Derivation
from relucli.compiler.papers import textbook_network as textbook
from relucli.compiler.papers.tape import Tape, Value
from relucli.compiler.papers.textbook_forms import (
    MAX_DEGREE,
    Chain,
    Sinusoid,
    as_chain,
    as_sinusoid,
)
from relucli.compiler.theorem import Theorem
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Hints
from relucli.core.claim.parse import LARGEST
from relucli.core.expression.node import PI, Expr, const, substitute, var
from relucli.core.network import Network
from relucli.errors import BadInput, Shortfall
from relucli.kernel import UNIT_ROUNDOFF

MOST_COSINE_DEGREE = 12  # in x²; the next term is below the rounding of float64
DEGREES_TRIED = 2  # the least that will do, and the next, which allows coarser squarers


def size_of(constant: Expr) -> float:
    return abs(Value.number(constant))


@dataclass(frozen=True)
class PolynomialRecipe:
    """A chain in the variables (x − centre)/radius, which lie in [−1, 1]."""

    domain: Domain
    chain: Chain
    frames: dict[str, tuple[Fraction, Fraction]]  # (centre, radius) of each variable

    @property
    def signed(self) -> bool:
        name = self.chain.factors[0]
        centre, radius = self.frames[name]
        ends = self.domain.spans[self.domain.names.index(name)].outer
        return min((end - centre) / radius for end in ends) < 0

    def build(self, steps: int) -> tuple[Network, Hints, Derivation]:
        tape = Tape(self.domain.names)
        inputs = dict(zip(self.domain.names, tape.inputs, strict=True))
        units = {
            name: (inputs[name] + const(-centre)) * const(1 / radius)
            for name, (centre, radius) in self.frames.items()
        }
        factors, coefficients = [units[n] for n in self.chain.factors], self.chain.coefficients
        if not factors:
            return tape.finish(tape.inputs[0] * 0 + coefficients[0])
        value = textbook.running_products(tape, factors, coefficients, steps, self.signed)
        return tape.finish(value)

    def pieces(self, steps: int) -> int:
        return len(self.chain.factors) * 2 ** (steps + 1)

    def theorem(self, steps: int, eps: float) -> Theorem:
        """The bounds for this many steps."""
        sizes = [size_of(c) for c in self.chain.coefficients]
        degree, variables = len(self.chain.factors), len(set(self.chain.factors))
        scaling = max(max(1, abs(float(c))) / abs(float(r)) for c, r in self.frames.values())
        error = textbook.squaring_error(steps) * sum(k * c for k, c in enumerate(sizes[2:], 1))
        if degree < 2:
            return Theorem(0, 0, sum(sizes) * max(1, scaling), 0.0)
        if degree == 2 and not sizes[1] and not any(c for c, _ in self.frames.values()):
            depth = steps + (variables == 2 or self.signed)
            return Theorem(1 + 2 * variables, depth, max(1, scaling, sum(sizes)), error)
        weight = max(4, scaling + 1, 4 * sum(sizes))
        return Theorem(max(9, 6 + variables), (degree - 1) * (steps + 1), weight, error)


@dataclass(frozen=True)
class CosineRecipe:
    """A wave whose angle is within ±reach."""

    domain: Domain
    wave: Sinusoid
    reach: float
    degree: int

    @property
    def folds(self) -> int:
        return max(0, math.ceil(math.log2(self.reach / math.pi)))

    def build(self, steps: int) -> tuple[Network, Hints, Derivation]:
        tape, wave = Tape(self.domain.names), self.wave
        angle = tape.inputs[self.domain.names.index(wave.variable)] * wave.rate + wave.phase
        if self.folds:
            u, rate = textbook.fold(tape, angle * (1 / PI / 2**self.folds), self.folds), PI
        else:
            rate = const(self.reach)
            u = angle * (1 / rate)
        value = textbook.cosine(tape, u, rate, self.degree, steps, signed=not self.folds)
        return tape.finish(value * wave.height + wave.offset)

    def pieces(self, steps: int) -> int:
        return self.degree * 2 ** (steps + self.folds + 2)

    def theorem(self, steps: int, eps: float) -> Theorem:
        """The bounds for this tolerance: Taylor's remainder and 26η may each take half of it."""
        height = size_of(self.wave.height)
        half = eps / height / 2
        n = next(n for n in count(1) if math.pi ** (2 * n + 2) / math.factorial(2 * n + 2) <= half)
        m = next(m for m in count(1) if 26 * textbook.squaring_error(m) <= half)
        angle = max(size_of(self.wave.rate), size_of(self.wave.phase)) / self.reach
        weight = max(4, angle, 4 * height * math.cosh(math.pi) + size_of(self.wave.offset))
        return Theorem(9, 1 + self.folds + (2 * n - 1) * (m + 1), weight, eps)


Recipe = PolynomialRecipe | CosineRecipe


def recipes_for(claim: Claim, eps: float) -> list[Recipe]:
    if len(claim.outputs) > 1:
        raise BadInput(
            "--method textbook builds one output; build each by itself and join them with "
            "relucli stack"
        )
    target = claim.targets[0]
    if as_chain(target):
        recipes = _polynomial_recipes(target, claim.domain)
        if fitting := [r for r in recipes if sum(map(size_of, r.chain.coefficients)) <= LARGEST]:
            return [*fitting]
        raise BadInput(f"a term of the target passes {LARGEST:.0e}; try a smaller --domain")
    if wave := as_sinusoid(target):
        return list(_cosine_recipes(wave, claim.domain, eps))
    raise BadInput(
        f"--method textbook covers polynomials in one variable and monomials in several, up to "
        f"degree {MAX_DEGREE}, and c*cos(a*x + b) + d or the same with sin. This target is none of "
        f"them; try --method auto"
    )


def _polynomial_recipes(target: Expr, domain: Domain) -> Iterator[PolynomialRecipe]:
    """In x/D, as the papers have it; and centred, which keeps the coefficients small."""
    ends = {n: [*map(Fraction, s.outer)] for n, s in zip(domain.names, domain.spans, strict=True)}
    scaled = {n: (Fraction(0), max(hi, lo, key=abs)) for n, (lo, hi) in ends.items()}
    centred = {n: ((lo + hi) / 2, (hi - lo) / 2) for n, (lo, hi) in ends.items()}
    for frames in [scaled] if centred == scaled else [scaled, centred]:
        moved = {
            var(name): centre + radius * var(name) for name, (centre, radius) in frames.items()
        }
        if chain := as_chain(substitute([target], moved)[0]):
            yield PolynomialRecipe(domain, chain, frames)


def _cosine_recipes(wave: Sinusoid, domain: Domain, eps: float) -> Iterator[CosineRecipe]:
    ends = np.array(domain.spans[domain.names.index(wave.variable)].outer)
    angles = Value.number(wave.rate) * ends + Value.number(wave.phase)
    least_eps = UNIT_ROUNDOFF["float64"] * size_of(wave.height) * float(np.abs(angles).max())
    if not least_eps <= eps:
        raise Shortfall(
            "rounding the angle in float64 leaves no room for this tolerance",
            excess=100 * least_eps / eps,
            aside="a smaller --domain",
        )
    turns = round(angles.mean() / (2 * math.pi))
    wave = Sinusoid(wave.variable, wave.rate, wave.phase - 2 * turns * PI, wave.height, wave.offset)
    reach = float(np.abs(angles - 2 * math.pi * turns).max())
    rate, u = min(reach, math.pi), np.linspace(0, 1, 257)

    def error(degree: int) -> float:
        coefficients = [float(c) for c in textbook.cosine_polynomial(rate, degree)]
        values = np.polyval(coefficients[::-1], 2 * u**2 - 1)
        return size_of(wave.height) * float(np.abs(values - np.cos(rate * u)).max())

    least = next((n for n in range(1, MOST_COSINE_DEGREE) if error(n) < eps), MOST_COSINE_DEGREE)
    for degree in range(least, least + DEGREES_TRIED):
        yield CosineRecipe(domain, wave, reach, degree)
