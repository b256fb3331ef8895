"""A smooth stand-in for one output: an affine function plus a few ridge polynomials g(w·x).

The fit lowers the mean squared error plus a price for the neurons that the ridges will take. A
ridge has about ∫√|g″| pieces, and a deep network for it grows more slowly than that. So the price
is concave, and it empties the ridges that the others can do without. Each step replaces it by its
tangent in g″², which leaves a linear problem for the polynomials. The directions then take a
Levenberg–Marquardt step with the polynomials eliminated (variable projection).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.linalg import block_diag, cho_factor, cho_solve

from relucli.arrays import Floats

STEPS = 50
CONCAVITY = 0.6  # a ridge's price is this power of its pieces
FEWEST_PIECES = 0.1  # a ridge with fewer is dropped
FLATTEST = 0.3  # of a ridge's mean curvature: where it bends less, the price is as if it bent this
NODES = np.linspace(-1, 1, 129)[1::2]  # at which a ridge's curvature is priced


class PolynomialRidge(NamedTuple):
    """function(direction·x), whose argument is within ±1."""

    direction: Floats
    function: Chebyshev
    pieces: float  # of a polyline for it that takes the whole tolerance


class StandIn(NamedTuple):
    ridges: list[PolynomialRidge]
    slopes: Floats
    offset: float
    error: float  # the largest at the points, in tolerances
    tolerance: float  # one figure for the whole domain


class _Series:
    """A ridge is held as the Chebyshev series of g″. These matrices map it to the others."""

    def __init__(self, degree: int) -> None:
        self.degree, self.to_values = degree, chebyshev.chebint(np.eye(degree - 1), 2)
        self.to_slopes = chebyshev.chebder(self.to_values)
        self.at_nodes = chebyshev.chebvander(NODES, degree - 2)


@dataclass(frozen=True, eq=False)
class _LinearFit:
    """The best polynomials for given directions."""

    directions: Floats
    basis: Floats  # [point, ridge, degree]
    design: Floats  # weighted
    factor: tuple[Floats, bool]
    bends: Floats  # [ridge, degree]: the series of each g″
    affine: Floats
    residuals: Floats  # weighted
    cost: float


def fit_stand_in(
    rows: Floats, values: Floats, gains: Floats, directions: Floats, degree: int
) -> StandIn:
    """The cheapest stand-in found whose error, |stand-in − values|·gains, is about 1 at most.

    The rows must include the corners of the domain. The ridges start along these directions.

    >>> rows = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    >>> values, directions = np.sin(rows @ [2, 1]), np.array([[1, 0], [1, 1], [0, 1], [-1, 1]])
    >>> found = fit_stand_in(rows, values, np.full(500, 1e3), directions, degree=12)
    >>> [round(float(each.direction[0] / each.direction[1]), 2) for each in found.ridges]
    [2.0]
    """
    # A ridge crosses the whole domain, so a tolerance that varies counts most where it is least.
    series, unit = _Series(degree), float(np.mean(gains**2) ** -0.5)
    values, gains = values / unit, gains * unit
    curvatures = np.full((len(directions), len(NODES)), np.ptp(values) + 1)
    price, damping, emphasis = 0.01, 0.01, np.ones(len(rows))
    for _ in range(STEPS):
        weights = np.sqrt(emphasis / emphasis.sum())
        problem = _Problem(rows, values, gains * weights, series, price * _tangent(curvatures))
        fit, damping = problem.step(directions, damping)
        errors = np.abs(fit.residuals) / weights + 1e-9
        price *= float(np.clip(1 / errors.max(), 0.6, 1.5))
        # As in Lawson's algorithm, points with large errors gain weight, which lowers the largest.
        emphasis = 0.7 * emphasis + 0.1 + 0.25 * errors**2 / np.mean(errors**2)
        curvatures = np.abs(fit.bends @ series.at_nodes.T)
        pieces = _pieces(curvatures)
        is_kept = pieces >= min(FEWEST_PIECES, pieces.max())
        curvatures = np.hypot(curvatures, FLATTEST * curvatures.mean(1, keepdims=True) + 1e-4)
        directions, curvatures = fit.directions[is_kept], curvatures[is_kept]
    ridges = [
        PolynomialRidge(direction, Chebyshev(unit * series.to_values @ bends), float(count))
        for direction, bends, count in zip(fit.directions, fit.bends, pieces, strict=True)
    ]
    *slopes, offset = unit * fit.affine
    kept = [ridge for ridge in ridges if ridge.pieces >= FEWEST_PIECES]
    return StandIn(kept, np.array(slopes), float(offset), float(errors.max()), unit)


def _tangent(curvatures: Floats) -> Floats:
    """The slope of each ridge's price in g″² at each node, up to a constant factor."""
    return _pieces(curvatures)[:, None] ** (CONCAVITY - 1) * curvatures**-1.5 / len(NODES)


