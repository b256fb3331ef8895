"""Truncated series: the model function, its tail, and the other ways to give one."""

import math

import mpmath
import numpy as np
import pytest
from flint import arb

import relucli
from relucli import BadInput, FourierSum
from relucli.api.targets import read_target
from relucli.compiler.fourier.lattice import epstein_zeta, half_ball
from relucli.compiler.fourier.riesz import Spectrum
from relucli.compiler.fourier.riesz_selection import whole_ball
from relucli.compiler.fourier.truncation import model_function
from tests.networks import onnx_run

# Σ (‖k‖²)^−σ in closed form, from the counts of sums of 1, 2, 4 and 8 squares.
ZETAS = {
    1: lambda p: 2 * mpmath.zeta(2 * p),
    2: lambda p: 4 * mpmath.zeta(p) * mpmath.dirichlet(p, [0, 1, 0, -1]),
    4: lambda p: 8 * (1 - 4 ** (1 - p)) * mpmath.zeta(p) * mpmath.zeta(p - 1),
    8: lambda p: 16 * (1 - 2 ** (1 - p) + 4 ** (2 - p)) * mpmath.zeta(p) * mpmath.zeta(p - 3),
}


def series_of(*words, **keywords):
    target = read_target(words, keywords, None)
    return target.expressions[0].value, target.kind.facts


def coefficients(f):
    return dict(zip(map(tuple, f.k.tolist()), f.cos.tolist(), strict=True))


@pytest.mark.parametrize("d", ZETAS)
@pytest.mark.parametrize("s", [0.25, 0.75, 3])
def test_the_model_function_has_norm_one_and_its_tail_is_exact(d, s):
    series = model_function(s, d, 2, seed=0)
    lengths, power = np.linalg.norm(series.f.k, axis=1), s + d / 2 + 0.1
    scale = math.sqrt(2 / ZETAS[d](d / 2 + 0.1))
    assert np.abs(series.f.cos) == pytest.approx(scale * lengths**-power, rel=1e-12)
    left = scale**2 * ZETAS[d](power) / 2 - np.sum(series.f.cos**2)
    assert series.tail == pytest.approx(math.sqrt(left / 2), rel=1e-8)
    assert series.is_proved and series.tail < series.tail_limit == pytest.approx(2**-s / 2**0.5)


def test_the_zeta_ball_holds_the_true_sum():
    assert epstein_zeta(arb(3), 4).contains(8 * (1 - arb(1) / 16) * arb(3).zeta() * arb(2).zeta())


def test_every_radius_truncates_one_function():
    small, large, other = (
        coefficients(model_function(0.75, 3, radius, seed).f)
        for radius, seed in ((2, 5), (4, 5), (4, 6))
    )
    assert small.items() < large.items() and len(large) == len(half_ball(4, 3))
    signs = np.sign([list(large.values()), list(other.values())])
    assert abs(signs[0].mean()) < 0.3 and abs((signs[0] * signs[1]).mean()) < 0.3


@pytest.mark.parametrize(("s", "d"), [(0.25, 1), (0.75, 1), (0.5, 2), (0.75, 3), (2, 2)])
def test_the_tail_falls_a_little_faster_than_the_radius_to_the_minus_s(s, d):
    radii = {1: [16, 64, 256], 2: [8, 16, 32], 3: [4, 8, 16]}[d]
    tails = np.array([model_function(s, d, radius, 0).tail for radius in radii])
    assert np.polyfit(np.log(radii), np.log(tails), 1)[0] == pytest.approx(-s - 0.1, abs=0.04)
    assert np.all(tails <= np.power(radii, -float(s)) / math.sqrt(2))


@pytest.mark.parametrize("s", [0.5, 0.75])
def test_so_does_the_error_of_a_ball_of_riesz_terms(s):
    spectrum, radii = Spectrum.of(model_function(s, 1, 4096, 0).f), [8, 16, 32, 64, 128]
    errors = [whole_ball(spectrum, radius).error for radius in radii]
    assert -s - 0.1 < np.polyfit(np.log(radii), np.log(errors), 1)[0] < -s


@pytest.mark.parametrize(("d", "eps"), [(2, 0.05), (10, 0.1)])
def test_the_examples_are_proved(cli, tmp_path, d, eps):
    report = cli("build", "sobolev", "--s", 0.75, "--d", d, "--eps", eps, "--json").report
    assert (report["status"], report["norm"], report["tail_proved"]) == ("proved", "l2", True)
    f, x = model_function(0.75, d, None, 0).f, np.random.default_rng(0).random((20_000, d))
    truth = np.cos(2 * np.pi * x @ f.k.T) @ f.cos
    errors = onnx_run((tmp_path / "model.onnx").read_bytes(), x)[:, 0] - truth
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(report["error_bound"], rel=0.03)
    assert report["error_bound"] <= eps < truth.std() / 2


