"""Inputs that trip up approximation tools, from the request to the running file.

Refused requests are in cli/test_build_command.py, damaged models in formats/test_onnx_read.py,
repeated table rows in formats/test_file_verbs.py, and tiny neurons in formats/test_solvers.py.
"""

import os
import re

import numpy as np
import pytest

import relucli
from relucli.errors import RelucliError
from relucli.kernel.one_input import refine

CUBIC = "2e-7*x^3-1e-3*x^2+2*x+4000"


def proved(*target, **request):
    """A build that `verify` proves again from its bytes."""
    built = relucli.build(*target, **request)
    again = relucli.verify(built.data)
    assert (again["status"], again["unstable"]) == ("proved", built.report["unstable"])
    return built


@pytest.mark.parametrize(
    ("text", "domain", "eps", "known"),
    [
        ("exp(-1e8*(x-0.6137)^2)", "0:1", 0.01, {0.6137: 1, 0.6138: np.exp(-1), 0.5: 0}),
        ("cos(2048*pi*x)", "0:1", 0.01, {1 / 2048: -1, 0.5: 1}),
        ("sin(x)/x", "-10:10", 0.01, {0: 1, np.pi: 0}),
        ("log(1+x)/x", "0:1", 1e-3, {0: 1, 1: np.log(2)}),
        ("sqrt(x)", "0:1", 1e-3, {0: 0, 1e-4: 0.01}),
        ("cbrt(x)", "-1:1", 0.01, {0: 0, -1e-3: -0.1}),
        ("sqrt(1-x^2)", "-1:1", 0.01, {-1: 0, 0.6: 0.8, 1: 0}),
        ("−π*x²", "-1:1", 0.1, {0.5: -np.pi / 4}),
        ("x**2 + ln(x)", "1:2", 0.01, {2: 4 + np.log(2)}),
        ("sin(x)", "1e9:1e9+5", 0.01, {1e9 + 2: np.sin(1e9 + 2)}),
        ("1e40*x^2", "-1:1", 1e38, {0.5: 2.5e39}),
    ],
)
def test_awkward_targets_are_proved(text, domain, eps, known):
    built = proved(text, domain=domain, eps=eps)
    found = relucli.eval(built, list(known))[:, 0]
    assert found == pytest.approx(list(known.values()), abs=eps, rel=0)


def test_sizes_do_not_depend_on_units():
    raw = proved(CUBIC, domain="0:6000", eps=1).report
    scaled = proved(f"({CUBIC.replace('x', '(6000*x)')})/1000", domain="0:1", eps=1e-3).report
    assert raw["neurons"] == pytest.approx(scaled["neurons"], abs=1)  # rounding can tip a tie


def test_kinks_that_coincide_take_one_relu():
    assert proved("max(x,-2*x)+abs(x)", domain="-1:2", eps=1e-4).report["unstable"] == 1


@pytest.mark.parametrize(
    ("text", "at_half"),
    [("3", 3), ("2*x+1", 2), ("exp(x)-exp(x)", 0), ("sin(x)^2+cos(x)^2", 1), ("(x+1)^2-x^2", 2)],
)
def test_nothing_to_approximate(text, at_half):
    built = proved(text)
    assert built.report["depth"] == 0
    assert relucli.eval(built, [0.5])[0, 0] == pytest.approx(at_half, abs=1e-3)


def test_a_variable_that_cancels_is_still_an_input():
    built = proved("0*x + y - z + z")
    assert built.report["inputs"] == ["x", "y", "z"]
    assert relucli.eval(built, [[1, 0.5, -1]])[0, 0] == pytest.approx(0.5)
    assert relucli.verify(built, against="b + 0*(a + c)", eps=1e-3)["status"] == "proved"
    assert relucli.build("fourier", expr="0*x + cos(2*pi*y)", eps=0.1).model.network.inputs == 2


def test_inspect_takes_the_ranges_of_many_pieces_from_the_blocks(monkeypatch):
    built = relucli.build("sawtooth", n=20)
    monkeypatch.setattr(
        "relucli.kernel.boxes.prove.trace", lambda *_: pytest.fail("listed the pieces")
    )
    report = relucli.inspect(built)
    assert report["unstable"] == built.report["unstable"]
    assert report["output_range"]["y"] == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["2x"], "2*x"),
        (["sin x"], "sin(x)"),
        (["(" * 10_000 + "x" + ")" * 10_000], "nested"),
        (["abs(x)/x"], "x = 0"),
        (["x^2", "-eps", "0.1"], "--eps"),
        (["x^2", "-e", "0.1"], "--eps"),
        (["x^2", "—max-width=4"], "--max-width"),
        (["cos", "--domain", "-1", "1"], "unexpected '1'"),
        (["tanh.onnx"], "relucli convert"),
        (["x", "x^2", "--method", "textbook"], "one output"),
    ],
)
def test_slips_are_refused_with_the_spelling_to_use(cli, args, cause):
    result = cli("build", *args)
    assert result.exit_code == 2 and cause in result.stderr and not os.listdir()


def test_endless_wiggles_are_refused_before_the_budget_is_spent(monkeypatch):
    attempts, attempt = [], refine.attempt
    monkeypatch.setattr(refine, "attempt", lambda *args: attempts.append(1) or attempt(*args))
    with pytest.raises(RelucliError, match="--domain"):
        relucli.build("x*sin(1/x)")
    assert 0 < len(attempts) < refine.WORK_BUDGET / 25


@pytest.mark.parametrize(
    "request_",
    [
        f"{CUBIC} --domain 0:6000 --eps 1e-13",
        "1/x --domain 0.1:10 --eps 1e-5 --dtype float32",
        "1e40*x^2 --eps 1e30 --dtype float32",
        "1e40*abs(x) --eps 1e-3 --dtype float32",
        "exp(x) --eps 0.01 --clamp --max-depth 1 --max-width 3",
        "x^2 exp(x) --eps 0.01 --max-depth 1 --max-width 3",
        "sin(x*y) --eps 0.1 --max-width 1",
        "riesz --k 3,-1,2 --clamp --max-width 2 --max-depth 3",
        "fourier --expr sin(2*pi*x)*cos(2*pi*y) --eps 0.1 --method conic --max-depth 1",
        "cos --method sample --neurons 20 --max-width 5",
    ],
)
def test_every_way_out_of_an_unmet_request_works(cli, request_, monkeypatch):
    monkeypatch.setattr("relucli.compiler.curve.search.MOST_LINES", 20_000)  # a quicker limit
    refusal = cli("build", *request_.split())
    assert refusal.exit_code == 1 and not os.listdir()
    ways = re.findall(r"(?:--[a-z-]+ [\w.+-]+ ?)+", refusal.stderr.split("; try ")[1])
    assert ways
    for way in ways:
        assert cli("build", *request_.split(), *way.split()).exit_code == 0, way


def test_a_weight_limit_gets_its_layers_within_a_depth_limit():
    report = proved("exp(x)", max_weight=1, max_depth=4).report
    assert report["max_weight"] <= 1 and report["depth"] <= 4


@pytest.mark.parametrize("bound", [1, 3, 5])
def test_a_weight_limit_leaves_the_clamp_safe_from_overflow(bound):
    built = proved("x*y", eps=0.03, clamp=True, max_weight=bound, dtype="float32")
    assert built.report["max_weight"] <= bound
    assert relucli.eval(built, [[3e38, -3e38]])[0, 0] == pytest.approx(-1, abs=0.03)
