import numpy as np
import pytest

import relucli
from relucli.compiler.curve.arcs import SplineRequest, fit_splines
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.grouping import grouped_polyline, grouped_size, with_grouped_hinges
from relucli.compiler.curve.pruning import one_node_per_level
from relucli.compiler.curve.symmetry import views
from relucli.compiler.layout.layering import lay_out
from tests.networks import onnx_run

T = np.linspace(0, 1, 2001)


def outputs(circuit):
    return np.interp(T, *circuit.trace()[:, [1, -1]].T)


def neurons(circuit):
    return sum(map(len, lay_out(circuit).matrices))


@pytest.mark.parametrize("cells", [2, 3, 11, 60, 257])
def test_any_polyline_is_exact_at_the_predicted_size(cells):
    rng = np.random.default_rng(cells)
    knots, values = np.r_[0, np.sort(rng.random(cells - 1)), 1], rng.normal(size=cells + 1)
    circuit = grouped_polyline(knots, values)
    assert np.abs(outputs(circuit) - np.interp(T, knots, values)).max() < 1e-7
    assert circuit.relus == grouped_size(cells, 1, "unstable")
    assert neurons(circuit) <= grouped_size(cells, 1, "neurons") <= 2 * np.sqrt(2 * cells) + 3


def test_a_gated_conic_spline_keeps_its_function():
    corridor = Goal(np.sin, 0, 8, 1e-6).corridor
    (spline,) = fit_splines(corridor, [SplineRequest(36, 0.95, rational=True, most=200)])
    plain = conic(corridor, spline, [6, 6])
    grouped = with_grouped_hinges(plain)
    assert neurons(grouped) < 0.7 * neurons(plain)
    assert np.abs(outputs(grouped) - outputs(plain)).max() < 1e-10
    unwired = one_node_per_level(grouped)
    assert unwired.rectified[2:-1].all()
    assert np.abs(outputs(unwired) - outputs(plain)).max() < 1e-10


def test_steep_gates_are_laid_out_exactly_behind_an_odd_fold():
    view = views(Goal(np.tanh, -30, 30, 1e-9).corridor)[-1]
    (spline,) = fit_splines(view.corridor, [SplineRequest(500, 0.99, rational=True, most=200)])
    grouped = with_grouped_hinges(conic(view.corridor, spline, [4, 5, 5, 5]))
    stack, layer = lay_out(view.unfold(grouped)), T[None]
    for matrix, rectified in zip(stack.matrices, stack.rectified, strict=True):
        layer = matrix[:, :1] + matrix[:, 1:] @ layer
        layer[rectified] = layer[rectified].clip(0)
    assert np.abs(stack.offset + stack.taps[-1] @ layer - np.tanh(60 * T - 30)).max() < 2e-9


def test_the_default_effort_groups_the_hinges_of_a_long_spline():
    options = {"domain": (0, 3), "eps": 1e-6, "dtype": "float64"}
    quick, normal = (
        relucli.build("exp(-x)*sin(4*x)", **options, effort=each) for each in ("quick", "normal")
    )
    assert normal.report["construction"].endswith("grouped")
    assert normal.report["neurons"] < 0.85 * quick.report["neurons"]
    x = np.linspace(0, 3, 20_001)
    y = onnx_run(normal.data, x[:, None])[:, 0]
    assert np.abs(y - np.exp(-x) * np.sin(4 * x)).max() <= 1e-6
