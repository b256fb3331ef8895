import itertools
import math

import numpy as np
import pytest

from relucli.compiler.fourier.lattice import lattice_count, log2_lattice_bound
from relucli.compiler.fourier.riesz import RieszSum, Spectrum, fourier_to_riesz, riesz_to_fourier
from relucli.compiler.fourier.riesz_basis import (
    BasisFunction,
    riesz_basis,
    riesz_gram,
)
from relucli.compiler.fourier.riesz_selection import fewest_terms, smallest_ball, whole_ball
from relucli.compiler.fourier.riesz_theorem import RieszTheorem, norms, sobolev_constant
from relucli.core.expression.fourier import FourierSum
from relucli.errors import BadInput


def midpoints(count):
    return (np.arange(count) + 0.5) / count


def power_law(exponent, terms, seed=None):
    m = np.arange(1, terms + 1)
    phase = 0 * m if seed is None else np.random.default_rng(seed).uniform(0, 7, terms)
    return FourierSum(m, m**-exponent * np.cos(phase), m**-exponent * np.sin(phase))


def test_the_waves_are_the_arcsines_of_cos_and_sin():
    x = np.random.default_rng(0).random((2, 200))
    angle = 2 * np.pi * (-3 * x[0] + 2 * x[1])
    for kind, wave in (("C", np.cos(angle)), ("S", np.sin(angle))):
        assert BasisFunction(kind, (-3, 2))(*x) == pytest.approx(2 / np.pi * np.arcsin(wave))


@pytest.mark.parametrize(
    "radius, inputs, count, error", [(30, 1, 50_021, 1e-6), (3.7, 2, 307, 1e-4)]
)
def test_gram_entries_match_quadrature(radius, inputs, count, error):
    functions = riesz_basis(radius, inputs)
    grid = np.meshgrid(*[midpoints(count)] * inputs)
    values = np.array([each(*grid).ravel() for each in functions])
    assert np.abs(values @ values.T / count**inputs - riesz_gram(functions)).max() < error


def test_gram_takes_frequencies_of_either_sign():
    functions = [BasisFunction(kind, (k,)) for kind in "CS" for k in (1, -1, -3, 0)]
    values = np.array([each(midpoints(10_007)) for each in functions])
    assert riesz_gram(functions) == pytest.approx(values @ values.T / 10_007, abs=1e-6)


@pytest.mark.parametrize("radius, inputs", [(400, 1), (15, 2), (5, 3)])
def test_gram_spectrum_is_within_its_bounds(radius, inputs):
    spectrum = np.linalg.eigvalsh(riesz_gram(riesz_basis(radius, inputs)[1:]))
    assert 2 / 9 <= spectrum.min() < 0.3 and 0.37 < spectrum.max() <= 1 / 2


@pytest.mark.parametrize("inputs", [1, 2, 3, 4])
@pytest.mark.parametrize("square", [0, 1, 2, 3, 13])
def test_counting_matches_enumeration(inputs, square):
    points = itertools.product(range(-3, 4), repeat=inputs)
    count, radius = sum(np.dot(k, k) <= square for k in points), math.sqrt(square)
    assert lattice_count(radius, inputs) == len(riesz_basis(radius, inputs)) == count
    assert math.log2(count) <= log2_lattice_bound(radius, inputs) + 1e-9


def test_a_huge_ball_is_counted_but_not_listed():
    ones = sum(math.comb(100, n) * 2**n for n in range(5))
    assert lattice_count(2, 100) == ones + 200
    with pytest.raises(BadInput, match="too large"):
        riesz_basis(3, 100)


def test_the_riesz_series_converges_to_the_function():
    f = FourierSum([[0, 0], [1, -2], [3, -6], [2, 0], [0, 3]], [1, 2, 0, 1, 0], [0, 1, -1, 0, 2])
    x = np.random.default_rng(1).random((2, 300))
    assert np.abs(fourier_to_riesz(f, 3000)(*x) - f(*x)).max() < 2e-3


def test_the_transforms_invert_each_other():
    f = power_law(1.0, 60, seed=2)
    back = riesz_to_fourier(fourier_to_riesz(f, 60), 60)
    assert back.cos == pytest.approx(f.cos) and back.sin == pytest.approx(f.sin)


