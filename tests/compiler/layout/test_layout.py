import numpy as np
import pytest

from relucli.compiler.layout.circuit import Builder, Hinges
from relucli.compiler.layout.layering import lay_out, lay_out_within
from relucli.compiler.layout.polyline import chained_network, polyline_network
from relucli.compiler.layout.realise import realise
from relucli.kernel.one_input.trace import trace

LO, HI = -3.0, 5.0
X = np.linspace(LO, HI, 1001)


def random_circuit(seed, relus=9):
    """A circuit with skip connections, and its values on X computed without it."""
    rng = np.random.default_rng(seed)
    builder = Builder(relus)
    forms, values = [builder.t], [(X - LO) / (HI - LO)]

    def mix():
        weights = rng.normal(size=len(forms)) * (rng.random(len(forms)) < 0.5)
        weights[rng.integers(len(forms))] = 1
        return weights @ np.array(forms), weights @ np.array(values)

    for _ in range(relus):
        form, value = mix()
        level = value.min() + rng.uniform(0.2, 0.8) * np.ptp(value)
        forms.append(builder.relu(form - level * builder.one))
        values.append(np.maximum(value - level, 0))
    weights = rng.normal(size=len(forms))
    return builder.finish(weights @ np.array(forms)), weights @ np.array(values)


def run_tapped(block):
    rows, total = X[:, None], block.offset
    for layer, taps in zip(block.hidden, block.taps, strict=True):
        rows = np.maximum(layer(rows), 0)
        total = total + rows @ taps
    return total


@pytest.mark.parametrize("seed", range(8))
def test_layers_compute_the_circuit(seed):
    circuit, expected = random_circuit(seed)
    whole, block = (realise(lay_out(circuit, tapped), LO, HI) for tapped in (False, True))
    assert np.allclose(whole.network(X[:, None])[:, 0], expected, rtol=0, atol=1e-9)
    assert np.allclose(np.interp(X, whole.x, whole.y), expected, rtol=0, atol=1e-9)
    assert np.allclose(run_tapped(block.tapped), expected, rtol=0, atol=1e-9)
    assert sum(layer.size for layer in block.tapped.hidden) <= whole.network.neurons


@pytest.mark.parametrize("seed", range(8))
def test_carried_neurons_are_proved_on_and_ranges_are_near_one(seed):
    circuit, _ = random_circuit(seed)
    network = realise(lay_out(circuit), LO, HI).network
    ranges = trace(network, LO, HI, "float64").ranges
    assert ranges.unstable == circuit.relus
    tops = np.concatenate(ranges.high[:-1])
    assert tops.min() > 0.7 and tops.max() < 1.5


def test_a_narrow_layout_spreads_the_hinges():
    builder, knots = Builder(20), np.linspace(0, 1, 21)
    circuit = builder.finish(Hinges(builder, builder.t, knots, 7, builder.one).polyline(knots**2))
    network = realise(lay_out(lay_out_within(circuit, 5, tapped=False)), 0, 1).network
    assert network.width == 5
    assert np.allclose(network(knots[:, None])[:, 0], knots**2)


@pytest.mark.parametrize("width", [2, 3, 7])
def test_polyline_networks_are_exact(width):
    rng = np.random.default_rng(width)
    x, y = np.sort(np.r_[LO, rng.uniform(LO, HI, 18), HI]), rng.normal(size=20)
    chain = chained_network(x, y, width)
    assert chain.width == width
    for network in (polyline_network(x, y), chain):
        assert np.allclose(network(X[:, None])[:, 0], np.interp(X, x, y), rtol=0, atol=1e-9)
        assert trace(network, LO, HI, "float64").ranges.unstable == 18
