import mpmath
import numpy as np
import pytest
from scipy.optimize import linprog

import relucli
from relucli.core.claim.claim import Model
from relucli.core.expression.fourier import FourierSum
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Undecided
from relucli.formats.onnx.write import serialize
from relucli.learning.spline import LinearSpline
from relucli.learning.waves import Waves, extension_bound


def least_mass(x, y):
    """min Σ|a| over all neurons with a kink at one of the x: the definition, as an LP."""
    neurons = np.maximum(np.hstack([x[:, None] - x, x - x[:, None]]), 0)
    return linprog(np.ones(4 * len(x)), A_eq=np.hstack([neurons, -neurons]), b_eq=y).fun


def random_polyline(rng):
    radius = rng.uniform(0.3, 3)
    x = np.sort(np.r_[-radius, 0, radius, rng.uniform(-radius, radius, rng.integers(0, 6))])
    bends = rng.normal(size=len(x)) * rng.choice([0, 0.02, 1])
    return x, bends + rng.normal() * x + rng.normal() + rng.normal() * abs(x - x[1])


@pytest.mark.parametrize("radius", [1e-3, 0.5, 1, 3, 1e4])
def test_constant_line_and_square(radius):
    for target, expected in {"1": 1 / radius, "x": 1, "x^2": 4 * radius}.items():
        assert relucli.norm(target, radius=radius)["f1_norm"] == pytest.approx(expected, rel=1e-6)


def test_exact_norm_equals_a_linear_program():
    rng = np.random.default_rng(0)
    strict = 0
    for _ in range(80):
        x, y = random_polyline(rng)
        spline = LinearSpline.through(x, y)
        assert spline.norm == pytest.approx(least_mass(x, y), rel=1e-6)
        assert spline.norm - 1e-9 <= spline.mass <= spline.classical_bound
        strict += spline.variation + 1e-3 < spline.norm < spline.mass - 1e-3
    assert strict > 10  # neither of the simpler formulas would pass


def test_the_explicit_measure_gives_the_function_back():
    rng = np.random.default_rng(1)
    for _ in range(20):
        x, y = random_polyline(rng)
        spline = LinearSpline.through(x, y)
        w, b, a = spline.atoms
        np.testing.assert_allclose(np.maximum(np.outer(x, w) + b, 0) @ a, y, atol=1e-9)
        assert np.abs(b).max() <= spline.radius
        assert np.abs(a).sum() == pytest.approx(spline.mass)


@pytest.mark.parametrize(
    ("target", "f"),
    [("exp(x)", np.exp), ("3 + sin(2*x)", lambda x: 3 + np.sin(2 * x)), ("5*x + x^3/9", None)],
)
def test_smooth_targets_against_the_linear_program(target, f):
    x = np.linspace(-1, 1, 41)
    x = np.r_[-1, -0.9999, x[1:-1], 0.9999, 1]
    below = least_mass(x, f(x) if f else 5 * x + x**3 / 9)
    assert below <= relucli.norm(target)["f1_norm"] * (1 + 1e-6) <= 1.003 * below


def test_classical_bound_against_quadrature():
    bends = mpmath.quad(lambda x: abs(9 * mpmath.sin(3 * x + 1)), [-1, -1 / 3, (np.pi - 1) / 3, 1])
    expected = float(bends) + np.sin(1) + 6 * np.cos(1)
    assert relucli.norm("sin(3*x + 1)")["classical_bound"] == pytest.approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("exp(-1e8*(x - 0.6137)^2)", 4e4 * np.sqrt(2 / np.e)),  # a spike between the first points
        ("1e-9*sin(2048*pi*x)", 1e-9 * 2048 * np.pi * 4 * 2048),  # 0 all over an even grid
        ("abs(x)^1.5", 3),
        ("abs(x - 1/3)", 2),
    ],
)
def test_hard_targets_are_within_the_stated_accuracy(target, expected):
    figure = relucli.norm(target)["figures"]["f1_norm"]
    assert figure["value"] == pytest.approx(expected, rel=2 * figure["accuracy"])


@pytest.mark.parametrize("target", ["sqrt(x + 1)", "cbrt(x)", "sqrt(1 - x^2)"])
def test_an_infinite_norm_is_never_called_exact(target):
    (figure,) = relucli.norm(target)["figures"].values()
    assert (figure["kind"], figure["neurons"]) == ("lower bound", None)
    assert figure["value"] > 1e4


def test_rounding_noise_is_not_taken_for_curvature():
    (figure, *_) = relucli.norm("(x + 1000)^2 - 1e6 - 2000*x")["figures"].values()
    assert 3.9 < figure["value"] <= 4.001


