"""A result as a function, as layers, as a torch module, and in a notebook."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest

import relucli
from relucli import BadInput
from tests.reference import largest_error


@cache
def built(*texts, dtype="auto"):
    return relucli.build(*texts, eps=1e-2, effort="quick", dtype=dtype)


ROWS = np.random.default_rng(0).uniform(-1, 1, (50, 2))


def test_rows_give_what_eval_gives_and_arrays_keep_their_shape():
    result = built("x*sin(y)")
    expected = relucli.eval(result, ROWS)
    assert np.array_equal(result(ROWS), expected) and expected.shape == (50, 1)
    assert np.array_equal(result(*ROWS.T), expected[:, 0])
    assert np.array_equal(result(pd.DataFrame({"y": ROWS[:, 1], "x": ROWS[:, 0]})), expected)
    grid = result(ROWS[:3, :1], ROWS[:4, 1])
    assert grid == pytest.approx(ROWS[:3, :1] * np.sin(ROWS[:4, 1]), abs=1e-2)
    assert isinstance(result(0.5, 1), float) and result([0.5, 1]).shape == (1,)


@pytest.mark.parametrize("shape", [(), (1,), (5,), (5, 1), (2, 3), (0,)])
def test_one_input_is_like_a_ufunc(shape):
    x = np.full(shape, 0.5)
    assert np.shape(built("exp(x)")(x)) == shape
    assert built("exp(x)")(x) == pytest.approx(np.exp(x), abs=1e-2)


def test_several_outputs_take_the_last_axis():
    expected = np.c_[abs(ROWS[:, 0]), -ROWS[:, 0]]
    for x in (ROWS[:, 0], ROWS[:, :1]):
        assert built("abs(x)", "-x")(x) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ((0.5, 2), "y = 2.0 is outside the domain"),
        ((0.5, np.nan), "not a finite number"),
        ((np.ma.array([0.5], mask=True), 0), "not a finite number"),
        ((0.5, 1j), "not real numbers"),
        (([0, 0, 0],), r"2 input\(s\) \(x, y\)"),
        (([0, 0, 0], [0, 0]), "one shape"),
    ],
)
def test_a_call_refuses_what_nothing_is_promised_for(inputs, words):
    with pytest.raises(BadInput, match=words):
        built("x*sin(y)")(*inputs)


def test_a_call_extrapolates_on_request_and_leaves_the_result_picklable():
    assert built("abs(x)")(3, extrapolate=True) == pytest.approx(3)
    assert pickle.loads(pickle.dumps(built("abs(x)")))(-1) == pytest.approx(1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_layers_meet_the_bound(dtype):
    result = built("x*sin(y)", dtype=dtype)
    *hidden, (weight, bias) = result.layers
    values = ROWS.astype(dtype)
    for w, b in hidden:
        values = np.maximum(values @ w.T + b, 0)
    y = values @ weight.T + bias
    assert y.dtype == dtype
    assert largest_error("x*sin(y)", "xy", ROWS, y[:, 0]) <= result.report["error_bound"]
    weight[:] = 0
    assert result.layers[-1][0].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_torch_module_meets_the_bound(dtype):
    torch = pytest.importorskip("torch")
    result, state = built("x*sin(y)", dtype=dtype), torch.get_rng_state()
    module = result.to_torch()
    assert isinstance(module, torch.nn.Sequential) and torch.equal(state, torch.get_rng_state())
    y = module(torch.from_numpy(ROWS.astype(dtype))).detach().numpy()
    assert largest_error("x*sin(y)", "xy", ROWS, y[:, 0]) <= result.report["error_bound"]


def test_a_loaded_file_is_the_same_object_but_is_not_called_proved(tmp_path):
    result = built("x*sin(y)")
    result.save(tmp_path / "m.onnx")
    loaded = relucli.load(tmp_path / "m.onnx")
    assert bytes(loaded) == bytes(result) and np.array_equal(loaded(ROWS), result(ROWS))
    assert loaded.report["status"] == "unverified" and "error_bound" not in loaded.report
    assert loaded.report["claimed_error"] == result.report["error_bound"]
    assert "proved" not in loaded._repr_html_().partition("</pre>")[0]
    assert relucli.verify(loaded)["status"] == "proved"


def test_another_tools_model_loads_if_it_is_a_relu_network(samples):
    loaded = relucli.load(samples / "models/relu_4_512_1_legacy_op17.onnx")
    assert [w.shape for w, _ in loaded.layers] == [(512, 4), (1, 512)]
    assert loaded(0, 0, 1, 0) == pytest.approx(0.5, abs=0.1)
    assert "no picture" in loaded._repr_html_()
    with pytest.raises(BadInput, match=r"tanh_legacy.*convert"):
        relucli.load(samples / "models/tanh_legacy_op17.onnx")


def test_a_notebook_shows_the_report_as_text_and_the_picture():
    shown = built("exp(x)")._repr_html_()
    assert "status      proved" in shown and "data:image/png;base64,iVBOR" in shown
    marked = relucli.Result({"status": "<b>"}, *list(vars(built("exp(x)")).values())[1:])
    assert "<b>" not in marked._repr_html_()
