"""Other people's graphs: what is proved about them must hold in onnxruntime, at any batch size."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import relucli
from relucli.core.arithmetic.balls import ball_at
from relucli.core.claim.parse import make_domain
from relucli.core.fused import fusing_gap
from relucli.errors import BadInput
from relucli.formats.onnx.foreign.operators import OPERATORS
from relucli.formats.onnx.read import read_file
from relucli.guess.floats import evaluate
from relucli.kernel import neuron_ranges
from relucli.kernel.rounding import step_error
from tests.formats.graphs import Builder
from tests.networks import exact_run, onnx_run

END = 2**63 - 1


def rows_in(g):
    return g.Gather(g.Shape(g.x), 0)


def by_rows(g, *sizes):
    return g.Concat(g.Unsqueeze(rows_in(g), [0]), list(sizes), axis=0)


TREATS_ROWS_DIFFERENTLY = {
    "size as a factor": lambda g: g.Mul(g.x, g.Cast(g.Div(rows_in(g), 5000), to=g.element)),
    "size as an exponent": lambda g: g.Pow(g.x, g.Add(g.Div(rows_in(g), 5000), 1)),
    "size as an index": lambda g: g.Gather(g.x, g.Div(rows_in(g), 5000), axis=1),
    "size as an end": lambda g: g.Slice(g.x, [0], g.Shape(g.x, end=1), [1]),
    "the first rows": lambda g: g.Slice(g.x, [0], [5000], [0]),
    "the last rows": lambda g: g.Slice(g.x, [-5000], [END], [0]),
    "rows reversed": lambda g: g.Slice(g.x, [-1], [-END], [0], [-1]),
    "two rows gathered": lambda g: g.Gather(g.x, [0, 1]),
    "rows split": lambda g: g.Concat(*g.Split(g.x, num_outputs=2, outputs=2), axis=0),
    "rows doubled": lambda g: g.Concat(g.x, g.x, axis=0),
    "reshaped for two rows": lambda g: g.Reshape(g.x, [2, -1]),
    "columns as rows": lambda g: g.Reshape(g.Transpose(g.x), by_rows(g, 2)),
    "a weight for each row": lambda g: g.Mul(g.x, np.ones((2, 1))),
    "rows against columns": lambda g: g.Add(g.x, g.Gather(g.x, 0, axis=1)),
    "a mean of the rows": lambda g: g.Sub(g.x, g.ReduceMean(g.x, [0])),
    "a softmax of the rows": lambda g: g.Softmax(g.x, axis=0),
    "summed over rows": lambda g: g.MatMul(np.ones((2, 2)), g.x),
    "one row squeezed away": lambda g: g.Gather(g.Squeeze(g.x), [0], axis=0),
}


@pytest.mark.parametrize("name", TREATS_ROWS_DIFFERENTLY)
def test_a_graph_that_depends_on_the_batch_is_refused(name):
    g = Builder()
    with pytest.raises(BadInput, match="batch"):
        read_file(g.file(TREATS_ROWS_DIFFERENTLY[name](g)))


def test_a_single_row_must_be_treated_like_the_others():
    g = Builder(("N", 2, 2))  # Squeeze drops a batch of one, and axis 1 is then the last
    with pytest.raises(BadInput, match="batch of one row"):
        read_file(g.file(g.Gather(g.Squeeze(g.x), 1, axis=1)))


def test_an_integer_power_is_refused():
    g = Builder()
    with pytest.raises(BadInput, match="integer"):
        read_file(g.file(g.Cast(g.Pow(2, g.Relu(g.Sub(g.x, 2000.0))), to=g.element)))


def test_underflow_while_fusing_is_refused():
    g = Builder(("N", 1), "float64")
    hat = g.Relu(g.Gemm(g.x, [[1.0, 1, 1]], [-0.5, -0.5 - 2**-20, -0.5 - 2**-19]))
    spike = g.Relu(g.MatMul(hat, 2.0**20 * 1e300 * np.array([[1.0], [-2], [1]])))
    data = g.file(g.Mul(g.Mul(g.Mul(spike, 1e-200), 1e-200), 1e100))
    assert onnx_run(data, np.array([[0.5 + 2**-20]])) == pytest.approx(1)
    with pytest.raises(BadInput, match="underflow"):
        relucli.verify(data, against="0", domain="0:1", eps=0.01)


@pytest.mark.parametrize("use", ["none", "its shape", "cut off"])
def test_a_cast_that_no_output_reads_costs_no_precision(use):
    g = Builder(("N", 1), "float64")
    coarse = g.Cast(g.x, to=TensorProto.FLOAT)
    x = g.Reshape(g.x, g.Shape(coarse)) if use == "its shape" else g.x
    if use == "cut off":
        x = g.Gather(g.Concat(x, g.Cast(coarse, to=g.element), axis=1), [0], axis=1)
    data = g.file(g.MatMul(g.Relu(g.MatMul(x, [[1.0, -1]])), [[1.0], [1]]))
    assert relucli.verify(data, against="abs(x)", domain="-1:1", eps=1e-12)["status"] == "proved"


def test_the_root_in_batch_normalization_is_exact():
    g = Builder(("N", 1), "float64")
    data = g.file(g.BatchNormalization(g.x, [1.0], [0.0], [0.0], [1.5], epsilon=0.5))
    [read] = read_file(data).graph.expressions(["x"])
    assert abs(ball_at(read * read - 0.5, {"x": 1.0})) < 1e-25


def test_fused_weights_stay_in_float64_and_the_gap_is_stated():
    g, mean, spread = Builder(("N", 1)), 2451545.0, float(np.float32(0.7))
    data = g.file(g.Relu(g.Div(g.Sub(g.x, mean), spread)))
    model, box = read_file(data).exact_model(), make_domain(f"{mean - 2}:{mean + 2}", ["x"])
    ranges = neuron_ranges(model, box)
    [gap] = fusing_gap(model.network, box.outer, ranges.high)
    assert abs(exact_run(model.network, [mean + 2])[-1][0] - 2 / Fraction(spread)) <= gap < 1e-7
    assert ranges.high[0][0] == pytest.approx(2 / spread, abs=1e-6)


def test_composing_a_fused_model_keeps_its_function():
    g, mean = Builder(("N", 1)), 2451545.0
    inner = g.file(g.Relu(g.Div(g.Sub(g.x, mean), 0.7)))
    outer = relucli.build("2*x", domain="0:3")
    result, rows = relucli.compose(inner, outer, domain=f"{mean}:{mean + 2}"), [[mean + 1]]
    assert relucli.eval(result.data, rows) == pytest.approx(2 / 0.7, abs=1e-6)


def test_the_reading_is_checked_on_the_domain(monkeypatch):
    g = Builder(("N", 1))
    data = g.file(g.Min(g.x, 2000.0))
    monkeypatch.setitem(OPERATORS, "Min", OPERATORS["Identity"])
    assert relucli.verify(data, against="x", domain="0:1", eps=0.1)["status"] == "proved"
    with pytest.raises(BadInput, match="differently from onnxruntime"):
        relucli.verify(data, against="x", domain="3000:4000", eps=0.1)
    with pytest.raises(BadInput, match="differently from onnxruntime"):
        relucli.convert(data, domain="3000:4000")


def with_rows(g, value, *sizes):
    return g.Reshape(value, by_rows(g, *sizes))


# Each maps [N, 4] to [N, 4], for a batch of any length.
AFFINE_OR_RELU = [
    lambda g, v: g.dense(v, 4, 4),
    lambda g, v: g.Relu(g.dense(v, 4, 4)),
    lambda g, v: g.Add(v, g.Relu(g.MatMul(v, g.normal(4, 4)))),
    lambda g, v: g.Div(g.Sub(v, 100 * g.normal(4)), 50 + g.normal(4)),
    lambda g, v: g.Gemm(v, g.normal(4, 4), g.normal(4), alpha=0.3, beta=-1.7),
    lambda g, v: g.BatchNormalization(v, *g.normal(3, 4), 0.1 + g.normal(4) ** 2),
    lambda g, v: g.Transpose(g.MatMul(g.normal(4, 4), g.Transpose(v))),
    lambda g, v: g.Reshape(g.MatMul(g.Reshape(v, [-1, 2]), g.normal(2, 2)), [-1, 4]),
    lambda g, v: g.Flatten(g.Transpose(with_rows(g, v, 2, 2), perm=[0, 2, 1])),
    lambda g, v: g.Reshape(g.Reshape(v, g.Mul(by_rows(g, 1), [4, 1])), by_rows(g, -1)),
    lambda g, v: g.Gather(g.Unsqueeze(g.Gather(v, [3, 0, 0, 2], axis=1), [0]), 0),
    lambda g, v: g.Concat(*g.Split(v, [1, 3], axis=-1, outputs=2)[::-1], axis=1),
    lambda g, v: g.Slice(v, [0, -1], [END, -END], [0, 1], [1, -1]),
    lambda g, v: g.Sub(v, g.ReduceMean(v, [1])),
    lambda g, v: g.Flatten(g.ReduceSum(g.Mul(g.Unsqueeze(v, [1]), g.normal(3, 4)), [1])),
    lambda g, v: g.Cast(g.Cast(v, to=TensorProto.FLOAT), to=g.element),
]
LAST_STEPS = [
    lambda g, v: v,
    lambda g, v: g.Reshape(v, [-1, 1]),
    lambda g, v: g.Reshape(v, [1, -1]),
    lambda g, v: g.Squeeze(g.Unsqueeze(v, [2])),
]


def random_graph(seed, steps):
    g = Builder(("N", 1 + seed % 2), ("float32", "float64")[seed // 2 % 2])
    g.random = np.random.default_rng(seed)
    value = g.dense(g.x, 1 + seed % 2, 4)
    for index in g.random.integers(len(steps), size=4):
        value = steps[index](g, value)
    return g.file(LAST_STEPS[seed // 4 % 4](g, value)), 1 + seed % 2


def runs_in_batches(data, inputs):
    """Rows of [−1, 1], and onnxruntime's outputs for them."""
    for count in (1, 2, 6000):
        rows = np.random.default_rng(count).uniform(-1, 1, (count, inputs))
        rows = rows.astype("float32").astype(float)
        yield rows, onnx_run(data, rows).reshape(count, -1)


