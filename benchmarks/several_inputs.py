"""Several inputs and outputs: products, high frequencies, published networks, and scaling."""

import os
import random
import tempfile
from pathlib import Path

from benchmarks.harness import Table, cli, example_seconds, geometric_mean, in_parallel

SUM_OF_50 = "+".join(f"x{i}" for i in range(1, 51))
# (label, arguments of `build`)
CASES = [
    ("x*y", ["x*y"]),
    ("x*y, --minimize unstable", ["x*y", "--minimize", "unstable"]),
    ("x*sin(y)", ["x*sin(y)", "--domain", "x=-1:1", "--domain", "y=0:pi"]),
    ("cos(1e6*x)", ["cos(1e6*x)", "--eps", "1e-6"]),
    ("cos(x1+...+x50)", [f"cos({SUM_OF_50})"]),
    ("cos(x) on [-50, 50]", ["cos(x)", "--domain", "-50:50"]),
]
# Trained and verified networks of Zinoex/certified-neural-approximations:
# (outputs, domain, eps, their neurons)
PUBLISHED = [
    (["1.5-sqrt(x)"], ["0.1:10"], 0.097, 12),
    (["-y-1.5*x^2-0.5*x^3-0.1", "3*x-y"], ["-1:1"], 0.039, 26),
    (["y", "z^2*sin(2*x)/2-sin(x)-3*y", "1-cos(x)"], ["-1:1"], 0.105, 12),
    (["-sin(exp(y^3+1))-y^2", "-x"], ["-1:1"], 0.112, 28),
    (["y", "sqrt(x)"], ["x=0:1", "y=-1:1"], 0.11, 10),
    (["x^2+y", "cbrt(x^2)-x"], ["-1:1"], 0.081, 22),
    (["sin(y/2)", "-sin(x)"], ["-pi:pi"], 0.02, 192),
]
TERMS = ("sin({a}*{x}+{y})", "tanh({a}*{x}-{y})", "exp({x}/{a}+{y}/2)", "{a}*{x}*{y}/2")
EPS_PER_TERM = 1e-3


def build(*args, output=os.devnull):
    return cli("build", *args, "--json", "-o", output)


def examples():
    table = Table(
        "Products, ridges and high frequencies",
        ["target", "eps", "dtype", "neurons", "unstable", "width", "depth", "time / example"],
        note="The domain is [-1, 1] for each input, but y in [0, pi] for x*sin(y).",
    )
    for label, args in CASES:
        done = build(*args)
        sizes = [done.report[key] for key in table.columns[1:-1]]
        table.rows.append([label, *sizes, done.seconds / example_seconds()])
    return table


def _published_row(case):
    outputs, domain, eps, theirs = case
    args = [*outputs, *(word for span in domain for word in ("--domain", span))]
    ours, finer = (build(*args, "--eps", e).report["neurons"] for e in (eps, f"{eps}/100"))
    return ["; ".join(outputs), eps, theirs, ours, ours / theirs, finer]


def published():
    table = Table(
        "Against trained and verified networks",
        ["outputs", "eps", "their neurons", "ours", "ours / theirs", "ours at eps/100"],
    )
    table.rows = in_parallel(_published_row, PUBLISHED)
    table.note = (
        "Theirs are the networks of Zinoex/certified-neural-approximations. The geometric mean of "
        f"ours over theirs is {geometric_mean(row[4] for row in table.rows):.2f}."
    )
    return table


def long_sum(count):
    """Different terms, each in two of 50 variables."""
    luck, terms = random.Random(0), []
    for k in range(count):
        x, y = (f"x{i + 1}" for i in luck.sample(range(50), 2))
        terms.append(TERMS[k % len(TERMS)].format(a=1 + k / 200, x=x, y=y))
    return "+".join(terms)


def scaling():
    table = Table(
        "A long sum in 50 variables, under --max-width 128",
        ["terms", "neurons", "width", "depth", "build s", "verify s", "build MB", "verify MB"],
    )
    domain = [word for i in range(50) for word in ("--domain", f"x{i + 1}=-1:1")]
    with tempfile.TemporaryDirectory() as folder:
        for count in (20, 200):
            path = Path(folder, f"{count}.onnx")
            limits = ("--eps", count * EPS_PER_TERM, "--max-width", 128)
            built, checked = (
                build(long_sum(count), *domain, *limits, output=path),
                cli("verify", path),
            )
            sizes = [built.report[key] for key in table.columns[1:4]]
            costs = [built.seconds, checked.seconds, built.megabytes, checked.megabytes]
            table.rows.append([count, *sizes, *costs])
    small, large = table.rows
    table.rows.append(["ratio", *(b / a for a, b in zip(small[1:], large[1:], strict=True))])
    table.note = f"The tolerance is {EPS_PER_TERM} for each term."
    return table


def run():
    return [examples(), published(), scaling()]
