"""Waves: piecewise linear functions of k·x with period 1, and how to spot them in an expression.

With triangle(t) = 2·dist(t, Z), a wave is triangle(k·x + φ), a polyline of that, or a polyline of
one input. The one rule used here is triangle(n·triangle(t)/2) = triangle(n·t) for whole n.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.expression.fourier import MAX_FREQUENCY, FourierSum
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, linear, terms_of
from relucli.core.expression.polyline import Polyline
from relucli.kernel.rounding import up

Direction = tuple[int, ...]  # entries without a common factor, the first nonzero one positive
UNIT = Interval.between(0, 1)
ROUNDING = 2.0**-48  # many times the rounding of one interpolation, or of a node in [0, 1]


@dataclass(frozen=True)
class Wave:
    """shape(triangle(multiple·t + phase)) at t = direction·x. Without a phase it is shape(t)."""

    direction: Direction
    multiple: int
    phase: Fraction | None  # in [0, 1)
    shape: Expr | None  # a polyline node, whose argument plays no part; None is the identity

    @property
    def is_riesz(self) -> bool:
        return self.shape is None and self.phase is not None and (4 * self.phase).denominator == 1

    @property
    def riesz(self) -> tuple[bool, int]:
        """(whether it is S, sign) with triangle(t + φ) = ½ + sign·(C or S)/2, for a Riesz wave."""
        quarters = int(4 * (self.phase or 0))
        return quarters % 2 == 1, 1 if quarters in (1, 2) else -1

    @property
    def pieces(self) -> int:
        """At most about this many in one of its own periods."""
        return 2 * (1 if self.shape is None else len(self.shape.value.x))


def wave_of(node: Expr, columns: Mapping[str, int]) -> Wave | None:
    """The wave that this node is, if any. `columns` gives the position of each input."""
    shape = node if node.op == "polyline" else None
    inner = node.args[0] if shape else node
    if shape and inner.op == "var":
        axis = columns[inner.value]
        return Wave(tuple(int(i == axis) for i in range(len(columns))), 1, None, shape)
    scale = Fraction(1)
    while inner.op == "triangle":
        offset, terms = terms_of(inner.args[0])
        if terms and all(term.op == "var" for _, term in terms):
            k = {columns[term.value]: scale * weight for weight, term in terms}
            return _oriented_wave(k, scale * offset, shape, len(columns))
        if offset or len(terms) != 1 or (2 * terms[0][0]).denominator != 1:
            return None
        scale, inner = scale * 2 * terms[0][0], terms[0][1]
    return None


def _oriented_wave(
    k: dict[int, Fraction], phase: Fraction, shape: Expr | None, inputs: int
) -> Wave | None:
    if any(entry.denominator != 1 or abs(entry) > MAX_FREQUENCY for entry in k.values()):
        return None
    sign = 1 if k[min(k)] > 0 else -1  # triangle is even
    multiple = math.gcd(*map(int, k.values()))
    direction = [0] * inputs
    for axis, entry in k.items():
        direction[axis] = sign * int(entry) // multiple
    return Wave(tuple(direction), multiple, sign * phase % 1, shape)


def fourier_of(node: Expr, columns: Mapping[str, int]) -> FourierSum | None:
    """The sum over all the inputs that this node is, if it is a Fourier sum of plain inputs."""
    if node.op != "fourier" or any(arg.op != "var" for arg in node.args):
        return None
    axes = [columns[arg.value] for arg in node.args]
    if axes == list(range(len(columns))):
        return node.value
    if len(set(axes)) < len(axes):  # terms could merge, and their sum would be rounded
        return None
    k = np.zeros((len(node.value.k), len(columns)), dtype=np.int64)
    k[:, axes] = node.value.k
    return FourierSum(k, node.value.cos, node.value.sin)


@dataclass(frozen=True)
class Mixture:
    """An expression as constant + Σ weight·wave + Σ weight·Fourier sum + rest."""

    constant: Fraction
    waves: list[tuple[Fraction, Wave]]
    sums: list[tuple[Fraction, FourierSum]]
    rest: Expr

    @classmethod
    def of(cls, expr: Expr, names: Sequence[str], meanings: Mapping[Expr, Expr] = {}) -> Mixture:
        """A term with an entry in `meanings` is read as that, but stays as it is in the rest."""
        columns = {name: axis for axis, name in enumerate(names)}
        constant, terms = terms_of(expr)
        waves, sums, rest = [], [], []
        for weight, term in terms:
            node = meanings.get(term, term)
            if wave := wave_of(node, columns):
                waves.append((weight, wave))
            elif f := fourier_of(node, columns):
                sums.append((weight, f))
            else:
                rest.append((weight, term))
        return cls(constant, waves, sums, linear(rest))


@dataclass(frozen=True, eq=False)
class Outline:
    """The polyline through (x, y) on [0, 1] is within `slack` of the function it stands for."""

    x: Floats
    y: Floats
    slack: float

    def __add__(self, other: Outline) -> Outline:
        x = np.union1d(self.x, other.x)
        y = np.interp(x, self.x, self.y) + np.interp(x, other.x, other.y)
        size = np.abs(self.y).max() + np.abs(other.y).max()
        return Outline(x, y, up(self.slack + other.slack + ROUNDING * size))


FLAT = Outline(np.array([0.0, 1.0]), np.zeros(2), 0.0)


def outline(waves: Sequence[tuple[Fraction, Wave]], multiple: int) -> Outline:
    """Σ weight·wave as a function of multiple·t, which must divide every wave's multiple."""
    parts = [_outline(float(weight), wave, wave.multiple // multiple) for weight, wave in waves]
    while len(parts) > 1:  # in pairs, so that a node is handled lg n times
        parts = [sum(parts[i + 1 : i + 2], parts[i]) for i in range(0, len(parts), 2)]
    return parts[0] if parts else FLAT


def _outline(weight: float, wave: Wave, periods: int) -> Outline:
    """A node misses its corner, and triangle its value, by so little that the slope bounds both."""
    shape = wave.shape.value if wave.shape else Polyline(FLAT.x, FLAT.x)
    corners = np.union1d(FLAT.x, np.clip(shape.x, 0, 1))
    if wave.phase is None:
        x, argument, speed = corners, corners, 0
    else:
        phase = float(wave.phase)
        turns = np.arange(-1, periods + 2)[:, None] + np.r_[-corners, corners] / 2
        x = np.unique(np.clip((turns - phase) / periods, 0, 1))
        t = periods * x + phase
        argument, speed = 2 * np.abs(t - np.rint(t)), 2 * (periods + 2)
    slope = np.abs(np.diff(shape.y) / np.diff(shape.x)).max(initial=0)
    slack = abs(weight) * ROUNDING * (np.abs(shape.y).max() + speed * slope)
    return Outline(x, weight * np.interp(argument, shape.x, shape.y), up(slack))
