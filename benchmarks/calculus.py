"""The calculus at scale, the textbook's sizes, and where the adaptive network starts to pay."""

import math
import tempfile
from pathlib import Path

import numpy as np

import relucli
from benchmarks.harness import Table, cli
from relucli.compiler.layout.polyline import polyline_network
from relucli.compiler.papers.adaptive_network import ERROR_TIMES_NODES, NODES_PER_CELL, best_cache
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.formats.onnx.write import serialize

COUNTS = (100, 1000)
TEXTBOOK = [  # target, domain, eps, and the sizes with every Taylor power
    ("cos(3*x)", "-1:1", 1e-4, "9 / 99 / 824 / 2344"),
    ("cos(3*x)", "-1:1", 1e-6, "9 / 180 / 1531 / 4250"),
    ("cos(100*x)", "-1:1", 1e-3, "9 / 83 / 650 / 1897"),
    ("1-2*x+0.5*x^3+x^5", "-1:1", 1e-4, "9 / 32 / 250 / 697"),
    ("x^2", "0:1", 1e-6, "3 / 9 / 26 / 69"),
    ("x*y", "-1:1", 1e-3, "5 / 5 / 24 / 74"),
]


def run():
    return [long_sums(), textbook_sizes(), adaptive_counts()]


def long_sums():
    columns = ["terms", "width", "depth", "error bound", "seconds", "MB"]
    table, runs = Table("Sums under --max-width 64", columns), []
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{k}.onnx") for k in range(max(COUNTS))]
        for k, path in enumerate(paths):
            path.write_bytes(_small_sine(1 + k / 500, k % 7))
        for count in COUNTS:
            total = Path(folder, "total.onnx")
            runs.append(cli("sum", *paths[:count], "--max-width", 64, "-o", total, "--json"))
            sizes = [runs[-1].report[key] for key in ("width", "depth", "error_bound")]
            table.rows.append([count, *sizes, runs[-1].seconds, runs[-1].megabytes])
    few, many = runs
    table.note = (
        f"Each term is a different sine, in 8 neurons, and the sum is proved. Ten times the terms "
        f"take {many.seconds / few.seconds:.1f} times the time and "
        f"{many.megabytes / few.megabytes:.1f} times the memory."
    )
    return table


def _small_sine(rate, phase):
    """A file with 8 neurons for sin(rate·x + phase). Searching for 1,000 would take minutes."""
    x = np.linspace(-1, 1, 9)
    network = polyline_network(x, np.sin(rate * x + phase)).astype("float32")
    claim = make_claim([parse(f"sin({rate}*x + {phase})")], make_domain(None, "x"), 0.1)
    return serialize(Model(network, claim))


def textbook_sizes():
    columns = ["target", "domain", "eps", "--method textbook", "with every Taylor power"]
    table = Table("The textbook method", columns, note="Width / depth / neurons / parameters.")
    for target, domain, eps, taylor in TEXTBOOK:
        report = relucli.build(target, domain=domain, eps=eps, method="textbook").report
        sizes = " / ".join(str(report[key]) for key in ("width", "depth", "neurons", "params"))
        table.rows.append([target, domain, eps, sizes, taylor])
    return table


def adaptive_counts():
    columns = ["eps", "plain interpolation", "random zigzag", "ratio", "worst case", "ratio"]
    table = Table("Parameters of the adaptive network", columns)
    for eps in (1e-3, 1e-4, 1e-5, 1e-6):
        plain, counted, bound = _plain(eps), best_cache(_zigzag(eps), eps).params, _worst_case(eps)
        table.rows.append([eps, plain, counted, counted / plain, bound, bound / plain])
    wins = next(eps for eps in np.logspace(-4, -8, 401) if _worst_case(eps) < _plain(eps))
    table.note = (
        "For 1-Lipschitz functions on [0, 1], counted from the construction, with no file. "
        f"The worst case wins from eps = {wins:.1e}, at {_worst_case(wins):,} parameters."
    )
    return table


def _zigzag(eps):
    """Slopes of ±1 at random, changing as often as the network can resolve."""
    teeth = round(ERROR_TIMES_NODES / eps)
    heights = np.r_[0, np.cumsum(np.random.default_rng(0).choice([-1, 1], teeth))] / teeth
    return lambda x: np.interp(x, np.linspace(0, 1, teeth + 1), heights)


def _plain(eps):
    return 3 * math.ceil(1 / (2 * eps))


def _worst_case(eps):
    """With every shape in use: there are as many as walks of m steps in {-1, 0, 1} that return."""

    def bound(m):
        cells = math.ceil(ERROR_TIMES_NODES / (m * eps))
        walks = sum(math.comb(m, 2 * k) * math.comb(2 * k, k) for k in range(m // 2 + 1))
        return 9 * cells + min(cells, walks) * (2 * m + 6) + 2 * m + 5

    return min(map(bound, NODES_PER_CELL))
