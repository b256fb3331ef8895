"""Converting the sample models: sizes and times, beside blocks of one layer each."""

import os
from pathlib import Path

from benchmarks.harness import Table, cli, example_seconds

MODELS = Path(__file__).parents[1] / "samples" / "models"
PENDULUM = ("--domain", "theta=-pi:pi", "--domain", "omega=-8:8")


def run():
    table = Table(
        "Converted models",
        [
            "model", "eps", "dtype", "neurons", "unstable", "unstable / shallow's",
            "observed / proved error", "time / example",
        ],
        note="All but the pendulum are 2-32-32-1 on [-1, 1]². Shallow is --method shallow.",
    )  # fmt: skip
    for path in sorted(set(MODELS.glob("*.onnx")) - set(MODELS.glob("relu*"))):
        domain = PENDULUM if path.name.startswith("pendulum") else ("--domain", "-1:1")
        for eps in (1e-2, 1e-3):
            command = ("convert", path, *domain, "--eps", eps, "--json", "-o", os.devnull)
            done, shallow = cli(*command), cli(*command, "--method", "shallow").report
            report = done.report
            sizes = [report[key] for key in ("dtype", "neurons", "unstable")]
            ratios = [
                report["unstable"] / shallow["unstable"],
                report["observed_error"] / report["error_bound"],
                done.seconds / example_seconds(),
            ]
            table.rows.append([path.stem, eps, *sizes, *ratios])
    return [table]