def _pieces(curvatures: Floats) -> Floats:
    """∫√|g″| dt / 4 over [−1, 1], for each ridge."""
    return np.sqrt(curvatures).mean(1) / 2


class _Problem:
    """Weighted least squares, plus Σ prices·g″² over the ridges and the nodes."""

    def __init__(
        self, rows: Floats, values: Floats, weights: Floats, series: _Series, prices: Floats
    ) -> None:
        self._rows, self._values, self._weights = rows, values * weights, weights
        self._series = series
        blocks = [(series.at_nodes.T * each) @ series.at_nodes for each in prices]
        self._penalty = block_diag(*blocks, np.zeros((rows.shape[1] + 1,) * 2))

    def step(self, directions: Floats, damping: float) -> tuple[_LinearFit, float]:
        """The fit for better directions, if any are found, and the next damping."""
        fit = self._solve(directions)
        rows, directions = self._rows, fit.directions
        slopes = np.einsum("prd,rd->pr", fit.basis[..., :-1], fit.bends @ self._series.to_slopes.T)
        # A direction is scaled so that its largest argument is 1, and that moves with it.
        arguments = rows @ directions.T
        farthest = np.abs(arguments).argmax(0)
        ends = rows[farthest] * np.sign(arguments[farthest, np.arange(len(directions))])[:, None]
        moves = rows[:, None] - arguments[..., None] * ends
        jacobian = ((slopes * self._weights[:, None])[..., None] * moves).reshape(len(rows), -1)
        absorbed = fit.design.T @ jacobian
        normal = jacobian.T @ jacobian - absorbed.T @ cho_solve(fit.factor, absorbed)
        for _ in range(3):
            damped = normal + (damping * fit.cost + 1e-12) * np.eye(len(normal))
            change = np.linalg.solve(damped, jacobian.T @ fit.residuals).reshape(directions.shape)
            if (trial := self._solve(directions - change)).cost < fit.cost:
                return trial, damping / 3
            damping *= 6
        return fit, min(damping, 1e6)

    def _solve(self, directions: Floats) -> _LinearFit:
        rows, penalty, series = self._rows, self._penalty, self._series
        directions = directions / np.abs(rows @ directions.T).max(0)[:, None]
        basis = chebyshev.chebvander(rows @ directions.T, series.degree)
        columns = (basis.reshape(-1, series.degree + 1) @ series.to_values).reshape(len(rows), -1)
        design = np.c_[columns, rows, np.ones(len(rows))] * self._weights[:, None]
        normal = design.T @ design + penalty
        normal.flat[:: len(normal) + 1] *= 1 + 1e-11  # ridges share their low degrees
        factor = cho_factor(normal)
        solution = cho_solve(factor, design.T @ self._values)
        residuals = design @ solution - self._values
        bends, affine = np.split(solution, [columns.shape[1]])
        cost = float(residuals @ residuals + solution @ penalty @ solution)
        bends = bends.reshape(len(directions), -1)
        return _LinearFit(directions, basis, design, factor, bends, affine, residuals, cost)