@pytest.mark.parametrize("seed", range(32))
def test_proved_bounds_on_random_graphs_hold_at_every_batch_size(seed):
    data, inputs = random_graph(seed, AFFINE_OR_RELU)
    network = read_file(data).model().network
    for rows, theirs in runs_in_batches(data, inputs):
        values, error = rows, np.zeros_like(rows)
        for index, layer in enumerate(network.layers):
            values = np.maximum(values, 0) if index else values
            own = step_error(layer, values - error, values + error, network.dtype)
            values, error = layer(values), error @ np.abs(layer.weight.T) + own
        assert (np.abs(values - theirs) <= error).all()
        assert error.max() < 1e-2 * (1 + np.abs(theirs).max())


@pytest.mark.parametrize("seed", (0, 2, 4, 8, 10, 12, 14, 16, 18, 22))  # of one input
def test_verdicts_on_random_graphs_agree_with_onnxruntime(seed):
    data, inputs = random_graph(100 + seed, AFFINE_OR_RELU)
    largest = max(np.abs(theirs).max() for _, theirs in runs_in_batches(data, inputs))
    for share, status in ((0.98, "refuted"), (1.1, "proved")):
        report = relucli.verify(data, against=["0"] * 4, domain="-1:1", eps=share * float(largest))
        assert report["status"] == status


