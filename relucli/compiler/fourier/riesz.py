"""The Riesz basis 1, C(k·x), S(k·x) of L²([0,1]ᵈ), and its coefficient transforms.

C and S are the triangle waves that interpolate cos 2πt and sin 2πt at the quarter points; k runs
over the integer vectors whose first nonzero entry is positive. From Daubechies, DeVore, Foucart,
Hanin and Petrova (2022), and Schneider and Vybíral (2024). Chains are explained in
kernel/fourier/gram.py.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from relucli.arrays import Floats, Ints
from relucli.compiler.fourier.lattice import squared_radius
from relucli.core.expression.fourier import MAX_FREQUENCY, FourierSum, merge_terms, split_directions
from relucli.errors import BadInput
from relucli.kernel import chain_place, divisors

MAX_COEFFICIENTS = 2_000_000  # that a transform may list

Key = tuple[int, int]  # a chain, and an odd multiple of its least frequency


def wave(t: Floats, sine: bool) -> Floats:
    """C(t), or S(t) = C(t − ¼).

    >>> quarters = np.arange(5) / 4
    >>> wave(quarters, sine=False).tolist(), wave(quarters, sine=True).tolist()
    ([1.0, 0.0, -1.0, 0.0, 1.0], [0.0, 1.0, 0.0, -1.0, 0.0])
    """
    return 4 * np.abs((t - sine / 4) % 1 - 0.5) - 1


class RieszSum:
    """Σ c[i]·C(k[i]·x) + s[i]·S(k[i]·x), stored as a `FourierSum` is; k = 0 holds the constant."""

    def __init__(self, k: ArrayLike, c: ArrayLike, s: ArrayLike) -> None:
        self.k, self.c, self.s = merge_terms(k, c, s)

    def __repr__(self) -> str:
        return f"<RieszSum of {len(self.k)} frequencies in {self.k.shape[1]} input(s)>"

    def __call__(self, *columns: Any) -> Floats:
        """Values at the points whose coordinates are given, one array for each input."""
        points = np.stack(np.broadcast_arrays(*columns), axis=-1)
        values = np.zeros(points.shape[:-1])
        for k, c, s in zip(self.k, self.c, self.s, strict=True):
            values += c * wave(points @ k, sine=False) + s * wave(points @ k, sine=True)
        return values


class Spectrum:
    """The coefficients of a Fourier or Riesz sum, without its constant, by chain."""

    def __init__(self, k: Ints, even: Floats, odd: Floats) -> None:
        varying = k.any(axis=1)
        self.inputs = k.shape[1]
        self.constant = float(even[~varying].sum())
        directions, index, multiples = split_directions(k[varying])
        chains: dict[tuple[int, int, bool], int] = {}
        self.values: dict[Key, float] = {}
        for sine, numbers in ((False, even[varying]), (True, odd[varying])):
            for i in np.flatnonzero(numbers):
                power, part, sign = chain_place(int(multiples[i]), sine)
                chain = chains.setdefault((index[i], power, sine), len(chains))
                self.values[chain, part] = sign * float(numbers[i])
        which, powers, sines = np.array(list(chains), dtype=np.int64).reshape(-1, 3).T
        self.bases = directions[which] * powers[:, None]  # the least frequency of each chain
        self.sines: list[bool] = sines.astype(bool).tolist()
        self._squares: list[int] = (self.bases.astype(object) ** 2).sum(axis=1).tolist()
        self._largest: list[int] = np.abs(self.bases).max(axis=1).tolist()

    @classmethod
    def of(cls, f: FourierSum) -> Spectrum:
        return cls(f.k, f.cos, f.sin)

    def squared_length(self, key: Key) -> int:
        return self._squares[key[0]] * key[1] ** 2

    def length(self, key: Key) -> float:
        return math.sqrt(self.squared_length(key))

    def multiples(self, reach: Callable[[Key], float]) -> Iterator[Key]:
        """Each key times the odd numbers up to its reach. Keys may repeat."""
        for chain, part in self.values:
            top = min(reach((chain, part)), MAX_FREQUENCY // (part * self._largest[chain]))
            yield from ((chain, part * n) for n in range(1, int(top) + 1, 2))

    def ball(self, radius: float) -> Iterator[Key]:
        """The odd multiples of the keys that have ‖k‖₂ <= radius."""
        limit = squared_radius(radius)
        return self.multiples(lambda key: math.isqrt(limit // self.squared_length(key)))

    def chain_within(self, chain: int, radius: float) -> list[Key]:
        top = math.isqrt(squared_radius(radius) // self._squares[chain])
        return [(chain, part) for part in range(1, top + 1, 2)]

    def riesz_coefficient(self, key: Key) -> float:
        """α_k = (π²/8) Σ μ(n)·a_{k/n}/n² over the odd n that divide k; β_k likewise."""
        chain, part = key
        terms = (mu * self.values.get((chain, part // n), 0) / n**2 for n, mu, _ in divisors(part))
        return math.pi**2 / 8 * math.fsum(terms)

    def fourier_coefficient(self, key: Key) -> float:
        """The inverse: a_k = (8/π²) Σ α_{k/n}/n²."""
        chain, part = key
        terms = (self.values.get((chain, part // n), 0) / n**2 for n, _, _ in divisors(part))
        return 8 / math.pi**2 * math.fsum(terms)

    @cached_property
    def products(self) -> dict[Key, float]:
        """⟨f, C_k⟩ = (4/π²) Σ a_{nk}/n², wherever it is not 0."""
        found: dict[Key, float] = {}
        for (chain, part), value in self.values.items():
            for n, _, _ in divisors(part):
                key = chain, part // n
                found[key] = found.get(key, 0) + 4 / math.pi**2 * value / n**2
        return found

    def rows(self, keys: list[Key], values: Iterable[float]) -> tuple[Ints, Floats, Floats]:
        """(k, even, odd) for these coefficients and the constant: the inverse of creation."""
        chains, parts = np.array(keys, dtype=np.int64).reshape(-1, 2).T
        sine = np.array([self.sines[chain] for chain, _ in keys], dtype=bool)
        signs = [chain_place(part, self.sines[chain])[2] for chain, part in keys]
        signed = np.fromiter(values, float) * signs
        k = np.vstack([self.bases[chains] * parts[:, None], np.zeros((1, self.inputs), np.int64)])
        return k, np.append(signed * ~sine, self.constant), np.append(signed * sine, 0)


def _keys_in_ball(spectrum: Spectrum, radius: float) -> list[Key]:
    if not 0 <= radius <= MAX_FREQUENCY:
        raise BadInput(f"the radius must be between 0 and {MAX_FREQUENCY}, not {radius!r}")
    if sum(radius // (2 * spectrum.length(key)) for key in spectrum.values) > MAX_COEFFICIENTS:
        raise BadInput(f"radius {radius:g} holds over {MAX_COEFFICIENTS} terms; try a smaller one")
    return sorted(set(spectrum.ball(radius)))


def fourier_to_riesz(f: FourierSum, radius: float) -> RieszSum:
    """The Riesz coefficients of f with ‖k‖₂ <= radius. Even one cosine has infinitely many.

    >>> g = fourier_to_riesz(FourierSum([1], cos=[8 / math.pi**2], sin=[0]), radius=9)
    >>> g.k.ravel().tolist(), (1 / g.c).round(9).tolist()
    ([1, 3, 5, 7], [1.0, -9.0, -25.0, -49.0])
    """
    spectrum = Spectrum.of(f)
    keys = _keys_in_ball(spectrum, radius)
    return RieszSum(*spectrum.rows(keys, map(spectrum.riesz_coefficient, keys)))


def riesz_to_fourier(g: RieszSum, radius: float) -> FourierSum:
    """The Fourier coefficients of g with ‖k‖₂ <= radius."""
    spectrum = Spectrum(g.k, g.c, g.s)
    keys = _keys_in_ball(spectrum, radius)
    return FourierSum(*spectrum.rows(keys, map(spectrum.fourier_coefficient, keys)))
