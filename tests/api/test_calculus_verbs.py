"""`compose`, `sum`, `stack` and `sweep`, from files to proved files."""

import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache

import mpmath
import numpy as np
import pytest
from click.testing import CliRunner

import relucli
from relucli import BadInput, Unmet
from relucli.cli.main import relucli as command
from relucli.core.claim.claim import Model
from relucli.core.network import Layer, Network
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from tests.reference import largest_error, true_function


@cache
def built(*target, method="shallow", eps=1e-2, **request):
    return relucli.build(*target, method=method, eps=eps, **request).data


def product(text="x*y", **request):
    return built(text, method="textbook", **request)


def foreign(*sizes, seed=0):
    """A random network, and its file with no claim."""
    rng = np.random.default_rng(seed)
    shapes = zip(sizes[1:], sizes, strict=False)
    network = Network(tuple(Layer(rng.normal(size=s), rng.normal(size=s[0])) for s in shapes))
    return network, serialize(Model(network))


def assert_proves(result, *texts, at_most):
    """The file proves itself again, and in onnxruntime it is within its bound of the texts."""
    report, domain = result.report, result.model.claim.domain
    assert report["status"] == relucli.verify(result.data)["status"] == "proved"
    assert report["error_bound"] == report["eps"] <= at_most
    assert report["width"] <= report["theorem"]["width"]
    assert report["depth"] <= report["theorem"]["depth"]
    rows = np.vstack([domain.sample(30, seed=3), domain.inner])
    for text, column in zip(texts, run(result.data, rows).T, strict=True):
        assert largest_error(text, domain.names, rows, column) <= report["error_bound"]


def test_a_pipe_proves_the_composition(tmp_path):
    (tmp_path / "exp.onnx").write_bytes(built("exp(x)"))
    data = b""
    for words in (
        ["build", "sin(2*x)/2", "-o", "-"],
        ["compose", "-", "exp.onnx", "-o", "-"],
        ["verify", "-", "--json"],
    ):
        step = [sys.executable, "-m", "relucli", *words]
        data = subprocess.run(
            step, input=data, cwd=tmp_path, capture_output=True, check=True
        ).stdout
    report = json.loads(data)
    assert report["status"] == "proved"
    f = true_function(report["targets"][0]["expression"])
    assert f(x=mpmath.mpf(0.5)) == pytest.approx(np.exp(np.sin(1) / 2))


def test_composition_goes_in_the_order_of_the_data_and_adds_depths():
    result = relucli.compose(built("sin(2*x)/2"), built("t^2"), built("exp(x)", dtype="float64"))
    assert_proves(result, "exp((sin(2*x)/2)^2)", at_most=0.04)
    assert (result.report["depth"], result.report["dtype"]) == (3, "float64")


def test_an_overshoot_by_the_error_is_clamped():
    result = relucli.compose(built("x^2", side="below"), built("sqrt(x)", domain="0:1"))
    assert result.report["depth"] == 4
    assert_proves(result, "abs(x)", at_most=0.15)


def test_a_range_that_leaves_the_domain_is_refused_with_both():
    with pytest.raises(BadInput, match=r"\[0.367\d+, 2.718\d+\].*\[-1, 1\]"):
        relucli.compose(built("exp(x)"), built("exp(x)"))
    narrowed = relucli.compose(built("exp(x)"), built("exp(x)"), domain="-1:-0.1")
    assert_proves(narrowed, "exp(exp(x))", at_most=0.05)


def test_a_clamped_outer_network_takes_any_range():
    outer = built("exp(x)", clamp=True)
    assert_proves(relucli.compose(built("exp(x)"), outer), "exp(min(exp(x), 1))", at_most=0.05)
    pair = relucli.stack(product("2*x*y"), product("y", domain=("x=-1:1", "y=-1:1")))
    result = relucli.compose(pair, product("u*v", clamp=True))
    assert_proves(result, "max(min(2*x*y, 1), -1)*y", at_most=0.05)


def test_a_clamped_inner_network_stays_clamped():
    result = relucli.compose(built("x/2", clamp=True), built("exp(x)"))
    assert_proves(result, "exp(x/2)", at_most=0.011)
    assert result.report["clamp"] and run(result.data, np.array([[1e30]])) == pytest.approx(
        1.6487, abs=0.011
    )


def test_compositions_with_too_many_pieces_to_list_are_proved_by_blocks():
    saw = built("sawtooth", n=20, method="auto")
    result = relucli.compose(saw, built("sawtooth", method="auto"), built("x^2", domain="0:1"))
    assert result.report["depth"] == 22
    assert_proves(result, "(acos(cos(2^21*pi*x))/pi)^2", at_most=0.011)