CURVED = [
    lambda g, v: g.Softmax(v),
    lambda g, v: g.LogSoftmax(v, axis=1),
    lambda g, v: g.Flatten(g.Softmax(with_rows(g, v, 2, 2), axis=1)),
    lambda g, v: g.LayerNormalization(v, g.normal(4), g.normal(4), epsilon=0.1),
    lambda g, v: g.Mul(v, g.Tanh(g.ReduceSum(v, [-1]))),
    lambda g, v: g.Mul(v, g.Exp(g.MatMul(g.normal(2) / 2, g.normal(2, 4)))),
]


@pytest.mark.parametrize("seed", range(16))
def test_the_exact_function_of_random_graphs_is_that_of_onnxruntime(seed):
    data, inputs = random_graph(seed, AFFINE_OR_RELU + 3 * CURVED)
    file, names = read_file(data), ["a", "b"][:inputs]
    for rows, theirs in runs_in_batches(data, inputs):
        ours = evaluate(file.graph.expressions(names), dict(zip(names, rows.T, strict=True)))
        assert np.abs(np.transpose(ours) - theirs).max() < 1e-4 * (1 + np.abs(theirs).max())
        assert np.allclose(file.run(rows), theirs, rtol=1e-4, atol=1e-4)


def test_constants_that_runtimes_round_differently_are_not_taken_as_weights():
    g = Builder(("N", 1))
    data = g.file(g.Mul(g.x, g.Exp(1.0)))
    with pytest.raises(BadInput, match="Exp of constants"):
        relucli.verify(data, against="e*x", domain="0:1", eps=0.1)
    assert relucli.convert(data, domain="0:1").report["neurons"] == 0


