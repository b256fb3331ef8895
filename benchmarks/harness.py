"""What the benchmarks share: tables, clocks, and commands run as a user would."""

import json
import math
import os
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from multiprocessing import get_context

EFFORTS = ("quick", "normal", "thorough")


@dataclass
class Table:
    title: str
    columns: list
    rows: list = field(default_factory=list)
    note: str = ""  # the method, and any summary figures

    def __str__(self):
        cells = [self.columns, ["---"] * len(self.columns), *self.rows]
        lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in cells]
        note = textwrap.fill(self.note, 100, break_on_hyphens=False)
        return "\n".join([f"### {self.title}", "", *lines, "", note]).rstrip() + "\n"


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", "\\|").replace("*", "\\*")


@dataclass
class Run:
    seconds: float  # wall clock
    megabytes: float  # peak resident memory
    stdout: bytes

    @property
    def report(self):
        return json.loads(self.stdout)


# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


def python(*args, stdin=None, cwd=None, keep_output=True):
    """Run a fresh interpreter, which must succeed. `stdin` is an open file."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, args)],
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd=cwd,
    )
    if done.returncode:
        raise RuntimeError(f"{args} failed: {done.stderr.decode()}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Run(seconds, kilobytes / 1024, done.stdout or b"")


def cli(*args, **options):
    return python("-m", "relucli", *args, **options)


@cache
def import_seconds():
    """The yardstick for build times: the median of three runs."""
    return sorted(python("-c", "import numpy, onnx, onnxruntime").seconds for _ in range(3))[1]


@cache
def example_seconds():
    """The yardstick for larger jobs: the README's example through the CLI, median of three."""
    example = ("build", "cos", "--a", "3", "--eps", "1e-4", "-o", os.devnull)
    return sorted(cli(*example).seconds for _ in range(3))[1]


def timed(function, *args, **options):
    """(result, seconds) of a call in this process."""
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def cpu_timed(function, *args, **options):
    """(result, CPU seconds) of a call in this process."""
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def in_parallel(function, cases):
    """The results in order, from one process on each core."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(function, cases))


def geometric_mean(values):
    values = list(values)
    return math.exp(sum(map(math.log, values)) / len(values))


def column_means(rows, first):
    """The geometric mean of each column from `first` on, or None for one with an empty cell."""
    columns = list(zip(*rows, strict=True))[first:]
    return [None if None in column else geometric_mean(column) for column in columns]
