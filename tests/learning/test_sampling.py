import numpy as np
import pytest

import relucli
from relucli.core.claim.parse import make_domain
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.errors import BadInput, Unmet
from relucli.guess.floats import evaluate
from relucli.learning.measure import Measure, target_measure

# For x² on [−1, 1]: ‖μ‖ = 4, ∫‖φ‖²d|μ| = 4·∫(1 − t)³/6 dt = 1/6, and ‖f‖² = 1/5.
SQUARE_CONSTANT = 4 / 6 - 1 / 5


def mean_square_error(measure, rows, values, count, trials):
    rng = np.random.default_rng(count)
    return np.mean([np.mean((measure.draw(count, rng)(rows) - values) ** 2) for _ in range(trials)])


def test_the_rate_is_one_over_m_with_its_constant():
    measure = target_measure(parse("x^2"), make_domain("-1:1", "x"))
    rows = (np.arange(100)[:, None] + 0.5) / 50 - 1
    assert measure.mass == pytest.approx(4, rel=1e-5)
    assert measure.single_error(rows, rows**2) ** 2 == pytest.approx(SQUARE_CONSTANT, rel=2e-3)
    for count in (4, 32, 256):
        observed = mean_square_error(measure, rows, rows**2, count, 600)
        assert count * observed == pytest.approx(SQUARE_CONSTANT, rel=0.15)


WAVES = FourierSum([[0, 0], [1, -2], [2, -4], [0, 1]], [0.5, 1, 0.2, 0], [0, -0.3, 0.1, 0.7])


@pytest.mark.parametrize(
    ("target", "ranges"),
    [
        (parse("log(x) + abs(x - 1.2)"), "1:2"),
        (parse("tanh(x - pi*y) + 3*x*y - max(x, y) + x + 2"), ["x=-1:2", "y=0:0.5"]),
        (parse("sin(x)*cos(y/1000)"), ["x=0:3", "y=0:4000", "unused=0:1"]),
        (WAVES.node(["x", "y"]), ["x=0:1", "y=0.25:0.5"]),
    ],
)
def test_draws_are_unbiased_and_err_as_expected(target, ranges):
    domain = make_domain(ranges, target.variables)
    measure, rows = target_measure(target, domain), domain.sample(100)
    values = evaluate([target], domain.columns(rows))[0][:, None]
    nearly_all = measure.draw(10**15, np.random.default_rng(0))
    np.testing.assert_allclose(nearly_all(rows), values, atol=2e-3)
    single = measure.single_error(rows, values)
    assert single <= 2 * measure.mass
    observed = mean_square_error(measure, rows, values, 20, 300)
    assert 20 * observed == pytest.approx(single**2, rel=0.25)


def test_drawing_from_a_network_has_the_stated_variance():
    rng = np.random.default_rng(0)
    hidden = Layer(rng.normal(size=(30, 3)), rng.normal(size=30))
    a, rows = rng.normal(size=30), rng.normal(size=(200, 3))
    network = Network((hidden, Layer(a[None], np.array([7.0]))))
    sizes = np.sqrt(np.mean(np.maximum(hidden(rows), 0) ** 2, axis=0))
    variance = (abs(a) @ sizes) ** 2 - np.mean((network(rows) - 7) ** 2)
    measure = Measure.of_network(network, rows)
    assert measure.single_error(rows, network(rows)) ** 2 == pytest.approx(variance)
    observed = mean_square_error(measure, rows, network(rows), 10, 1000)
    assert 10 * observed == pytest.approx(variance, rel=0.12)


def test_the_command_estimates_and_repeats_from_its_seed(cli, tmp_path):
    def build(seed):
        words = ("build", "x^2", "--method", "sample", "--neurons", 50, "--seed", seed, "--json")
        return cli(*words).report, (tmp_path / "model.onnx").read_bytes()

    report, data = build(1)
    assert report["status"] == "estimated" and "error_bound" not in report
    assert report["expected_error"] == pytest.approx(np.sqrt(SQUARE_CONSTANT / 50), rel=0.03)
    x = np.linspace(-1, 1, 2001)
    error = np.sqrt(np.mean((relucli.eval(data, x)[:, 0] - x**2) ** 2))
    assert report["observed_error"] == pytest.approx(error, rel=0.05)
    assert build(2)[1] != data == build(1)[1]
    assert cli("verify", "model.onnx").exit_code == 2


def test_a_tolerance_sets_the_number_of_draws():
    report = relucli.build("x^2", method="sample", eps=0.02).report
    assert report["observed_error"] <= 0.02
    assert 0.9 < report["draws"] * 0.02**2 / SQUARE_CONSTANT < 2


@pytest.mark.parametrize(
    ("target", "options", "error", "words"),
    [
        ("x*sin(y)", {}, BadInput, "sum of ridges"),
        ("sqrt(x)", {"domain": "0:1"}, BadInput, "finite F1 norm"),
        ("x^2", {"side": "above"}, BadInput, "--side"),
        ("x^2", {"eps": 0.1}, BadInput, "give one"),
        ("x^2", {"max_width": 3}, Unmet, "--max-width"),
    ],
)
def test_refusals(target, options, error, words):
    with pytest.raises(error, match=words):
        relucli.build(target, method="sample", neurons=20, **options)