def half(g, value):
    return g.Constant(value=numpy_helper.from_array(np.array(value, np.float16)))


# A runtime may flush the subnormals, and onnxruntime does not round the last product.
RUNTIMES_DIFFER = {
    "a subnormal factor": lambda g: g.Mul(g.x, g.Mul(g.Mul(2.0**-64, 2.0**-64), 2.0**127)),
    "a subnormal that is widened": lambda g: g.Mul(
        g.x, g.Cast(g.Cast(g.Cast(2.0**-130, to=TensorProto.DOUBLE), to=TensorProto.BOOL), to=1)
    ),
    "a subnormal divisor": lambda g: g.Div(g.Mul(g.x, 2.0**-126), 2.0**-127),
    "a subnormal variance": lambda g: g.BatchNormalization(
        g.x, [2.0**-62], [0.0], [0.0], [2.0**-127], epsilon=2.0**-125
    ),
    "a product in float16": lambda g: g.Mul(
        g.x, g.Cast(g.Mul(half(g, 1.001), half(g, 1.001)), to=TensorProto.FLOAT)
    ),
}


@pytest.mark.parametrize("name", RUNTIMES_DIFFER)
def test_a_weight_that_depends_on_the_runtime_is_not_proved(name):
    g = Builder(("N", 1))
    with pytest.raises(BadInput, match=r"of constants|subnormal|outside the range"):
        relucli.verify(g.file(RUNTIMES_DIFFER[name](g)), against="x", domain="0:1", eps=10)


def test_subnormal_and_float16_weights_that_all_runtimes_agree_on_are_read():
    g = Builder(("N", 2))
    masked = g.Mul(g.x, g.Mul([1e-42, 1.0], g.Cast(half(g, [1, 1]), to=TensorProto.FLOAT)))
    data = g.file(g.BatchNormalization(masked, [1.0] * 2, [0.0] * 2, [0.0] * 2, [6e-45, 1.0]))
    assert relucli.verify(data, against=["0", "x2"], domain="0:1", eps=1e-4)["status"] == "proved"


def test_the_mean_from_a_layer_normalization_in_float64_is_a_float32():
    g = Builder(("N", 2), "float64")
    mean = g.Cast(g.LayerNormalization(g.x, np.ones(2), outputs=2)[1], to=TensorProto.DOUBLE)
    data = g.file(g.Relu(g.Sub(mean, 2000.999)))
    report = relucli.verify(data, against="relu((x1+x2)/2 - 2000.999)", domain="2000:2001", eps=1)
    [[output]] = onnx_run(data, np.full((1, 2), 2000.9995))
    assert 1e-6 < abs(output - 0.0005) <= report["error_bound"]
