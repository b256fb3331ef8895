"""Fourier sums with whole frequencies, as data nodes of an expression."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import acb, arb, arb_series
from numpy.typing import ArrayLike

from relucli.arrays import Floats, Ints, read_only
from relucli.core.arithmetic.arb_tools import compose, precise, round_down, round_up
from relucli.core.expression.harmonics import Harmonics
from relucli.core.expression.node import Expr, apply, var
from relucli.errors import BadInput

MAX_FREQUENCY = 2**40  # keeps k, and k times any multiple that we form, exact in int64 and float64
MAX_COEFFICIENT = 1e100  # so that sums of squares stay finite
CHUNK = 2**18  # points times terms evaluated at once
LEAST_TABLE = 2**12  # steps; finer ones need fewer Taylor terms


def orientation(k: Ints) -> Ints:
    """The sign of the first nonzero entry of each row."""
    return np.sign(k[np.arange(len(k)), np.argmax(k != 0, axis=1)])


def merge_terms(k: Any, even: Any, odd: Any) -> tuple[Ints, Floats, Floats]:
    """Rows with k turned positive, repeats added up, and rows of zeros left out.

    `even` and `odd` are the coefficients of an even and an odd function of k·x.
    """
    k, even, odd = np.asarray(k), np.asarray(even, dtype=float), np.asarray(odd, dtype=float)
    k = k[:, None] if k.ndim == 1 else k
    if k.ndim != 2 or not k.shape[1] or not even.shape == odd.shape == k.shape[:1]:
        raise BadInput("give one row of k, and one coefficient of each kind, for every term")
    if not np.all((k == np.round(k)) & (k <= MAX_FREQUENCY) & (k >= -MAX_FREQUENCY)):
        raise BadInput(f"frequencies must be whole numbers of size at most {MAX_FREQUENCY}")
    k = k.astype(np.int64)
    sign = orientation(k)
    k, row = np.unique(k * sign[:, None], axis=0, return_inverse=True)
    even, odd = (np.bincount(row.ravel(), each, len(k)) for each in (even, odd * sign))
    if not np.all(np.abs([even, odd]) <= MAX_COEFFICIENT):
        raise BadInput(f"coefficients must be numbers of size at most {MAX_COEFFICIENT:g}")
    present = (even != 0) | (odd != 0)
    return read_only((k[present], even[present], odd[present]))


def split_directions(k: Ints) -> tuple[Ints, Ints, Ints]:
    """(directions, index, multiple) with k[i] = multiple[i]·directions[index[i]]; no k is 0."""
    multiple = np.gcd.reduce(np.abs(k), axis=1)
    directions, index = np.unique(k // multiple[:, None], axis=0, return_inverse=True)
    return directions, index.ravel(), multiple


class Ray(NamedTuple):
    """The terms whose k is n·direction, by increasing n."""

    direction: Ints
    n: Ints
    cos: Floats
    sin: Floats

    @property
    def terms(self) -> list[tuple[int, acb]]:
        """Exactly, as `Harmonics` takes them."""
        return list(
            zip(self.n.tolist(), map(acb, self.cos.tolist(), (-self.sin).tolist()), strict=True)
        )


class FourierSum:
    """Σ cos[i]·cos(2π k[i]·x) + sin[i]·sin(2π k[i]·x), with exactly these float64 coefficients.

    Any rows may be given. They are stored sorted and merged, each k with a positive first nonzero
    entry; a row of zeros holds the constant.

    >>> f = FourierSum([[-1, 2], [1, -2], [0, 0]], cos=[1, 1, 0.5], sin=[3, 0, 0])
    >>> f.k.tolist(), f.cos.tolist(), f.sin.tolist()
    ([[0, 0], [1, -2]], [0.5, 2.0], [0.0, -3.0])
    >>> float(f(0.5, 0.25))
    2.5
    """

    kind = "fourier"

    def __init__(self, k: ArrayLike, cos: ArrayLike, sin: ArrayLike) -> None:
        self.k, self.cos, self.sin = merge_terms(k, cos, sin)

    def __repr__(self) -> str:
        return f"<FourierSum of {len(self.k)} term(s) in {self.inputs} input(s)>"

    @property
    def arrays(self) -> dict[str, Any]:
        return {"k": self.k, "cos": self.cos, "sin": self.sin}

    @cached_property
    def digest(self) -> bytes:
        numbers = b"".join(array.tobytes() for array in self.arrays.values())
        return hashlib.blake2b(b"%d;%b" % (self.inputs, numbers), digest_size=24).digest()

    @property
    def inputs(self) -> int:
        return self.k.shape[1]

    arity = inputs

    @property
    def mean(self) -> float:
        return float(self.cos[~self.k.any(axis=1)].sum())

    @property
    def amplitudes(self) -> Floats:
        return np.hypot(self.cos, self.sin)

    def only(self, rows: Any) -> FourierSum:
        return FourierSum(self.k[rows], self.cos[rows], self.sin[rows])

    @cached_property
    def rays(self) -> list[Ray]:
        """All terms but the constant, by direction."""
        rows = np.flatnonzero(self.k.any(axis=1))
        directions, index, n = split_directions(self.k[rows])
        groups = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index)))[:-1]
        return [
            Ray(direction, n[group], self.cos[rows[group]], self.sin[rows[group]])
            for direction, group in zip(directions, groups, strict=True)
        ]

    def node(self, names: Sequence[str]) -> Expr:
        return apply(self, *map(var, names))

    def floats(self, *columns: Any) -> Floats:
        """Values at the points whose coordinates are given, one array for each input."""
        points = np.stack(np.broadcast_arrays(*columns), axis=-1).astype(float)
        rows = points.reshape(-1, self.inputs)
        table = self._table
        step = 1 + CHUNK // (1 + len(self.k) if table is None else len(table))
        values = np.empty(len(rows))
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            values[start : start + step] = (
                self._directly(chunk) if table is None else _by_table(table, chunk[:, 0])
            )
        return values.reshape(points.shape[:-1])

    __call__ = floats

    def _directly(self, rows: Floats) -> Floats:
        turns = rows @ self.k.T.astype(float)
        angles = 2 * np.pi * (turns - np.rint(turns)) - np.arctan2(self.sin, self.cos)
        return np.cos(angles) @ self.amplitudes

    @cached_property
    def _table(self) -> list[Floats] | None:
        """For a dense sum of one input, its Taylor coefficients at even steps of one period.

        The variable is in steps, and stays within ±½. Each row is one FFT.
        """
        if self.inputs > 1 or len(self.k) < 8 or self.k.max() > 8 * len(self.k):
            return None
        k = self.k[:, 0]
        size = max(2 << int(k.max()).bit_length(), LEAST_TABLE)
        terms, rows = self.cos - 1j * self.sin, list[Floats]()
        spectrum, negligible = np.zeros(size // 2 + 1, complex), 2.0**-53 * np.abs(terms).sum()
        while np.abs(terms).sum() / 2 ** len(rows) > negligible:
            spectrum[k] = np.where(k, terms / 2, terms)
            rows.append(np.fft.irfft(spectrum, size, norm="forward"))
            terms *= 2j * np.pi * k / size / len(rows)
        return rows

    @cached_property
    def _harmonics(self) -> list[tuple[list[tuple[int, int]], Harmonics]]:
        return [
            ([(i, e) for i, e in enumerate(ray.direction.tolist()) if e], Harmonics(ray.terms))
            for ray in self.rays
        ]

    def series(self, *args: arb_series) -> arb_series:
        total = arb_series([self.mean], prec=min(arg.prec for arg in args))
        for direction, g in self._harmonics:
            t: arb_series = sum(entry * args[axis] for axis, entry in direction)
            total += compose(g.taylor(t[0], t.prec), t)
        return total

    @precise()
    def box(self, args: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        ends = np.moveaxis(np.array(args, dtype=float), (0, 1), (-2, -1))
        low, high = np.empty((2, *ends.shape[:-2]))
        for at in np.ndindex(low.shape):
            x = [arb(lo).union(hi) for lo, hi in ends[at].tolist()]
            ridges = (g(sum(e * x[i] for i, e in direction)) for direction, g in self._harmonics)
            value = sum(ridges, arb(self.mean))
            low[at], high[at] = round_down(value), round_up(value)
        return low, high


def _by_table(table: list[Floats], t: Floats) -> Floats:
    """By the Taylor series at the nearest step."""
    size = len(table[0])
    steps = (t - np.rint(t)) * size
    nearest = np.rint(np.nan_to_num(steps))
    index, offset, values = nearest.astype(int) % size, steps - nearest, np.zeros(len(t))
    for row in reversed(table):
        values = values * offset + row[index]
    return values
