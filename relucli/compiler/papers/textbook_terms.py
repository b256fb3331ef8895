"""The textbook's network for one term of a target, with the number of squaring steps left open."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count

import numpy as np

from relucli.compiler.derivation.node import Derivation
from relucli.compiler.papers import textbook_network as textbook
from relucli.compiler.papers.tape import Tape, Value
from relucli.compiler.papers.textbook_forms import Chain, Sinusoid
from relucli.compiler.theorem import Theorem
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Hints
from relucli.core.expression.node import PI, Expr, const, linear, var
from relucli.core.expression.text import to_text
from relucli.core.network import Network

Frames = dict[str, tuple[Fraction, Fraction]]  # (centre, radius) of each variable


def size_of(constant: Expr) -> float:
    return abs(Value.number(constant))


def products_error(sizes: Sequence[float], steps: int) -> float:
    """η·Σ (k − 1)|c_k|, for running products whose coefficients have these sizes."""
    return textbook.squaring_error(steps) * sum(k * c for k, c in enumerate(sizes[2:], 1))


@dataclass(frozen=True)
class TextbookTerm(ABC):
    domain: Domain

    def build(self, steps: int) -> tuple[Network, Hints, Derivation]:
        tape = Tape(self.domain.names)
        inputs = dict(zip(self.domain.names, tape.inputs, strict=True))
        return tape.finish(self.write(tape, inputs, steps))

    @abstractmethod
    def write(self, tape: Tape, inputs: dict[str, Value], steps: int) -> Value: ...

    @abstractmethod
    def theorem(self, steps: int) -> Theorem: ...

    @abstractmethod
    def pieces(self, steps: int) -> int:
        """About how many linear pieces the network has, with one input."""

    @property
    @abstractmethod
    def function(self) -> Expr: ...

    @property
    @abstractmethod
    def size(self) -> float:
        """A bound on the network's output, which also holds if it is bounded term by term."""

    @property
    @abstractmethod
    def products(self) -> int: ...


@dataclass(frozen=True)
class PolynomialTerm(TextbookTerm):
    """A chain in the variables (x − centre)/radius, which lie in [−1, 1]."""

    chain: Chain
    frames: Frames

    @property
    def is_signed(self) -> bool:
        name = self.chain.factors[0]
        centre, radius = self.frames[name]
        ends = self.domain.spans[self.domain.names.index(name)].outer
        return min((end - centre) / radius for end in ends) < 0

    @property
    def is_sum_of_hats(self) -> bool:
        """Whether it is c·(u − u²) + d on [0, 1]."""
        factors, coefficients = self.chain.factors, self.chain.coefficients
        is_quadratic = len(factors) == 2 and factors[0] == factors[1]
        return is_quadratic and not self.is_signed and coefficients[1] == -coefficients[2]

    @cached_property
    def units(self) -> dict[str, Expr]:
        return {n: (var(n) - self.frames[n][0]) / self.frames[n][1] for n in self.chain.factors}

    @property
    def function(self) -> Expr:
        terms = []
        for k, coefficient in enumerate(self.chain.coefficients):
            powers = Counter(self.chain.factors[:k]).items()
            terms.append(math.prod((self.units[n] ** p for n, p in powers), start=coefficient))
        return linear((1, term) for term in terms)

    @property
    def size(self) -> float:
        return sum(map(size_of, self.chain.coefficients))

    @property
    def products(self) -> int:
        return self.chain.products

    def write(self, tape: Tape, inputs: dict[str, Value], steps: int) -> Value:
        units = {
            name: (inputs[name] + const(-self.frames[name][0])) * const(1 / self.frames[name][1])
            for name in self.units
        }
        factors, coefficients = [units[n] for n in self.chain.factors], self.chain.coefficients
        if not factors:
            return tape.inputs[0] * 0 + coefficients[0]
        if self.is_sum_of_hats:
            return textbook.sum_of_hats(tape, factors[0], steps) * coefficients[1] + coefficients[0]
        texts = {n: n if u == var(n) else f"({to_text(u, 40)})" for n, u in self.units.items()}
        names = [texts[name] for name in self.chain.factors]
        return textbook.running_products(tape, factors, coefficients, steps, self.is_signed, names)

    def pieces(self, steps: int) -> int:
        return len(self.chain.factors) * 2 ** (steps + 1)

    def theorem(self, steps: int) -> Theorem:
        sizes = [size_of(c) for c in self.chain.coefficients]
        degree, variables = len(self.chain.factors), len(self.units)
        frames = [self.frames[name] for name in self.units]
        scaling = max((max(1, abs(float(c))) / abs(float(r)) for c, r in frames), default=1)
        error = products_error(sizes, steps)
        if degree < 2:
            return Theorem(0, 0, self.size * max(1, scaling), 0.0)
        if self.is_sum_of_hats:
            return Theorem(3, steps, max(4, scaling, self.size), error)
        if degree == 2 and not sizes[1] and not any(c for c, _ in frames):
            depth = steps + (variables == 2 or self.is_signed)
            return Theorem(1 + 2 * variables, depth, max(1, scaling, self.size), error)
        weight = max(4, scaling + 1, 4 * self.size)
        return Theorem(max(9, 6 + variables), (degree - 1) * (steps + 1), weight, error)


