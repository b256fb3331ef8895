"""Builds by blocks with several inputs and outputs, against mpmath and onnxruntime."""

import math
import re

import numpy as np
import pytest

import relucli
from benchmarks.several_inputs import PUBLISHED
from relucli.api.build import read_request
from relucli.compiler.blocks.library import Libraries
from relucli.compiler.blocks.method import BlocksMethod
from relucli.compiler.blocks.ramps import BlockRamps
from relucli.compiler.method import Attempt
from relucli.core.claim.hints import T
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import call
from relucli.formats.onnx.runtime import run
from relucli.options import Options
from tests.reference import random_expression, true_function


def errors(result, *texts, count=40):
    """output − target at random points and corners, and the targets: [point, output] each."""
    domain = result.model.claim.domain
    rows, (lo, hi) = domain.sample(count, seed=7), domain.inner
    rows[:8] = np.where(rows[:8] > (lo + hi) / 2, hi, lo)
    truth = np.array([[float(true_function(t)(**domain.columns(r))) for t in texts] for r in rows])
    return run(result.data, rows) - truth, truth


def built(*texts, **options):
    """The report, once the file has been checked against mpmath."""
    result = relucli.build(*texts, effort="quick", **options)
    report = result.report
    assert report["status"] == "proved"
    assert np.abs(errors(result, *texts)[0]).max() <= report["error_bound"] <= report["eps"]
    return report


def test_a_product_takes_ten_unstable_relus():
    assert built("x*y", minimize="unstable")["unstable"] <= 10


def test_x_sin_y_is_small_in_float32():
    report = built("x*sin(y)", domain=["x=-1:1", "y=0:pi"])
    assert report["dtype"] == "float32" and report["neurons"] <= 50


def test_a_high_frequency_costs_its_logarithm():
    assert built("cos(1e6*x)", eps=1e-6)["neurons"] <= 90


def test_a_wave_is_not_aliased():
    result = relucli.build("cos(2048*pi*x)", domain="0:1", eps=0.01)
    assert run(result.data, np.array([[1 / 2048]]))[0, 0] <= -0.99


def test_a_ridge_costs_what_its_function_costs():
    ridge = built("cos(" + "+".join(f"x{i}" for i in range(1, 51)) + ")")
    assert ridge["neurons"] <= built("cos(x)", domain="-50:50")["neurons"] + 2


def test_published_networks_are_beaten():
    ratios = [built(*f, domain=box, eps=eps)["neurons"] / n for f, box, eps, n in PUBLISHED]
    assert math.prod(ratios) ** (1 / len(ratios)) <= 0.4


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("x/y", "1:3"),
        ("x^y", "0.5:2"),
        ("sqrt(sin(x)*y)", "0:pi"),
        ("cos(1e9*x^2)", "-1:1"),
        ("log(min(x, y))", "0.2:2"),
        ("y*sin(x)/x", "-3:3"),
        ("y*cos(3000*x)", "-1:1"),
        ("1e-3*(x-1000)*(y-1000) + 5000", "990:1010"),
    ],
)
def test_each_kind_of_operation(text, domain):
    built(text, domain=domain, eps=0.05)


@pytest.mark.parametrize("seed", range(9))
def test_random_expressions_never_beat_the_bound(seed):
    text = random_expression(seed, ("x", "y", "z", "w")[: 2 + seed % 3], depth=2)
    built(text, "x*y" if seed % 4 == 0 else "y", eps=0.1)


def test_piecewise_linear_targets_are_exact():
    report = built("max(x, y, z)", "abs(x - y)", eps=1e-9)
    assert report["unstable"] == 3 and report["error_bound"] < 1e-12


def test_affine_targets_have_no_hidden_layer():
    assert built("2*x + y", "3")["neurons"] == 0


def test_the_budget_goes_where_it_saves_most():
    """The best split is 1:4, for 10 + 40 pieces; an even one takes 7 + 51."""
    report = built("x^2 + 64*y^2", eps=0.0256 + 0.001, method="shallow")
    assert report["depth"] == 1 and report["unstable"] <= 48


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_one_sided_errors(side, sign):
    result = relucli.build("x*y", "x - y", eps=0.05, side=side, effort="quick")
    found = sign * errors(result, "x*y", "x - y")[0]
    assert found.min() >= 0 and found.max() <= 0.05
    assert relucli.verify(result)["status"] == "proved"


@pytest.mark.parametrize("texts", [("x*y",), ("exp(4*x)", "1/x")])
def test_relative_errors(texts):
    result = relucli.build(*texts, domain="0.5:2", rel_eps=0.05, effort="quick")
    found, truth = errors(result, *texts)
    assert np.abs(found / truth).max() <= 0.05 * result.report["error_ratio"] <= 0.05


def test_outputs_of_one_input_share_their_knots():
    texts = ("exp(x)", "x^3 + 4*x^2", "1/(x + 3)")
    together = built(*texts, eps=0.01, method="shallow")["neurons"]
    assert together <= 1.2 * built(texts[1], eps=0.01, method="shallow")["neurons"]


@pytest.mark.parametrize("limit", [{"max_depth": 1}, {"max_width": 2}])
def test_an_unmet_limit_names_one_that_works(limit):
    with pytest.raises(relucli.Unmet) as refusal:
        relucli.build("x*sin(y) + z", eps=0.05, effort="quick", **limit)
    advice = re.findall(r"--max-(\w+) (\d+)", str(refusal.value).partition("try")[2])
    report = built("x*sin(y) + z", eps=0.05, **{f"max_{key}": int(n) for key, n in advice})
    assert advice and all(report[key] <= int(n) for key, n in advice)


def test_a_tolerance_below_the_dtype_names_one_that_works():
    with pytest.raises(relucli.Unmet, match="float64") as refusal:
        relucli.build("x*y", eps=1e-8, dtype="float32")
    built("x*y", eps=str(refusal.value).split()[-1], dtype="float32")


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("x/y", {}, "1/y"),
        ("x^y", {"domain": "0:1"}, r"x\^y .*above 0"),
        ("log(x + y)", {}, r"log\(x \+ y\)"),
        ("x*y", {"rel_eps": 0.1}, "zero.*--eps"),
    ],
)
def test_refusals_are_in_the_users_terms(text, options, words):
    with pytest.raises(relucli.BadInput, match=words):
        relucli.build(text, **options)


def test_a_block_may_use_fits_for_wider_intervals_only():
    libraries, tanh = Libraries(), call("tanh", T)
    narrow, shifted, wide = (
        libraries.source_for(tanh, Interval.between(*ends), 0.01, False, BlockRamps()).library
        for ends in ((-1, 1), (0, 2.5), (-1, 2))
    )
    for each in (shifted, wide):
        each.extend(0.01, Options(), "float64")
    assert narrow.usable_fits == wide.fits != []
    assert (shifted.usable_fits, wide.usable_fits) == (shifted.fits, wide.fits)


def test_a_plan_with_more_blocks_and_a_larger_estimate_is_not_searched():
    request = read_request(["s/(k*(1+i)+s)"], ["s=0:10", "k=0.5:2", "i=0:5"], {"eps": 0.1})
    method = BlocksMethod(request)
    next(method.drafts(Attempt("float64", np.ones(1))))
    best, *others = method.plans
    assert others and best.assembled and not any(each.assembled for each in others)
