import math

import numpy as np
import pytest

from relucli.compiler.curve.arcs import SplineRequest, fit_splines
from relucli.compiler.curve.cascade import cascades
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.least_squares import fewest_lines_rms
from relucli.compiler.curve.refit import Refit
from relucli.compiler.curve.shallow import fewest_lines, fewest_neurons, polyline_circuit
from relucli.compiler.curve.symmetry import views
from relucli.compiler.layout.circuit import Builder
from relucli.compiler.layout.folds import squarer

T = np.linspace(0, 1, 40_001)


def output(circuit):
    """Node by node, without the circuit's own trace."""
    values = [np.ones_like(T), T]
    for weights, rectified in zip(circuit.weights[2:], circuit.rectified[2:], strict=True):
        value = weights[: len(values)] @ np.array(values)
        values.append(np.maximum(value, 0) if rectified else value)
    return values[-1]


def share(goal, values):
    return np.abs(values - goal.f(goal.from_unit(T))).max() / goal.eps


@pytest.mark.parametrize("pieces", [1, 3, 10, 64])
def test_a_parabola_takes_exactly_the_lines_that_theory_says(pieces):
    least = 1 / (8 * pieces**2)
    for eps, expected in ((1.01 * least, pieces), (0.99 * least, pieces + 1)):
        goal = Goal(np.square, 0, 1, eps)
        knots, values = fewest_lines(goal.corridor)
        assert len(knots) - 1 == expected
        assert share(goal, np.interp(T, knots, values)) <= 1 + 1e-9


def test_lines_follow_a_random_walk_with_fewer_knots_than_it_has():
    x, y = T[::100], np.random.default_rng(1).normal(size=401).cumsum()
    goal = Goal(lambda t: np.interp(t, x, y), 0, 1, eps=1.5, kinks=x)
    knots, values = fewest_lines(goal.corridor)
    assert len(knots) < 60
    assert share(goal, np.interp(T, knots, values)) <= 1 + 1e-9


def test_a_flat_tail_is_exactly_flat():
    goal = Goal(np.exp, -20, 0, 1e-3)
    knots, values = fewest_neurons(goal.corridor, 1.0)
    assert values[0] == values[1]
    assert share(goal, np.interp(T, knots, values)) <= 1.001


def test_least_squares_lines_reach_the_asymptotic_count():
    goal = Goal(np.exp, 0, 3, 1e-3, norm="l2")
    knots, values = fewest_lines_rms(goal.corridor, 1.0)
    assert np.sqrt(np.mean((np.interp(T, knots, values) - np.exp(3 * T)) ** 2)) <= 1.001e-3
    mass = np.mean((9 * np.exp(3 * T)) ** 0.4)  # n lines leave mass^2.5 / (n²·√720)
    assert len(knots) - 1 <= 1.05 * math.sqrt(mass**2.5 / math.sqrt(720) / 1e-3) + 1


@pytest.mark.parametrize("radices", [[2, 2, 2], [3, 4], [5]])
def test_the_squarer_interpolates_a_quotient(radices):
    builder = Builder(sum(radices))
    z, c = 3 * builder.t, builder.one + 2 * builder.t
    circuit = builder.finish(squarer(builder, z, c, radices))
    nodes = np.linspace(0, 1, math.prod(radices) + 1)
    expected = (1 + 2 * T) * np.interp(3 * T / (1 + 2 * T), nodes, nodes**2 - nodes)
    assert np.allclose(output(circuit), expected, rtol=0, atol=1e-12)
    assert circuit.relus == sum(radices) - len(radices)


def test_a_hyperbola_is_one_arc():
    goal = Goal(np.reciprocal, 1, 3, 1e-5)
    (spline,) = fit_splines(goal.corridor, [SplineRequest(512, 0.95, rational=True, most=9)])
    assert len(spline.signs) == 1
    assert share(goal, output(conic(goal.corridor, spline, [8, 8, 8]))) <= 1


def test_one_gate_serves_every_inflection():
    goal = Goal(lambda x: np.sin(x * x), 0, 4, 1e-3)
    (spline,) = fit_splines(goal.corridor, [SplineRequest(8, 0.9, rational=True, most=90)])
    circuit = conic(goal.corridor, spline, [2, 2, 2])
    assert np.count_nonzero(np.diff(spline.signs)) >= 5
    assert circuit.relus == len(spline.signs) - 1 + 3 + 1
    assert share(goal, output(circuit)) <= 1


def test_the_cascade_grows_with_the_logarithm_of_the_tolerance():
    relus = []
    for eps in (1e-4, 1e-8):
        goal = Goal(np.exp, 0, 1, eps)
        _, circuit = next(cascades(goal.corridor, 100))
        assert share(goal, output(circuit)) <= 1
        relus.append(circuit.relus)
    assert relus[1] <= 3 * relus[0] <= 36


@pytest.mark.parametrize(
    ("f", "lo", "hi", "odd"),
    [
        (lambda x: np.cosh(x - 0.3) + 2 * x, -1, 2, [False]),
        (lambda x: np.tanh(x + 0.7) + 5, -4, 1, [True]),
        (np.cos, -0.3, 9, [False, False, True]),
        (lambda x: np.cosh(x) + 1e-4 * x**3, -1, 1, []),
    ],
)
@pytest.mark.parametrize("paired", [False, True])
def test_folds_are_found_and_undone(f, lo, hi, odd, paired):
    goal = Goal(f, lo, hi, 1e-3)
    view = views(goal.corridor)[-1]
    assert [fold.odd for fold in view.folds] == odd
    inner = polyline_circuit(*fewest_lines(view.corridor, 0.95))
    assert share(goal, output(view.unfold(inner, paired))) <= 1


def test_a_refit_lowers_the_true_error_and_keeps_fixed_weights():
    goal = Goal(np.exp, -4, 0, 1e-4)
    (spline,) = fit_splines(goal.corridor, [SplineRequest(32, 2.0, rational=True, most=9)])
    start = conic(goal.corridor, spline, [2] * 5)
    free = start.level[:, None] > start.level
    free[2] = False
    refit = Refit(start, free, goal.corridor)
    for _ in range(25):
        refit.step()
    assert share(goal, output(refit.circuit)) == pytest.approx(refit.error, rel=0.02)
    assert refit.error < 0.6 * share(goal, output(start))
    assert np.array_equal(refit.circuit.weights[2], start.weights[2])
