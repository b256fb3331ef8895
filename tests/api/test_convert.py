"""Converted models against their originals, both run in onnxruntime."""

import numpy as np
import pytest

import relucli
from relucli.formats.onnx.read import read_file
from relucli.guess.floats import evaluate
from tests.formats.graphs import Builder
from tests.networks import onnx_run

ACTIVATIONS = {
    "tanh": lambda g, z: g.Tanh(z),
    "gelu by erf": lambda g, z: g.Mul(g.Mul(z, g.Add(g.Erf(g.Div(z, 2**0.5)), 1.0)), 0.5),
    "silu": lambda g, z: g.Mul(z, g.Sigmoid(z)),
    "softplus, cut": lambda g, z: g.Where(g.Greater(z, 20.0), z, g.Softplus(z)),
    "elu": lambda g, z: g.Elu(z, alpha=0.5),
    "leaky, clipped": lambda g, z: g.Clip(g.LeakyRelu(z, alpha=0.1), -0.1, 1.0),
    "sin, abs": lambda g, z: g.Abs(g.Sin(z)),
    "log, sqrt, pow": lambda g, z: g.Log(g.Sqrt(g.Add(g.Pow(z, 2.0), 1.0))),
}


def distance(original, result):
    rows = result.model.claim.domain.sample(2000, seed=3).astype("float32")
    return np.abs(onnx_run(result.data, rows) - onnx_run(original, rows)).max()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_neuron_is_one_block(name):
    g, active = Builder(), ACTIVATIONS[name]
    original = g.file(g.dense(active(g, g.dense(active(g, g.dense(g.x, 2, 2)), 2, 2)), 2, 1))
    # On a smaller domain one clipped neuron never bends, and needs no block.
    result = relucli.convert(original, domain="-2:2", eps=0.05)
    assert result.report["blocks"] == 4
    assert distance(original, result) <= result.report["error_bound"] + 1e-5
    assert relucli.verify(result.data)["status"] == "proved"


def test_products_and_quotients_of_values():
    g = Builder()
    a, b = (g.dense(g.x, 2, 1) for _ in range(2))
    original = g.file(g.Div(g.Mul(a, g.Cos(b)), g.Add(g.Exp(a), 1.0)))
    assert distance(original, relucli.convert(original, domain="-1:1", eps=0.05)) <= 0.05


def test_a_sample_verifies_without_the_original(cli, samples):
    model = samples / "models" / "pendulum_dynamo_op20.onnx"
    domain = ("--domain", "theta=-pi:pi", "--domain", "omega=-8:8")
    report = cli("convert", model, *domain, "--eps", "1e-2", "-o", "relu.onnx", "--json").report
    assert 1e-3 < report["observed_against_original"] <= report["error_bound"] + 1e-5
    assert cli("verify", "relu.onnx", "--json").report["status"] == "proved"


def test_a_domain_is_required(cli, samples):
    refused = cli("convert", samples / "models" / "tanh_legacy_op17.onnx", "-o", "relu.onnx")
    assert refused.exit_code == 2 and "--domain" in refused.stderr


def test_an_operation_outside_its_domain_is_named():
    g = Builder()
    with pytest.raises(relucli.BadInput, match="log"):
        relucli.convert(g.file(g.Log(g.dense(g.x, 2, 2))), domain="-9:9")


def test_a_wide_layer_is_evaluated_as_onnxruntime_does():
    g = Builder()
    original = g.file(g.dense(g.Tanh(g.dense(g.Tanh(g.dense(g.x, 2, 12)), 12, 9)), 9, 2))
    rows = np.random.default_rng(0).uniform(-1, 1, (50, 2)).astype("float32")
    targets = read_file(original).graph.expressions(("a", "b"))
    values = evaluate(targets, {"a": rows[:, 0], "b": rows[:, 1]})
    assert np.transpose(values) == pytest.approx(onnx_run(original, rows), abs=1e-5)