def test_the_sample_is_the_model_function(samples):
    assert coefficients(relucli.read_fourier(samples / "sobolev_2d.csv")) == pytest.approx(
        coefficients(model_function(0.75, 2, 12, 0).f), rel=1e-9
    )


@pytest.mark.parametrize(("kind", "own"), [("fourier", {}), ("sobolev", {"s": 0.5})])
def test_a_file_is_cut_at_the_radius(kind, own):
    whole = FourierSum([[0, 0], [3, 4], [1, 5], [0, 9]], [2, 1, 3, 0], [0, 1, 0, 4])
    f, facts = series_of(kind, whole, radius=5, **own)
    assert f.k.tolist() == [[0, 0], [3, 4]] and facts["frequencies"] == 1
    assert facts["tail_proved"] and facts["tail"] == pytest.approx(5 / math.sqrt(2))
    assert series_of(kind, whole, **own)[0].digest == whole.digest


def test_a_radius_may_leave_nothing():
    report = relucli.build("fourier", FourierSum([7], [1], [0]), radius=2, eps=0.1).report
    assert (report["status"], report["neurons"]) == ("proved", 0)


def test_an_expression_is_cut_at_the_radius():
    f, facts = series_of("fourier", expr="x", radius=10)  # ½ − Σ sin(2πmx)/(πm)
    m = np.arange(1, 11)
    assert f.mean == pytest.approx(0.5) and f.sin[1:] == pytest.approx(-1 / np.pi / m, rel=1e-6)
    tail = math.sqrt((np.pi**2 / 6 - np.sum(1 / m**2)) / 2) / np.pi
    assert not facts["tail_proved"] and facts["tail"] == pytest.approx(tail, rel=1e-3)


def test_a_truncated_expression_of_two_variables_is_proved():
    report = relucli.build("sobolev", expr="u*(1-u)*cos(2*pi*v)", s=1.2, radius=3, eps=0.02).report
    assert (report["status"], report["inputs"]) == ("proved", ["u", "v"])
    assert report["theorem"]["rate"] == "R^-t for every t < 1.2"


def test_a_decay_gives_the_coefficients_and_a_seed_their_signs():
    given = {"s": 0.5, "d": 2, "radius": 1.5, "decay": "(2 + k2)/k^4"}
    expected = {(0, 1): 3, (1, 0): 2, (1, -1): 1 / 4, (1, 1): 3 / 4}
    assert coefficients(series_of("sobolev", **given)[0]) == pytest.approx(expected)
    signs = np.sign(model_function(0.5, 2, 1.5, 3).f.cos)
    assert np.array_equal(np.sign(series_of("sobolev", **given, seed=3)[0].cos), signs)


@pytest.mark.parametrize(("d", "s"), [(1, 0.2), (3, 0.75), (10, 0.4), (60, 0.75)])
def test_the_estimated_tail_of_a_decay_is_near_the_proved_one(d, s):
    model = model_function(s, d, None, 0)
    decay = f"{np.abs(model.f.cos).max()}*k^-{s + d / 2 + 0.1}"
    _, facts = series_of("sobolev", s=s, d=d, decay=decay)
    assert not facts["tail_proved"] and facts["tail"] == pytest.approx(model.tail, rel=0.03)


def test_a_decay_that_is_not_square_summable_has_no_finite_tail():
    assert series_of("sobolev", s=0.5, d=2, decay="1/k")[1]["tail"] == math.inf


@pytest.mark.parametrize("s", [1, 2.5, 80, 1e6])
def test_any_smoothness_is_accepted(s):
    report = relucli.build("sobolev", s=s, radius=4, eps=0.1).report
    assert report["status"] == "proved" and 0 <= report["tail"] <= 4**-s + 1e-300
    assert report["theorem"]["rate"] == f"R^-t for every t < {min(s, 1.5):g}"


def test_a_uniform_bound_has_no_theorem():
    report = relucli.build("sobolev", s=0.75, radius=4, eps=0.1, norm="max").report
    assert (report["status"], report["norm"]) == ("proved", "max") and "theorem" not in report


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"s": None}, "--s 0.75"),
        ({"s": 0}, "above 0"),
        ({"d": 0}, "--d"),
        ({"d": 10**9}, "at most 1000"),
        ({"radius": 0.5}, "--radius"),
        ({"d": 10, "radius": 1e300}, "try --radius 3.31 or less"),
        ({"decay": "k^-2", "expr": "x"}, "keep one"),
        ({"decay": "1/k2"}, "--d sets"),
        ({"decay": "1/k1", "d": 2}, r"\(0, 1\)"),
        ({"decay": "k^^2"}, "--decay"),
        ({"expr": "x*y", "d": 3}, "2 input"),
        ({"expr": "x", "seed": 1}, "--seed"),
        ({"expr": "x*y", "radius": 100, "domain": "0:2"}, "--domain"),
    ],
)
def test_a_bad_request_is_named(keywords, message):
    with pytest.raises(BadInput, match=message):
        relucli.build("sobolev", **{"s": 0.5} | keywords)
