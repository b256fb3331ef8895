"""From a function of one variable to a spline with the same F1 norm, up to a stated accuracy.

Interpolation never raises the norm, and finer interpolants approach it. ∫|f″| depends only on the
peaks and troughs of the slope, so those are the cells that we split.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Flags, Floats, Ints, subdivided
from relucli.core.expression.fourier import FourierSum, Ray
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.errors import BadInput
from relucli.guess.floats import function_of
from relucli.guess.kinks import kinks
from relucli.kernel import enclose
from relucli.learning.spline import Spline

CELLS = 4096  # of the first grid
CELLS_PER_PANEL = 8
CELLS_PER_WAVE = 16
MOST_CELLS = 2**21
UNSEEN = 1e-7  # a bump lower than this share of f's size may lie between the first points
SPLIT = 0.4472  # where a cell is split: off its middle, which a wave could alias
PROBES = 4
SAFETY = 6  # what is left to gain, over what one more split gains, even at the slow rate of |x|^1.3
SHORTEST = 2.0**-40  # cell, as a share of the radius
ACCURACY = 1e-6  # the best that we state
SETTLED = 1e-3  # the worst with which a figure still counts as converged

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Traced:
    spline: Spline
    accuracy: float  # relative, judged by one more refinement
    at_least: float  # an interpolant's norm, less what rounding may have added

    @property
    def settled(self) -> bool:
        """If not, only `at_least` holds, and f's norm may well be infinite."""
        return self.accuracy <= SETTLED


def trace_expression(f: Expr, radius: float) -> Traced:
    """Raises BadInput where f has a pole, a jump or no value on [−R, R]."""
    function = function_of(f)
    even = _grid(radius, CELLS)
    values = function(even)
    size = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
    # The enclosure's panels are dense wherever f is lively, so no spike is stepped over.
    edges = enclose(f, Interval.between(-radius, radius), UNSEEN * size, UNSEEN).edges
    x = np.union1d(kinks(f, -radius, radius), [-radius, 0.0, radius])
    for more in (even, subdivided(edges, CELLS_PER_PANEL)):
        x = _joined(x, more)
    return _refined(function, x)


def ray_spline(ray: Ray, mean: float, start: float, reach: float, cells: int) -> Spline:
    """The interpolant on [−1, 1] of mean + the ray's terms, at direction·x = start + reach·t."""
    t = np.linspace(-1, 1, 2 * (cells // 2) + 1)
    t[cells // 2] = 0
    return Spline.through(t, mean + FourierSum(ray.n, ray.cos, ray.sin)(start + reach * t))


def cells_for(ray: Ray, reach: float) -> int:
    """Enough to follow the ray's fastest wave while direction·x runs from −reach to reach."""
    return int(2 * reach * CELLS_PER_WAVE * float(ray.n.max())) + 256


def trace_ray(ray: Ray, mean: float, radius: float) -> Traced | None:
    """mean + the ray's terms, along its unit direction; None if they wave too often."""
    length = float(np.linalg.norm(ray.direction.astype(float)))
    cells = cells_for(ray, length * radius)
    if cells * np.sqrt(len(ray.n)) > 4 * MOST_CELLS or cells > MOST_CELLS / 16:
        return None
    waves = FourierSum(ray.n, ray.cos, ray.sin)
    return _refined(lambda t: mean + waves(length * t), _grid(radius, max(cells, CELLS)))


def _grid(radius: float, cells: int) -> Floats:
    """Nearly even points from −R through 0 to R. An exactly even grid could alias a wave."""
    half = cells // 2
    steps = np.arange(1, half) + 0.25 * np.sin(np.arange(1, half))
    right = radius * np.r_[steps / half, 1]
    return np.r_[-right[::-1], 0, right]


def _joined(x: Floats, more: Floats) -> Floats:
    """x with those of `more` that are well inside one of its cells: a sliver's slope is noise."""
    cell = np.clip(np.searchsorted(x, more), 1, len(x) - 1)
    share = (more - x[cell - 1]) / (x[cell] - x[cell - 1])
    clearance = np.minimum(share, 1 - share) * (x[cell] - x[cell - 1])
    wanted = np.minimum(np.gradient(more), x[cell] - x[cell - 1]) / 4
    return np.union1d(x, more[clearance > np.maximum(wanted, SHORTEST * x[-1])])


def _refined(function: Function, x: Floats) -> Traced:
    """Split the turning cells for as long as that helps; then probe every cell, and see."""
    y = function(x)
    if not np.abs(y).max() < 1e150:
        raise BadInput("the target is too large on this ball; try a smaller --radius")
    noise, at_least = _noise(function, x[-1], y), 0.0
    for _ in range(PROBES):
        is_open = np.ones(len(x) - 1, dtype=bool)
        while len(x) < MOST_CELLS and len(cells := np.flatnonzero(_turning(x, y) & is_open)):
            doubt = 4 * noise * float(np.sum(1 / np.diff(x)))
            at_least = max(at_least, Spline.through(x, y).norm - doubt)
            points, values, useful = _probe(function, x, y, cells, noise)
            is_open[cells[~useful]] = False
            at = cells[useful] + 1
            x, y = np.insert(x, at, points[useful]), np.insert(y, at, values[useful])
            is_open = np.insert(is_open, at, True)
        spline, cells = Spline.through(x, y), np.arange(len(x) - 1)
        points, values, useful = _probe(function, x, y, cells, noise)
        finer = Spline.through(np.insert(x, cells + 1, points), np.insert(y, cells + 1, values))
        change = max(abs(finer.norm - spline.norm), abs(finer.variation - spline.variation))
        change += abs(finer.slope - spline.slope)
        accuracy = max(ACCURACY, SAFETY * change / (finer.norm or 1))
        if accuracy == ACCURACY or len(x) > MOST_CELLS / 4:
            break
        at = cells[useful] + 1
        x, y = np.insert(x, at, points[useful]), np.insert(y, at, values[useful])
    return Traced(spline, accuracy, at_least)


def _noise(function: Function, radius: float, y: Floats) -> float:
    """The rounding in f's values: its bend over steps too short for f itself to bend."""
    inner, step = _grid(radius, CELLS)[1:-1], 2.0**-34 * radius
    bends = function(inner - step) + function(inner + step) - 2 * function(inner)
    return max(2 * float(np.quantile(np.abs(bends), 0.99)), 2.0**-50 * float(np.abs(y).max()))


def _probe(
    function: Function, x: Floats, y: Floats, cells: Ints, noise: float
) -> tuple[Floats, Floats, Flags]:
    """A point in each of these cells, f there, and whether f is measurably off the chord."""
    width, rise = x[cells + 1] - x[cells], y[cells + 1] - y[cells]
    points = x[cells] + SPLIT * width
    values = function(points)
    bend = np.abs(values - y[cells] - (points - x[cells]) / width * rise)
    slip = 2.0**-50 * np.abs(points * rise / width)  # from rounding the argument
    return points, values, (bend > noise + slip) & (width > SHORTEST * x[-1])


def _turning(x: Floats, y: Floats) -> Flags:
    """The cells at which the slope turns, those at the ends and at 0, and their neighbours."""
    rise = np.sign(np.diff(np.diff(y) / np.diff(x)))
    turns = np.r_[True, rise[:-1] != rise[1:], True] | (x[1:] == 0)
    return np.convolve(turns, [1, 1, 1], "same") > 0
