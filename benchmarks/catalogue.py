"""The targets of catalogue.csv: sizes against its `best_` columns, build times, and run times.

`best_` is what the constructions reach at 0.9·eps without refits, margins or a proof.
"""

import csv
import os
import time
from pathlib import Path

import numpy as np

import relucli
from benchmarks.harness import Table, cli, geometric_mean, import_seconds
from relucli.errors import Unmet
from relucli.formats.onnx.runtime import onnxruntime  # with its telemetry off

MEASURES = ("neurons", "unstable", "params")
BATCH = 4096


def cases():
    return list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()))


def build(case, **options):
    domain = f"{case['lo']}:{case['hi']}"
    return relucli.build(case["expression"], domain=domain, eps=case["eps"], **options)


def run():
    return [sizes(), build_times(), run_times()]


def sizes():
    columns = [name for measure in MEASURES for name in (measure, "best")]
    table = Table("Catalogue sizes", ["target", "eps", *columns, "float32", "shallow", "floor"])
    ratios = {measure: [] for measure in MEASURES}
    for case in cases():
        row = [case["expression"], case["eps"]]
        for measure in MEASURES:
            report = build(case, minimize=measure, dtype="float64").report
            row += [report[measure], case[f"best_{measure}"]]
            ratios[measure].append(report[measure] / int(case[f"best_{measure}"]))
        try:
            narrow = build(case, dtype="float32").report["neurons"]
        except Unmet:
            narrow = "unmet"
        table.rows.append([*row, narrow, report["shallow_neurons"], report["floor"]])
    means = ", ".join(f"{geometric_mean(each):.3f} for {name}" for name, each in ratios.items())
    above_floor = geometric_mean(row[4] / row[-1] for row in table.rows)
    table.note = (
        "Each size is from its own proved build with that --minimize, in float64; `float32` is the "
        f"neurons in that dtype. Over `best`, the geometric means are {means}. Unstable ReLUs are "
        f"{above_floor:.3f} times the floor."
    )
    return table


def build_times():
    table = Table("Catalogue build times", ["target", "eps", "seconds", "over the import", "MB"])
    tight = {"expression": "cos(3*x)", "lo": "-1", "hi": "1", "eps": "1e-10"}
    for case in [*cases(), tight]:
        options = ("--domain", f"{case['lo']}:{case['hi']}", "--eps", case["eps"], "-o", os.devnull)
        done = cli("build", case["expression"], *options)
        row = [done.seconds, done.seconds / import_seconds(), done.megabytes]
        table.rows.append([case["expression"], case["eps"], *row])
    table.note = (
        "The whole command with its defaults, proof included. Without the last row, the mean is "
        f"{np.mean([row[3] for row in table.rows[:-1]]):.2f} times "
        '`python -c "import numpy, onnx, onnxruntime"`.'
    )
    return table


def run_times():
    table = Table("Catalogue run times", ["target", "eps", "ours (µs)", "shallow (µs)", "speed-up"])
    for case in cases():
        ours = build(case)
        shallow = build(case, method="shallow")
        x = np.random.default_rng(0).uniform(float(case["lo"]), float(case["hi"]), (BATCH, 1))
        fast, slow = (microseconds(each, x) for each in (ours, shallow))
        table.rows.append([case["expression"], case["eps"], fast, slow, slow / fast])
    gains = [row[-1] for row in table.rows]
    table.note = (
        f"onnxruntime on one thread, {BATCH:,} rows, the best of 15 runs, each network in its "
        f"default dtype. The speed-up has a geometric mean of {geometric_mean(gains):.1f}, and "
        f"is at least {min(gains):.2f}."
    )
    return table


def microseconds(built, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(built.data, options, ["CPUExecutionProvider"])
    feed, times = {session.get_inputs()[0].name: x.astype(built.report["dtype"])}, []
    for _ in range(15):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return 1e6 * min(times)