def test_fourier_coefficients_match_an_fft():
    g = RieszSum(np.array([1, 3, -6]), np.array([1, -2, 0.5]), np.array([0.5, 1, 3]))
    c = 2 * np.fft.rfft(g(np.arange(2**16) / 2**16), norm="forward")
    f = riesz_to_fourier(g, 50)
    assert f.cos - 1j * f.sin == pytest.approx(c[f.k[:, 0]], abs=1e-6)
    assert np.count_nonzero(np.abs(c[:51]) > 1e-6) == len(f.k)


@pytest.mark.parametrize("select", [smallest_ball, fewest_terms])
def test_a_selection_is_the_least_squares_fit_with_the_error_it_states(select):
    f, x = power_law(1.5, 40, seed=3), midpoints(20_011)
    chosen = select(Spectrum.of(f), 0.02)
    residual = f(x) - chosen.terms(x)
    assert 0.017 < chosen.error <= 0.02
    assert np.sqrt(np.mean(residual**2)) == pytest.approx(chosen.error, rel=1e-4)
    for k, c, s in zip(chosen.terms.k.tolist(), chosen.terms.c, chosen.terms.s, strict=True):
        for kind in "C" * bool(c) + "S" * bool(s):
            assert abs(np.mean(residual * BasisFunction(kind, k)(x))) < 1e-6


def test_the_rough_sum_takes_the_known_numbers_of_terms():
    spectrum = Spectrum.of(power_law(1.2, 512))
    assert len(smallest_ball(spectrum, 0.01).terms.k) == 196
    assert whole_ball(spectrum, 195).error > 0.01
    assert len(fewest_terms(spectrum, 0.01).terms.k) == 184


@pytest.mark.parametrize("s", [0.25, 0.5, 0.75])
def test_the_error_falls_as_the_radius_to_the_minus_s(s):
    # With a_m = m^-(s + ½) the sum is just at the edge of Hˢ, so the rate is attained.
    spectrum = Spectrum.of(f := power_law(s + 0.5, 8192, seed=4))
    radii = np.array([8, 16, 32, 64, 128])
    errors = np.array([whole_ball(spectrum, radius).error for radius in radii])
    assert np.polyfit(np.log(radii), np.log(errors), 1)[0] == pytest.approx(-s, abs=0.05)
    assert np.all(errors <= sobolev_constant(s) * radii**-s * norms(f, s).sobolev_fourier)


def test_the_rate_of_a_cosine_saturates_at_three_halves():
    error = whole_ball(Spectrum.of(FourierSum([1], [1], [0])), 400).error
    assert error == pytest.approx(0.26 * 400**-1.5, rel=0.05)


def test_norms_in_the_riesz_basis_are_tight_upper_bounds():
    f, s = power_law(1.3, 30, seed=5), 0.25
    g, found = fourier_to_riesz(f, 10_000), norms(f, s)
    weighted = np.abs([g.c, g.s]) * g.k[:, 0] ** s
    assert 1 <= found.barron_riesz / weighted.sum() < 1.01
    assert 1 <= found.sobolev_riesz / np.linalg.norm(weighted) < 1.001
    assert found.sobolev_fourier == pytest.approx(np.linalg.norm(np.arange(1, 31) ** (s - 1.3)))


def test_the_barron_theorem_holds_for_its_own_radius_and_width():
    spectrum = Spectrum.of(f := power_law(1.6, 300, seed=6))
    theorem = RieszTheorem("barron", 0.5, norms(f, 0.5), 1)
    figures = theorem.figures(0.05 * theorem.norm)
    assert figures["radius"] == pytest.approx(3139, abs=1) and figures["width"] == 2 * 785
    chosen = fewest_terms(spectrum, 0, figures["radius"], most=figures["width"] // 2)
    assert chosen.error <= figures["error"]


def test_figures_too_large_to_compute_are_left_out():
    f = FourierSum(np.eye(100)[:3], [1, 1, 1], [0, 0, 0])
    figures = RieszTheorem("sobolev", 0.25, norms(f, 0.25), 100).figures(1e-3)
    assert figures["lattice_points"] is None and figures["log10_lattice_points_at_most"] > 1000
    assert RieszTheorem("sobolev", 0.001, norms(f, 0.001), 100).radius(1e-3) == math.inf
