"""How fast HiGHS solves a problem from each construction's LP export. Needs the extra `solvers`.

    minimise Σ ±cos(3·x_i) over [−1, 1]^8 (six plus, two minus), subject to A·x = b,

with three dense random rows in A. Each term is a copy of one exported network, within 1e-4.
"""

import tempfile
import time
from pathlib import Path

import highspy
import numpy as np

import relucli
from benchmarks.harness import Table, geometric_mean

SIGNS = (1, 1, 1, 1, 1, 1, -1, -1)
EQUALITIES = 3
SEEDS = (0, 1, 2)
TIME_LIMIT = 120.0
REQUESTS = {
    "--method shallow": {"method": "shallow"},
    "(default)": {},
    "--minimize unstable": {"minimize": "unstable"},
    "--method cascade": {"method": "cascade"},
    "--max-depth 3": {"max_depth": 3},
}


def run():
    table = Table(
        "A MILP from the LP export, in HiGHS",
        ["build option", "binaries", *(f"seed {seed} (s)" for seed in SEEDS), "speed-up", "minima"],
        note="min Σ ±cos(3x_i) over [-1, 1]^8 with three dense random equalities, each term within "
        f"1e-4. CPU seconds on one thread, with default gaps and a limit of {TIME_LIMIT:.0f} s. "
        "The speed-up over the shallow network is a geometric mean.",
    )
    baseline = None
    for label, request in REQUESTS.items():
        built = relucli.build("cos", a=3, eps=1e-4, **request)
        seconds, minima = zip(*(solve(built, seed) for seed in SEEDS), strict=True)
        baseline = baseline or geometric_mean(seconds)
        found = ", ".join("stopped" if value is None else f"{value:.4f}" for value in minima)
        binaries = len(SIGNS) * built.report["unstable"]
        table.rows.append([label, binaries, *seconds, baseline / geometric_mean(seconds), found])
    return [table]


def solve(built, seed, time_limit=TIME_LIMIT):
    """(CPU seconds, the minimum or None)."""
    term, highs = _solver(), _solver()
    with tempfile.TemporaryDirectory() as folder:
        relucli.export(built, output=(path := Path(folder) / "term.lp"))
        term.readModel(str(path))
    x, y = (term.getColByName(name)[1] for name in ("in_x", "out_y"))
    starts = [_add_copy(highs, term.getLp()) for _ in SIGNS]
    for start, sign in zip(starts, SIGNS, strict=True):
        highs.changeColCost(start + y, sign)
    random = np.random.default_rng(seed)
    rows = random.standard_normal((EQUALITIES, len(SIGNS)))
    for row, total in zip(rows, rows @ random.uniform(-1, 1, len(SIGNS)), strict=True):
        highs.addRow(total, total, len(row), np.add(starts, x).astype(np.int32), row)
    highs.setOptionValue("time_limit", time_limit)
    began = time.process_time()
    highs.run()
    solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return time.process_time() - began, highs.getObjectiveValue() if solved else None


def _solver():
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 1)
    return highs


def _add_copy(highs, lp):
    """Add a program's rows and columns; returns the number of its first column."""
    first_row, first_column, matrix = highs.getNumRow(), highs.getNumCol(), lp.a_matrix_
    highs.addRows(lp.num_row_, lp.row_lower_, lp.row_upper_, 0, [], [], [])
    entries = (
        len(matrix.value_),
        matrix.start_[:-1],
        np.add(matrix.index_, first_row),
        matrix.value_,
    )
    highs.addCols(lp.num_col_, np.zeros(lp.num_col_), lp.col_lower_, lp.col_upper_, *entries)
    for column, kind in enumerate(lp.integrality_, first_column):
        highs.changeColIntegrality(column, kind)
    return first_column
