import math

import numpy as np
import onnx
import pytest
from onnx import helper

import relucli
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import input_names, make_claim, make_domain
from relucli.core.expression.node import call, const, var
from relucli.core.expression.parse import parse
from relucli.core.fused import Fused
from relucli.errors import BadInput
from relucli.formats.onnx import runtime
from relucli.formats.onnx.foreign import operators as onnx_operators
from relucli.formats.onnx.load import written_by_relucli
from relucli.formats.onnx.read import read_file, read_model
from relucli.formats.onnx.write import serialize
from relucli.guess.floats import evaluate
from tests.formats.graphs import SAMPLES, Builder, public_model, reference
from tests.networks import random_network


def points(inputs, lo=-1, hi=1):
    return np.random.default_rng(1).uniform(lo, hi, (40, inputs)).astype("float32").astype(float)


def our_file():
    return serialize(Model(random_network(np.random.default_rng(0), (2, 3, 3, 1), "float32")))


def assert_reads_as_onnxruntime(source, lo=-1, hi=1):
    file = read_file(source)
    rows, names = points(file.graph.inputs, lo, hi), input_names(file.graph.inputs)
    expected = pytest.approx(reference(source, rows), rel=2e-5, abs=2e-5)
    exact = evaluate(file.graph.expressions(names), dict(zip(names, rows.T, strict=True)))
    assert np.transpose(exact) == expected
    assert file.run(rows) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [(2, 3, 3, 1), (2, 1)])
def test_our_files_are_standard_and_read_back_exactly(dtype, sizes):
    network = random_network(np.random.default_rng(0), sizes, dtype)
    claim = make_claim([parse("x*y")], make_domain(None, "xy"), "1e-3")
    data = serialize(Model(network, claim))
    onnx.checker.check_model(data, full_check=True)
    read = read_model(data)
    assert read.claim == claim
    assert serialize(read) == data
    assert runtime.run(data, points(2)) == pytest.approx(network(points(2)), abs=1e-5)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.onnx")), ids=lambda path: path.stem)
def test_samples(path):
    assert_reads_as_onnxruntime(path)


def test_acas_xu():
    path = public_model("acasxu_1_1.onnx")
    network = read_model(path).network
    assert [layer.size for layer in network.hidden] == [50] * 6
    assert network(points(5)) == pytest.approx(reference(path, points(5)), abs=1e-5)
    assert np.array_equal(read_file(path).run(points(5)), reference(path, points(5)))


def test_keras():
    assert_reads_as_onnxruntime(public_model("omlt_keras_sigmoid.onnx"))


# Each spells a map from 2 values to 3.
PLAIN = {
    "transB 0": lambda g, x: g.Gemm(x, g.normal(2, 3), g.normal(1, 3)),
    "no bias": lambda g, x: g.Gemm(x, g.normal(2, 3)),
    "transA": lambda g, x: g.Gemm(g.Transpose(x), g.normal(3, 2), 0.5, transA=1, transB=1),
    "weights first": lambda g, x: g.Transpose(g.Gemm(g.normal(3, 2), x, g.normal(3, 1), transB=1)),
    "MatMul": lambda g, x: g.Add(g.normal(3), g.MatMul(x, g.Transpose(g.normal(3, 2)))),
    "Sub 0": lambda g, x: g.dense(g.Flatten(g.Mul(g.Sub(x, np.zeros(2)), 1.0)), 2, 3),
    "Conv": lambda g, x: g.Flatten(
        g.Conv(g.Reshape(x, [-1, 1, 1, 2]), g.normal(3, 1, 1, 2), g.normal(3))
    ),
    "swapped": lambda g, x: g.dense(
        g.Concat(*g.Split(x, [1, 1], axis=1, outputs=2)[::-1], axis=1), 2, 3
    ),
    "reversed": lambda g, x: g.dense(g.Slice(x, [-1], [-(2**63)], [1], [-1]), 2, 3),
    "gathered": lambda g, x: g.Gather(g.dense(x, 2, 4), [-1, 0, 0], axis=1),
    "view": lambda g, x: g.dense(
        g.Reshape(x, g.Concat(g.Unsqueeze(g.Gather(g.Shape(x), 0), [0]), [-1], axis=0)), 2, 3
    ),
}
FUSED = {
    "alpha": lambda g, x: g.Gemm(x, g.normal(2, 3), g.normal(3), alpha=0.3, beta=-1.7),
    "normalised": lambda g, x: g.dense(g.Div(g.Sub(x, g.normal(2)), [0.3, 7.0]), 2, 3),
    "cancelling": lambda g, x: g.dense(g.Sub(g.Add(x, 1e5), 1e5), 2, 3),
    "two maps": lambda g, x: g.dense(g.dense(x, 2, 5), 5, 3),
    "two biases": lambda g, x: g.Sub(g.normal(3), g.Add(g.dense(x, 2, 3), g.normal(3))),
    "batch norm": lambda g, x: g.BatchNormalization(g.dense(x, 2, 3), *g.normal(3, 3), [1.0, 2, 3]),
    "residual": lambda g, x: g.dense(g.Add(x, g.dense(g.Relu(g.dense(x, 2, 4)), 4, 2)), 2, 3),
    "branches": lambda g, x: g.Concat(g.Relu(g.dense(g.Relu(x), 2, 1)), g.Neg(x), axis=1),
    "underflow": lambda g, x: g.dense(g.Mul(g.Mul(g.Mul(x, 1e-25), 1e-18), 1e38), 2, 3),
    "casts": lambda g, x: g.Cast(
        g.Cast(g.dense(x, 2, 3), to=1 if g.element == 11 else 11), to=g.element
    ),
}


