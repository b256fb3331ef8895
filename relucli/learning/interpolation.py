"""From a function of one variable to a spline with the same F1 norm, up to a stated accuracy.

Interpolation never raises the norm, and finer interpolants approach it. ∫|f″| depends only on the
peaks and troughs of the slope, so those are the cells that we split.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Flags, Floats, Ints, subdivide
from relucli.core.expression.fourier import FourierSum, Ray
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr
from relucli.errors import BadInput
from relucli.guess.floats import function_of
from relucli.guess.kinks import kinks
from relucli.kernel import enclose
from relucli.learning.spline import LinearSpline

CELLS = 4096  # of the first grid
CELLS_PER_PANEL = 8
CELLS_PER_WAVE = 16
MOST_CELLS = 2**21
SMALLEST_BUMP = 1e-7  # a bump lower than this share of f's size may lie between the first points
SPLIT = 0.4472  # where a cell is split: off its middle, which a wave could alias
PROBES = 4  # the most passes that test every cell
# The norm's remaining error over its change in one more split; enough even for |x|^1.3.
SAFETY = 6
SHORTEST = 2.0**-40  # the shortest cell, as a share of the radius
ACCURACY = 1e-6  # the best relative accuracy that is ever reported
CONVERGED = 1e-3  # the worst relative accuracy that still counts as converged

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Interpolation:
    spline: LinearSpline
    accuracy: float  # relative, judged by one more refinement
    lower_bound: float  # an interpolant's norm, less what rounding may have added

    @property
    def has_converged(self) -> bool:
        """If it has not, only `lower_bound` holds, and f's norm may well be infinite."""
        return self.accuracy <= CONVERGED


def interpolate_expression(f: Expr, radius: float) -> Interpolation:
    """Raises BadInput where f has a pole, a jump or no value on [−R, R]."""
    function = function_of(f)
    even = _grid(radius, CELLS)
    values = function(even)
    size = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
    # The enclosure's panels are dense wherever f varies fast, so no spike is stepped over.
    edges = enclose(f, Interval.between(-radius, radius), SMALLEST_BUMP * size, SMALLEST_BUMP).edges
    x = np.union1d(kinks(f, -radius, radius), [-radius, 0.0, radius])
    for more in (even, subdivide(edges, CELLS_PER_PANEL)):
        x = _merge_points(x, more)
    return _refine(function, x)


def ray_spline(ray: Ray, mean: float, start: float, reach: float, cells: int) -> LinearSpline:
    """The interpolant on [−1, 1] of mean + the ray's terms, at direction·x = start + reach·t."""
    t = np.linspace(-1, 1, 2 * (cells // 2) + 1)
    t[cells // 2] = 0
    return LinearSpline.through(t, mean + FourierSum(ray.n, ray.cos, ray.sin)(start + reach * t))


def cells_for(ray: Ray, reach: float) -> int:
    """Enough to follow the ray's fastest wave while direction·x runs from −reach to reach."""
    return int(2 * reach * CELLS_PER_WAVE * float(ray.n.max())) + 256


def interpolate_ray(ray: Ray, mean: float, radius: float) -> Interpolation | None:
    """mean + the ray's terms, along its unit direction; None if they oscillate too fast."""
    length = float(np.linalg.norm(ray.direction.astype(float)))
    cells = cells_for(ray, length * radius)
    if cells * np.sqrt(len(ray.n)) > 4 * MOST_CELLS or cells > MOST_CELLS / 16:
        return None
    waves = FourierSum(ray.n, ray.cos, ray.sin)
    return _refine(lambda t: mean + waves(length * t), _grid(radius, max(cells, CELLS)))


def _grid(radius: float, cells: int) -> Floats:
    """Nearly even points from −R through 0 to R. An exactly even grid could alias a wave."""
    half = cells // 2
    steps = np.arange(1, half) + 0.25 * np.sin(np.arange(1, half))
    right = radius * np.r_[steps / half, 1]
    return np.r_[-right[::-1], 0, right]


def _merge_points(x: Floats, more: Floats) -> Floats:
    """x with those of `more` that are well inside one of its cells: a sliver's slope is noise."""
    cell = np.clip(np.searchsorted(x, more), 1, len(x) - 1)
    share = (more - x[cell - 1]) / (x[cell] - x[cell - 1])
    clearance = np.minimum(share, 1 - share) * (x[cell] - x[cell - 1])
    wanted = np.minimum(np.gradient(more), x[cell] - x[cell - 1]) / 4
    return np.union1d(x, more[clearance > np.maximum(wanted, SHORTEST * x[-1])])


def _refine(function: Function, x: Floats) -> Interpolation:
    """Split cells where the slope turns while that helps; judge the accuracy by splitting all."""
    y = function(x)
    if not np.abs(y).max() < 1e150:
        raise BadInput("the target is too large on this ball; try a smaller --radius")
    noise, lower_bound = _noise(function, x[-1], y), 0.0
    for _ in range(PROBES):
        is_open = np.ones(len(x) - 1, dtype=bool)
        while len(x) < MOST_CELLS and len(cells := np.flatnonzero(_turning_cells(x, y) & is_open)):
            rounding_bound = 4 * noise * float(np.sum(1 / np.diff(x)))
            lower_bound = max(lower_bound, LinearSpline.through(x, y).norm - rounding_bound)
            points, values, useful = _probe(function, x, y, cells, noise)
            is_open[cells[~useful]] = False
            at = cells[useful] + 1
            x, y = np.insert(x, at, points[useful]), np.insert(y, at, values[useful])
            is_open = np.insert(is_open, at, True)
        spline, cells = LinearSpline.through(x, y), np.arange(len(x) - 1)
        points, values, useful = _probe(function, x, y, cells, noise)
        finer = LinearSpline.through(
            np.insert(x, cells + 1, points), np.insert(y, cells + 1, values)
        )
        change = max(abs(finer.norm - spline.norm), abs(finer.variation - spline.variation))
        change += abs(finer.slope - spline.slope)
        accuracy = max(ACCURACY, SAFETY * change / (finer.norm or 1))
        if accuracy == ACCURACY or len(x) > MOST_CELLS / 4:
            break
        at = cells[useful] + 1
        x, y = np.insert(x, at, points[useful]), np.insert(y, at, values[useful])
    return Interpolation(spline, accuracy, lower_bound)


def _noise(function: Function, radius: float, y: Floats) -> float:
    """The rounding in f's values: second differences over steps too short to show f″."""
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
    argument_rounding = 2.0**-50 * np.abs(points * rise / width)  # from rounding the argument
    return points, values, (bend > noise + argument_rounding) & (width > SHORTEST * x[-1])


def _turning_cells(x: Floats, y: Floats) -> Flags:
    """The cells at which the slope turns, those at the ends and at 0, and their neighbours."""
    rise = np.sign(np.diff(np.diff(y) / np.diff(x)))
    turns = np.r_[True, rise[:-1] != rise[1:], True] | (x[1:] == 0)
    return np.convolve(turns, [1, 1, 1], "same") > 0
