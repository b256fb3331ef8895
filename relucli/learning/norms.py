"""What can be said about a target's F1 norm on the ball ‖x‖ <= R, figure by figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.node import Expr
from relucli.core.expression.text import to_text
from relucli.core.network import Network
from relucli.errors import BadInput, Undecided
from relucli.guess.floats import evaluate
from relucli.learning.interpolation import Interpolation, interpolate_expression, interpolate_ray
from relucli.learning.ridge_sum import Summand, coordinates, split_summands
from relucli.learning.shallow import network_spline, norm_from_weights
from relucli.learning.waves import GRID_AGREEMENT, GRIDS, Waves, extension_bound
from relucli.progress import announce

EXACT, UPPER, LOWER, ESTIMATE = "exact", "upper bound", "lower bound", "estimate"
ROUNDING = 1e-12  # the relative accuracy of a closed formula in floats


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    kind: str
    accuracy: float | None = ROUNDING  # relative


def network_figures(network: Network, radius: float) -> list[Figure]:
    """With several outputs, of the one with the largest norm."""
    if network.inputs == network.outputs == 1:
        exact = [Figure("f1_norm", network_spline(network, radius).norm, EXACT)]
    else:
        exact = []
    return [*exact, Figure("weight_bound", float(norm_from_weights(network, radius).max()), UPPER)]


def fourier_figures(f: FourierSum, radius: float, s: float | None) -> list[Figure]:
    if s is None:
        s = (f.inputs + 1) / 2
    elif not f.inputs / 2 < s < 1e6:
        raise BadInput(
            f"--s must exceed half the number of inputs, or the Sobolev bound does not apply; "
            f"try --s {(f.inputs + 1) / 2:g}"
        )
    waves = Waves.of(f)
    figures = [
        Figure("fourier_bound", waves.bound(radius), UPPER),
        Figure("classical_fourier_bound", waves.classical_bound(radius), UPPER),
    ]
    if np.isfinite(sobolev := waves.sobolev_bound(radius, f.inputs, s)):
        figures.append(Figure("sobolev_bound", sobolev, UPPER, 1e-9))
    interpolation = interpolate_ray(f.rays[0], f.mean, radius) if len(f.rays) == 1 else None
    return (_ridge_figures(interpolation) if interpolation else []) + figures


def expression_figures(f: Expr, names: Sequence[str], radius: float) -> list[Figure]:
    summands = split_summands(f, names)
    ridges = [
        _interpolate_ridge(summand, radius) for summand in summands if len(summand.basis) == 1
    ]
    if len(summands) == len(ridges) == 1:
        return _ridge_figures(ridges[0])
    if not all(ridge.has_converged for ridge in ridges):
        raise Undecided(
            "no bound was found: the norm of one of the target's ridges grows with every "
            "refinement, as it does at an infinite slope"
        )
    total = sum(ridge.spline.norm for ridge in ridges)
    if len(ridges) == len(summands):
        return [Figure("ridge_bound", total, UPPER, max(ridge.accuracy for ridge in ridges))]
    total += sum(
        _extension_estimate(summand, radius) for summand in summands if len(summand.basis) > 1
    )
    return [Figure("ridge_bound", total, ESTIMATE, round(GRID_AGREEMENT - 1, 6))]


def _interpolate_ridge(summand: Summand, radius: float) -> Interpolation:
    announce(f"tracing {to_text(summand.expr, 40)}")
    if len(summand.names) == 1:
        return interpolate_expression(summand.expr, radius)
    with summand.naming_in_errors():
        return interpolate_expression(
            summand.along(np.zeros(len(summand.names)), summand.basis), radius
        )


def _ridge_figures(interpolation: Interpolation) -> list[Figure]:
    spline, accuracy = interpolation.spline, interpolation.accuracy
    if not interpolation.has_converged:
        return [Figure("f1_lower_bound", interpolation.lower_bound, LOWER, None)]
    return [
        Figure("f1_norm", spline.norm, EXACT, accuracy),
        Figure("measure_bound", spline.mass, UPPER, accuracy),
        Figure("classical_bound", spline.classical_bound, UPPER, accuracy),
    ]


def _extension_estimate(summand: Summand, radius: float) -> float:
    count, text = len(summand.basis), to_text(summand.expr, 60)
    if count not in GRIDS:
        raise BadInput(
            f"{text} varies in {count} directions, and the limit for one term is {max(GRIDS)}; "
            "write it as a sum of ridges, or `relucli fit` samples of it to estimate its norm"
        )
    g = summand.along(np.zeros(len(summand.names)), summand.basis)

    def values(points: Floats) -> Floats:
        return evaluate([g], dict(zip(coordinates(count), points.T, strict=True)))[0]

    cube = np.random.default_rng(0).uniform(-1, 1, (64, count))
    if not np.isfinite(values(radius / np.sqrt(count) * cube)).all():
        raise BadInput(f"{text} has no finite value at some points; try a smaller --radius")
    announce(f"transforming {text}")
    bound = extension_bound(values, count, radius)
    if bound is None:
        raise Undecided(
            f"no bound was found: the Fourier sum of {text} does not settle. It needs a term that "
            "is smooth in and a little beyond the ball; try a smaller --radius"
        )
    return bound
