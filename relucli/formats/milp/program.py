"""A mixed-integer program that belongs to no solver, scaled so that solvers read it rightly.

Solvers have absolute tolerances: a row or a bound may be off by about 1e-6, a binary may be as far
from 0 or 1, and coefficients below 1e-9 are dropped. So the encoding says, for each column and row,
what error is `harmless` there, and the `Writer` picks units in which the solver's tolerance is less
than that. Units are powers of two, so they change no digit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from relucli.arrays import Floats, Ints

TOLERANCE = 1e-6  # of HiGHS and SCIP, for rows, bounds and integers
SHARE = 2.0**-6  # of an output's allowed error, for the tolerance of any one row or column
LEAK = 0.75  # of it, for the tolerances of all integers together
LARGEST_TERM = 2.0**31  # in a row; beyond it, the solver's own rounding nears its tolerance
MOST_PARTS = 2**30  # solvers count in 32 bits
MOST_PARTS_AT_ONCE = 2**16  # its reciprocal is well above the tolerance
ORDINARY = (2.0**-7, 2.0**10)  # quantities of this size keep their own unit if they can
SMALLEST_COEFFICIENT = 2.0**-26
LARGEST_COEFFICIENT = 2.0**46  # HiGHS refuses 1e15
NEGLIGIBLE = 2.0**-10  # of the tolerance: the most that the terms left out of a row add up to


class Column(NamedTuple):
    name: str
    low: float
    high: float
    is_integer: bool = False

    @property
    def is_binary(self) -> bool:
        return self.is_integer and self.high == 1


class Row(NamedTuple):
    name: str
    columns: Ints
    weights: Floats
    relation: str  # "<=", "=" or ">="
    bound: float


class ObjectiveScale(NamedTuple):
    """A solver's default gaps resolve weight·(first output − origin) to the tolerance."""

    weight: float
    origin: float


class Inner(NamedTuple):
    """An input or output of the network, less `origin`, in a column of the right unit."""

    name: str
    column: int
    origin: float
    gain: float  # see `Sensitivity`


@dataclass(frozen=True, eq=False)
class Milp:
    """The network's inputs are the first columns, and its outputs come next."""

    inputs: int
    outputs: int
    objective: ObjectiveScale
    columns: list[Column] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