def test_ridges_do_not_depend_on_the_dimension():
    inside = " + ".join(f"x{i}" for i in range(100))
    single = relucli.norm("tanh(2*x)")["f1_norm"]
    assert relucli.norm(f"tanh(({inside})/5)")["f1_norm"] == pytest.approx(single, rel=1e-5)
    report = relucli.norm(f"pi*(tanh(({inside})/5) + (0.6*x1 - 0.8*y)^2)")
    assert report["ridge_bound"] == pytest.approx(np.pi * (single + 4), rel=1e-5)
    assert report["figures"]["ridge_bound"]["kind"] == "upper bound"
    assert "f1_norm" not in report


def test_terms_on_one_direction_may_cancel():
    assert relucli.norm("(x + y)^2 - (2*x + 2*y)^2/4 + z^2")["ridge_bound"] == pytest.approx(4)


def test_a_function_of_two_directions_is_estimated_in_any_dimension():
    plane = relucli.norm("x*sin(y)")
    space = relucli.norm("(a + b + c + d)/2*sin((a - b + c - d)/2)")
    assert space["ridge_bound"] == pytest.approx(plane["ridge_bound"], rel=0.05)
    assert space["figures"]["ridge_bound"]["kind"] == "estimate"


def test_the_extension_bound_is_the_fourier_integral():
    # exp(−8‖x‖²) is the mean of cos(ω·x) over normal ω of variance 16, and needs no fading.
    omega = 4 * np.sqrt(-2 * np.log((np.arange(20000) + 0.5) / 20000))
    expected = Waves(np.full(20000, 1 / 20000), omega, 0 * omega).bound(1)
    found = extension_bound(lambda x: np.exp(-8 * (x**2).sum(axis=1)), 2, 1)
    assert 0.95 * expected <= found <= 3 * expected


def test_fourier_bound_of_a_wave_is_its_explicit_measure():
    waves = Waves.of(FourierSum([[3, -4]], [0.3], [-0.4]))
    report = relucli.norm("0.3*cos(10*pi*x) - 0.4*sin(10*pi*x)", radius=0.77)
    assert waves.bound(0.77) == pytest.approx(report["measure_bound"], rel=2e-6)


def test_sobolev_bound_against_the_lattice_sum():
    f = FourierSum([[0, 0], [1, 2]], [2, 0.3], [0, 0.4])
    k = np.arange(-300, 301) ** 2
    for radius in (0.01, 1):
        a = 8 * (np.pi * radius) ** 2
        lattice = np.sum((1 + a * (k[:, None] + k)) ** -3.0)
        direct = np.sqrt(lattice * (4 + 0.125 * (1 + 5 * a) ** 5)) / radius
        assert direct <= Waves.of(f).sobolev_bound(radius, 2, 3) <= 1.2 * direct


def test_fourier_figures_are_in_order(samples):
    report = relucli.norm(samples / "fourier_smooth.csv")
    names = ["f1_norm", "fourier_bound", "classical_fourier_bound", "sobolev_bound"]
    assert [report[name] for name in names] == sorted(report[name] for name in names)
    sparse = relucli.norm("fourier", samples / "fourier_sparse_100d.csv")
    assert sparse["radius"] == 10 and "f1_norm" not in sparse


def test_models_have_an_exact_norm_below_their_weight_bound():
    rng = np.random.default_rng(2)
    for _ in range(10):
        w, b, a = rng.normal(size=(3, 6))
        b[0] = 0
        network = Network((Layer(w[:, None], b), Layer(a[None], rng.normal(size=1))))
        x = np.unique(np.clip(np.r_[-2, 2, -b / w], -2, 2))
        report = relucli.norm(serialize(Model(network)), radius=2)
        assert report["f1_norm"] == pytest.approx(least_mass(x, network(x[:, None])), rel=1e-6)
        plain = abs(a) @ np.maximum(abs(w), abs(b) / 2) + abs(network.layers[1].bias[0]) / 2
        assert report["f1_norm"] - 1e-9 <= report["weight_bound"] <= plain + 1e-9


def test_the_command_says_what_each_figure_is(cli):
    report = cli("norm", "x^2", "--radius", "2", "--eps", "0.5", "--json").report
    assert (report["status"], report["f1_norm"]) == ("estimated", 8)
    assert report["figures"]["f1_norm"]["neurons"] == 4 * 2**2 * 8**2 / 0.5**2
    text = cli("norm", "-x").stdout
    assert "exact" in text and "upper bound" in text and "proved" not in text


@pytest.mark.parametrize(
    ("target", "options", "error", "words"),
    [
        (["log(x)"], {}, BadInput, "log.*--radius"),
        (["log(x + y)"], {}, BadInput, r"log\(x \+ y\)"),
        (["x"], {"radius": 0}, BadInput, "--radius"),
        (["x"], {"s": 2}, BadInput, "--s"),
        (["x", "x^2"], {}, BadInput, "one output"),
        (["a*b*c*d"], {}, BadInput, "4 directions"),
        (["sqrt(x^2 + y^2)"], {}, Undecided, "does not settle"),
        (["cbrt(x) + y^2"], {}, Undecided, "infinite slope"),
    ],
)
def test_refusals(target, options, error, words):
    with pytest.raises(error, match=words):
        relucli.norm(*target, **options)
