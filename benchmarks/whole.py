"""Fits of the whole network: at each effort, beside an MLP, and on formulas not tuned to."""

import csv
import itertools
import os
import random
from pathlib import Path

import numpy as np

import relucli
from benchmarks.formulas import SAMPLES, formula, sampled_values
from benchmarks.harness import Table, cli, geometric_mean, import_seconds
from relucli.guess.floats import target_values

ROOT = Path(__file__).parents[1]
EFFORTS = ("quick", "normal", "thorough")
MLP_WIDTHS, MLP_STEPS, BATCH = (32, 32), 20_000, 256
FIRST_SEED, FORMULAS = 1000, 100


def mlp_error(claim):
    """The largest sampled error of an MLP trained by Adam with a cosine schedule, over eps."""
    luck, rows = np.random.default_rng(0), claim.domain.sample(2**16)
    truth = target_values(claim, rows)
    x = ((rows - rows.mean(0)) / rows.std(0)).astype(np.float32)
    y = ((truth - truth.mean(0)) / truth.std(0)).astype(np.float32)
    sizes = [x.shape[1], *MLP_WIDTHS, y.shape[1]]
    shapes = [(before + 1, after) for before, after in itertools.pairwise(sizes)]
    layers = [luck.uniform(-1, 1, s).astype(np.float32) / s[0] ** 0.5 for s in shapes]
    means, squares = ([np.zeros_like(w) for w in layers] for _ in range(2))

    def forward(batch):
        values = [batch]
        for w in layers[:-1]:
            values.append(np.maximum(values[-1] @ w[:-1] + w[-1], 0))
        return values, values[-1] @ layers[-1][:-1] + layers[-1][-1]

    for step in range(1, MLP_STEPS + 1):
        batch = luck.integers(len(x), size=BATCH)
        values, outputs = forward(x[batch])
        pull = (outputs - y[batch]) / BATCH
        rate = 0.005 * (1 + float(np.cos(np.pi * step / MLP_STEPS)))
        rate *= (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for w, a, mean, square in reversed(list(zip(layers, values, means, squares, strict=True))):
            gradient = np.vstack([a.T @ pull, pull.sum(0)]) + 1e-15  # never subnormal
            pull = pull @ w[:-1].T * (a > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            w -= rate * mean / (np.sqrt(square) + 1e-8)
    errors = np.abs(forward(x)[1] - y) * truth.std(0)
    return float(errors.max()) / float(claim.outputs[0].eps)


def _command(row):
    is_model = row["outputs"].endswith(".onnx")
    target = (
        ["convert", ROOT / row["outputs"]] if is_model else ["build", *row["outputs"].split(";")]
    )
    domain = [word for span in row["domain"].split() for word in ("--domain", span)]
    return [*target, *domain, "--eps", row["eps"]]


def _claim(row):
    request = {"domain": row["domain"].split(), "eps": 1e3, "effort": "quick"}
    if row["outputs"].endswith(".onnx"):
        result = relucli.convert(ROOT / row["outputs"], **request)
    else:
        result = relucli.build(*row["outputs"].split(";"), **request)
    return result.model.claim.with_eps(float(row["eps"]))


def efforts():
    table = Table(
        "Neurons at each effort",
        [
            "target",
            "eps",
            "0.1.0",
            "first fit",
            *EFFORTS,
            "normal time / import",
            "MLP error ÷ eps",
        ],
    )
    with (ROOT / "benchmarks" / "several.csv").open() as file:
        for row in csv.DictReader(file):
            runs = [cli(*_command(row), "--effort", e, "--json", "-o", os.devnull) for e in EFFORTS]
            sizes = [int(row["blocks_0.1.0"]), int(row["first_fit"])]
            sizes += [each.report["neurons"] for each in runs]
            time = runs[1].seconds / import_seconds()
            table.rows.append(
                [row["name"], float(row["eps"]), *sizes, time, mlp_error(_claim(row))]
            )
    means = [geometric_mean(column) for column in list(zip(*table.rows, strict=True))[2:]]
    table.rows.append(["geometric mean", None, *means])
    table.note = (
        "The targets are in benchmarks/several.csv. First fit is the least proved size that plain "
        "Levenberg–Marquardt and pruning reached. Times are over that of importing numpy, onnx and "
        f"onnxruntime. The MLP has {sum(MLP_WIDTHS)} neurons in {len(MLP_WIDTHS)} layers and gets "
        f"{MLP_STEPS:,} steps of Adam; its error is sampled, and above 1 it misses the tolerance."
    )
    return table


def _requests():
    """Formulas of several variables, each with its tolerances."""
    for seed in itertools.count(FIRST_SEED):
        case = formula(seed)
        if case.has_value and len(case.domain) > 1:
            points = sampled_values(case.text, case.domain, SAMPLES, random.Random(seed))
            values = [float(value) for _, value in points if value is not None]
            spread = max(values) - min(values)
            tolerances = {"1% of the range": {"eps": spread / 100}}
            tolerances["0.1% of the range"] = {"eps": spread / 1000}
            if min(values) * max(values) > 0:
                tolerances["--rel-eps 0.01"] = {"rel_eps": 0.01}
            yield case, tolerances


def fresh_formulas(count=FORMULAS):
    ratios = {}
    for case, tolerances in itertools.islice(_requests(), count):
        for label, tolerance in tolerances.items():
            try:
                quick, normal = (
                    relucli.build(case.text, domain=case.domain, effort=e, **tolerance).report
                    for e in EFFORTS[:2]
                )
            except relucli.RelucliError:
                continue
            inputs = "2 to 4" if len(case.domain) <= 4 else "5 to 8"
            ratio = max(normal["neurons"], 1) / max(quick["neurons"], 1)
            ratios.setdefault((label, inputs), []).append(ratio)
    return Table(
        "Fresh formulas: normal effort against the blocks alone",
        ["tolerance", "inputs", "formulas", "made smaller", "neurons, normal / quick"],
        [
            [*key, len(found), sum(ratio < 1 for ratio in found), geometric_mean(found)]
            for key, found in sorted(ratios.items())
        ],
        f"The first {count} formulas of several variables in benchmarks/formulas.py from seed "
        f"{FIRST_SEED:,}, where the blocks prove them. Geometric means.",
    )


def run():
    return [efforts(), fresh_formulas()]
