"""Specs that call models."""

import numpy as np
import onnx
import pytest

import relucli
from relucli.core.expression.parse import parse
from relucli.formats.spec import read_spec
from tests.formats.graphs import Builder
from tests.networks import onnx_run


@pytest.fixture
def spec_with(tmp_path):
    """Writes a spec in another folder than the current one, beside a model of two outputs."""
    g, folder = Builder(), tmp_path / "project"
    folder.mkdir()
    proto = g.proto(g.Relu(g.Gemm(g.x, [[1.0, 2], [-1, 0.5]], [0.25, 0])))
    onnx.save(
        proto, folder / "f.onnx", save_as_external_data=True, location="f.data", size_threshold=0
    )

    def write(output, models='f = "f.onnx"'):
        text = f'[inputs]\nx = "-1:1"\nv = "0:1"\n[models]\n{models}\n[outputs]\ny = "{output}"\n'
        (folder / "spec.toml").write_text(text)
        return folder / "spec.toml"

    return write


@pytest.mark.parametrize(
    ("output", "meaning"),
    [
        ("f(x, v)[1]", "relu(x - v + 0.25)"),
        ("-f(sin(x), 4)[2]^2", "-relu(2*sin(x) + 2)^2"),
        ("f(f(x, 0)[1], v) [ 2 ]", "relu(2*relu(x + 0.25) + v/2)"),
    ],
)
def test_a_call_is_the_exact_function(spec_with, output, meaning):
    assert read_spec(spec_with(output)).expressions == (parse(meaning),)


def test_a_model_hides_a_function_of_its_name(spec_with):
    spec = spec_with("norm(x, v)[1]", 'norm = "f.onnx"')
    assert read_spec(spec).expressions == (parse("relu(x - v + 0.25)"),)


@pytest.mark.parametrize(
    ("output", "models", "message"),
    [
        ("f(x, v)", 'f = "f.onnx"', r"outputs.y: f has 2 outputs.*from 1 to 2"),
        ("f(x, v)[0]", 'f = "f.onnx"', "no output '0'.*from 1 to 2"),
        ("f(x, v)[3]", 'f = "f.onnx"', "no output '3'"),
        ("f(x, v)(1)", 'f = "f.onnx"', "has 2 outputs"),
        ("f(x)[1]", 'f = "f.onnx"', "given 1 argument.*takes 2"),
        ("f(x, w)[1]", 'f = "f.onnx"', "w is not defined"),
        ("2*f", 'f = "f.onnx"', "f is a model"),
        ("controler(x, v)", 'controller = "f.onnx"', "did you mean controller"),
        ("x", 'f = "absent.onnx"', "models.f: .*absent.onnx"),
        ("x", 'f = "spec.toml"', "models.f: .*not an ONNX model"),
        ("x", "f = 1", "models.f: give the path"),
        ("x", 'v = "f.onnx"', "models.v: an input or a value has this name"),
    ],
)
def test_mistakes_are_named(spec_with, output, models, message):
    with pytest.raises(relucli.BadInput, match=message):
        read_spec(spec_with(output, models))


def test_a_called_model_is_never_overwritten(spec_with):
    spec = spec_with("f(x, v)[1]")
    for name in ("f.onnx", "f.data"):
        before = (path := spec.with_name(name)).read_bytes()
        with pytest.raises(relucli.BadInput, match="also an input"):
            relucli.build("spec", spec, output=path)
        assert path.read_bytes() == before


def test_the_closed_loop_is_the_controller_and_the_plant(samples):
    result = relucli.build("spec", samples / "closed_loop.toml")
    rows = result.model.claim.domain.sample(2000, seed=3).astype("float32").astype(float)
    (theta, omega), torque = rows.T, onnx_run(samples / "controller.onnx", rows)[:, 0]
    acceleration = 9.81 * np.sin(theta) - 0.1 * omega + torque
    expected = np.c_[theta + 0.05 * omega, omega + 0.05 * acceleration]
    assert np.abs(onnx_run(result.data, rows) - expected).max() <= 1e-4
    assert relucli.verify(result.data)["status"] == "proved"
