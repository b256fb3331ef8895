"""Each rule of the calculus, on random networks: the right function, within its width and depth."""

from itertools import pairwise

import numpy as np
import pytest

from relucli.compiler.layout.carry import carrier
from relucli.compiler.layout.rules import NetworkTerm, add, compose, pack
from relucli.compiler.layout.weights import (
    amplifiers,
    difference_amplifiers,
    on_each_output,
    shrink,
)
from relucli.core.network import Layer, Network

SEEDS = range(40)


def random_network(rng, inputs, outputs, least_depth=0, spread=0):
    sizes = [inputs, *rng.integers(1, 6, rng.integers(least_depth, 5)), outputs]

    def numbers(*shape):
        return rng.normal(size=shape) * 10 ** rng.uniform(-spread, spread, shape)

    return Network(tuple(Layer(numbers(n, k), numbers(n)) for k, n in pairwise(sizes)))


def random_case(seed):
    """(rng, a box, points in it, its corners among them)."""
    rng = np.random.default_rng(seed)
    lo = rng.uniform(-5, 5, rng.integers(1, 4))
    box = np.array([lo, lo + rng.uniform(0.1, 4, len(lo))])
    return rng, box, np.vstack([rng.uniform(*box, (300, len(lo))), box])


def term(network, rows, first=0):
    values = network(rows)
    return NetworkTerm(network, slice(first, first + network.outputs), values.min(0), values.max(0))


def random_terms(rng, rows):
    outputs = int(rng.integers(1, 4))
    networks = [random_network(rng, rows.shape[1], outputs) for _ in range(rng.integers(1, 8))]
    return networks, [term(each, rows) for each in networks]


@pytest.mark.parametrize("seed", SEEDS)
def test_composition_adds_depths_at_the_larger_width(seed):
    rng, _, rows = random_case(seed)
    inner = random_network(rng, rows.shape[1], int(rng.integers(1, 9)))
    outer = random_network(rng, inner.outputs, 2)
    both = compose(inner, outer)
    np.testing.assert_allclose(both(rows), outer(inner(rows)), atol=1e-9)
    assert (both.width, both.depth) == (max(inner.width, outer.width), inner.depth + outer.depth)


@pytest.mark.parametrize("seed", SEEDS)
def test_stacked_sum_adds_widths(seed):
    rng, box, rows = random_case(seed)
    networks, terms = random_terms(rng, rows)
    total, _ = add(terms, [range(len(terms))], box)
    np.testing.assert_allclose(total(rows), sum(each(rows) for each in networks), atol=1e-9)
    assert total.width <= sum(each.width or each.outputs for each in networks)
    assert total.depth == max(each.depth for each in networks)


@pytest.mark.parametrize("seed", SEEDS)
def test_chained_sum_has_width_w_plus_d_plus_m(seed):
    rng, box, rows = random_case(seed)
    networks, terms = random_terms(rng, rows)
    total, _ = add(terms, [[k] for k in range(len(terms))], box)
    np.testing.assert_allclose(total(rows), sum(each(rows) for each in networks), atol=1e-9)
    assert total.width <= max(each.width for each in networks) + total.inputs + total.outputs
    assert total.depth == sum(each.depth for each in networks)


@pytest.mark.parametrize("seed", SEEDS)
def test_grouped_sum_stays_under_its_cap(seed):
    rng, box, rows = random_case(seed)
    networks, terms = random_terms(rng, rows)
    room = int(rng.integers(5, 12))
    groups = pack([each.width for each in networks], [each.depth for each in networks], room)
    total, places = add(terms, groups, box)
    np.testing.assert_allclose(total(rows), sum(each(rows) for each in networks), atol=1e-9)
    assert total.width <= room + total.inputs + total.outputs
    assert total.depth == sum(max(networks[k].depth for k in group) for group in groups)
    for network, place in zip(networks, places, strict=True):
        for own, (layer, start) in zip(network.hidden[1:], place[1:], strict=True):
            assert list(total.layers[layer].bias[start : start + own.size]) == list(own.bias)


@pytest.mark.parametrize("seed", SEEDS)
def test_stacked_outputs_keep_their_order(seed):
    rng, box, rows = random_case(seed)
    networks = [random_network(rng, rows.shape[1], int(n), 1) for n in rng.integers(1, 4, 3)]
    firsts = np.cumsum([0, *(each.outputs for each in networks)])
    terms = [term(each, rows, first) for each, first in zip(networks, firsts, strict=False)]
    both, _ = add(terms, [range(3)], box)
    np.testing.assert_allclose(both(rows), np.hstack([each(rows) for each in networks]), atol=1e-9)
    assert both.width <= sum(each.width for each in networks)
    assert both.depth == max(each.depth for each in networks)


@pytest.mark.parametrize(("low", "high"), [(-3, 5), (1e6, 1e6), (0, 0), (-2e-9, -1e-9)])
def test_a_carried_value_is_clear_of_zero_and_near_one(low, high):
    scale, shift = carrier(np.array([low], float), np.array([high], float))
    assert 1 / 40 < (scale * low + shift).item() <= (scale * high + shift).item() <= 17 / 16


@pytest.mark.parametrize("bound", [1, 1.5, 2, 10, 1000])
@pytest.mark.parametrize("seed", range(10))
def test_bounded_weights_compute_the_same_function(seed, bound):
    rng, _, rows = random_case(seed)
    network = random_network(rng, rows.shape[1], 2, spread=3)
    small, _, lost = shrink(network, bound)
    assert small.max_weight <= bound
    assert np.array_equal(small(rows) * 2.0**lost, network(rows))
    by_layers = sum(np.log2(max(1, Network((each,)).max_weight)) for each in network.layers)
    assert lost <= by_layers + len(network.layers)


@pytest.mark.parametrize("bound", [1, 1.5, 2, 10, 1000])
@pytest.mark.parametrize("bits", [0, 1, 2, 7, 30])
def test_amplifiers_are_exact_and_bounded(bits, bound):
    pairs = np.array([[3.0, 0.0], [0.25, 7.0]])
    for amplifier in amplifiers(bits, bound):
        assert amplifier.max_weight <= bound
        assert np.array_equal(on_each_output(amplifier, 2)(pairs), 2**bits * pairs)
    for amplifier in difference_amplifiers(bits, bound):
        assert amplifier.max_weight <= bound
        assert list(amplifier(pairs)[:, 0]) == [2**bits * 3, 2**bits * -6.75]
        assert amplifier.depth <= bits + 2
