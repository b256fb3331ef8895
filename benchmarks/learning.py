"""Two-layer networks: the sampling rate, pruning, and fitting beside scikit-learn.

The baselines need the extra `baselines`: pip install '.[baselines]'.
"""

import importlib.util
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np

import relucli
from benchmarks.harness import Table, cli, in_parallel, timed
from relucli.formats.tables.read import format_rows
from relucli.learning.rows import rms

WIDE_MODEL = Path(__file__).parent.parent / "samples/models/relu_4_512_1_legacy_op17.onnx"
INPUTS, NOISE, SEEDS = 20, 0.1, 3
RIDGES = {
    "sin(3t)": lambda t: np.sin(3 * t),
    "|t|": np.abs,
    "tanh(3t)": lambda t: np.tanh(3 * t),
    "exp(-4t^2)": lambda t: np.exp(-4 * t**2),
    "t^2": np.square,
    "cos(6t)": lambda t: np.cos(6 * t),
}


def run():
    return [sampling(), pruning(), fitting(), scaling()]


def sampling():
    table = Table(
        "Sampling cos(3x) on [-1, 1]",
        ["draws", "RMS error", "expected", "limit 2·mass/√m"],
        note="The RMS error is over 40 seeds.",
    )
    for count in (16, 256, 4096):
        reports = [
            relucli.build("cos(3*x)", method="sample", neurons=count, seed=seed).report
            for seed in range(40)
        ]
        observed = rms(np.array([report["observed_error"] for report in reports]))
        expected, limit = (reports[0][key] for key in ("expected_error", "expected_error_limit"))
        table.rows.append([count, observed, expected, limit])
    return table


def pruning():
    table = Table(
        "Pruning a trained 4-512-1 network on [-1, 1]^4",
        ["neurons", "RMS error", "expected of --method sample", "seconds"],
    )
    for count in (8, 16, 32, 64):
        result, seconds = timed(relucli.prune, WIDE_MODEL, neurons=count, domain="-1:1")
        drawn = relucli.prune(WIDE_MODEL, neurons=count, domain="-1:1", method="sample")
        table.rows.append(
            [count, result.report["observed_error"], drawn.report["expected_error"], seconds]
        )
    return table


def ridge_data(g, count, seed):
    """Noisy training rows with the target last, and fresh inputs with their noise-free values."""
    rng = np.random.default_rng(seed)
    direction = rng.normal(size=INPUTS)
    direction /= np.linalg.norm(direction)
    inputs, fresh = rng.uniform(-1, 1, (count, INPUTS)), rng.uniform(-1, 1, (5000, INPUTS))
    targets = g(inputs @ direction) + NOISE * rng.normal(size=count)
    return np.column_stack([inputs, targets]), fresh, g(fresh @ direction)


def fitting():
    table = Table(
        f"Fitting g(w·x) to 2,000 rows in {INPUTS} dimensions",
        ["g(t)", "fit", "neurons", "kernel ridge", "MLPRegressor", "fit / kernel, worst seed"],
        note=f"RMS test error against the noise-free function, the mean of {SEEDS} seeds. Inputs "
        f"are uniform on the cube, w is a random unit vector, and the noise is {NOISE}. The "
        "Gaussian kernel's width and penalty, and the penalty of the MLP (100 neurons, L-BFGS), "
        "are tuned on the test error itself, which favours them.",
    )
    if not importlib.util.find_spec("sklearn"):
        table.note = "Skipped: scikit-learn is not installed (the extra `baselines`)."
        return table
    table.rows = in_parallel(_fitting_row, RIDGES)
    return table


def _fitting_row(name):
    trials = np.array([_trial(*ridge_data(RIDGES[name], 2000, seed)) for seed in range(SEEDS)])
    return [name, *trials.mean(axis=0), (trials[:, 0] / trials[:, 2]).max()]


def _trial(rows, fresh, truth):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.neural_network import MLPRegressor

    def error(model):
        inputs, targets = rows[:, :-1], rows[:, -1]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(inputs, targets - targets.mean())
        return rms(model.predict(fresh) + targets.mean() - truth)

    network = relucli.fit(format_rows(rows)).model.network
    kernels = (
        KernelRidge(kernel="rbf", gamma=gamma, alpha=alpha)
        for gamma in (0.003, 0.02, 0.1)
        for alpha in (1e-4, 1e-3, 1e-2, 0.1, 1)
    )
    perceptrons = (
        MLPRegressor(solver="lbfgs", alpha=alpha, max_iter=300, random_state=0)
        for alpha in (0.3, 1, 3)
    )
    ours = rms(network(fresh)[:, 0] - truth)
    return ours, network.neurons, min(map(error, kernels)), min(map(error, perceptrons))


def scaling():
    table = Table(
        f"`relucli fit` on sin(3t) in {INPUTS} dimensions, by the number of rows",
        ["rows", "seconds", "megabytes", "neurons"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            path = Path(folder, "rows.csv")
            path.write_bytes(format_rows(ridge_data(RIDGES["sin(3t)"], count, 0)[0]))
            done = cli("fit", path, "-o", os.devnull, "--json")
            table.rows.append([count, done.seconds, done.megabytes, done.report["neurons"]])
    few, many = table.rows
    table.note = (
        f"Ten times the rows take {many[1] / few[1]:.1f} times as long "
        f"and {many[2] / few[2]:.1f} times the memory."
    )
    return table
