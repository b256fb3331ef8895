import math

import numpy as np
import onnx
import pytest

import relucli
from relucli import BadInput, FourierSum, Unmet
from relucli.compiler.fourier import program as fourier_program
from relucli.compiler.fourier.components import split_components
from tests.networks import onnx_run

# (k, cos, sin): directions that are even, lopsided, sparse and along an axis, with a constant.
MIXED = (
    [[0, 0], [1, 1], [2, 2], [-3, -3], [2, -1], [0, 1], [0, 100], [3, 0]],
    [0.7, 1, 0.3, 0, -0.5, 0.2, 0.1, 0],
    [0, 0, 0.4, 0.1, 0.2, 0.3, 0, 0.05],
)


def points(inputs, count=100_000):
    return np.random.default_rng(7).random((count, inputs))


def values_of(rows, x):
    angles = 2 * np.pi * x @ np.array(rows[0]).T
    return np.cos(angles) @ rows[1] + np.sin(angles) @ rows[2]


def rows_of(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :-2], table[:, -2], table[:, -1]


def assert_monte_carlo_agrees(result, truth, x):
    """The bound is above the measured RMS error, up to sampling noise, and is close to it."""
    squares = (onnx_run(result.data, x)[:, 0] - truth) ** 2
    noise = 4 * squares.std() / math.sqrt(len(x))
    report = result.report
    assert (report["status"], report["norm"]) == ("proved", "l2")
    assert math.sqrt(squares.mean() - noise) <= report["error_bound"] <= report["eps"]
    assert (
        report["error_bound"] < 1.02 * math.sqrt(squares.mean() + noise) + report["rounding_bound"]
    )


@pytest.mark.parametrize("kind", "CS")
@pytest.mark.parametrize("k", [(1,), (8,), (3, -1, 2), (-5, 0, 3), (100_003, -7)])
def test_a_basis_function_is_exact_and_small(kind, k):
    result, x = relucli.build("riesz", kind=kind, k=k, eps=1e-6), points(len(k), 1000)
    wave = (np.cos if kind == "C" else np.sin)(2 * np.pi * (x @ k % 1))
    assert onnx_run(result.data, x)[:, 0] == pytest.approx(2 / np.pi * np.arcsin(wave), abs=1e-8)
    report = result.report
    assert (report["status"], report["norm"], report["width"]) == ("proved", "max", 2)
    assert report["max_weight"] <= 8
    assert report["depth"] <= math.ceil(math.log2(np.abs(k).sum())) + (1 if kind == "C" else 2)


def test_the_command_builds_and_verifies(cli, samples):
    assert cli("build", "riesz", "--kind", "S", "--k", "-3,1").exit_code == 0
    assert cli("verify", "model.onnx").exit_code == 0
    built = cli("build", "fourier", samples / "fourier_smooth.csv", "--eps", "0.01", "--json")
    checked = cli("verify", "model.onnx", "--json")
    assert checked.exit_code == 0
    assert checked.report["error_bound"] == built.report["error_bound"]


@pytest.mark.parametrize("method, eps", [("riesz", 0.08), ("barron", 0.05), ("auto", 0.05)])
def test_the_l2_bound_matches_monte_carlo(method, eps):
    result, x = relucli.build("fourier", FourierSum(*MIXED), eps=eps, method=method), points(2)
    assert_monte_carlo_agrees(result, values_of(MIXED, x), x)


def test_a_sparse_sum_in_100_dimensions(samples):
    path, x = samples / "fourier_sparse_100d.csv", points(100, 20_000)
    result = relucli.build("fourier", path, eps=0.03, method="barron")
    assert_monte_carlo_agrees(result, values_of(rows_of(path), x), x)


@pytest.mark.parametrize("method, key, most", [("barron", "terms", 185), ("auto", "neurons", 30)])
def test_sizes_for_the_rough_sample(samples, method, key, most):
    path, x = samples / "fourier_rough.csv", points(1, 20_000)
    result = relucli.build("fourier", path, eps=0.01, method=method)
    assert result.report[key] <= most
    assert_monte_carlo_agrees(result, values_of(rows_of(path), x), x)


def test_auto_is_ten_times_smaller_than_barron_on_the_smooth_sample(samples):
    auto, barron = (
        relucli.build("fourier", samples / "fourier_smooth.csv", method=method).report["neurons"]
        for method in ("auto", "barron")
    )
    assert 10 * auto <= barron


@pytest.mark.parametrize("limits", [{}, {"side": "above"}, {"max_depth": 1}, {"max_width": 8}])
def test_a_uniform_bound(limits):
    rows = tuple(each[:6] for each in MIXED)
    result, x = (
        relucli.build("fourier", FourierSum(*rows), eps=0.1, norm="max", **limits),
        points(2),
    )
    errors, report = onnx_run(result.data, x)[:, 0] - values_of(rows, x), result.report
    assert 0.04 < np.abs(errors).max() <= report["error_bound"] <= 0.1
    assert errors.min() >= 0 or "side" not in limits
    assert report["depth"] <= limits.get("max_depth", 99)
    assert report["width"] <= limits.get("max_width", 999)


