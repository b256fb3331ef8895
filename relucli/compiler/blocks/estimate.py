"""A program's size from samples alone, which is quick enough to compare many spellings."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.budget import smooth_size
from relucli.compiler.blocks.forms import sample_columns
from relucli.compiler.blocks.program import Program
from relucli.compiler.rewriting.signs import is_unsigned, margin_of
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import T, block_value
from relucli.core.expression.node import Expr, terms_of, walk
from relucli.guess.floats import evaluate, function_of

SAMPLES = 256
UNSIGNED = 1.5  # the penalty for a divisor or radicand whose sign intervals cannot tell
POLE = 1e6  # times its usual size: a function that grows so near a divisor's zero has a pole
_NEAR_AN_END = np.geomspace(1e-6, 0.02, 16)
_GRID = np.sort(np.r_[np.linspace(0, 1, 49), _NEAR_AN_END, 1 - _NEAR_AN_END])


class _SampledFunction(NamedTuple):
    x: Floats
    slopes: Floats  # of the cells
    hardness: float  # linear pieces at a tolerance of 1


class Estimator:
    def __init__(self, claim: Claim, targets: Sequence[Expr]) -> None:
        self.claim, self.columns = claim, sample_columns(claim.domain, SAMPLES)
        self.allowed = np.array([[float(output.eps)] for output in claim.outputs])
        if claim.rel_eps:
            sizes = np.nan_to_num(np.abs(evaluate(targets, self.columns)), nan=np.inf)
            self.allowed = self.allowed + float(claim.rel_eps) * sizes

    @np.errstate(all="ignore")
    def neurons(self, program: Program) -> float:
        """Infinite if a step is seen to have no value, or a pole."""
        columns, steps = dict(self.columns), program.steps
        slopes, hardness = [], []
        for k, step in enumerate(steps):
            t, name = _affine_values(step.argument, columns), block_value(k).value
            if not (shape := _shape(step.function, float(t.min()), float(t.max()))):
                return math.inf
            [columns[name]] = evaluate([step.function], {T.value: t})
            local = np.interp(t, shape.x[1:] / 2 + shape.x[:-1] / 2, shape.slopes)
            slopes.append(local if self.claim.rel_eps else shape.slopes.max())
            hardness.append(shape.hardness)
        # For each value, the share of each output's tolerance that an error of 1 in it takes.
        loads: dict[str, Floats] = dict.fromkeys(columns, np.zeros(self.allowed.shape))
        for unit, output in zip(np.eye(len(self.allowed)), program.outputs, strict=True):
            _add_load(loads, output, unit[:, None] / np.maximum(self.allowed, 1e-300))
        for k in reversed(range(len(steps))):
            _add_load(loads, steps[k].argument, loads[block_value(k).value] * slopes[k])
        worst = np.array([loads[block_value(k).value].max() for k in range(len(steps))])
        own = smooth_size(np.array(hardness) * np.sqrt(len(steps) * worst), deep=True)
        size = own.sum() + len(steps) + 2 * program.stages
        return float(np.nan_to_num(size, nan=math.inf))

    def penalty(self, targets: Sequence[Expr]) -> float:
        """For ranges that the proof will find far wider than the samples show."""
        margins = (margin_of(node) for node in walk(targets))
        sums = {each for each in margins if each and len(each.variables) > 1}
        return UNSIGNED if any(is_unsigned(each, self.claim.domain) for each in sums) else 1


def _weights(form: Expr) -> dict[str, float]:
    """Of an affine expression, such as pi·(x + 1), by name. The name of its constant is empty."""
    constant, terms = terms_of(form)
    if all(part.op == "var" for _, part in terms):
        return {"": float(constant), **{part.value: float(c) for c, part in terms}}
    names = sorted(form.variables)
    [values] = evaluate([form], dict(zip(["", *names], np.eye(len(names) + 1), strict=True)))
    return {"": values[0], **dict(zip(names, values[1:] - values[0], strict=True))}


def _affine_values(form: Expr, columns: dict[str, Floats]) -> Floats:
    weights = _weights(form)
    start = np.full(SAMPLES, weights.pop(""))
    return sum((weight * columns[name] for name, weight in weights.items()), start)


def _add_load(loads: dict[str, Floats], form: Expr, load: Floats) -> None:
    for name, weight in _weights(form).items():
        if name:
            loads[name] = loads[name] + abs(weight) * load


@lru_cache(maxsize=1024)
def _shape(function: Expr, lo: float, hi: float) -> _SampledFunction | None:
    if not -1e150 < lo <= hi < 1e150:
        return None
    hi = max(hi, lo + 1e-6 * abs(lo) + 1e-100)
    x, f = np.unique(lo + (hi - lo) * _GRID), function_of(function)
    y = f(x)
    if not np.isfinite(y).all() or _has_pole(function, x, float(np.abs(y).max())):
        return None
    slopes, widths = np.diff(y) / np.diff(x), (x[2:] - x[:-2]) / 2
    # A line is within h²·|f″|/16 of f on a cell of width h.
    return _SampledFunction(x, np.abs(slopes), np.sqrt(np.abs(np.diff(slopes)) * widths / 16).sum())


def _has_pole(function: Expr, x: Floats, size: float) -> bool:
    for divisor in filter(None, map(margin_of, walk([function]))):
        g = function_of(divisor.args[0] if divisor.op in ("pow", "abs") else divisor)
        for cell in np.flatnonzero(np.diff(np.sign(g(x))))[:2]:
            near = x[cell : cell + 2]
            for _ in range(4):
                near = np.linspace(near[0], near[-1], 257)
                near = near[np.argmax(np.diff(np.sign(g(near))) != 0) :][:2]
            if not np.abs(function_of(function)(near)).max() <= POLE * size:
                return True
    return False
