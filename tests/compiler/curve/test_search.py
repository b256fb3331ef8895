import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import relucli
from relucli.compiler.curve import targets as one_input
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import search
from relucli.errors import Shortfall, Unmet
from relucli.options import Options
from tests.networks import onnx_run
from tests.reference import largest_error, random_expression


def errors(built, f, lo, hi):
    x = np.linspace(lo, hi, 20_001).astype(built.report["dtype"]).astype(float)
    return onnx_run(built.data, x[:, None])[:, 0] - f(x), f(x)


def cosine(x):
    return np.cos(3 * x)


@pytest.mark.parametrize(
    ("measure", "most"), [("neurons", 22), ("unstable", 10), ("params", 88), ("depth", 1)]
)
def test_each_measure_is_minimised(measure, most):
    built = relucli.build("cos(3*x)", eps=1e-4, minimize=measure)
    assert built.report[measure] <= most
    assert (built.report["shallow_neurons"], built.report["floor"]) == (113, 7)
    assert built.report["dtype"] == "float32"
    assert np.abs(errors(built, cosine, -1, 1)[0]).max() <= built.report["error_bound"] <= 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_random_targets_are_proved_and_never_larger_than_shallow(seed):
    text, request = random_expression(seed, depth=2), {"domain": "-1.3:1.9", "dtype": "float64"}
    built, shallow = (relucli.build(text, method=m, **request) for m in ("auto", "shallow"))
    assert built.report["neurons"] <= shallow.report["neurons"] == built.report["shallow_neurons"]
    rows = np.random.default_rng(seed).uniform(-1.3, 1.9, (100, 1))
    assert largest_error(text, ["x"], rows, onnx_run(built.data, rows)[:, 0]) <= 1e-3


@pytest.mark.parametrize("method", ["shallow", "conic", "cascade"])
def test_a_named_method_is_the_one_used(method):
    built = relucli.build("exp(x)", eps=1e-3, method=method)
    assert built.report["method"] == method
    assert np.abs(errors(built, np.exp, -1, 1)[0]).max() <= 1e-3


@pytest.mark.parametrize(("width", "depth", "most"), [(2, None, 226), (6, None, 30), (None, 2, 42)])
def test_limits_are_kept(width, depth, most):
    built = relucli.build("cos(3*x)", eps=1e-4, max_width=width, max_depth=depth, dtype="float64")
    assert built.report["width"] <= (width or most) and built.report["depth"] <= (depth or most)
    assert built.report["neurons"] <= most
    assert np.abs(errors(built, cosine, -1, 1)[0]).max() <= 1e-4


def test_unmet_limits_name_the_nearest_that_work():
    request = {"eps": 1e-3, "max_width": 3, "max_depth": 1, "dtype": "float64"}
    with pytest.raises(Unmet) as caught:
        relucli.build("exp(x)", **request)
    ways = re.findall(r"--max-(\w+) (\d+)", str(caught.value).split("try")[1])
    assert [name for name, _ in ways] == ["width", "depth"]
    for name, limit in ways:
        assert relucli.build("exp(x)", **request | {f"max_{name}": int(limit)}).report[name]
    with pytest.raises(Unmet):
        relucli.build("exp(x)", **request | {"max_width": int(ways[0][1]) - 1})


def test_a_tolerance_below_the_dtype_names_one_that_works():
    with pytest.raises(Unmet, match="rounding in float32") as caught:
        relucli.build("1000+exp(x)", eps=1e-5, dtype="float32")
    eps = caught.value.facts["suggested_eps"]
    assert eps < 0.01
    assert relucli.build("1000+exp(x)", eps=eps, dtype="float32").report["status"] == "proved"


def test_float32_costs_little_even_near_its_reach():
    wide, narrow = (
        relucli.build("tanh(x)", domain="-6:6", eps=1e-5, dtype=dtype)
        for dtype in ("float64", "float32")
    )
    assert narrow.report["neurons"] <= 1.2 * wide.report["neurons"] <= 1.2 * 32
    assert np.abs(errors(narrow, np.tanh, -6, 6)[0]).max() <= 1e-5