@dataclass(frozen=True)
class CosineTerm(TextbookTerm):
    """offset + a wave whose angle is within ±reach, by a polynomial of degree n in the square."""

    wave: Sinusoid
    reach: float
    offset: Expr
    n: int
    is_taylor: bool = False

    @property
    def folds(self) -> int:
        return max(0, math.ceil(math.log2(self.reach / math.pi)))

    @property
    def rate(self) -> float:
        """The polynomial stands for cos(rate·u)."""
        return min(self.reach, math.pi)

    @property
    def height(self) -> float:
        return size_of(self.wave.height)

    @property
    def function(self) -> Expr:
        return self.wave.written + self.offset

    @cached_property
    def sizes(self) -> list[float]:
        """Of the polynomial's coefficients."""
        if self.is_taylor:
            return [abs(float(c)) for c in textbook.taylor_polynomial(self.rate, 2 * self.n)]
        return [abs(float(c)) for c in textbook.cosine_polynomial(self.rate, self.n)]

    @property
    def size(self) -> float:
        return self.height * sum(self.sizes) + size_of(self.offset)

    @property
    def products(self) -> int:
        return 2 * self.n - 1 if self.is_taylor else self.n

    @property
    def remainder(self) -> float:
        """Lagrange's bound on the error of the polynomial, or Chebyshev's."""
        rate, factor = (self.rate, 1) if self.is_taylor else (self.rate / 2, 2)
        return self.height * factor * _taylor_remainder(rate, self.n)

    @property
    def sampled_remainder(self) -> float:
        """Of the Chebyshev interpolant."""
        u = np.linspace(0, 1, 257)
        coefficients = [float(c) for c in textbook.cosine_polynomial(self.rate, self.n)]
        values = np.polyval(coefficients[::-1], 2 * u**2 - 1)
        return self.height * float(np.abs(values - np.cos(self.rate * u)).max())

    def products_error(self, steps: int) -> float:
        """The slope of cos(rate·√v) is at most rate²/2, which multiplies the error of v = u²."""
        first = 0 if self.is_taylor else self.rate**2 / 2 * textbook.squaring_error(steps)
        return self.height * (first + products_error(self.sizes, steps))

    def write(self, tape: Tape, inputs: dict[str, Value], steps: int) -> Value:
        wave = self.wave
        angle = textbook.sum_of([inputs[n] * r for n, r in wave.rates.items()]) + wave.phase
        if self.folds:
            u, rate = textbook.fold(tape, angle * (1 / PI / 2**self.folds), self.folds), PI
        else:
            rate = const(self.reach)
            u = angle * (1 / rate)
        if self.is_taylor:
            value = textbook.taylor_cosine(tape, u, rate, 2 * self.n, steps, not self.folds)
        else:
            value = textbook.cosine(tape, u, rate, self.n, steps, not self.folds)
        return value * wave.height + self.offset

    def pieces(self, steps: int) -> int:
        return self.products * 2 ** (steps + self.folds + 2)

    def theorem(self, steps: int) -> Theorem:
        return self._theorem(self.n, steps, self.remainder + self.products_error(steps))

    def theorem_for(self, eps: float) -> Theorem:
        """The bounds for this tolerance: Taylor's remainder and 26η may each take half of it."""
        half = eps / self.height / 2
        n = next(n for n in count(1) if _taylor_remainder(math.pi, n) <= half)
        m = next(m for m in count(1) if 26 * textbook.squaring_error(m) <= half)
        return self._theorem(n, m, eps)

    def _theorem(self, n: int, steps: int, error: float) -> Theorem:
        angle = max(map(size_of, [*self.wave.rates.values(), self.wave.phase])) / self.reach
        weight = max(4, angle + 1, 4 * self.height * math.cosh(math.pi) + size_of(self.offset))
        return Theorem(9, 1 + self.folds + (2 * n - 1) * (steps + 1), weight, error)


def _taylor_remainder(rate: float, n: int) -> float:
    return rate ** (2 * n + 2) / math.factorial(2 * n + 2)