class Writer:
    """Takes columns and rows in the network's units, and stores them in the solver's."""

    def __init__(self, inputs: int, outputs: int, objective: ObjectiveScale) -> None:
        self.milp = Milp(inputs, outputs, objective)
        self.is_steady = True  # a solver in float64 can resolve all that was written
        self._units: list[float] = []
        self._sizes: list[float] = []  # of each column's values, in the solver's units

    def column(self, name: str, low: float, high: float, harmless: float, size: float = 0) -> int:
        """A range below `size` is scaled as if it were that, to suit the rest of its rows."""
        size = max(-low, high, size)
        unit = unit_for(size, harmless)
        return self._add(Column(name, float(low / unit), float(high / unit)), unit, size / unit)

    def size_of(self, columns: Ints, weights: Floats) -> float:
        """At most this large is the sum weights·columns, in the network's units."""
        return float(np.abs(weights) @ [self._sizes[i] * self._units[i] for i in columns.tolist()])

    def outer(self, name: str, low: float, high: float, is_bounded: bool) -> int:
        """An input or an output, which keeps its unit."""
        ends = (float(low), float(high)) if is_bounded else (-math.inf, math.inf)
        return self._add(Column(name, *ends), 1.0, max(-low, high))

    def integer(self, name: str, most: int = 1) -> int:
        return self._add(Column(name, 0.0, float(most), True), 1.0, most)

    def _add(self, column: Column, unit: float, size: float) -> int:
        self.milp.columns.append(column)
        self._units.append(unit)
        self._sizes.append(size)
        return len(self._units) - 1

    def row(
        self,
        name: str,
        columns: ArrayLike,
        weights: ArrayLike,
        relation: str,
        bound: float,
        harmless: float,
    ) -> None:
        places = np.asarray(columns, dtype=np.int64)
        listed = places.tolist()
        scaled = np.multiply(weights, [self._units[i] for i in listed])
        terms = np.abs(scaled) * [self._sizes[i] for i in listed]
        unit = unit_for(terms.max(), harmless)
        kept = terms > NEGLIGIBLE * TOLERANCE * unit / len(terms)
        kept[0] = True
        if relation == "=" and len(kept) > 1:  # else the row would bind what it only defines
            kept[1 + np.argmax(terms[1:])] = True
        kept &= scaled != 0
        bound += {"<=": 1, "=": 0, ">=": -1}[relation] * terms[~kept].sum()  # cuts off no point
        sizes = np.abs(scaled[kept])
        unit = min(unit, power_below(sizes.min() / SMALLEST_COEFFICIENT))
        unit = max(unit, power_below(sizes.max() / LARGEST_COEFFICIENT))
        self.is_steady &= bool(terms.max() / unit <= LARGEST_TERM)
        self.is_steady &= bool(sizes.min() / unit >= SMALLEST_COEFFICIENT)
        row = Row(name, places[kept], scaled[kept] / unit, relation, float(bound / unit))
        self.milp.rows.append(row)

    def row_unless(
        self,
        name: str,
        columns: ArrayLike,
        weights: ArrayLike,
        bound: float,
        harmless: float,
        binary: int,
        value: int,
        excess: float,
        parts: int,
    ) -> None:
        """weights·columns <= bound, but up to `excess` more if the binary has this value.

        A binary that is off by the tolerance lets excess·tolerance through. If that is too much,
        a *guard* counts the excess in `parts`: an integer n <= parts·binary. It cannot reach 1
        until the binary is visibly fractional, so only n's tolerance leaks: `parts` times less.
        """
        self.is_steady &= parts <= MOST_PARTS
        # start + sign·switch is `whole` if the binary has the value, and else 0.
        switch, start, sign, whole = binary, 1 - value, 2 * value - 1, 1
        while whole < parts:
            factor = min(parts // whole, MOST_PARTS_AT_ONCE)
            whole *= factor
            guard = self.integer(f"guard{whole}_{name}", whole)
            self.row(
                f"limit{whole}_{name}",
                [guard, switch],
                [1, -sign * factor],
                "<=",
                start * factor,
                1,
            )
            switch, start, sign = guard, 0, 1
        weights = np.r_[weights, -sign * excess / whole]
        self.row(name, np.r_[columns, switch], weights, "<=", bound + start * excess, harmless)


def parts_for(ratio: float) -> int:
    """The parts of a guard that makes a leak at least `ratio` times less; 1 is no guard."""
    return 2 ** math.ceil(math.log2(max(ratio, 1))) if ratio <= MOST_PARTS else 2 * MOST_PARTS


def recentre(weights: Floats, constants: Floats, origins: Sequence[float]) -> Floats:
    """constants + weights·origins, each rounded once."""
    moved = [(index, Fraction(origin)) for index, origin in enumerate(origins) if origin]
    shifts = (sum(Fraction(row[index]) * origin for index, origin in moved) for row in weights)
    return np.array([float(Fraction(c) + s) for c, s in zip(constants, shifts, strict=True)])


def unit_for(size: float, harmless: float) -> float:
    """The unit for a quantity of up to `size`."""
    is_ordinary = size == 0 or ORDINARY[0] <= size <= ORDINARY[1]
    return min(1.0 if is_ordinary else power_below(size), power_below(harmless / TOLERANCE))


def power_below(size: float) -> float:
    """The largest power of two that is at most `size`, within the range of floats."""
    return math.ldexp(0.5, math.frexp(min(max(size, 2.0**-1000), 2.0**1000))[1])