@pytest.mark.parametrize(("side", "low", "high"), [("both", -1, 1), ("below", -1, 0)])
def test_a_relative_corridor(side, low, high):
    built = relucli.build("exp(x)", domain="-5:5", rel_eps=1e-2, side=side)
    error, value = errors(built, np.exp, -5, 5)
    assert low <= (error / value * 100).min() and (error / value * 100).max() <= high
    assert np.abs(error).max() > 100 * 1e-2 * value.min()


@pytest.mark.parametrize(
    ("text", "name", "domain", "eps", "rel_eps"),
    [
        ("exp(x)", "x", (0, 16), None, 0.01),
        ("0.00284*P^2+8.6*P+126+abs(100*sin(0.084*(40-P)))", "P", (40, 120), 1e-3, None),
    ],
)
def test_a_refit_whose_rounding_takes_the_whole_tolerance(text, name, domain, eps, rel_eps):
    built = relucli.build(text, domain=domain, eps=eps, rel_eps=rel_eps)
    assert built.report["status"] == "proved"
    for row in np.random.default_rng(0).uniform(*domain, (20, 1, 1)):
        output = onnx_run(built.data, row)[:, 0]
        allowed = eps or rel_eps * output[0] / (1 - rel_eps)
        assert largest_error(text, [name], row, output) <= allowed


def test_a_block_whose_rounding_takes_the_whole_tolerance():
    # The logarithm of the sum, in r1*r2/(r1+r2) on 1:1000 at 0.1.
    goal = Goal(lambda x: -np.log(x), 2, 2000, 6.296037806007433e-05)
    with suppress(Shortfall):
        assert search(goal, Options(), "float32", block=True)[0].share_in("float32") < 1


@pytest.mark.parametrize(
    ("text", "f", "lo", "hi", "rel_eps"),
    [
        ("x*exp(-x)", lambda x: x * np.exp(-x), 1e-5, 4, 0.03),
        ("1/(1+(-x)^2.6)", lambda x: 1 / (1 + (-x) ** 2.6), -5000, -0.01, 0.016),
    ],
)
def test_a_relative_tolerance_over_many_decades(text, f, lo, hi, rel_eps):
    """The first needs a proof with fine cells near 0; the second, a tail that rounds little."""
    built = relucli.build(text, domain=(lo, hi), rel_eps=rel_eps, dtype="float64")
    x = np.geomspace(lo, hi, 20_001)
    assert built.report["status"] == "proved"
    assert np.abs(onnx_run(built.data, x[:, None])[:, 0] / f(x) - 1).max() <= rel_eps


def test_an_rms_goal_uses_its_tolerance_and_is_smaller():
    rms, uniform = (relucli.build("cos(3*x)", eps=1e-3, norm=norm) for norm in ("l2", "max"))
    assert 0.7e-3 < np.sqrt(np.mean(errors(rms, cosine, -1, 1)[0] ** 2)) <= 1e-3
    assert rms.report["neurons"] < uniform.report["neurons"]


def test_a_spike_that_the_search_misses_comes_back_from_the_proof(monkeypatch):
    informed = one_input.goal_for
    monkeypatch.setattr(
        one_input, "goal_for", lambda *args: replace(informed(*args), samples=np.empty(0))
    )
    built = relucli.build("exp(-1e8*(x-0.6137)^2)", domain="0:1", eps=0.01)
    assert onnx_run(built.data, np.array([[0.6137]]))[0, 0] >= 0.99


def test_a_block_has_runners_up_of_other_depths():
    found = search(Goal(np.exp, -1, 1, 1e-5), Options(), quick=True, block=True)
    sizes = [sum(layer.size for layer in each.tapped.hidden) for each in found]
    assert sizes == sorted(sizes) and sizes[0] < found[0].network.neurons
    assert len({len(each.tapped.hidden) for each in found}) == len(found) > 1


def test_the_same_request_gives_the_same_bytes():
    first, second = (relucli.build("log(x)", domain="0.1:2", eps=1e-3) for _ in range(2))
    assert "refitted" in first.report["construction"]
    assert first.data == second.data


def test_a_refit_near_its_aim_finishes_when_the_steps_are_spent():
    text = "tanh(3.18*(x+1.59)) - exp(0.805*(x-0.0514))"
    report = relucli.build(text, domain=(-1.61, 0.07), eps=5.5e-7, dtype="float64").report
    assert report["neurons"] <= 44  # 47 without a refit
