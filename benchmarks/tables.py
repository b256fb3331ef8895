"""Streaming rows through `eval`, and building from large tables."""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import Table, cli, example_seconds, python

# Tables are made in a child, since a child's peak memory counts its parent's size.
MAKE = """
import sys, numpy as np
from relucli.formats.tables.read import format_header, format_rows
path, count, kind = sys.argv[1], int(sys.argv[2]), sys.argv[3]
with open(path, "wb") as file:
    file.write(format_header(kind))
    for x in np.array_split(np.random.default_rng(0).uniform(-1, 1, count), 100):
        file.write(format_rows(np.column_stack([x, np.cos(3 * x)])[:, : len(kind)]))
"""
COPY = """
import sys
with open(sys.argv[1]) as file:
    next(file)
    sys.stdout.writelines(f"{float(line)}\\n" for line in file)
"""


def run():
    with tempfile.TemporaryDirectory() as folder:
        return [_streaming(Path(folder)), _building(Path(folder))]


def _streaming(folder):
    table = Table(
        "Streaming rows through eval",
        ["rows", "eval (s)", "plain Python (s)", "times its speed", "eval's memory (MB)"],
        note="cos 3x at 1e-4, on 17-digit inputs. Plain Python parses each line with `float` and "
        "prints it again. Both times include starting Python.",
    )
    cli("build", "cos", "--a", 3, "--eps", "1e-4", "-o", model := folder / "cos.onnx")
    for count in (10**6, 10**7):
        python("-c", MAKE, rows := folder / "rows.csv", count, "x")
        ours = cli("eval", model, rows, keep_output=False)
        alone = python("-c", COPY, rows, keep_output=False)
        share = alone.seconds / ours.seconds
        table.rows.append([f"{count:,}", ours.seconds, alone.seconds, share, ours.megabytes])
    return table


def _building(folder):
    table = Table(
        "Building from a smooth table",
        ["rows", "neurons", "time (s)", "times the example", "memory (MB)"],
        note="cos 3x at random points, in no order, at 1e-4.",
    )
    for count in (10**4, 10**5, 10**6):
        python("-c", MAKE, rows := folder / "samples.csv", count, "xy")
        built = cli("build", "table", rows, "--eps", "1e-4", "--json", "-o", os.devnull)
        cost = [built.seconds, built.seconds / example_seconds(), built.megabytes]
        table.rows.append([f"{count:,}", built.report["neurons"], *cost])
    return table