def around(spelling, **options):
    g = Builder(**options)
    hidden = g.Relu(spelling(g, g.x))
    return g.file(spelling(g, g.Relu(g.dense(hidden, 3, 2))))


@pytest.mark.parametrize("batch", ["N", 1, 4])
@pytest.mark.parametrize("name", PLAIN)
def test_plain_spellings(name, batch):
    data = around(PLAIN[name], shape=(batch, 2))
    network = read_model(data).network
    assert [layer.size for layer in network.layers] == [3, 2, 3]
    assert not any(isinstance(layer, Fused) for layer in network.layers)
    assert network(points(2)) == pytest.approx(reference(data, points(2)), abs=1e-5)
    assert_reads_as_onnxruntime(data)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUSED)
def test_the_error_of_fusing_is_covered(name, dtype):
    data = around(FUSED[name], dtype=dtype)
    assert read_file(data).plain is None
    values, error = points(2), np.zeros((40, 2))
    for index, layer in enumerate(read_file(data).model().network.layers):
        values = np.maximum(values, 0) if index else values
        own = 1e-15 * (np.abs(values) @ np.abs(layer.weight.T) + np.abs(layer.bias))
        error = error @ np.abs(layer.weight.T) + layer.extra_error(np.abs(values) + error) + own
        values = layer(values)
    assert (np.abs(values - reference(data, points(2))) <= error).all()
    assert error.max() < 0.05 or (name in ("cancelling", "underflow") and dtype == "float32")


def test_overflow_inside_a_fused_layer_is_unbounded():
    g = Builder()
    [layer] = read_file(g.file(g.Mul(g.Mul(g.x, 1e30), 1e-30))).model().network.layers
    assert np.isfinite(layer.extra_error(np.ones((1, 2)))).all()
    assert np.isinf(layer.extra_error(np.full((1, 2), 1e9))).all()


def test_an_overflow_is_not_hidden_by_a_weight_of_zero():
    g = Builder()
    data = g.file(g.MatMul(g.Mul(g.x, [1.0, 1e30]), [[1.0], [0.0]]))
    [layer], rows = read_file(data).model().network.layers, np.array([[1.0, 1e9]])
    assert np.isnan(reference(data, rows)).all()
    assert np.isinf(layer.extra_error(rows)).all()


def test_settings_are_not_rounded_to_the_dtype():
    g = Builder(("N", 1))
    normalised = g.BatchNormalization(g.x, [1.0], [0.0], [0.0], [1.5], epsilon=0.5)
    data = g.file(normalised, g.LeakyRelu(g.x, alpha=2.0**-60))
    scaled, leaky = read_file(data).graph.expressions(["x"])
    assert evaluate([scaled], {"x": np.ones(1)})[0] == pytest.approx(0.5**0.5, rel=1e-15)
    assert leaky == parse("relu(x) + (x - relu(x))/2^60")


def softplus(g, x, beta, threshold):
    scaled = g.Mul(x, beta)
    return g.Where(g.Greater(scaled, threshold), x, g.Div(g.Softplus(scaled), beta))