def test_several_inputs_compose():
    assert_proves(relucli.compose(product(), built("exp(x)")), "exp(x*y)", at_most=0.04)
    pair = relucli.stack(built("sin(x)"), built("x^2/2"))
    assert_proves(relucli.compose(pair, product("u*v^2")), "sin(x)*x^4/4", at_most=0.04)


@pytest.mark.parametrize("shape", [{}, {"layout": "chained"}, {"max_width": 28}])
def test_each_layout_sums_on_the_common_domain(shape):
    terms = [built("exp(x)"), built("sin(3*t)", domain="-0.5:pi"), product("x^3"), built("2*x+1")]
    result = relucli.sum(*terms, weights="1,-2,pi,1/3", by_position=True, **shape)
    assert result.report["domain"] == {"x": [-0.5, 1]}
    assert_proves(result, "exp(x) - 2*sin(3*x) + pi*x^3 + (2*x+1)/3", at_most=0.065)
    widths = [relucli.inspect(each)["width"] for each in terms]
    most = max(widths) + 2 if "layout" in shape else shape.get("max_width", sum(widths) + 1)
    assert result.report["width"] <= most


def test_a_long_sum_stays_under_its_width():
    terms = [product(f"(x+{k}/40)^2") for k in range(36)]
    result = relucli.sum(*terms, max_width=16)
    assert result.report["width"] <= 16 and result.model.claim.hints
    assert_proves(result, "+".join(f"(x+{k}/40)^2" for k in range(36)), at_most=0.37)


def test_inputs_are_matched_by_name():
    xy = product("x*y^2", domain=("x=0:1", "y=-1:1"))
    yx = product("y*x^2", domain=("y=0:2", "x=-1:1"))
    result = relucli.sum(xy, yx, built("exp(y)"))
    assert result.report["domain"] == {"x": [0, 1], "y": [0, 1]}
    assert_proves(result, "x*y^2 + y*x^2 + exp(y)", at_most=0.031)
    apart = relucli.stack(built("exp(x)"), built("y^2"), domain=["y=0:1", "x=0:1"])
    assert_proves(apart, "exp(x)", "y^2", at_most=0.011)
    with pytest.raises(BadInput, match=r"\(y, z\).*\(x, y\)"):
        relucli.sum(xy, product("y*z"))


def test_one_sided_and_relative_claims_become_plain():
    result = relucli.sum(built("x^2", side="below"), built("exp(x)", rel_eps=1e-2, eps=None))
    assert (result.report["side"], result.report["rel_eps"]) == ("both", 0)
    assert_proves(result, "x^2 + exp(x)", at_most=0.04)


def test_l2_claims_add_and_stack_but_do_not_compose(samples):
    waves = built("fourier", samples / "fourier_smooth.csv", method="riesz", eps=0.05)
    cube = built("x^3", method="textbook", norm="l2", domain="0:1")
    for result in (relucli.sum(waves, cube, weights=[2, 1]), relucli.stack(waves, cube)):
        assert result.report["norm"] == "l2" and result.report["eps"] <= 0.13
        assert relucli.verify(result.data)["status"] == "proved"
    assert relucli.compose(cube, built("exp(x)", domain="-1:2")).report["status"] == "unclaimed"


def test_an_estimate_never_comes_out_proved():
    drawn = built("x^2", method="sample", neurons=30, norm="l2", eps=None)
    report = relucli.sum(drawn, built("exp(x)")).report
    assert report["status"] == "estimated" and "error_bound" not in report


def test_operands_without_a_claim_need_a_domain_and_claim_nothing():
    (a, a_file), (b, b_file), (c, c_file) = (
        foreign(2, 5, 3),
        foreign(2, 4, 4, 3, seed=1),
        foreign(3, 2, 1),
    )
    with pytest.raises(BadInput, match="--domain"):
        relucli.sum(a_file, b_file)
    rows = np.random.default_rng(0).uniform(-2, 3, (50, 2))
    for result, expected in (
        (relucli.sum(a_file, b_file, layout="chained", domain="-2:3"), a(rows) + b(rows)),
        (relucli.stack(a_file, b_file, domain="-2:3"), np.hstack([a(rows), b(rows)])),
        (relucli.compose(b_file, c_file, domain="-2:3"), c(b(rows))),
    ):
        assert result.report["status"] == "unclaimed"
        np.testing.assert_allclose(run(result.data, rows), expected, atol=1e-10)
    with pytest.raises(BadInput, match="--eps"):
        relucli.sum(a_file, b_file, domain="-2:3", eps=1)


def test_a_false_claim_of_an_operand_is_not_inherited():
    model = relucli.build("x^2", method="textbook").model
    *hidden, last = model.network.layers
    damaged = Network((*hidden, Layer(last.weight, last.bias + 0.25)), model.network.dtype)
    liar = serialize(replace(model, network=damaged))
    assert relucli.sum(liar, built("x")).report["error_bound"] >= 0.25
    assert relucli.stack(liar, built("x")).report["error_bound"] >= 0.25


