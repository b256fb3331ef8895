"""The textbook, adaptive and sawtooth methods and --max-weight, as `build` runs them."""

import math
import re

import numpy as np
import pytest

import relucli
from relucli import BadInput, Unmet
from relucli.formats.onnx.runtime import run
from tests.reference import largest_error


def textbook(*target, **request):
    return relucli.build(*target, method="textbook", **request)


def true_error(result, text):
    """The worst error of the file in onnxruntime, against mpmath."""
    domain = result.model.claim.domain
    rows = np.vstack([domain.sample(40, seed=5), domain.inner])
    return largest_error(text, domain.names, rows, run(result.data, rows)[:, 0])


def assert_within_theorem(report):
    theorem = report["theorem"]
    assert report["status"] == "proved"
    for size in {"width", "depth"} | theorem.keys() & {"max_weight", "params"}:
        assert report[size] <= theorem[size] * (1 + 1e-7), size


# Width, depth, neurons and parameters with every Taylor power, as the papers have it.
@pytest.mark.parametrize(
    ("text", "domain", "eps", "taylor"),
    [
        ("cos(3*x)", "-1:1", 1e-4, (9, 99, 824, 2344)),
        ("cos(3*x)", "-1:1", 1e-6, (9, 180, 1531, 4250)),
        ("cos(100*x)", "-1:1", 1e-3, (9, 83, 650, 1897)),
        ("1-2*x+0.5*x^3+x^5", "-1:1", 1e-4, (9, 32, 250, 697)),
        ("x^2", "0:1", 1e-6, (3, 9, 26, 69)),
        ("x*y", "-1:1", 1e-3, (5, 5, 24, 74)),
    ],
)
def test_textbook_sizes_are_no_worse_than_taylors(text, domain, eps, taylor):
    result = textbook(text, domain=domain, eps=eps)
    sizes = [result.report[key] for key in ("width", "depth", "neurons", "params")]
    assert all(size <= most for size, most in zip(sizes, taylor, strict=True)), sizes
    assert_within_theorem(result.report)
    assert true_error(result, text) <= result.report["error_bound"] <= eps
    assert result.report["smallest_range"] > 0


@pytest.mark.parametrize(
    ("text", "domain"),
    [
        ("sin(x*7)", "-3:3"),
        ("1 - 2*cos(pi*x + 1)/3", "100:101"),
        ("sin(100000*x)", "0:1"),
        ("(x-1)*(x+2)^2/pi", "0:2"),
        ("2e-7*x^3-1e-3*x^2+2*x", "0:600"),
        ("x^2", "-3:-1"),
        ("x^6", "-1:1"),
        ("3*x*y^2*z + x", ["x=0:2", "y=-1:1", "z=-0.5:0"]),
        ("y^3", ["x=0:2", "y=-1:1"]),
        ("x^2+y^2", "1:2"),
        ("cos(x)+x", "1:2"),
        ("2*x+1", "-1:1"),
        ("3", "-1:1"),
    ],
)
def test_textbook_targets_are_recognised_as_expressions(text, domain):
    result = textbook(text, domain=domain, eps=1e-2)
    assert_within_theorem(result.report)
    assert true_error(result, text) <= 1e-2
    assert relucli.verify(result.data)["status"] == "proved"


@pytest.mark.parametrize(
    "text", ["exp(x)", "x^65", "1/x", "cos(x^2)", "x*cos(x)", "cos(cos(x))", "(x+y+z+w+1)^30"]
)
def test_other_targets_are_not_textbook(text):
    with pytest.raises(BadInput, match="--method auto"):
        textbook(text, domain="1:2")


@pytest.mark.parametrize(("text", "domain"), [("x^64", "0:1e10"), ("cos(1e30*x)", "-1:1")])
def test_targets_beyond_float64_are_refused_at_once(text, domain):
    with pytest.raises((BadInput, Unmet), match="smaller --domain"):
        textbook(text, domain=domain)


def test_the_squarer_takes_the_fewest_steps():
    for eps in (1e-1, 1e-3, 1e-5, 1e-7, 1e-9):
        report = textbook("x^2", domain="0:1", eps=eps, dtype="float64").report
        assert report["depth"] == math.ceil(math.log(1 / eps, 4)) - 1
        assert report["error_bound"] == pytest.approx(4.0 ** -(report["depth"] + 1), rel=0.01)


def test_the_cosines_depth_grows_as_the_square_of_the_digits():
    digits = np.array([2, 3, 4, 5, 7])
    reports = [textbook("cos", a=3, eps=10.0**-d, dtype="float64").report for d in digits]
    # Depth is degree times steps, and the degree grows only as digits/log(digits).
    for depths in ([r["depth"] for r in reports], [r["theorem"]["depth"] for r in reports]):
        assert 1.1 < np.polyfit(np.log(digits), np.log(depths), 1)[0] <= 2


def test_the_cosines_depth_grows_by_a_layer_for_each_doubling():
    octaves = np.array([8, 13, 18, 23, 28])
    depths = [
        textbook("cos", a=2**k, eps=1e-2, dtype="float64").report["depth"]
        for k in map(int, octaves)
    ]
    assert np.polyfit(octaves, depths, 1)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "claim", [{"side": "below"}, {"rel_eps": 1e-3}, {"norm": "l2"}, {"clamp": True}]
)
def test_the_textbook_method_meets_other_kinds_of_claim(claim):
    assert relucli.verify(textbook("x^3+2", **claim).data)["status"] == "proved"


