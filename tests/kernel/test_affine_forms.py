"""Bounds by affine forms, against exact rational runs and float runs in shuffled orders."""

from fractions import Fraction

import numpy as np
import pytest

from relucli.core.network import Layer, Network, Tapped
from relucli.guess.break_points import break_points
from relucli.kernel import forms
from relucli.kernel.one_input import trace as tracing
from relucli.kernel.one_input.trace import trace
from relucli.kernel.rounding import step_error
from tests.networks import exact_run, random_network, shuffled_run

DTYPES = ["float32", "float64"]


def polyline_at(traced, x):
    """The cell of x, and the reference's first output there, exactly."""
    cell = min(np.searchsorted(traced.x, x, "right"), len(traced.x) - 1) - 1
    x0, x1, y0, y1 = map(Fraction, [*traced.x[cell : cell + 2], *traced.y[cell : cell + 2, 0]])
    return cell, y0 + (y1 - y0) * (Fraction(x) - x0) / (x1 - x0)


def assert_traced(rng, network, traced, points):
    for x in points:
        cell, reference = polyline_at(traced, x)
        exact = exact_run(network, [x])
        for value in (exact[-1][0], shuffled_run(rng, network, [x])[0]):
            assert abs(value - reference) <= traced.stray[cell, 0]
        for sums, low, high in zip(exact, traced.ranges.low, traced.ranges.high, strict=True):
            assert all(float(a) <= v <= float(b) for a, v, b in zip(low, sums, high, strict=True))


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_step_is_bounded_and_the_bound_is_nearly_reached(dtype):
    rng, closest = np.random.default_rng(0), 0
    for _ in range(300):
        network = random_network(rng, [int(rng.integers(1, 5)), 1], dtype, 10 ** rng.uniform(-3, 3))
        point = rng.normal(size=network.inputs).astype(dtype).astype(float)
        bound = step_error(network.layers[0], point[None], point[None], dtype)[0, 0]
        error = abs(shuffled_run(rng, network, point)[0] - exact_run(network, point)[-1][0])
        assert error <= bound
        closest = max(closest, error / Fraction(bound))
    assert closest > 0.7


def test_overflow_gives_no_bound():
    layer, size = Layer([[3e38, -3e38]], [0.0]), np.full((1, 2), 2.0)
    assert step_error(layer, size, size, "float32")[0, 0] == np.inf


def test_a_flushed_subnormal_is_covered():
    layer, size = Layer([[2.0**100]], [0.0]), np.array([[2.0**-127]])
    assert step_error(layer, size, size, "float32")[0, 0] >= 2.0**-27


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(4))
def test_every_run_stays_near_the_trace(dtype, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, [1, *rng.integers(2, 7, size=seed + 1), 1], dtype, scale=3)
    traced = trace(network, -1.3, 2.1, dtype)
    assert traced.stray.max() < (1e-2 if dtype == "float32" else 1e-10)
    assert_traced(rng, network, traced, [*traced.x, *rng.uniform(-1.3, 2.1, 30)])


def test_wrong_break_points_only_loosen_the_bound(monkeypatch):
    rng = np.random.default_rng(1)
    network = random_network(rng, [1, 6, 6, 1], scale=3)
    monkeypatch.setattr(tracing, "break_points", lambda _, lo, hi: np.linspace(lo, hi, 4))
    traced = trace(network, -1, 1, "float64")
    assert traced.stray.max() > 1e-3
    assert_traced(rng, network, traced, rng.uniform(-1, 1, 100))


def test_break_points_that_miss_the_ends_do_not_hide_an_argument_that_is_off(monkeypatch):
    monkeypatch.setattr(tracing, "break_points", lambda *_: np.array([0.5, np.nan, 7]))
    block = Tapped((Layer([[1.0]], [-1.0]),), (np.ones(1),), 0.0)  # 0 on [0, 1], and 0.1 at 1.1
    assert trace(block, 0, 1, "float64", argument_error=0.1).stray[-1, 0] >= 0.1
    monkeypatch.setattr(tracing, "break_points", lambda *_: np.empty(0))
    assert trace(block, 0, 1, "float64", argument_error=0.1).stray[-1, 0] >= 0.1


def test_small_chunks_and_forgotten_terms_stay_sound(monkeypatch):
    rng = np.random.default_rng(2)
    network = random_network(rng, [1, 8, 8, 8, 1], "float32", scale=3)
    monkeypatch.setattr(tracing, "CHUNK", 64)
    monkeypatch.setattr(forms, "MOST_TERMS", 4)
    assert_traced(rng, network, trace(network, -2, 2, "float32"), rng.uniform(-2, 2, 60))


def test_a_tapped_block_covers_an_argument_that_is_off():
    rng = np.random.default_rng(3)
    hidden = random_network(rng, [1, 5, 4, 1], scale=3).hidden
    block = Tapped(hidden, (rng.normal(size=5), rng.normal(size=4)), 0.3)
    traced = trace(block, -1, 1, "float64", argument_error=0.01, first_noise=np.full(5, 1e-3))
    closest = 0
    for x in rng.uniform(-1, 1, 400):
        first = hidden[0](np.array([x + rng.choice([-0.01, 0.01])]))
        first = np.maximum(first + rng.choice([-1e-3, 1e-3], 5), 0)
        value = 0.3 + block.taps[0] @ first + block.taps[1] @ np.maximum(hidden[1](first), 0)
        cell, reference = polyline_at(traced, x)
        closest = max(closest, abs(value - reference) / traced.stray[cell, 0])
    assert 0.7 < closest <= 1


def test_a_neuron_that_only_touches_zero_is_stable():
    def unstable(bias):
        network = Network((Layer([[0.5]], [bias]), Layer([[1.0]], [0.0]), Layer([[1.0]], [0.0])))
        return trace(network, -1, 1, "float32").ranges.unstable

    assert (unstable(0.5), unstable(0.5 - 2.0**-54)) == (0, 1)


def test_break_points_of_a_sawtooth():
    hidden = [Layer([[1.0], [1.0]], [0, -0.5])] + [Layer([[2.0, -4.0]] * 2, [0, -0.5])] * 11
    assert np.array_equal(break_points(hidden, 0, 1), np.linspace(0, 1, 2**12 + 1))
