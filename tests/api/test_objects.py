"""Python objects as inputs. Each must give the bytes of its text or file form."""

import io
import math
import tomllib
from functools import partial

import numpy as np
import onnx
import pandas as pd
import pytest
import sympy as sp

import relucli
from relucli import BadInput
from relucli.api.build import read_request

QUICK = {"eps": 0.05, "effort": "quick"}
x, y = sp.symbols("x y")


def claim(*target, domain=None):
    return read_request(target, domain, {"eps": 0.1}).claim


def same_bytes(one, other, **options):
    return relucli.build(*one, **QUICK, **options).data == relucli.build(*other, **QUICK).data


@pytest.mark.parametrize(
    ("function", "texts"),
    [
        (lambda x, y: x * np.sin(y), ["x*sin(y)"]),
        (lambda x, y: (x + y, np.maximum(x, 0.1 * y)), ["x+y", "max(x, 0.1*y)"]),
        (lambda x: np.cos(2 * np.pi * x) + np.e**x, ["cos(2*pi*x) + exp(x)"]),
        (np.tanh, ["tanh(x)"]),
        (x * sp.sin(y), ["x*sin(y)"]),
        (sp.Matrix([x**2 / 3, sp.exp(0.1 * x)]), ["x^2/3", "exp(0.1*x)"]),
    ],
)
def test_a_function_gives_the_bytes_of_its_text(function, texts):
    assert same_bytes([function], texts)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x: np.where((x > 0) & (x < 0.5), x, -x), "where((x>0) & (x<0.5), x, -x)"),
        (lambda x: np.clip(x, -0.5, 0.25) + abs(x) % 2, "clip(x, -0.5, 0.25) + mod(abs(x), 2)"),
        (lambda x: np.sinc(x), "sinc(pi*x)"),
        (lambda x: np.polyval([2, 0, 1], x), "2*x*x + 1"),
        (lambda x: np.float32(0.1) * x + np.int64(3) - 1 / (2 + x), "0.1*x + 3 - 1/(2+x)"),
        (lambda x, y: np.tanh(np.array([[1, 2]]) @ np.array([x, y])), "tanh(x + 2*y)"),
        (lambda x: np.sum(np.cos(x * np.arange(1, 3))), "cos(x) + cos(2*x)"),
        (lambda x, k=3: 2**x * k, "3*2^x"),
        (lambda x, y: -2 * x * y / (3 * (y + 2)), "-2*x*y/(3*(y+2))"),
        (lambda x, y: (s := x + y - 1) + s - np.sin(s + x), "2*(x+y-1) - sin(2*x+y-1)"),
        (partial(lambda k, x: k * x, 0.3), "0.3*x"),
        (lambda x: 3.14159 * x + np.pi / 180, "3.14159*x + pi/180"),
        (sp.Piecewise((x**2, x < 0), (x, True)), "where(x < 0, x^2, x)"),
        (sp.E * x + sp.pi + sp.Float(0.1 + 0.2), "e*x + pi + 0.30000000000000004"),
    ],
)
def test_a_trace_is_the_expression_that_one_would_type(function, text):
    assert claim(function) == claim(text)


def test_scipys_ufuncs_and_interpolation_are_traced():
    from scipy.special import erf, expit

    assert claim(lambda x: erf(x) * expit(x)) == claim("erf(x)*sigmoid(x)")
    built = relucli.build(lambda x: np.interp(x, [-0.5, 0, 0.5], [0, 1, 3]), eps=1e-3)
    assert built([-1, -0.25, 0.25, 1]) == pytest.approx([0, 0.5, 2, 3], abs=1e-3)


def test_inputs_are_in_the_order_of_the_parameters():
    for domain in ({"a": (0, 1), "b": (2, 3)}, [(2, 3), (0, 1)], np.array([[2, 3], [0, 1]])):
        built = relucli.build(lambda b, a: b - 10 * a, domain=domain)
        assert built.report["domain"] == {"b": [2, 3], "a": [0, 1]}
        assert built(2, 1) == pytest.approx(-8)
    assert claim(lambda e, unused: e).domain.names == ("e", "unused")
    assert claim(sp.Lambda((y, x), x - y)).domain.names == ("y", "x")
    assert claim(sp.Symbol("e") * sp.E).targets == claim("exp(1)*e", domain="e=-1:1").targets


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (lambda x: math.sin(x), "np.sin for math.sin"),
        (lambda x: x if x > 0 else 0, "np.where"),
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: np.asarray(x, dtype=float) ** 2, "dtype=float"),
        (lambda x: x[0] * x[1], "a parameter for each input"),
        (lambda x: np.spacing(x), "no function spacing"),
        (lambda x: 1j * x, "complex"),
        (lambda x: x * np.inf, "inf"),
        (lambda x: None, "NoneType"),
        (lambda: 1, "no parameter"),
        (x * sp.I, "no constant I"),
        (x * sp.EulerGamma, "EulerGamma"),
        (sp.Function("sin")(x), "no definition"),
        (sp.Symbol("x_{1}"), "cannot name an input"),
        ({"a b": "x"}, "cannot name"),
        ({"y": lambda x: (x, -x)}, "2 outputs"),
        (np.ones((3, 2)), r"build\('table'"),
    ],
)
def test_what_cannot_be_read_gets_a_message_that_says_what_to_write(target, words):
    with pytest.raises(BadInput, match=words):
        relucli.build(target)


