"""The exports that hold the weights themselves: text, LaTeX, C and npz."""

import ctypes
import io
import json
import shutil
import subprocess
from functools import cache

import numpy as np
import onnx
import pytest

import relucli
from relucli.core.claim.claim import Model
from relucli.core.network import Layer, Network
from relucli.formats.exports import c
from relucli.formats.onnx.write import serialize
from tests.reference import largest_error

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")
TARGETS = {
    "cos(3*x)": {"eps": 1e-4, "dtype": "float32"},
    "exp(x)": {"eps": 1e-7, "dtype": "float64"},
    "x*y": {"eps": 1e-2, "clamp": True, "method": "textbook"},
    "2*x - y": {"eps": 1e-3},
    "0*x + 1": {"eps": 1e-3},
}


@cache
def built(text):
    return relucli.build(text, **TARGETS[text])


def compile_c(source, folder, *flags):
    (folder / "net.c").write_text(source, "utf-8")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2", "-shared", "-fPIC"]
    command = ["cc", *strict, *flags, "net.c", "-o", "net.so"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def run_c(source, folder, rows, outputs, dtype, name="relucli_net"):
    done = compile_c(source, folder)
    assert done.returncode == 0, done.stderr
    function = getattr(ctypes.CDLL(str(folder / "net.so")), name)
    x, y = np.array(rows, dtype, order="C"), np.zeros((len(rows), outputs), dtype)
    for given, result in zip(x, y, strict=True):
        function(ctypes.c_void_p(given.ctypes.data), ctypes.c_void_p(result.ctypes.data))
    return y


@needs_cc
@pytest.mark.parametrize("most_unrolled", [c.MOST_UNROLLED, -1], ids=["unrolled", "tables"])
@pytest.mark.parametrize("text", TARGETS)
def test_the_c_function_meets_the_proved_bound(text, most_unrolled, tmp_path, monkeypatch):
    monkeypatch.setattr(c, "MOST_UNROLLED", most_unrolled)
    report = built(text).report
    rows = np.random.default_rng(0).uniform(-1, 1, (200, len(report["inputs"])))
    source = relucli.export(built(text), format="c", name="f")
    y = run_c(source, tmp_path, rows, 1, report["dtype"], "f")[:, 0]
    assert largest_error(text, report["inputs"], rows, y) <= report["error_bound"]
    assert ("double" in source) == (report["dtype"] == "float64")


def test_the_c_file_has_only_the_nonzero_weights_and_each_exactly():
    network = Network((Layer([[0.1, 0], [0, -3]], [0, 0.5]), Layer([[1, 2]], [0])), "float32")
    source = relucli.export(serialize(Model(network)), format="c")
    assert "z1_0 = 0x1.99999ap-4f*h0_0;" in source and "z1_1 = 0x1p-1f - 0x1.8p+1f*h0_1;" in source
    assert "void relucli_net(const float *x, float *y)" in source


@needs_cc
def test_the_c_file_refuses_fast_math(tmp_path):
    done = compile_c(relucli.export(built("cos(3*x)"), format="c"), tmp_path, "-ffast-math")
    assert done.returncode and "error bound does not hold" in done.stderr


@pytest.mark.parametrize("name", ["2x", "a b", "f();int g", "int", "tanh", "expf", "_x", ""])
def test_a_name_that_c_cannot_take_is_refused(name):
    with pytest.raises(relucli.BadInput, match="--name"):
        relucli.export(built("2*x - y"), format="c", name=name)


@pytest.mark.parametrize("text", TARGETS)
def test_the_text_parses_back_to_the_stored_weights(text):
    found = {}
    exec(relucli.export(built(text), format="text"), found)
    for k, layer in enumerate(built(text).model.network.layers, 1):
        assert found[f"W{k}"] == layer.weight.tolist() and found[f"b{k}"] == layer.bias.tolist()


def test_the_hat_is_written_in_fractions():
    hat = relucli.build("sawtooth", n=1)
    assert "b1 = [0, -1/2]" in relucli.export(hat, format="text")
    latex = relucli.export(hat, format="latex")
    assert r"-\tfrac{1}{2}" in latex and "2 & -4" in latex and r"\Upsilon^{2,1}" in latex
    assert "rounded" not in latex and "rounded" in relucli.export(built("exp(x)"), format="latex")


def test_npz_holds_the_weights_and_bounds_that_hold():
    result = built("cos(3*x)")
    arrays = np.load(io.BytesIO(relucli.export(result, format="npz")))
    assert (arrays["version"], list(arrays["inputs"])) == (1, ["x"])
    values = np.linspace(*arrays["domain"][0], 1001)[:, None]
    for k, layer in enumerate(result.model.network.layers):
        assert arrays[f"weight{k}"].dtype == np.float32
        assert np.array_equal(arrays[f"weight{k}"], layer.weight)
        z = values @ arrays[f"weight{k}"].T + arrays[f"bias{k}"]
        assert np.all((arrays[f"low{k}"] <= z) & (z <= arrays[f"high{k}"]))
        values = np.maximum(z, 0)
    assert np.abs(z[:, 0] - np.cos(3 * np.linspace(-1, 1, 1001))).max() <= 1e-4


@needs_cc
@pytest.mark.parametrize("name", ["θ_1", "a\nint b;", "*/ x /*", "y\\", "y??/", "\\input{x}%$"])
def test_names_stay_text(name, tmp_path):
    proto = onnx.load_from_string(built("2*x - y").data)
    (entry,) = (each for each in proto.metadata_props if each.key == "relucli.claim")
    claim = json.loads(entry.value)
    claim["outputs"][0]["name"] = name
    entry.value = json.dumps(claim)
    data = proto.SerializeToString()
    assert run_c(relucli.export(data, format="c"), tmp_path, [[1, 0.5]], 1, "float32") == 1.5
    found = {}
    exec(relucli.export(data, format="text"), found)
    assert set(found) == {"__builtins__", "W1", "b1"}
    latex = relucli.export(data, format="latex")
    assert latex.isascii() and r"\input" not in latex and latex.count("%") == 1
    assert np.load(io.BytesIO(relucli.export(data, format="npz")))["outputs"] == name


@pytest.mark.parametrize(
    ("ending", "start"), [("txt", b"# in"), ("tex", b"\\doc"), ("c", b"// i"), ("npz", b"PK\3\4")]
)
def test_the_ending_chooses_the_format(cli, tmp_path, ending, start):
    built("2*x - y").save(tmp_path / "m.onnx")
    assert cli("export", "m.onnx", "-o", f"m.{ending}").exit_code == 0
    assert (tmp_path / f"m.{ending}").read_bytes()[:4] == start
    other = "text" if ending != "txt" else "npz"
    assert cli("export", "m.onnx", "--format", other, "-o", f"n.{ending}").exit_code == 2


def test_matrices_too_large_to_typeset_are_refused(samples):
    with pytest.raises(relucli.BadInput, match="--format text"):
        relucli.export(samples / "models/relu_4_512_1_legacy_op17.onnx", format="latex")
