"""Refuting a claim: an input at which the exact network, or a float run, provably breaks it."""

from dataclasses import replace
from functools import partial

import numpy as np
from flint import arb

from relucli.arrays import Floats
from relucli.core.arithmetic.arb_tools import to_ball
from relucli.core.arithmetic.balls import ball_at
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import substitute
from relucli.core.fused import Fused
from relucli.core.network import Network
from relucli.errors import RelucliError
from relucli.guess.floats import target_values
from relucli.kernel.boxes.zonotopes import bound_boxes
from relucli.kernel.verdict import Verdict

TRIED = 6  # candidates that get the rigorous test
RANDOM_ROWS, CLIMBS, CLIMBERS = 4096, 24, 8
WORK = 2 * 10**9  # multiplications


@np.errstate(all="ignore")
def try_to_refute(network: Network, claim: Claim, verdict: Verdict) -> Verdict:
    """The undecided verdict, or a refutation."""
    if claim.norm == "l2":
        return verdict
    for row in worst_rows(network, claim, verdict.suspects):
        for index, output in enumerate(claim.outputs):
            target = _target_at(claim, index, row)
            allowed = to_ball(output.eps) + to_ball(claim.rel_eps) * abs(target)
            bottom, top = claim.band
            for value in _runs(network, claim.domain.around(row), index):
                if value - target > top * allowed or value - target < bottom * allowed:
                    reason = (
                        f"there {output.name} is {float(value):.10g}, "
                        f"and should be {float(target):.10g}"
                    )
                    return replace(
                        verdict, status="refuted", witness=tuple(row.tolist()), reason=reason
                    )
    return verdict


@np.errstate(all="ignore")
def error_reached(network: Network, claim: Claim, row: Floats) -> float:
    """A proved lower bound on the largest error of any output at this input."""
    errors = (
        (value - _target_at(claim, index, row)).abs_lower()
        for index in range(network.outputs)
        for value in _runs(network, claim.domain.around(row), index)
    )
    return max((float(error) * (1 - 2.0**-50) for error in errors if error > 0), default=0.0)


def exceeds(claim: Claim, index: int, row: Floats, value: float, bound: float) -> bool:
    """Whether an output's value is provably further than `bound` from its target."""
    return not np.isfinite(value) or abs(arb(float(value)) - _target_at(claim, index, row)) > bound


@np.errstate(all="ignore")
def worst_rows(network: Network, claim: Claim, suspects: Floats) -> Floats:
    """A few inputs of the domain where the claim looks worst, from suspects and a seeded climb."""
    lo, hi = claim.domain.drawable
    affordable = max(WORK // max(network.dense_weights, 1), 256)
    rows = np.r_[suspects.reshape(-1, len(lo)), claim.domain.sample(min(RANDOM_ROWS, affordable))]
    rng, score = np.random.default_rng(0), partial(_excess, network, claim)
    for climb in range(CLIMBS):
        rows = np.unique(np.clip(rows, lo, hi), axis=0)
        best = rows[np.argsort(-score(rows), kind="stable")[:CLIMBERS]]
        steps = rng.normal(size=(min(32, affordable // 256), *best.shape)) * (hi - lo) / 1.7**climb
        rows = np.r_[best, (best + steps / 4).reshape(-1, len(lo))]
    return best[:TRIED]


def _excess(network: Network, claim: Claim, rows: Floats) -> Floats:
    truth = target_values(claim, rows)
    allowed = [float(output.eps) for output in claim.outputs] + float(claim.rel_eps) * np.abs(truth)
    errors, (bottom, top) = np.array([network(rows), _float_run(network, rows)]) - truth, claim.band
    excess = np.maximum(errors - top * allowed, bottom * allowed - errors) / (allowed + 1e-300)
    return np.nan_to_num(excess, nan=-np.inf).max((0, 2))


def _float_run(network: Network, rows: Floats) -> Floats:
    values = rows.astype(network.dtype)
    for layer in network.layers:
        sums = values @ layer.weight.T.astype(network.dtype) + layer.bias.astype(network.dtype)
        values = np.maximum(sums, 0)
    return sums


def _runs(network: Network, box: Floats, index: int) -> list[arb]:
    """Balls around what the exact network gives, and one IEEE run, at any input of a box."""
    lo, hi = box[:, None]
    exact = bound_boxes(network, lo, hi).layers[-1]
    runs = [arb(float(exact.low[0, index])).union(arb(float(exact.high[0, index])))]
    is_one_run = np.array_equal(*box.astype(network.dtype))
    if is_one_run and not any(isinstance(layer, Fused) for layer in network.layers):
        runs.append(arb(float(_float_run(network, lo)[0, index])))
    return runs


def _target_at(claim: Claim, index: int, row: Floats) -> arb:
    point = dict(zip(claim.domain.names, row.tolist(), strict=True))
    target, fixed = claim.outputs[index].target, claim.domain.fixed
    try:
        return ball_at(substitute([target], fixed)[0] if fixed else target, point)
    except RelucliError:
        return arb("nan")  # no comparison with it is true
