"""The targets of catalogue.csv: sizes beside other methods, build times, and run times.

Its `no_refit_` sizes are what the constructions reach at 0.9·eps, without refits or a proof.
"""

import csv
import os
import statistics
import time
from pathlib import Path

import numpy as np

import relucli
from benchmarks import release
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
from benchmarks.rivals import MLP_STEPS, mlp_error, pwlf_error
from relucli.formats.onnx.runtime import onnxruntime  # with its telemetry off

MLP_WIDTHS = (32, 32, 32)
BATCH = 4096


def run():
    return [sizes(), times()]


def cases():
    return list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()))


def _options(case):
    return {"domain": f"{case['lo']}:{case['hi']}", "eps": case["eps"]}


def _request(case, minimize="neurons"):
    return case["expression"], _options(case) | {"dtype": "float64", "minimize": minimize}


def requests():
    return [_request(case, measure) for case in cases() for measure in ("neurons", "unstable")]


def _sizes(case):
    target, options = _request(case)
    builds = [cpu_timed(relucli.build, target, **options, effort=effort) for effort in EFFORTS]
    ours = [built.report["neurons"] for built, _ in builds]
    claim = builds[0][0].model.claim
    fewest = relucli.build(target, **_request(case, "unstable")[1], effort="thorough").report
    return [
        f"{target} on [{case['lo']}, {case['hi']}]",
        float(case["eps"]),
        *ours,
        release.stored_size(target, options),
        int(case["no_refit_neurons"]),
        *(release.size(target, options | {"method": each}) for each in ("shallow", "textbook")),
        pwlf_error(claim, ours[1]),
        mlp_error(claim, MLP_WIDTHS),
        fewest["unstable"],
        fewest["floor"],
        builds[-1][1],
    ]


def sizes():
    rows = in_parallel(_sizes, cases())
    rival = geometric_mean(min(filter(None, row[7:9])) for row in rows)
    *means, seconds = column_means(rows, 2)
    before = geometric_mean(release.stored_size(*_request(case, "unstable")) for case in cases())
    others = ["0.1.0", "no refit", "shallow", "textbook", "pwlf ÷ eps", "MLP ÷ eps"]
    return Table(
        "Neurons beside other methods",
        ["target", "eps", *EFFORTS, *others, "unstable", "floor"],
        [*(row[:-1] for row in rows), ["geometric mean", None, *means]],
        f"The better of shallow and textbook has {rival / means[2]:.2f} times the neurons of "
        f"thorough effort, and {rival / means[1]:.2f} times those of normal. These are all proved, "
        "in float64. The search was tuned on these targets. `no refit` is what our constructions "
        "reach at 0.9·eps before their weights are optimised. pwlf gets as many segments as normal "
        f"has neurons, and the MLP has {sum(MLP_WIDTHS)} neurons in {len(MLP_WIDTHS)} layers and "
        f"gets {MLP_STEPS:,} steps of Adam; their columns are sampled errors. `unstable` is with "
        f"`--minimize unstable --effort thorough`: {means[-2] / means[-1]:.2f} times the floor, "
        f"where 0.1.0 has {before / means[-1]:.2f}. A thorough build takes {seconds:.1f} "
        "CPU-seconds in the mean.",
    )


def _times(case):
    target, options = case["expression"], _options(case)
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    row = [target, float(case["eps"])]
    for effort in EFFORTS[:2]:
        runs = [
            cli("build", target, *flags, "--effort", effort, "-o", os.devnull) for _ in range(3)
        ]
        seconds = statistics.median(each.seconds for each in runs)
        row += [seconds, seconds / import_seconds()]
    x = np.random.default_rng(0).uniform(float(case["lo"]), float(case["hi"]), (BATCH, 1))
    ours, shallow = (
        microseconds(relucli.build(target, **options, method=method), x)
        for method in ("auto", "shallow")
    )
    return [*row, runs[0].megabytes, ours, shallow / ours]


def times():
    rows = [_times(case) for case in cases()]
    builds = ["quick (s)", "÷ import", "normal (s)", "÷ import", "MB"]
    return Table(
        "Time to build, and to run",
        ["target", "eps", *builds, "run (µs)", "speed-up over shallow"],
        [*rows, ["geometric mean", None, *column_means(rows, 2)]],
        "A build is the whole command, proof included, the median of three. A run is onnxruntime "
        f"on one thread with {BATCH:,} rows, the best of 15, each network in its default dtype.",
    )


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
