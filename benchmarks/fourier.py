"""Fourier sums: the sizes that each method reaches, and how the cost grows with the terms."""

import math
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Table, cli, example_seconds

SAMPLES = Path(__file__).parent.parent / "samples"
CASES = [("rough", 0.01), ("smooth", 1e-3), ("sparse_100d", 0.01)]
INPUTS = 100


def run():
    return [sizes(), sobolev(), scaling()]


def sizes():
    columns = ["sample", "eps", "method", "terms", "width", "depth", "neurons", "dtype"]
    table = Table(
        "Fourier sums in L²",
        [*columns, "proved error", "seconds"],
        note="The samples are in `samples/`. Times are of the whole command.",
    )
    for name, eps in CASES:
        for method in ("riesz", "barron", "auto"):
            request = (SAMPLES / f"fourier_{name}.csv", "--eps", eps, "--method", method)
            built = cli("build", "fourier", *request, "-o", os.devnull, "--json")
            figures = [built.report.get(key) for key in (*columns[3:], "error_bound")]
            table.rows.append([name, eps, method, *figures, built.seconds])
    return table


def sobolev():
    keys = ["frequencies", "tail", "width", "depth", "neurons"]
    table = Table(
        "The Sobolev model function, s = 0.75",
        ["d", "eps", *keys, "theorem width", "time"],
        note="At the default radius. Time is in units of `build cos --a 3 --eps 1e-4`.",
    )
    for d, eps in ((1, 0.01), (2, 0.05), (10, 0.1)):
        request = ("--s", 0.75, "--d", d, "--eps", eps)
        built = cli("build", "sobolev", *request, "-o", os.devnull, "--json")
        figures = [*(built.report[key] for key in keys), float(built.report["theorem"]["width"])]
        table.rows.append([d, eps, *figures, built.seconds / example_seconds()])
    return table


def write_terms(path, count):
    """A sum that needs exactly `count` Riesz terms at the tolerance that is returned.

    All coefficients have one size. One triangle wave misses a cosine by √(1 − 96/π⁴) of its norm.
    """
    rng, frequencies = np.random.default_rng(0), set()
    while len(frequencies) < count // 2:
        k = np.zeros(INPUTS, int)
        k[np.sort(rng.choice(INPUTS, 4, replace=False))] = [1, *rng.choice([-2, -1, 1, 2], 3)]
        frequencies.add(tuple(k))
    coefficients = rng.choice([-1, 1], (count // 2, 2)) / math.sqrt(count / 2)
    header = ",".join([*(f"k{i + 1}" for i in range(INPUTS)), "cos", "sin"])
    rows = np.c_[sorted(frequencies), coefficients]
    np.savetxt(path, rows, "%.12g", ",", header=header, comments="")
    return math.sqrt(1 - 96 / math.pi**4 + 0.5 / count)


def scaling():
    table = Table(
        f"Riesz terms in {INPUTS} dimensions",
        ["terms", "layout", "width", "depth", "dtype", "file MB", "peak MB", "time"],
        note="Time is that of `build` and `verify` together, in units of the first row.",
    )
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        terms, model = Path(folder, "terms.csv"), Path(folder, "model.onnx")
        for count in (200, 2000):
            request = (terms, "--eps", write_terms(terms, count), "--method", "barron")
            built = cli("build", "fourier", *request, "-o", model, "--json")
            checked = cli("verify", model)
            seconds.append(built.seconds + checked.seconds)
            shape = [built.report[key] for key in table.columns[:5]]
            memory = [model.stat().st_size / 1e6, max(built.megabytes, checked.megabytes)]
            table.rows.append([*shape, *memory, seconds[-1] / seconds[0]])
    return table
