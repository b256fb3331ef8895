"""Sums by the textbook, --steps and --degree, and random builds against their theorems."""

import math
import random
import re

import numpy as np
import pytest

import relucli
from relucli import BadInput, Unmet
from relucli.formats.onnx.runtime import run
from tests.compiler.papers.test_methods import assert_within_theorem, textbook, true_error
from tests.reference import random_expression

ROUNDING = 1e-10  # a theorem's error is that of exact arithmetic


def assert_theorem_holds(result, text):
    report = result.report
    assert_within_theorem(report)
    error = true_error(result, text)
    assert error <= report["theorem"]["error"] + ROUNDING
    assert error <= report["error_bound"] <= report["eps"]


def random_sum(rng, names):
    def monomial():
        return "*".join(rng.choices(names, k=rng.randint(1, 4)))

    def wave():
        angle = "+".join(f"{rng.randint(1, 90) / 10}*{name}" for name in names[: rng.randint(1, 2)])
        return f"{rng.choice(['cos', 'sin'])}({angle}{rng.randint(-9, 9):+})"

    terms = [rng.choice([monomial, monomial, wave])() for _ in range(rng.randint(1, 4))]
    return "0.5" + "".join(f"{rng.choice([-3, -0.2, 0.01, 1, 2.5]):+}*{term}" for term in terms)


@pytest.mark.parametrize("seed", range(12))
def test_random_sums_keep_to_their_theorem(seed):
    rng = random.Random(seed)
    names = "xyz"[: rng.randint(1, 3)]
    text = random_sum(rng, names)
    domain = [f"{name}={rng.choice(['-1:1', '0:1', '1:2.5', '-2:0.5'])}" for name in names]
    request = [{"eps": 0.03}, {"steps": rng.randint(1, 6)}, {"steps": 3, "max_width": 12}][seed % 3]
    if "steps" in request and "(" in text and seed % 2:
        request["degree"] = rng.randint(2, 9)
    result = textbook(text, domain=domain, dtype="float64", **request)
    assert_theorem_holds(result, text)
    assert result.report["width"] <= request.get("max_width", math.inf)
    assert "note" not in relucli.explain(result)


@pytest.mark.parametrize("seed", range(6))
def test_random_sawteeth_keep_to_their_theorem(seed):
    rng = random.Random(seed)
    n, domain = rng.randint(1, 16), rng.choice(["0:1", "-1:2", "0.3:0.7"])
    result = relucli.build("sawtooth", n=n, domain=domain, dtype="float64")
    assert_theorem_holds(
        result, f"1-abs(2*({2**n}*min(max(x,0),1)/2-floor({2**n}*min(max(x,0),1)/2))-1)"
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_adaptive_networks_keep_to_their_theorem(seed):
    text = random_expression(seed, depth=2)
    result = relucli.build(text, domain="-1:1.5", eps=0.02, method="adaptive", dtype="float64")
    assert_theorem_holds(result, text)


def test_a_sum_is_stacked_and_then_chained_to_fit_a_width():
    one, stacked, chained = (
        textbook(text, steps=4, max_width=width).report
        for text, width in [("x*y", None), ("x*y + y*z + x*z", None), ("x*y + y*z + x*z", 9)]
    )
    assert (one["width"], one["depth"]) == (5, 5)
    for report, sizes in [(stacked, (15, 5)), (chained, (9, 15))]:
        theorem = report["theorem"]
        assert (report["width"], report["depth"]) == (theorem["width"], theorem["depth"]) == sizes
        assert theorem["error"] == 3 * 4.0**-5


def test_x_minus_its_square_is_the_chained_sum_of_hats():
    result = relucli.build("x - x^2", domain="0:1", steps=4)
    assert [layer.size for layer in result.model.network.hidden] == [2, 3, 3, 3]
    assert [part["rule"] for part in relucli.explain(result)["derivation"]["parts"]] == ["hat"] * 4
    x = tooth = np.linspace(0, 1, 129)[:, None]
    total = sum((tooth := 1 - abs(2 * tooth - 1)) / 4**k for k in range(1, 5))
    assert np.array_equal(run(result.data, x), total)


def test_the_hat_is_one_tooth():
    hat = relucli.build("hat", domain="-1:2")
    assert [layer.weight.tolist() for layer in hat.model.network.layers[1:]] == [[[2, -4, 2]]]
    assert list(run(hat.data, np.array([[-1], [0.25], [0.5], [2]]))[:, 0]) == [0, 0.5, 1, 0]


def test_a_degree_gives_the_taylor_sum():
    result = relucli.build("cos", a=2, degree=4, steps=9)
    assert true_error(result, "1 - (2*x)^2/2 + (2*x)^4/24") < 1e-5
    assert result.report["depth"] == 3 * 10
    assert result.report["eps"] == pytest.approx(-1 / 3 - math.cos(2), rel=0.01)


def test_a_spec_takes_steps_and_degree():
    spec = b"target.cos.a = 2\n[build]\nsteps = 3\ndegree = 4"
    assert bytes(relucli.build("spec", spec)) == bytes(relucli.build("cos", a=2, steps=3, degree=4))


@pytest.mark.parametrize("given", [{"steps": 2}, {"degree": 4}, {"steps": 2, "degree": 4}])
def test_too_coarse_a_network_names_a_finer_one_and_a_tolerance(given):
    with pytest.raises(Unmet) as refusal:
        relucli.build("cos", a=2, eps=1e-3, **given)
    finer, looser, _ = str(refusal.value).split("; try ")[1].split(", or ")
    for advice in (finer, looser):
        request = {"eps": 1e-3} | given | dict(re.findall(r"--(\w+) (\S+)", advice))
        assert relucli.build("cos", a=2, **request).report["status"] == "proved"


def test_a_sweep_of_steps_shows_the_factor_four(tmp_path):
    table = relucli.sweep("x^2", domain="0:1", steps="1,2,3", plot=tmp_path / "steps.svg")
    for m, row in enumerate(table["rows"], 1):
        assert (row["method"], row["depth"], row["theorem_depth"]) == ("textbook", m, m)
        assert row["error_bound"] == pytest.approx(4.0 ** -(m + 1), rel=0.01)
        assert row["theorem_error"] == 4.0 ** -(m + 1)
    assert table["slopes"][0]["slope"] == pytest.approx(-math.log(4), rel=0.01)


@pytest.mark.parametrize(
    ("target", "request_", "message"),
    [
        ("x*y", {"steps": 21}, "at most 20"),
        ("x*y", {"steps": 0}, "at least 1"),
        ("x*y", {"degree": 4}, "has none"),
        ("cos(x)", {"degree": 66}, "at most 64"),
        ("x*y", {"steps": 2, "method": "shallow"}, "--method textbook"),
        ("hat", {"steps": 2}, "--n"),
        ("(x+y+z+w+1)^9", {"steps": 2}, "500 terms"),
        ("(x+y)^60", {"steps": 2}, "2,000 products"),
    ],
)
def test_what_cannot_be_built_is_refused(target, request_, message):
    with pytest.raises(BadInput, match=message):
        relucli.build(target, **request_)


def test_a_tolerance_past_the_proof_is_refused_with_one_that_works():
    with pytest.raises(Unmet, match=r"up to \d+ steps") as refusal:
        textbook("cos", a=3, eps=1e-12)
    assert 1e-12 < refusal.value.facts["suggested_eps"] < 1e-7
