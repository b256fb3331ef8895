"""Files that a release stored open whole in every later one. Never regenerate them."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

import relucli

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("cosine", {"eps": 1e-4, "domain": {"x": [-1, 1]}, "dtype": "float32"}),
        ("blocks", {"eps": 1e-2, "inputs": ["x", "y"], "side": "below", "clamp": True}),
        ("relative", {"eps": 0, "rel_eps": 1e-3, "dtype": "float64"}),
        ("table", {"eps": 0.1, "inputs": ["celsius"]}),
        ("fourier", {"eps": 0.03, "norm": "l2"}),
    ],
)
def test_models_of_format_1_are_still_proved(name, claim):
    report = relucli.verify(RELEASED / "0.1.0" / f"{name}.onnx")
    assert report["status"] == "proved"
    assert {key: report[key] for key in claim} == claim


def test_a_model_of_format_2_with_its_functions_is_still_proved():
    report = relucli.verify(RELEASED / "0.2.0" / "functions.onnx")
    assert (report["status"], report["eps"]) == ("proved", 0.05)
    for name in ("step", "floor", "sinc", "gamma", "lgamma", "erfinv", "besselj", "besseli"):
        assert f"{name}(" in str(report["targets"])


def test_a_derivation_of_version_1_is_read_whole():
    path = RELEASED / "0.2.0" / "derivation.onnx"
    assert relucli.verify(path)["status"] == "proved"
    assert relucli.inspect(path)["theorem"]["depth"] == 19
    root = relucli.explain(path)["derivation"]
    assert (root["rule"], root["layout"], sum(root["wires"])) == ("sum", "chained", 22)
    product, wave = root["parts"]
    assert (product["function"], product["error"]) == ("x*sin(y)", 0.00925)
    assert wave["share"] == pytest.approx(0.76, abs=0.01)
    assert [part["rule"] for part in wave["parts"]] == ["clamp", "compose", "amplifier"]
    assert product["parts"][1]["parts"][0]["detail"] == "radices 3, 4"


def test_a_model_of_format_2_with_joint_blocks_is_still_proved():
    report = relucli.verify(RELEASED / "0.2.0" / "joint.onnx")  # too many inputs for boxes alone
    assert (report["status"], len(report["inputs"])) == ("proved", 7)


def test_a_converted_model_that_needs_back_substitution_is_still_proved():
    report = relucli.verify(RELEASED / "0.3.0" / "converted.onnx")  # intervals give 335 times eps
    assert (report["status"], report["eps"], len(report["inputs"])) == ("proved", 0.01, 7)


def test_an_estimate_of_format_1_stays_an_estimate():
    path = RELEASED / "0.1.0" / "estimated.onnx"
    assert relucli.inspect(path)["method"] == "sample"
    with pytest.raises(relucli.BadInput, match="only estimated"):
        relucli.verify(path)


def test_a_spec_of_format_1_still_builds():
    report = relucli.build("spec", RELEASED / "0.1.0" / "pendulum.toml").report
    assert (report["status"], len(report["inputs"]), len(report["targets"])) == ("proved", 3, 2)


def test_a_spec_that_names_a_kind_still_means_the_same_function():
    (target,) = relucli.build("spec", RELEASED / "0.2.0" / "sobolev.toml").model.claim.targets
    assert target.value.k.tolist() == [[0, 1], [0, 2], [1, -1], [1, 0], [1, 1], [2, 0]]
    assert target.value.cos.tolist() == pytest.approx(
        [-0.242405, 0.067241, 0.12767, -0.242405, -0.12767, 0.067241], abs=1e-6
    )


def test_a_json_export_keeps_the_keys_and_weights_of_version_1():
    then = json.loads((RELEASED / "0.1.0" / "cosine.json").read_text("utf-8"))
    now = json.loads(relucli.export(RELEASED / "0.1.0" / "cosine.onnx", format="json"))
    assert then.keys() <= now.keys() and now["version"] == then["version"] == 1
    for old, new in zip(then["layers"], now["layers"], strict=True):
        assert old.keys() <= new.keys()
        assert (old["weight"], old["bias"]) == (new["weight"], new["bias"])


def test_an_npz_export_keeps_the_arrays_of_version_1():
    then = np.load(RELEASED / "0.2.0" / "cosine.npz")
    now = np.load(io.BytesIO(relucli.export(RELEASED / "0.1.0" / "cosine.onnx", format="npz")))
    assert set(then) <= set(now)
    for name in then:
        if not name.startswith(("low", "high", "about")):  # bounds may tighten, and words change
            assert np.array_equal(then[name], now[name]), name
