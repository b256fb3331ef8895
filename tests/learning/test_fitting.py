import numpy as np
import pytest
from scipy.optimize import minimize

import relucli
from relucli.errors import BadInput
from relucli.formats.tables.read import format_rows
from relucli.learning.frank_wolfe import least_squares_in_ball
from relucli.learning.oracle import best_neurons
from relucli.learning.rows import Scaling, rms
from relucli.learning.spectrum import wave_neurons


def fit(*columns, **options):
    return relucli.fit(format_rows(np.column_stack(columns)), **options)


def wave(count=150):
    rng = np.random.default_rng(0)
    x, other = rng.uniform(-1, 1, (2, count))
    return x, other, np.sin(3 * x) + 0.05 * rng.normal(size=count)


def least_loss(features, y, radius):
    """min ½·mean((Φa − y)²) over ‖a‖₁ <= radius, by a general solver."""
    both = np.hstack([features, -features])
    return minimize(
        lambda a: (np.mean((both @ a - y) ** 2) / 2, both.T @ (both @ a - y) / len(y)),
        np.zeros(both.shape[1]),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * both.shape[1],
        constraints={"type": "ineq", "fun": lambda a: radius - a.sum(), "jac": lambda a: -(a**0)},
        options={"ftol": 1e-14, "maxiter": 2000},
    ).fun


@pytest.mark.parametrize("radius", [0.1, 1, 1000])
def test_least_squares_in_the_ball(radius):
    columns = np.random.default_rng(0).normal(size=(12, 7))[:, [0, 1, 2, 3, 4, 5, 5, 6]]
    weights = least_squares_in_ball(columns.T @ columns / 12, radius)
    loss = np.mean((columns[:, :-1] @ weights - columns[:, -1]) ** 2) / 2
    assert np.abs(weights).sum() <= radius * (1 + 1e-12)
    assert loss == pytest.approx(least_loss(columns[:, :-1], columns[:, -1], radius), rel=1e-7)


@pytest.mark.parametrize("most", [1, 2, 128])
def test_with_one_input_the_gap_is_a_certificate(most):
    x, _, y = wave(25)
    z = (x - x.mean()) / x.std()
    features = np.maximum(np.hstack([z[:, None] - z, z - z[:, None]]), 0)
    best = least_loss(features - features.mean(axis=0), y - y.mean(), 4)
    report = fit(x, y, max_norm=4, max_neurons=most, dtype="float64").report
    excess = report["training_error"] ** 2 / 2 - best
    assert report["gap_is_certificate"]
    assert -1e-9 <= excess <= report["duality_gap"] + 1e-9
    assert (report["duality_gap"] < 1e-5) == (most == 128)


def test_the_stored_weights_are_within_the_norm():
    x, other, y = wave()
    inputs = np.column_stack([50 + 10 * x, other / 1000])
    result = fit(inputs, 3 * y, max_norm=5, dtype="float64")
    (hidden, output), report = result.model.network.layers, result.report
    radius = np.linalg.norm((inputs - inputs.mean(axis=0)) / inputs.std(axis=0), axis=1).max()
    lengths = np.linalg.norm(hidden.weight * inputs.std(axis=0), axis=1)
    norm = abs(output.weight[0]) @ np.maximum(lengths, abs(hidden(inputs.mean(axis=0))) / radius)
    assert norm == pytest.approx(report["fitted_norm"]) == pytest.approx(5)
    assert report["rademacher_bound"] == pytest.approx(4 * radius * 5 / np.sqrt(150))
    assert report["training_error"] == pytest.approx(rms(relucli.eval(result, inputs).T - 3 * y))
    assert not report["gap_is_certificate"]


def test_random_signs_stay_below_the_rademacher_bound():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(400, 5)), np.ones(400)])
    signs = np.repeat([-1.0, 1.0], 200)
    found, height = best_neurons(rows, signs, np.zeros((0, 6)), rng)
    assert height == pytest.approx(abs(signs @ np.maximum(rows @ found.T, 0)).max() / 400)
    assert 1 / np.sqrt(400) < height <= 4 * np.linalg.norm(rows[:, :-1], axis=1).max() / 20


@pytest.mark.parametrize("g", [lambda t: np.sin(3 * t), np.square])
def test_a_ridge_in_20_dimensions_halves_the_error_of_kernel_ridge(g):
    rng = np.random.default_rng(5)
    w = rng.normal(size=20)
    inputs, fresh = rng.uniform(-1, 1, (2, 2000, 20))
    clean, truth = (g(rows @ w / np.linalg.norm(w)) for rows in (inputs, fresh))
    y = clean + 0.1 * rng.normal(size=2000)

    def kernel_error(width, penalty):
        def kernel(rows):
            squares = (rows**2).sum(axis=1)[:, None] + (inputs**2).sum(axis=1) - 2 * rows @ inputs.T
            return np.exp(-width * squares)

        weights = np.linalg.solve(kernel(inputs) + penalty * np.eye(2000), y - y.mean())
        return rms(kernel(fresh) @ weights + y.mean() - truth)

    # The best settings of a grid, for these two targets.
    rival = min(kernel_error(0.003, 1e-4), kernel_error(0.1, 1))
    assert rms(fit(inputs, y).model.network(fresh)[:, 0] - truth) <= rival / 2


