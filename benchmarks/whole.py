"""Several inputs at each effort, and on formulas not tuned to."""

import csv
import itertools
import os
import random
import statistics
from pathlib import Path

import relucli
from benchmarks import release
from benchmarks.formulas import SAMPLES, formula, sampled_values
from benchmarks.harness import (
    EFFORTS,
    Table,
    cli,
    column_means,
    cpu_timed,
    geometric_mean,
    import_seconds,
    in_parallel,
)
from benchmarks.rivals import MLP_STEPS, mlp_error

ROOT = Path(__file__).parents[1]
MLP_WIDTHS = (32, 32)
FIRST_SEED, FORMULAS = 1000, 100


def run():
    return [efforts(), fresh_formulas()]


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


def _effort_row(row):
    runs = [cli(*_command(row), "--effort", e, "--json", "-o", os.devnull) for e in EFFORTS]
    return [
        row["name"],
        float(row["eps"]),
        int(row["blocks_0.1.0"]),
        int(row["first_fit"]),
        *(each.report["neurons"] for each in runs),
        runs[1].seconds,
        mlp_error(_claim(row), MLP_WIDTHS),
        *(each.seconds for each in runs[::2]),
    ]


def efforts():
    with (ROOT / "benchmarks" / "several.csv").open() as file:
        rows = in_parallel(_effort_row, csv.DictReader(file))
    rows.append(["geometric mean", None, *column_means(rows, 2)])
    return Table(
        "Neurons at each effort",
        ["target", "eps", "0.1.0", "plain fit", *EFFORTS, "normal (s)", "÷ import", "MLP ÷ eps"],
        [[*row[:8], row[7] / import_seconds(), row[8]] for row in rows],
        "The targets are in `benchmarks/several.csv`. The plain fit is the least proved size that "
        "Levenberg–Marquardt with pruning reached. Times are of the whole command; quick takes "
        f"{rows[-1][-2]:.1f} s in the mean, and thorough {rows[-1][-1]:.1f} s. The last column is "
        f"the sampled error of an MLP with {sum(MLP_WIDTHS)} neurons in {len(MLP_WIDTHS)} layers, "
        f"after {MLP_STEPS:,} steps of Adam. Above 1 it misses the tolerance.",
    )


def formula_requests():
    """{(seed, kind of tolerance): (formula, options)}, for formulas of several variables."""
    cases = ((seed, formula(seed)) for seed in itertools.count(FIRST_SEED))
    usable = ((seed, case) for seed, case in cases if case.has_value and len(case.domain) > 1)
    requests = {}
    for seed, case in itertools.islice(usable, FORMULAS):
        points = sampled_values(case.text, case.domain, SAMPLES, random.Random(seed))
        values = [float(value) for _, value in points if value is not None]
        spread = max(values) - min(values)
        tolerances = {"1% of the range": {"eps": spread / 100}}
        tolerances["0.1% of the range"] = {"eps": spread / 1000}
        if min(values) * max(values) > 0:
            tolerances["`--rel-eps 0.01`"] = {"rel_eps": 0.01}
        for label, tolerance in tolerances.items():
            requests[seed, label] = case.text, {"domain": case.domain, **tolerance}
    return requests


def _neurons(request):
    return cpu_timed(release.size, *request)


def fresh_formulas():
    requests, outcomes = formula_requests(), {}
    for (key, request), (now, seconds) in zip(
        requests.items(), in_parallel(_neurons, requests.values()), strict=True
    ):
        outcomes.setdefault(key[1], []).append((release.stored_size(*request), now, seconds))
    columns = ["formulas", "proved", "by 0.1.0", "neurons ÷ 0.1.0", "larger", "median CPU (s)"]
    table = Table(
        "Fresh formulas",
        ["tolerance", *columns, "most"],
        note=f"The first {FORMULAS} formulas of 2 to 8 variables that `benchmarks/formulas.py` "
        f"writes from seed {FIRST_SEED:,}, at the default effort. The ratio is over those that "
        "both versions prove. `--rel-eps` is tried where the samples have one sign.",
    )
    for label, found in outcomes.items():
        before, now, seconds = zip(*found, strict=True)
        ratios = [new / old for old, new, _ in found if old and new]
        proved = [sum(map(bool, sizes)) for sizes in (now, before)]
        sizes = [geometric_mean(ratios), sum(ratio > 1 for ratio in ratios)]
        table.rows.append(
            [label, len(found), *proved, *sizes, statistics.median(seconds), max(seconds)]
        )
    return table