ACTIVATIONS = {
    **{
        name: lambda g, x, name=name: getattr(g, name)(x)
        for name in (
            *onnx_operators._SAME_NAME,
            *("Relu", "Abs", "Softsign", "Gelu", "Elu", "LeakyRelu", "Sqrt", "Selu", "Celu"),
            *("HardSigmoid", "HardSwish", "Softmax", "LogSoftmax"),
        )
    },
    "Gelu tanh": lambda g, x: g.Gelu(x, approximate="tanh"),
    "Elu alpha": lambda g, x: g.Elu(x, alpha=0.3),
    "PRelu": lambda g, x: g.PRelu(x, [0.1, 0.4]),
    "Clip": lambda g, x: g.Clip(g.Clip(x, "", 0.5), -0.25, np.inf),
    "Max": lambda g, x: g.Min(g.Max(x, 0.1, g.Neg(x)), 0.5),
    "Pow": lambda g, x: g.Pow(g.Pow(g.Add(x, 2.0), 0.7), 3),
    "quotient": lambda g, x: g.Div(g.Mul(x, g.Sin(x)), g.Add(g.Reciprocal(g.Exp(x)), g.Sqrt(2.0))),
    "softplus": lambda g, x: softplus(g, x, 3.0, 1.0),
}


@pytest.mark.parametrize("name", [name for name in ACTIVATIONS if name != "Celu"])  # float32 only
def test_activations_in_float64(name):
    """For many of them onnxruntime has no kernel, and float32 is the independent reference."""
    wide, narrow = Builder(dtype="float64"), Builder()
    rows = points(2, 0.01 if name in ("Log", "Sqrt") else -1)
    expected = reference(narrow.file(ACTIVATIONS[name](narrow, narrow.x)), rows)
    found = relucli.eval(wide.file(ACTIVATIONS[name](wide, wide.x)), rows)
    assert found == pytest.approx(expected, rel=2e-5, abs=2e-5)


def test_a_file_with_no_kernel_is_computed_to_float64_and_still_checked(monkeypatch):
    g = Builder(("N", 1), "float64")
    data = g.file(g.Erf(g.x))
    assert relucli.eval(data, [0.3]) == pytest.approx(math.erf(0.3), rel=1e-15)
    monkeypatch.setitem(onnx_operators.OPERATORS, "Erf", onnx_operators.OPERATORS["Tanh"])
    with pytest.raises(BadInput, match="differently from onnx's reference"):
        read_file(data)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    g = Builder()
    lo = 0.01 if name in ("Log", "Sqrt") else -1
    assert_reads_as_onnxruntime(g.file(ACTIVATIONS[name](g, g.x)), lo)


def test_the_softplus_jump_is_kept():
    g = Builder(("N", 1))
    [read] = read_file(g.file(softplus(g, g.x, 2.0, 20.0))).graph.expressions(["x"])
    assert read == call("softplus_cut", 2 * var("x"), const(20)) / 2


def test_old_opsets_give_settings_as_attributes():
    g = Builder(opset=8)
    value = g.Squeeze(g.Unsqueeze(g.x, axes=[1]), axes=[1])
    value = g.Clip(g.Slice(value, starts=[1], ends=[9], axes=[1]), min=-0.5, max=0.25)
    proto = g.proto(g.Mul(value, 3.0))
    proto.graph.input.append(helper.make_tensor_value_info("w0", g.element, []))
    assert_reads_as_onnxruntime(proto.SerializeToString())


def test_gemm_on_four_axes():
    g = Builder((1, 1, 1, 2), opset=8)
    file = read_file(g.file(g.Gemm(g.x, [[1.0, 2.0]], [3.0], transB=1)))
    assert file.run(np.array([[1.0, 10.0]])).tolist() == [[24]]


def test_a_column_is_not_taken_for_a_batch():
    g = Builder((2, 1))
    file = read_file(g.file(g.MatMul([[1.0, 2.0]], g.x)))
    assert file.run(np.array([[1.0, 10.0], [0, 1]])).tolist() == [[21], [2]]


def test_several_inputs_and_outputs_are_columns_in_order():
    g = Builder()
    other = g.input("u", ("N", 1))
    file = read_file(g.file(g.Neg(other), g.Mul(g.x, other)))
    assert file.run(np.array([[1.0, 2, 3]])).tolist() == [[-3, 3, 6]]