def test_units_and_constant_columns_do_not_matter():
    x, _, y = wave()
    plain, scaled = fit(x, y), fit(np.full(150, 7.0), 1e9 + 1e2 * x, 1e-20 * (y + 1000))
    assert (plain.report["dtype"], scaled.report["dtype"]) == ("float32", "float64")
    assert scaled.report["constant_inputs"] == ["x1"]
    for key in ("training_error", "validation_error", "max_norm"):
        assert 1e20 * scaled.report[key] == pytest.approx(plain.report[key], rel=0.02)


def test_repeated_rows_do_not_make_noise_look_like_signal():
    rng = np.random.default_rng(0)
    report = fit(np.tile(rng.normal(size=(120, 4)), (4, 1))).report
    assert report["validation_error"] > 0.7 and report["training_error"] > 0.7


def test_a_repeated_truth_table_is_learned():
    a, b = np.tile([0.0, 0, 1, 1], 10), np.tile([0.0, 1, 0, 1], 10)
    assert fit(a, b, abs(a - b)).report["training_error"] < 1e-3


def test_few_rows_take_turns_in_validation():
    x, other, _ = wave(12)
    result = fit(x, other, 2 * x - other + 1)
    assert result.report["validation_rows"] == 12
    assert result.model.network(np.zeros((1, 2)))[0, 0] == pytest.approx(1, abs=1e-3)


def test_a_constant_target_needs_no_neuron():
    x, other, _ = wave(20)
    result = fit(x, other, np.full(20, 2.5))
    assert result.report["neurons"] == 0
    assert relucli.eval(result, [x[0], other[0]]) == 2.5


def test_the_command(cli, samples, tmp_path):
    table = samples / "fit_yield.csv"
    report = cli("fit", table, "-o", "a.onnx", "--json").report
    assert report["status"] == "estimated" and "error_bound" not in report
    assert report["inputs"] == ["temperature", "pressure", "catalyst"]
    assert report["validation_error"] < 1.3  # the noise is 1, and the spread 16
    cli("fit", table, "--target", "YIELD", "-o", "b.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    other = cli("fit", table, "--target", 1, "--max-norm", 1, "-o", "b.onnx", "--json").report
    assert (other["target"], other["inputs"][-1]) == ("temperature", "yield")


def test_chosen_inputs_leave_other_columns_free_to_hold_text():
    table = "who,b,y,a\n" + "".join(f"n{i},{i % 3},{2 * i - i % 3},{i}\n" for i in range(12))
    result = relucli.fit(table.encode(), target="y", inputs="a,b")
    assert relucli.eval(result, [11.5, 1]) == pytest.approx(22, abs=1e-2)  # just beyond the rows


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (b"1\n" * 9, {}, "1 column"),
        (b"1,2\n2,3\n", {}, "2 row"),
        (b"a,b\n" + b"1,2\n" * 9, {"target": "c"}, "--target"),
        (b"1,2\n" * 9 + b"1,\n", {}, "row 10"),
        (b"1,1e200\n" * 9, {}, "rescale"),
        (b"1,2\n" * 9, {"inputs": [1, 2]}, "is the target"),
        (b"1,2\n" * 9, {"max_norm": -1}, "--max-norm"),
        (b"1,2\n" * 9, {"validation": 0}, "--max-norm"),
        (b"1,2\n" * 9, {"validation": 20}, "--validation"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(BadInput, match=words):
        relucli.fit(table, **options)


def ridge_rows(count, inputs, seed):
    rng = np.random.default_rng(seed)
    rows, direction = rng.uniform(-1, 1, (count, inputs)), rng.normal(size=inputs)
    return rows, rows @ direction / np.linalg.norm(direction), 0.1 * rng.normal(size=count)


@pytest.mark.parametrize("options", [{}, {"max_norm": 100, "validation": 0, "max_neurons": 32}])
def test_a_fast_wave_along_one_direction_is_found(options):
    rows, along, noise = ridge_rows(3000, 12, 0)
    truth = np.cos(8 * along)
    network = fit(rows[:1500], (truth + noise)[:1500], **options).model.network
    assert rms(network(rows[1500:])[:, 0] - truth[1500:]) < 0.2 * rms(truth)


def test_waves_are_found_among_correlated_inputs_but_not_in_noise():
    rows, along, noise = ridge_rows(1000, 6, 1)
    mixed = rows @ np.triu(np.ones((6, 6)))
    rng, inputs = np.random.default_rng(0), Scaling.of(mixed)(mixed)
    hinges = wave_neurons(inputs, np.cos(9 * along) + np.sin(7 * rows[:, 0]) + noise, rng)
    seen = inputs[:, :-1] @ hinges[:, :-1].T
    for ridge in (along, rows[:, 0]):
        assert np.abs(np.corrcoef(ridge, seen.T)[0, 1:]).max() > 0.999
    assert not len(wave_neurons(inputs, 5 * noise, rng))