def test_a_tolerance_that_is_not_met_names_one_that_is(tmp_path):
    operands, path = (built("sin(2*x)/2"), built("exp(x)")), tmp_path / "both.onnx"
    with pytest.raises(Unmet) as refusal:
        relucli.compose(*operands, eps=1e-5, output=path)
    assert not path.exists()
    eps = re.search(r"try --eps ([\d.e-]+),", str(refusal.value))[1]
    assert relucli.compose(*operands, eps=eps).report["eps"] == float(eps)


def test_weights_past_float32_are_unmet():
    with pytest.raises(Unmet, match="--dtype float64"):
        relucli.sum(built("exp(x)", dtype="float32"), weights=[1e50])


def test_a_width_that_is_too_small_names_one_that_is_not():
    operands = built("exp(x)"), built("x^2")
    with pytest.raises(Unmet) as refusal:
        relucli.sum(*operands, max_width=3)
    width = int(re.search(r"try --max-width (\d+)", str(refusal.value))[1])
    assert relucli.sum(*operands, max_width=width).report["width"] <= width


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: relucli.sum(), "at least one"),
        (lambda f: relucli.sum("-", "-"), "standard input"),
        (lambda f: relucli.sum(f, f, weights="1"), "--weights has 1"),
        (lambda f: relucli.sum(f, f, weights="1,x"), "--weights"),
        (lambda f: relucli.sum(f, f, weights="1,1e200"), "--weights"),
        (lambda f: relucli.sum(f, f, layout="woven"), "--layout"),
        (lambda f: relucli.sum(f, built("x", domain="2:3")), r"\[-1, 1\].*\[2, 3\]"),
        (lambda f: relucli.sum(f, relucli.stack(f, f)), "cannot be added"),
        (lambda f: relucli.compose(f, product()), "takes 2 input"),
        (lambda f: relucli.sum(*[foreign(1, 300, 300, 1)[1]] * 30, domain="0:1"), "--max-width"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(BadInput, match=message):
        call(built("exp(x)"))


def test_a_sweep_is_the_same_table_in_every_format(tmp_path):
    def sweep(*words):
        request = ["sweep", "x^2", "--eps", "1e-2,1e-4", "--method", "shallow,textbook"]
        done = CliRunner().invoke(command, [*request, *words])
        assert done.exit_code == 0, done.output
        return done.stdout

    rows = json.loads(sweep("--json", "--plot", str(tmp_path / "sizes.svg")))["rows"]
    assert "textbook" in (tmp_path / "sizes.svg").read_text()
    for row in rows:
        alone = relucli.build("x^2", eps=row["eps"], method=row["method"]).report
        assert (row["status"], row["neurons"]) == ("proved", alone["neurons"])
        assert row["floor"] == np.ceil(np.log2(2 * np.sqrt(2) / (4 * np.sqrt(row["eps"]))))
        assert row["floor"] <= row["unstable"] and row["seconds"] > 0
    neurons = [str(row["neurons"]) for row in rows]
    assert [
        row["neurons"] for row in csv.DictReader(io.StringIO(sweep("--format", "csv")))
    ] == neurons
    header, *lines = (line.split() for line in sweep().splitlines())
    assert [line[header.index("neurons")] for line in lines] == neurons


def test_a_sweep_goes_on_past_a_failure_unless_all_fail():
    rows = relucli.sweep("exp(x)", eps=[0.1], method=["textbook", "shallow"])["rows"]
    assert [row["status"] for row in rows] == ["bad input", "proved"]
    assert "polynomials" in rows[0]["message"]
    for request in ({"domain": "-1:1"}, {"eps": "0.1,nan"}, {"method": "magic"}, {"plot": "a.txt"}):
        with pytest.raises(BadInput):
            relucli.sweep("log(x)", **{"domain": "1:2"} | request)


def test_a_controller_whose_range_intervals_overrate_composes_tightly():
    """It stays in [-2.21, 4.96], but intervals put it outside the plant's domain."""
    weights = np.random.default_rng(0).uniform(-1, 1, (12, 5)).round(1)
    law = "+".join(f"{c}*relu({p}*x+{q}*y+{r}*z+{s}*v)" for c, p, q, r, s in weights)
    inner = relucli.build("x", law, domain="-1:1", eps=1e-4, effort="quick")
    plant = relucli.build(
        "a+sin(u)", domain={"a": "-1:1", "u": "-2.5:5.2"}, eps=0.01, effort="quick"
    )
    assert relucli.compose(inner.data, plant.data).report["error_bound"] <= 3 * (0.01 + 2e-4)
