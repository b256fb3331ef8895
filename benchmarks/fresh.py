"""Seeded targets of one input that no construction was written for.

The search was tuned on seeds below 1,000, so the report uses others.
"""

import random
import statistics
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

import relucli
from benchmarks import release
from benchmarks.harness import Table, cpu_timed, geometric_mean, in_parallel
from relucli.compiler.curve.method import floor_of
from relucli.compiler.curve.search import shallow_pieces
from relucli.compiler.curve.targets import goal_for
from relucli.core.claim.parse import make_interval
from relucli.core.expression.parse import parse
from relucli.errors import RelucliError

SEEDS, COMPARED_SEEDS = range(1000, 1500), range(1100, 1140)
COMPARED = (
    ("neurons", "quick"),
    ("neurons", "normal"),
    ("neurons", "thorough"),
    ("unstable", "thorough"),
)
BANDS = ((1e-3, 1e-2), (1e-4, 1e-3), (1e-5, 1e-4), (1e-7, 1e-5), (1e-9, 1e-7))


class Target(NamedTuple):
    expression: str
    lo: float
    hi: float
    eps: float


def target(seed):
    """One to three parts, added or multiplied, on a lopsided domain; eps from 1e-2 to 1e-9."""
    rng = random.Random(seed)
    lo = round(rng.uniform(-3, 1), 2)
    hi = round(lo + rng.uniform(0.7, 5), 2)
    text = _part(rng, lo, hi)
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        text = f"({text}){rng.choice('++-*')}({_part(rng, lo, hi)})"
    return Target(text, lo, hi, float(f"{10 ** -rng.triangular(2, 9, 2.5):.1e}"))


def _part(rng, lo, hi):
    def number(least, most):
        return f"{rng.uniform(least, most):.3g}"

    inside = f"(x-({number(lo, hi)}))"
    gap = 10 ** rng.uniform(-2, 0)
    past_end = rng.choice([f"(x-({lo - gap:.4f}))", f"({hi + gap:.4f}-x)"])
    activation = rng.choice(["tanh", "atan", "erf", "sigmoid", "softplus", "gelu", "silu", "mish"])
    return rng.choice(
        [
            f"{activation}({number(0.5, 4)}*{inside})",
            f"exp({number(-1, 1)}*{inside})",
            f"exp(-{number(0.5, 20)}*{inside}^2)",
            f"{number(-1, 1)}*{inside}+{number(-0.3, 0.3)}*{inside}^2+{number(-0.1, 0.1)}*x^3",
            f"sin({number(1, 8)}*{inside})",  # wiggles
            f"cos({number(0.3, 1.5)}*{inside}^2)",
            f"{gap:.2g}/{past_end}",  # near a pole or a branch point
            f"{rng.choice(['log', 'sqrt'])}{past_end}",
            f"1/(1+{number(2, 60)}*{inside}^2)",
            f"abs{inside}*{number(0.2, 1)}",  # kinks
            f"max(sin({number(1, 3)}*x),{number(-0.5, 0.5)}*{inside})",
            f"elu({number(0.5, 2)}*{inside})",
        ]
    )


def outcome(case):
    """(status, report, CPU seconds) of a build in float64."""
    start = time.process_time()
    try:
        domain = (case.lo, case.hi)
        report = relucli.build(case.expression, domain=domain, eps=case.eps, dtype="float64").report
    except RelucliError as error:
        report = {"status": error.status}
    seconds = time.process_time() - start
    if "neurons" in report and "shallow_neurons" not in report:  # it was folded by blocks
        goal = goal_for(parse(case.expression), make_interval(domain), case.eps)
        report["shallow_neurons"] = shallow_pieces(goal)
    return report["status"], report, seconds


def run():
    return [against_release(), by_tolerance()]


def _request(seed, minimize):
    case = target(seed)
    options = {"domain": (case.lo, case.hi), "eps": case.eps, "dtype": "float64"}
    return case.expression, options | {"minimize": minimize}


def requests():
    return [_request(seed, each) for seed in COMPARED_SEEDS for each in ("neurons", "unstable")]


def _compare(job):
    seed, minimize, effort = job
    text, options = _request(seed, minimize)
    built, seconds = cpu_timed(relucli.build, text, **options, effort=effort)
    size = max(built.report[minimize], 1)
    floor = max(floor_of(built.model.claim), 1)
    return size, size / release.stored_size(text, options), size / floor, seconds


def against_release():
    columns = ["size", "÷ 0.1.0", "larger", "÷ floor", "median CPU (s)", "most"]
    table = Table(
        "Fresh targets",
        ["--minimize", "--effort", *columns],
        note=f"{len(COMPARED_SEEDS)} seeded targets of `benchmarks/fresh.py` that the search was "
        "not tuned on: sums and products of activations, waves, poles and kinks, at tolerances "
        "from 1e-2 to 1e-9. All are proved, in float64.",
    )
    for minimize, effort in COMPARED:
        found = in_parallel(_compare, [(seed, minimize, effort) for seed in COMPARED_SEEDS])
        sizes, ratios, over_floor, seconds = zip(*found, strict=True)
        row = [geometric_mean(sizes), geometric_mean(ratios), sum(ratio > 1 for ratio in ratios)]
        row.append(geometric_mean(over_floor) if minimize == "unstable" else None)
        table.rows.append([minimize, effort, *row, statistics.median(seconds), max(seconds)])
    return table


def by_tolerance(seeds=SEEDS):
    results = [(case.eps, *outcome(case)) for case in map(target, seeds)]
    proved = [
        (eps, report, seconds) for eps, status, report, seconds in results if "neurons" in report
    ]
    statuses = Counter(status for _, status, _, _ in results)
    larger = sum(report["neurons"] > report["shallow_neurons"] for _, report, _ in proved)
    wrong = sum(report["observed_error"] > report["error_bound"] for _, report, _ in proved)
    table = Table(
        "Fresh targets by tolerance",
        ["eps", "targets", "neurons", "best shallow", "median CPU (s)", "most CPU (s)"],
        note=f"Of {len(results)} builds in float64: "
        f"{', '.join(f'{count} {status}' for status, count in statuses.items())}. "
        f"{larger} are larger than the best shallow network, and in {wrong} onnxruntime shows more "
        "error than the bound. Sizes are geometric means.",
    )
    for low, high in BANDS:
        if band := [
            entry for entry in proved if low <= entry[0] < high or entry[0] == high == 1e-2
        ]:
            sizes = np.array([[r["neurons"], r["shallow_neurons"]] for _, r, _ in band]).clip(1)
            times = [seconds for _, _, seconds in band]
            row = [len(band), *map(geometric_mean, sizes.T), statistics.median(times), max(times)]
            table.rows.append([f"{low:.0e} to {high:.0e}", *row])
    return table
