"""A network as a mixed-integer program, in the LP format of CPLEX, Gurobi, HiGHS and SCIP.

A neuron h = ReLU(z) with proved bounds L <= z <= U is left out if U <= 0, and is h = z if L >= 0.
Only the others get a binary, `off`:

    h >= z,   h <= z − L·off,   h <= U·(1 − off),   h >= 0.

Spelled with `off`, every number in the file is a weight or a bound, with no rounding.
"""

import re
from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.kernel import Ranges

SMALLEST_BIG_M = 2.0**-20  # solvers drop much smaller coefficients; a larger M is still valid
TERMS_PER_LINE = 4  # some readers stop at 255 characters


def variables(prefix: str, names: Sequence[str]) -> list[str]:
    """Users' names if they are plain words, else positions. The prefix rules out keywords."""
    plain = all(re.fullmatch(r"\w{1,30}", name, re.ASCII) for name in names)
    usable = plain and len(set(names)) == len(names)
    return [f"{prefix}_{name if usable else index}" for index, name in enumerate(names, 1)]


def to_lp(network: Network, ranges: Ranges, domain: Domain, outputs: Sequence[str]) -> str:
    """The program minimises the first output over the domain."""
    reads: list[str] = variables("in", domain.names)
    results = variables("out", outputs)
    bounds = [_bound(name, lo, hi) for name, (lo, hi) in zip(reads, domain.nearest.T, strict=True)]
    rows, binaries = [], []
    for index, layer in enumerate(network.layers):
        hidden = index < network.depth
        names = [f"h{index + 1}_{j + 1}" for j in range(layer.size)] if hidden else results
        ends = zip(ranges.low[index].tolist(), ranges.high[index].tolist(), strict=True)
        for j, (low, high) in enumerate(ends):
            name, bias = names[j], float(layer.bias[j])
            if hidden and high <= 0:
                names[j] = ""
                continue
            terms = [(1.0, name), *_terms(-layer.weight[j], reads)]
            bounds.append(_bound(name, max(low, 0.0) if hidden else low, high))
            if not hidden or low >= 0:
                rows.append(_row(f"{name}_is", terms, "=", bias))
                continue
            binaries.append(off := f"off{name[1:]}")
            fall, rise = max(-low, SMALLEST_BIG_M), max(high, SMALLEST_BIG_M)
            rows.append(_row(f"{name}_above", terms, ">=", bias))
            rows.append(_row(f"{name}_on", [*terms, (-fall, off)], "<=", bias))
            rows.append(_row(f"{name}_off", [(1.0, name), (rise, off)], "<=", rise))
        reads = names
    lines = [
        "\\ A ReLU network, written by relucli. Set your own objective, and add your own rows.",
        *("Minimize", f" objective: {results[0]}"),
        *("Subject To", *rows),
        *("Bounds", *bounds),
        *(["Binaries", *(f" {name}" for name in binaries)] if binaries else []),
        "End",
    ]
    return "\n".join(lines) + "\n"


def _terms(weights: Floats, names: list[str]) -> list[tuple[float, str]]:
    return [(float(weights[k]), names[k]) for k in np.flatnonzero(weights) if names[k]]


def _row(label: str, terms: list[tuple[float, str]], relation: str, bound: float) -> str:
    spelled = [f"{'-' if weight < 0 else '+'} {abs(weight)!r} {name}" for weight, name in terms]
    runs = (spelled[i : i + TERMS_PER_LINE] for i in range(0, len(spelled), TERMS_PER_LINE))
    return f" {label}:\n  " + "\n  ".join(map(" ".join, runs)) + f"\n  {relation} {bound + 0.0!r}"


def _bound(name: str, low: float, high: float) -> str:
    return f" {float(low)!r} <= {name} <= {float(high)!r}"
