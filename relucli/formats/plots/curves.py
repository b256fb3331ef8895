"""The rows of a sweep as curves: one measure against the swept option, with a fitted line."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relucli.arrays import Floats

Row = Mapping[str, Any]
SCALE_FREE = ("eps", "a", "d", "radius", "drawn")  # rates are powers of these; of others, factors
LARGEST_DRAWN = 1e100
# The size of a deep network grows as a power of these, and not of the option itself.
LOGARITHMS: dict[str, Callable[[Floats], Floats]] = {"eps": lambda eps: -np.log(eps), "a": np.log1p}
# Sizes are whole numbers, so a logarithm can happen to lie closer to a small power. It is still
# taken for a logarithm if that law is within this root mean square of ln y.
SMALL_POWER, CLOSE_FIT = 0.2, 0.1


@dataclass(frozen=True, eq=False)
class SweepCurve:
    """Points by increasing x."""

    x: Floats
    y: Floats
    is_log_log: bool
    logarithms: Floats | None = None  # of x, as in LOGARITHMS

    @cached_property
    def line(self) -> tuple[float, float] | None:
        """The slope and intercept of ln y against x, or against ln x, by least squares."""
        used = self.y > 0
        if len(set(self.x[used])) < 2:
            return None
        slope, intercept = np.polyfit(self._abscissas[used], np.log(self.y[used]), 1)
        return float(slope), float(intercept)

    @cached_property
    def _in_logarithms(self) -> "SweepCurve | None":
        """The points against `logarithms`, if a power of those fits better than a power of x."""
        if self.logarithms is None or not (self.logarithms > 0).all():
            return None
        used = self.y > 0
        if len(set(self.x[used])) < 3 or len(set(self.y[used])) < 2:  # either fits exactly
            return None
        other = SweepCurve(self.logarithms, self.y, is_log_log=True)
        is_slow = self.line is not None and abs(self.line[0]) < SMALL_POWER
        return other if other._misfit < max(self._misfit, CLOSE_FIT * is_slow) else None

    @property
    def log_power(self) -> float | None:
        """The power of `logarithms`, where the growth is of that kind."""
        other = self._in_logarithms
        return other.line[0] if other and other.line else None

    @property
    def fitted_values(self) -> Floats:
        """By the law that fits better."""
        return (self._in_logarithms or self)._line_values

    @property
    def _line_values(self) -> Floats:
        assert self.line
        return np.exp(np.polyval(self.line, self._abscissas))

    @property
    def _misfit(self) -> float:
        used = self.y > 0
        return float(np.std(np.log(self.y[used] / self._line_values[used])))

    @property
    def _abscissas(self) -> Floats:
        return np.log(self.x) if self.is_log_log else self.x


def measures_for(swept: str, size: str) -> list[str]:
    """What to draw. An option that fixes the network leaves its error to be measured."""
    if swept == "radius":
        return ["tail", size]
    return ["error"] if swept in ("steps", "degree", "drawn") else [size]


def is_log_log(rows: Iterable[Row], swept: str) -> bool:
    return swept in SCALE_FREE and all(row[swept] > 0 for row in rows)


def curves(
    rows: Sequence[Row], swept: str, measure: str, theorem: bool = False
) -> dict[str, SweepCurve]:
    """For each method that has any point: what was measured, or what its theorem allows."""
    points: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        y = (_theorem_value if theorem else _measured_value)(row, measure)
        if y is not None and y < LARGEST_DRAWN:
            points.setdefault(row["method"], []).append((row[swept], float(y)))
    found = {method: np.array(sorted(each)).T for method, each in points.items()}
    is_power = is_log_log(rows, swept)
    logarithm = LOGARITHMS.get(swept) if is_power else None
    return {
        method: SweepCurve(x, y, is_power, logarithm(x) if logarithm else None)
        for method, (x, y) in found.items()
    }


def _measured_value(row: Row, measure: str) -> float | None:
    if measure == "error":
        return row.get("error_bound") or row.get("observed_error")
    return row.get(measure)


def _theorem_value(row: Row, measure: str) -> float | None:
    """A network in Υ^{W,L} has at most W·L neurons."""
    if measure not in ("neurons", "unstable"):
        return row.get(f"theorem_{measure}")
    sides = [row.get("theorem_width"), row.get("theorem_depth")]
    return None if None in sides else math.prod(side or 0 for side in sides)
