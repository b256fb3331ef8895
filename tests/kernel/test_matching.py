"""Networks against targets that are ReLU networks too."""

from fractions import Fraction

import numpy as np
import pytest

import relucli
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.read import read_file
from relucli.formats.onnx.write import serialize
from relucli.kernel.matching import prove_by_matching
from tests.formats.graphs import Builder
from tests.formats.test_foreign_soundness import AFFINE_OR_RELU, random_graph
from tests.networks import exact_run, onnx_run, random_network, shuffled_run

NAMES = ["x1", "x2", "x3"]


def file_of(*sizes):
    return serialize(Model(random_network(np.random.default_rng(0), sizes, "float32")))


def disguised(rng, network, damage):
    """Its neurons shuffled, and each weight changed by about this share of itself."""
    layers, order = [], np.arange(network.inputs)
    for depth, layer in enumerate(network.layers):
        rows = rng.permutation(layer.size) if depth < network.depth else np.arange(layer.size)
        parts = layer.weight[rows][:, order], layer.bias[rows]
        layers.append(Layer(*(each * (1 + damage * rng.normal(size=each.shape)) for each in parts)))
        order = rows
    return Network(tuple(layers), network.dtype)


@pytest.mark.parametrize("seed", range(40))
def test_the_bounds_hold_however_the_copy_is_damaged(seed):
    rng = np.random.default_rng(seed)
    dtype, damage = ("float32", "float64")[seed % 2], (0, 1e-12, 1e-6, 1e-5, 0.1)[seed % 5]
    original = random_network(rng, (3, 6, 5, 2), dtype, scale=10.0 ** rng.integers(-2, 3))
    targets = read_file(serialize(Model(original))).graph.expressions(NAMES)
    claim = make_claim(targets, make_domain(("-1:1", "2:2.5")[seed // 20], NAMES), "1e20")
    network = disguised(rng, original, damage)
    errors = prove_by_matching(network, claim).errors
    lo, hi = claim.domain.inner
    for row in [*claim.domain.sample(12, seed=seed), *np.where(rng.random((8, 3)) < 0.5, lo, hi)]:
        truth = exact_run(original, row)[-1]
        for run in exact_run(network, row)[-1], shuffled_run(rng, network, row):
            for value, true, error in zip(run, truth, errors, strict=True):
                assert Fraction(error.low) <= value - true <= Fraction(error.high)
    if not damage:
        assert all(error.size <= 10 * error.rounding + 1e-9 * abs(true) for error in errors)


@pytest.mark.parametrize(
    ("target", "is_equal"),
    [
        ("relu(x - y)/sqrt(4) + y", True),
        ("relu(y - x)/2 + x/2 + y/2", True),
        ("relu(y - x)/2 + y", False),
        ("relu(x - y)/2 + relu(y)", False),
        ("relu(x - y)/2 + y + relu(1000*(x - 0.99))", False),
        ("relu(x - y)/2 + y + relu(x - 1)", True),
    ],
)
def test_spellings_of_one_function(target, is_equal):
    first = Layer(np.array([[1.0, -1], [0, 1], [0, -1]]), np.zeros(3))
    network = Network((first, Layer(np.array([[0.5, 1, -1]]), np.zeros(1))))
    verdict = prove_by_matching(
        network, make_claim([parse(target)], make_domain("-1:1", "xy"), 1e-9)
    )
    assert bool(verdict and verdict.proved) == is_equal


def test_a_model_verifies_against_itself_and_a_damaged_one_does_not():
    data = file_of(4, 25, 25, 1)
    assert relucli.verify(data, against=data, domain="-1:1", eps=1e-3)["status"] == "proved"
    assert relucli.verify(data, against=data, domain="-1:1")["error_bound"] < 1e-3
    damaged = serialize(Model(disguised(np.random.default_rng(0), read_file(data).plain, 0.5)))
    assert relucli.verify(damaged, against=data, domain="-1:1", eps=1e-3)["status"] == "refuted"


@pytest.mark.parametrize("seed", range(1, 16, 2))  # of two inputs
def test_a_fused_model_verifies_against_itself(seed):
    data, _ = random_graph(seed, AFFINE_OR_RELU[:3] + AFFINE_OR_RELU)
    assert relucli.verify(data, against=data, domain="-1:1", eps=0.03)["status"] == "proved"


@pytest.mark.parametrize("options", [{}, {"side": "above"}, {"clamp": True}, {"domain": "0.9:1"}])
def test_a_large_relu_model_is_copied(options):
    g = Builder(("N", 3))
    value = g.Relu(g.dense(g.Div(g.Sub(g.x, 0.3), 7.0), 3, 40))
    value = g.BatchNormalization(g.dense(value, 40, 40), *g.normal(3, 40), 30 + g.normal(40))
    data = g.file(g.Add(g.dense(g.Relu(value), 40, 3), g.x))
    result = relucli.convert(data, **{"domain": "-1:1", "eps": 1e-2} | options)
    rows = result.model.claim.domain.sample(2000, seed=3).astype("float32")
    assert np.abs(onnx_run(result.data, rows) - onnx_run(data, rows)).max() <= 1e-2
    assert result.report["method"] == "copy" and result.report["depth"] == 2 + 2 * (
        "clamp" in options
    )
    assert relucli.verify(result.data)["status"] == "proved"


def test_a_copy_can_be_stacked_with_a_curved_network():
    copy = relucli.convert(file_of(2, 34, 34, 1), domain="-1:1")
    both = relucli.stack(copy, relucli.build("x1*x2", eps=0.01, effort="quick"))
    assert (copy.report["method"], both.report["status"]) == ("copy", "proved")
    assert both.report["error_bound"] < 0.011


def test_a_large_model_of_one_input_is_copied_too():
    result = relucli.convert(file_of(1, 70, 70, 70, 1), domain="-1:1")
    assert (result.report["method"], relucli.verify(result.data)["status"]) == ("copy", "proved")
