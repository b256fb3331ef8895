"""The classical constructions against their theorems, over several decades."""

import numpy as np
import pytest

from relucli.compiler.layout.folds import sawtooth
from relucli.compiler.papers import textbook_network as textbook
from relucli.compiler.papers.adaptive_network import NODES_PER_CELL, Cache, best_cache
from relucli.compiler.papers.tape import Tape
from relucli.core.expression.node import const


@pytest.mark.parametrize("n", [1, 2, 7, 30])
def test_the_sawtooth_is_exact(n):
    x = np.random.default_rng(n).integers(0, 2**40, 1000, endpoint=True)
    phase = (x << n) % 2**41 if n < 20 else (x % 2 ** (41 - n)) << n
    network = sawtooth(n)
    assert np.array_equal(
        network(x[:, None] / 2**40)[:, 0], np.minimum(phase, 2**41 - phase) / 2**40
    )
    assert (network.width, network.depth) == (2, n)


def test_only_the_three_neuron_hat_holds_past_one():
    outside = np.array([[-5.0], [1.25], [40.0]])
    assert not sawtooth(3, whole_line=True)(outside).any()
    assert sawtooth(1)(outside).any()


@pytest.mark.parametrize("steps", range(1, 17))
def test_the_squarer_errs_by_a_quarter_less_with_each_step(steps):
    tape = Tape(["x"])
    network, *_ = tape.finish(textbook.square(tape, tape.inputs[0], steps, signed=False))
    x = np.linspace(0, 1, 2 ** (steps + 1) + 1)
    error = network(x[:, None])[:, 0] - x**2
    assert not error[::2].any()
    assert np.all(error[1::2] == 4.0 ** -(steps + 1))
    assert (network.depth, network.max_weight) == (steps, 1)
    assert network.width <= 3


@pytest.mark.parametrize("steps", [1, 3, 6])
def test_the_product_errs_by_eta_and_not_twice_that(steps):
    tape = Tape(["x", "y"])
    network, *_ = tape.finish(textbook.product(tape, *tape.inputs, steps))
    grid = np.linspace(-1, 1, 2 ** (steps + 2) + 1)
    rows = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    values = network(rows)[:, 0]
    assert np.abs(values - rows.prod(axis=1)).max() == 4.0 ** -(steps + 1)
    assert np.abs(values).max() == 1
    assert (network.width, network.depth, network.max_weight) == (5, steps + 1, 1)


@pytest.mark.parametrize("seed", range(12))
def test_polynomials_meet_their_bound(seed):
    rng = np.random.default_rng(seed)
    degree, steps = int(rng.integers(2, 9)), int(rng.integers(2, 10))
    c = rng.normal(size=degree + 1) * np.r_[rng.integers(0, 2, degree), 1]
    tape = Tape(["x"])
    value = textbook.running_products(tape, tape.inputs * degree, [*map(const, c)], steps)
    network, *_ = tape.finish(value)
    x = rng.uniform(-1, 1, 4000)
    error = np.abs(network(x[:, None])[:, 0] - np.polyval(c[::-1], x)).max()
    assert error <= 4.0 ** -(steps + 1) * (np.arange(degree) @ np.abs(c[1:])) + 1e-13
    assert network.width <= 7
    assert network.depth == (degree - 1) * (steps + 1)


def zigzag(teeth, seed=0):
    """A random function whose slope is ±1: the hardest kind for the adaptive network."""
    heights = np.r_[0, np.cumsum(np.random.default_rng(seed).choice([-1, 1], teeth))] / teeth
    return lambda x: np.interp(x, np.linspace(0, 1, teeth + 1), heights)


@pytest.mark.parametrize("eps", [1e-1, 1e-2, 1e-3, 1e-4])
def test_the_adaptive_count_is_that_of_the_network(eps):
    f = zigzag(round(1.5 / eps))
    cache = best_cache(f, eps)
    network = cache.network()
    assert cache.params == network.params <= cache.params_bound
    assert cache.widths == tuple(layer.size for layer in network.hidden)
    x = np.random.default_rng(1).random(500)
    assert np.abs(network(x[:, None])[:, 0] - f(x)).max() <= eps


def test_the_adaptive_error_bound_is_attained():
    # Between nodes f peaks by half a step, and at the nodes it is just short of being rounded up.
    m, cells = 8, 5
    step = 1 / (m * cells)
    knots = step * np.array([0, 2, 2.5, 3, 5, m * cells])
    heights = step * np.array([0, 0.999, 1.499, 0.999, 0, 0])
    cache = Cache.of(np.interp(np.linspace(0, 1, m * cells + 1), knots, heights), m)
    error = np.abs(cache.network()(knots[:, None])[:, 0] - heights).max()
    assert 1.49 * step < error <= 1.5 * step


def test_adaptive_parameters_grow_more_slowly_than_one_over_eps():
    tolerances = np.array([1e-2, 1e-3, 1e-4, 1e-5])
    counts = np.array([best_cache(zigzag(round(1.5 / eps)), eps).params for eps in tolerances])
    for eps, count in zip(tolerances, counts, strict=True):
        cells = {m: np.ceil(1.5 / (m * eps)) for m in NODES_PER_CELL}
        assert count <= min(
            9 * t + min(t, 3**m) * (2 * m + 6) + 2 * m + 5 for m, t in cells.items()
        )
    assert np.all(np.diff(counts * tolerances) < 0)
    scaled = counts * tolerances * np.log(1 / tolerances)  # the theorem: this is bounded
    assert scaled.max() < 1.5 * scaled.min()