def test_a_refusal_names_a_request_that_works():
    with pytest.raises(Unmet) as narrow:
        textbook("x^3", max_width=3)
    width, depth = map(int, re.search(r"width (\d+) --max-depth (\d+)", str(narrow.value)).groups())
    assert textbook("x^3", max_width=width, max_depth=depth).report["status"] == "proved"
    with pytest.raises(Unmet) as coarse:
        textbook("x^2", eps=1e-8, dtype="float32")
    eps = re.search(r"--eps (\S+)", str(coarse.value))[1]
    assert textbook("x^2", eps=eps, dtype="float32").report["status"] == "proved"


@pytest.mark.parametrize(("n", "domain", "width"), [(1, None, 2), (5, "-1:2", 3), (30, None, 2)])
def test_the_sawtooth_is_exact(n, domain, width):
    result = relucli.build("sawtooth", n=n, domain=domain)
    assert (result.report["width"], result.report["depth"]) == (width, n)
    assert_within_theorem(result.report)
    peaks_and_feet = np.array([[1], [2], [2**n - 1], [2**n]]) / 2**n
    assert list(run(result.data, peaks_and_feet)[:, 0]) == [1, 0, 1, 0]
    assert relucli.verify(result.data)["status"] == "proved"


def test_a_sawtooth_past_float64_names_one_that_works():
    with pytest.raises(Unmet) as refusal:
        relucli.build("sawtooth", n=60)
    n = int(re.search(r"--n (\d+)", str(refusal.value))[1])
    assert relucli.build("sawtooth", n=n).report["status"] == "proved"
    for bad in (0, 10**9):
        with pytest.raises(BadInput, match="--n"):
            relucli.build("sawtooth", n=bad)


@pytest.mark.parametrize("eps", [1e-1, 1e-2, 1e-3, 1e-4])
def test_adaptive_files_stay_under_the_theorems_count(eps):
    text = "abs(abs(x-0.6)-0.25)/2 + sin(40*x)/80"
    result = relucli.build(text, domain="0:1", eps=eps, method="adaptive")
    report, facts = result.report, result.report["adaptive"]
    t, m, k = facts["cells"], facts["nodes_per_cell"], facts["shapes"]
    assert report["params"] <= report["theorem"]["params"] == 9 * t + k * (2 * m + 6) + 2 * m + 5
    assert t <= math.ceil(1.52 / (m * eps))
    assert_within_theorem(report)
    assert true_error(result, text) <= report["error_bound"] <= eps


def test_the_adaptive_method_scales_to_any_interval_and_slope():
    result = relucli.build("100*abs(sin(x/50))+7", domain="200:900", eps=1, method="adaptive")
    assert result.report["adaptive"]["lipschitz"] == pytest.approx(2, rel=0.01)
    assert_within_theorem(result.report)
    assert true_error(result, "100*abs(sin(x/50))+7") <= 1


@pytest.mark.parametrize(("text", "eps"), [("x", 1e-9), ("sqrt(x)", 1e-3), ("x*y", 1e-1)])
def test_the_adaptive_method_refuses_what_it_cannot_store(text, eps):
    with pytest.raises(BadInput, match="--method auto"):
        relucli.build(text, domain="0:1", eps=eps, method="adaptive")


@pytest.mark.parametrize("bound", [1, 1.1, 6])
@pytest.mark.parametrize(
    ("target", "request_"),
    [
        ("cos(3*x)", {"method": "textbook"}),
        ("x*y", {"method": "textbook", "domain": "-300:300", "eps": 1}),
        ("x^2", {"method": "textbook", "domain": "0:60", "eps": 0.1, "clamp": True}),
        ("-exp(3*x)", {"method": "shallow", "eps": 0.1, "side": "above"}),
        ("x^2", {"method": "adaptive", "eps": 0.1}),
        ("30*x", {"domain": "-1000:1000"}),
    ],
)
def test_max_weight_holds_for_every_method(target, request_, bound):
    result = relucli.build(target, max_weight=bound, **request_)
    assert result.model.network.max_weight <= bound
    assert_within_theorem(result.report)
    assert true_error(result, target) <= result.report["eps"]
    assert relucli.verify(result.data)["status"] == "proved"
    assert "smallest_range" in result.report


def test_max_weight_keeps_the_hints_of_deep_folds():
    for result in (
        relucli.build("sawtooth", n=25, max_weight=1),
        relucli.build("riesz", k="300,-1,2", max_weight=1),
    ):
        assert_within_theorem(result.report)
        assert relucli.verify(result.data)["status"] == "proved"


def test_max_weight_leaves_a_sampled_network_the_same_function():
    request = {"method": "sample", "neurons": 20, "domain": "-3:3", "dtype": "float64"}
    free, bounded = relucli.build("x^2", **request), relucli.build("x^2", max_weight=1, **request)
    assert bounded.report["max_weight"] <= 1 < free.report["max_weight"]
    assert bounded.report["observed_error"] == pytest.approx(free.report["observed_error"])


def test_max_weight_pays_in_width_where_depth_is_limited():
    free = relucli.build("1000*x", max_weight=1).report
    short = relucli.build("1000*x", max_weight=1, max_depth=3).report
    assert short["depth"] <= 3 < free["depth"] and short["width"] > free["width"]
    with pytest.raises(Unmet, match="--max-width 3"):
        relucli.build("1000*x", max_weight=1, max_width=2)