def test_the_parts_add_up_to_the_sum():
    x, total = points(2, 1000), 0.7
    for part in split_components(FourierSum(*MIXED)):
        t = x @ part.k + float(part.phase or 0)
        total += part(t if part.phase is None else 2 * np.abs(t - np.rint(t)))
    assert total == pytest.approx(values_of(MIXED, x), abs=1e-9)


def test_the_theorems_architecture_does_not_depend_on_the_function():
    results = [
        relucli.build("fourier", f, s=0.5, theorem=True, eps=0.75, method="riesz", dtype="float64")
        for f in (FourierSum(*MIXED), FourierSum([[1, -2]], [0], [3]))
    ]
    for one, other in zip(*(result.model.network.hidden for result in results), strict=True):
        assert np.array_equal(one.weight, other.weight) and np.array_equal(one.bias, other.bias)
    report = results[1].report
    theorem = report["theorem"]
    assert theorem["sobolev_fourier"] == pytest.approx(3 * 5**0.25)
    assert report["eps"] == pytest.approx(0.75 * theorem["sobolev_fourier"]) == theorem["error"]
    assert (theorem["radius"], theorem["lattice_points"]) == (pytest.approx(3.488, abs=0.01), 37)
    assert report["width"] == theorem["width"] == 72 and report["depth"] <= theorem["depth"]


def test_barron_stays_within_its_theorem():
    f = FourierSum([1, 2, 5000], [1, 0.5, 0.001], [0, 0.2, 0])
    report = relucli.build("fourier", f, s=0.5, theorem=True, eps=0.02, method="barron").report
    theorem = report["theorem"]
    assert report["eps"] == pytest.approx(0.02 * theorem["barron_fourier"])
    assert (
        0
        < report["radius"]
        <= theorem["radius"]
        == pytest.approx((2 * 1.4007 / 0.02) ** 2, rel=1e-3)
    )
    assert report["width"] <= theorem["width"] == pytest.approx(2 * (1.4007 / 0.02) ** 2, rel=1e-3)


def test_a_large_sum_is_grouped_and_says_so(monkeypatch):
    monkeypatch.setattr(fourier_program, "MOST_STACKED_WEIGHTS", 20_000)
    rows, x = tuple(each[:6] for each in MIXED), points(2)
    result = relucli.build("fourier", FourierSum(*rows), eps=0.005, method="barron")
    assert result.report["layout"] == "grouped" and "groups" in result.report["note"]
    assert result.report["width"] < 2 * result.report["terms"]
    assert {node.op_type for node in onnx.load_from_string(result.data).graph.node} == {
        "Gemm",
        "Relu",
    }
    assert_monte_carlo_agrees(result, values_of(rows, x), x)


@pytest.mark.parametrize("method", ["riesz", "auto"])
def test_an_expression_of_one_variable_is_proved(method):
    result, x = relucli.build("fourier", expr="exp(x)", eps=0.15, method=method), points(1)
    assert_monte_carlo_agrees(result, np.exp(x[:, 0]), x)
    assert relucli.verify(result)["status"] == "proved"


def test_an_expression_of_two_variables_is_estimated():
    result, x = relucli.build("fourier", expr="exp(sin(2*pi*x)*cos(2*pi*y))", eps=0.03), points(2)
    truth = np.exp(np.sin(2 * np.pi * x[:, 0]) * np.cos(2 * np.pi * x[:, 1]))
    assert result.report["status"] == "estimated" and "error_bound" not in result.report
    assert np.sqrt(np.mean((onnx_run(result.data, x)[:, 0] - truth) ** 2)) < 0.03
    with pytest.raises(BadInput, match="only estimated"):
        relucli.verify(result)


def test_a_frequency_that_aliases_on_the_grid_is_not_taken_for_a_constant():
    with pytest.raises(Unmet, match="FFT"):
        relucli.build("fourier", expr="cos(2*pi*4096*x) + cos(2*pi*y)", eps=0.1)


@pytest.mark.parametrize(
    "request_, message",
    [
        ({"domain": "0:0.5"}, "0:1"),
        ({"theorem": True}, "--s"),
        ({"s": 0.0}, "above 0"),
        ({"norm": "max", "method": "riesz"}, "--norm l2"),
    ],
)
def test_a_bad_request_is_named(request_, message):
    with pytest.raises(BadInput, match=message):
        relucli.build("fourier", FourierSum(*MIXED), **request_)


@pytest.mark.parametrize("k", ["", "1.5", "1,,2", "1e99", str(2**41)])
def test_a_bad_frequency_is_named(k):
    with pytest.raises(BadInput, match="--k"):
        relucli.build("riesz", k=k)


def test_a_ball_past_the_limit_is_refused_with_a_tolerance_to_try():
    with pytest.raises(Unmet, match="try --eps"):
        relucli.build("fourier", FourierSum(*MIXED), s=0.25, theorem=True, eps=1e-3)
