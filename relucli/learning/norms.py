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
from relucli.learning.ridge_sum import Part, coordinates, split_parts
from relucli.learning.shallow import network_spline, norm_from_weights
from relucli.learning.tracing import Traced, trace_expression, trace_ray
from relucli.learning.waves import AGREE, GRIDS, Waves, extension_bound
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
    traced = trace_ray(f.rays[0], f.mean, radius) if len(f.rays) == 1 else None
    return (_ridge_figures(traced) if traced else []) + figures


def expression_figures(f: Expr, names: Sequence[str], radius: float) -> list[Figure]:
    parts = split_parts(f, names)
    ridges = [_traced(part, radius) for part in parts if len(part.basis) == 1]
    if len(parts) == len(ridges) == 1:
        return _ridge_figures(ridges[0])
    if not all(ridge.settled for ridge in ridges):
        raise Undecided(
            "no bound was found: the norm of one of the target's ridges grows with every "
            "refinement, as it does at an infinite slope"
        )
    total = sum(ridge.spline.norm for ridge in ridges)
    if len(ridges) == len(parts):
        return [Figure("ridge_bound", total, UPPER, max(ridge.accuracy for ridge in ridges))]
    total += sum(_extended(part, radius) for part in parts if len(part.basis) > 1)
    return [Figure("ridge_bound", total, ESTIMATE, round(AGREE - 1, 6))]


def _traced(part: Part, radius: float) -> Traced:
    announce(f"tracing {to_text(part.expr, 40)}")
    if len(part.names) == 1:
        return trace_expression(part.expr, radius)
    with part.explained():
        return trace_expression(part.along(np.zeros(len(part.names)), part.basis), radius)


def _ridge_figures(traced: Traced) -> list[Figure]:
    spline, accuracy = traced.spline, traced.accuracy
    if not traced.settled:
        return [Figure("f1_lower_bound", traced.at_least, LOWER, None)]
    return [
        Figure("f1_norm", spline.norm, EXACT, accuracy),
        Figure("measure_bound", spline.mass, UPPER, accuracy),
        Figure("classical_bound", spline.classical_bound, UPPER, accuracy),
    ]


def _extended(part: Part, radius: float) -> float:
    count, text = len(part.basis), to_text(part.expr, 60)
    if count not in GRIDS:
        raise BadInput(
            f"{text} varies in {count} directions, and the limit for one term is {max(GRIDS)}; "
            "write it as a sum of ridges, or `relucli fit` samples of it to estimate its norm"
        )
    g = part.along(np.zeros(len(part.names)), part.basis)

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
