"""A network that is reported with a theorem is within the theorem's sizes."""

import math

import numpy as np
import pytest

import relucli
from relucli import FourierSum, Unmet
from relucli.compiler.fourier import method
from relucli.compiler.theorem import Theorem, check_theorem
from relucli.errors import Shortfall
from relucli.options import Options
from tests.networks import onnx_run


def random_sum(rng, inputs):
    k = rng.integers(-3, 4, (int(rng.integers(2, 7)), inputs))
    return FourierSum(k, *rng.normal(size=(2, len(k))) / (1 + (k * k).sum(axis=1)))


@pytest.mark.parametrize("seed", range(16))
def test_no_theorem_build_is_past_its_width_depth_or_error(seed):
    rng, name = np.random.default_rng(seed), ("riesz", "barron")[seed % 2]
    f, s = random_sum(rng, int(rng.integers(1, 4))), float(rng.choice([0.3, 0.5, 0.75, 1, 2]))
    weights = np.linalg.norm(f.k, axis=1) ** s * np.hypot(f.cos, f.sin)
    if name == "barron":
        norm, eps = abs(f.mean) + weights.sum(), float(rng.choice([0.003, 0.02]))
    else:
        norm, eps = np.linalg.norm(weights), [0, 0.5, 0.85, 1][f.inputs]
    extra = [{}, {}, {"dtype": "float64"}, {"max_weight": 1}][seed // 2 % 4]
    result = relucli.build("fourier", f, s=s, theorem=True, eps=eps, method=name, **extra)
    report, theorem, x = result.report, result.report["theorem"], rng.random((4000, f.inputs))
    assert report["width"] <= theorem["width"] and 0 < report["depth"] <= theorem["depth"]
    assert report["radius"] <= theorem["radius"]
    assert report["error_bound"] <= theorem["error"] == pytest.approx(eps * norm)
    errors = onnx_run(result.data, x)[:, 0] - f(*x.T)
    assert np.sqrt(np.mean(errors**2)) <= 1.1 * report["error_bound"]


def test_barrons_tolerance_is_relative_to_the_fourier_norm(samples):
    path = samples / "fourier_sparse_100d.csv"
    report = relucli.build("fourier", path, method="barron", s=0.5, theorem=True, eps=0.1).report
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    norm = np.linalg.norm(table[:, :-2], axis=1) ** 0.5 @ np.hypot(table[:, -2], table[:, -1])
    assert report["neurons"] > 0 and report["error_bound"] <= 0.1 * norm * (1 + 1e-9)


@pytest.mark.parametrize(
    ("eps", "sizes"), [(0.2, "width 3336 and depth 7"), (0.083, "width 34864 and depth 8")]
)
def test_a_ball_too_large_to_stack_is_refused_with_a_request_that_works(monkeypatch, eps, sizes):
    radii, lay_out = [], method.ball_program
    monkeypatch.setattr(method, "ball_program", lambda *a: radii.append(a[2]) or lay_out(*a))
    with pytest.raises(Unmet, match=f"{sizes}.*try --eps 0.41") as refusal:
        relucli.build("fourier", FourierSum([[1, 1]], [1], [0]), s=0.75, theorem=True, eps=eps)
    assert refusal.value.facts["theorem"]["width"] > 3000 and max(radii) < 24


def test_a_width_limit_does_not_regroup_the_theorems_network():
    with pytest.raises(Unmet, match="try --max-width 24 --max-depth 3"):
        relucli.build("sobolev", s=0.75, d=2, theorem=True, eps=1.2, max_width=10)


def test_huge_counts_are_printed_in_scientific_notation(cli):
    refusal = cli("build", "sobolev", "--s", 0.75, "--d", 30, "--theorem", "--eps", 0.1)
    shown = cli("build", "sobolev", "--s", 0.75, "--d", 30, "--eps", 0.2)
    for text in (refusal.stderr, shown.stdout):
        assert "e+" in text and not any(word.isdigit() and len(word) > 9 for word in text.split())


def test_any_method_loses_a_theorem_that_its_network_exceeds():
    network = relucli.build("sawtooth", n=3).model.network
    assert "theorem" in check_theorem(Theorem(2, 3, 4).facts(), network, Options())
    for theorem in (Theorem(1, 3), Theorem(2, 2), Theorem(2, 3, 1)):
        facts = check_theorem(theorem.facts(), network, Options())
        assert "theorem" not in facts and "past the theorem" in facts["note"]
        with pytest.raises(Shortfall, match="past the theorem"):
            check_theorem(theorem.facts(), network, Options(theorem=True))


@pytest.mark.parametrize("kind", "CS")
@pytest.mark.parametrize(
    ("k", "lo", "hi"),
    [
        ((3, -1), 0, 1),
        ((1,), 0.1, 0.2),
        ((-5, 2), -3.5, 7),
        ((4000, 1), 100, 100.25),
        ((2,), -9, -8),
    ],
)
def test_a_basis_function_on_any_box_is_within_its_theorem(kind, k, lo, hi):
    result = relucli.build("riesz", kind=kind, k=k, domain=f"{lo}:{hi}", eps=1e-6)
    x = np.random.default_rng(0).uniform(lo, hi, (1000, len(k)))
    wave = (np.cos if kind == "C" else np.sin)(2 * np.pi * (x @ k % 1))
    assert onnx_run(result.data, x)[:, 0] == pytest.approx(2 / np.pi * np.arcsin(wave), abs=1e-6)
    report, theorem = result.report, result.report["theorem"]
    assert report["status"] == "proved" and report["width"] == theorem["width"] == 2
    periods = np.abs(k).sum() * (hi - lo)
    assert report["depth"] <= theorem["depth"] <= math.ceil(math.log2(periods + 1)) + 1
    assert theorem.get("max_weight") == (8 if (lo, hi) == (0, 1) else None)