def test_a_function_is_called_once_and_never_on_numbers():
    calls = []
    relucli.build(lambda x: calls.append(x) or x**2, **QUICK)
    assert len(calls) == 1 and not isinstance(calls[0], float | np.ndarray)


def test_a_dict_names_its_targets_and_a_dict_of_tables_is_a_spec():
    spec = b'inputs = {x = [-1, 1]}\noutputs = {u = "sin(x)", v = "x^2"}'
    assert same_bytes([{"u": np.sin, "v": x**2}], ["spec", spec])
    assert same_bytes([lambda x: {"u": np.sin(x), "v": x**2}], ["spec", spec])
    text = relucli.template("pendulum")
    assert same_bytes([tomllib.loads(text)], ["spec", text.encode()])
    written = {
        "inputs": {"t": (0, np.pi)},
        "outputs": {"y": "t"},
        "build": {"eps": np.float64(0.1)},
    }
    assert claim("spec", written) == claim("t", domain="t=0:pi")


def test_a_list_of_ranges_and_numpy_integers():
    options = {"domain": [(np.int64(0), 1), "0:pi"], "max_width": np.int64(9)}
    one = relucli.build("y + x^2", **options, **QUICK)
    other = relucli.build("y + x^2", domain=["x=0:1", "y=0:pi"], max_width=9, **QUICK)
    assert one.data == other.data
    assert relucli.verify(one, domain=[(0, 0.5), (1, 2)])["domain"] == {"x": [0, 0.5], "y": [1, 2]}
    assert relucli.sum(one, one, domain=[(0, 0.5), (1, 2)]).report["domain"]["y"] == [1, 2]
    with pytest.raises(BadInput, match=r"1 range\(s\) for 2 input"):
        relucli.build("x + y", domain=[(0, 1)])
    with pytest.raises(BadInput, match="names z"):
        relucli.build(lambda x: x, domain={"x": (0, 1), "z": (0, 1)})


def test_arrays_frames_and_open_files_are_tables(samples):
    path = samples / "thermistor.csv"
    frame = pd.read_csv(path, comment="#", dtype=str).map(float)
    expected = relucli.build("table", path, eps=0.5).data
    with open(path, "rb") as binary, open(path, encoding="utf-8") as text:
        for source in (frame, binary, text):
            assert relucli.build("table", source, eps=0.5).data == expected
        assert not binary.closed
    bare = io.StringIO(frame.to_csv(header=False, index=False))
    assert same_bytes(["table", frame.to_numpy()], ["table", bare])


def test_fit_takes_arrays_and_frames():
    a = np.linspace(0, 1, 30)
    frame = pd.DataFrame({"note": "text", "a": a, "b": abs(a - 0.3)})
    options = {"inputs": "a", "max_neurons": np.int64(3), "seed": np.int64(1)}
    text = frame.to_csv(index=False).encode()
    assert relucli.fit(frame, **options).data == relucli.fit(text, **options).data
    rows = frame[["a", "b"]]
    bare = rows.to_csv(index=False, header=False).encode()
    assert relucli.fit(rows.to_numpy(), max_neurons=3).data == relucli.fit(bare, max_neurons=3).data


def test_a_proto_or_an_open_file_is_a_model(samples):
    path = samples / "models/pendulum_dynamo_op20.onnx"
    expected = relucli.convert(path, domain="-1:1", **QUICK).data
    with open(path, "rb") as file:
        for source in (onnx.load(path), file):
            assert relucli.convert(source, domain=[(-1, 1)] * 2, **QUICK).data == expected
    with pytest.raises(BadInput, match="cannot read"):
        relucli.inspect(file)


def test_an_open_input_is_not_overwritten(tmp_path):
    path = tmp_path / "m.onnx"
    relucli.build("abs(x)", output=path)
    with open(path, "rb") as file, pytest.raises(BadInput, match=r"m\.onnx"):
        relucli.sum(file, output=path)


def test_verify_takes_a_function():
    built = relucli.build("x^2", eps=1e-2)
    assert relucli.verify(built, against=lambda x: x * x, eps=1e-2)["status"] == "proved"
    assert relucli.verify(built, against=x**3, eps=1e-2)["status"] == "refuted"