def test_external_data(tmp_path):
    path, proto = tmp_path / "m.onnx", onnx.load_from_string(data := around(PLAIN["MatMul"]))
    onnx.save(proto, path, save_as_external_data=True, location="m.onnx.data", size_threshold=0)
    assert serialize(read_model(path)) == serialize(read_model(data))
    with pytest.raises(BadInput, match="separate file"):
        read_model(path.read_bytes())
    (tmp_path / "m.onnx.data").write_bytes(b"short")
    with pytest.raises(BadInput, match=r"m\.onnx\.data.* cannot be read"):
        read_model(path)
    (tmp_path / "m.onnx.data").unlink()
    with pytest.raises(BadInput, match=r"m\.onnx\.data.* missing"):
        read_model(path)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        (lambda g: g.Hardmax(g.x), r"Hardmax \(node 'n0'\)"),
        (lambda g: g.Relu(g.x, domain="custom"), r"custom\.Relu"),
        (lambda g: g.Gemm(g.x, [[np.nan], [1]]), "NaN"),
        (lambda g: g.Gemm(g.x, [[1.0], [1]], [np.inf]), "infinite"),
        (lambda g: g.Gemm(g.x, g.normal(3, 3)), "multiplies shape"),
        (lambda g: g.Add(g.x, g.normal(5)), "do not fit"),
        (lambda g: g.Div(g.x, 0.0), "zero"),
        (lambda g: g.MatMul(g.x, g.Transpose(g.x)), "constant matrix"),
        (lambda g: g.Add(g.x, g.Slice(g.x, [0], [1])), "mixes the rows"),
        (lambda g: g.Relu("nowhere"), "no earlier node"),
        (lambda g: g.Where(g.Greater(g.x, 0.0), g.x, g.Sin(g.x)), "softplus"),
        (lambda g: g.Cast(g.x, to=onnx.TensorProto.FLOAT16), "float16"),
        (lambda g: g.Conv(g.Unsqueeze(g.x, [1]), g.normal(1, 1, 1)), "true convolution"),
        (lambda g: g.Relu(g.x, slope=2.0), "onnxruntime cannot run"),
        (lambda g: g.Tanh(g.x), "Tanh.*convert"),
    ],
)
def test_refusals_name_their_cause(spelling, message):
    g = Builder()
    with pytest.raises(BadInput, match=message):
        read_model(g.file(spelling(g)))


def test_files_that_are_not_models(tmp_path):
    data = our_file()
    for content in (b"", b"x,y\n1,2\n", *(data[:cut] for cut in range(1, len(data), 17))):
        with pytest.raises(BadInput, match="not an ONNX model"):
            read_model(content)
    with pytest.raises(BadInput, match="No such file"):
        read_model(tmp_path / "absent.onnx")
    g = Builder(dtype="float16")
    with pytest.raises(BadInput, match="float16"):
        read_model(g.file(g.Relu(g.x)))


def test_names_that_repeat_are_refused():
    data = our_file()
    weights, values = onnx.load_from_string(data), onnx.load_from_string(data)
    weights.graph.initializer.append(weights.graph.initializer[0])
    values.graph.node.insert(2, helper.make_node("Neg", ["z0"], ["a0"]))
    for proto in (weights, values):
        with pytest.raises(BadInput, match=r"two weights|second time"):
            read_model(proto.SerializeToString())


def test_damaged_bytes_give_a_message_or_a_faithful_reading():
    data, random = around(PLAIN["view"]), np.random.default_rng(0)
    refused = 0
    for place in random.integers(len(data), size=300):
        damaged = bytearray(data)
        damaged[place] ^= 1 << random.integers(8)
        try:
            read_model(bytes(damaged))
        except BadInput:
            refused += 1
    assert 100 < refused < 300


def test_a_misreading_is_caught_by_onnxruntime(monkeypatch):
    operators = onnx_operators.OPERATORS
    monkeypatch.setitem(
        operators, "Gelu", lambda node: node.compute(call("silu", var("a")), *node.inputs)
    )
    with pytest.raises(BadInput, match="differently from onnxruntime"):
        read_file(SAMPLES / "gelu_dynamo_op20.onnx")


def test_only_our_own_files_count_as_ours(tmp_path):
    (ours := tmp_path / "ours.onnx").write_bytes(our_file())
    (text := tmp_path / "text.onnx").write_text("relucli")
    assert written_by_relucli(ours)
    assert not any(map(written_by_relucli, [text, tmp_path, SAMPLES / "tanh_legacy_op17.onnx"]))
