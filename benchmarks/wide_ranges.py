"""Seeded requests of one input whose domains and values span many decades.

Each must end in a status, and never in a traceback or a warning.
"""

import random
import statistics
import time
import traceback
import warnings
from collections import defaultdict

import numpy as np

import relucli
from benchmarks.harness import Table
from relucli.core.expression.parse import parse
from relucli.errors import RelucliError
from relucli.guess.floats import function_of

SEEDS = range(300)
SHAPES = (  # of u = x / scale > 0
    "exp({rate}*{u})",
    "exp(-{rate}*{u})",
    "{u}^{power}",
    "{u}^(-{power})",
    "log({u})",
    "log1p({u})",
    "1/(1+{u}^{power})",
    "{u}/({rate}+{u})",
    "{u}*exp(-{rate}*{u})",
    "exp(-{rate}/{u})",
    "{u}^3/expm1({rate}*{u})",
    "cosh({rate}*{u})",
    "sqrt({u})+1/{u}",
    "tanh({rate}*log({u}))",
    "{u}^2+abs(sin({rate}*{u}))",
    "erfc({rate}*{u}/5)",
    "softplus({rate}*({u}-5))",
    "max({u}^{power},{rate})",
)


def request(seed):
    """(expression, options). The odd seeds have a relative tolerance."""
    rng = random.Random(seed)

    def decades(least, most):
        return float(f"{10 ** rng.uniform(least, most):.3g}")

    shape, scale, height = rng.choice(SHAPES), decades(-9, 9), decades(-12, 12)
    top = decades(0.3, 1.4 if "{rate}*{u}" in shape or "softplus" in shape else 5)
    lo, hi = (float(f"{end * scale:.3g}") for end in (top / decades(0.3, 7), top))
    if rng.random() < 0.3:  # the fine end of the domain is then its upper end
        lo, hi, scale = -hi, -lo, -scale
    inner = shape.format(u=f"(x/{scale})", rate=decades(-0.5, 0.3), power=decades(-0.6, 0.6))
    text = f"{height}*({inner})"
    options = {"domain": (lo, hi), "dtype": rng.choice(["auto", "auto", "float32", "float64"])}
    if seed % 2:
        return text, options | {"rel_eps": decades(-4, -1)}
    largest = np.abs(function_of(parse(text))(np.geomspace(lo, hi, 99))).max()
    return text, options | {"eps": float(f"{largest * decades(-7, -2):.2g}")}


def status_of(seed):
    text, options = request(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return relucli.build(text, **options).report["status"]
        except RelucliError as error:
            return error.status
        except Exception:
            traceback.print_exc()
            return "traceback"


def run(seeds=SEEDS):
    times = defaultdict(list)
    for seed in seeds:
        start = time.process_time()
        status = status_of(seed)
        times["--rel-eps" if seed % 2 else "--eps", status].append(time.process_time() - start)
    return [
        Table(
            "Wide ranges",
            ["tolerance", "status", "requests", "median CPU (s)", "most CPU (s)"],
            [[*key, len(t), statistics.median(t), max(t)] for key, t in sorted(times.items())],
            "Inputs are scaled by 1e-9 to 1e9 and values by 1e-12 to 1e12, and a domain spans up "
            "to seven decades. A quarter of the requests ask for float32. Warnings count as "
            "tracebacks.",
        )
    ]
