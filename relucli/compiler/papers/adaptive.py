"""--method adaptive: Yarotsky's network for the target, scaled to be 1-Lipschitz on [0, 1]."""

import math
from collections.abc import Callable

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.built import Attempt, Built
from relucli.compiler.curve.method import goal_for
from relucli.compiler.layout.rules import compose
from relucli.compiler.papers.adaptive_network import DEPTH, ERROR_TIMES_NODES, Cache, best_cache
from relucli.compiler.papers.limits import failure, is_lost_in_rounding, settle_classical
from relucli.compiler.theorem import Theorem
from relucli.core.claim.claim import Claim
from relucli.core.network import Layer, Network, weights_between
from relucli.errors import BadInput, Unmet
from relucli.guess.floats import function_of
from relucli.kernel.rounding import UNIT_ROUNDOFF
from relucli.options import Options

MOST_NODES = 200_000  # T·m = 1.5·slope·length/eps
MOST_STORED = 5_000_000  # weights in the file, zeros included
ROOM_FOR_ROUNDING = (0.005, 0.1, 0.5)  # shares of eps, tried in turn
SLOPE_MARGIN = 1 + 1e-6


def compile_adaptive(claim: Claim, options: Options) -> Attempt:
    if len(claim.outputs) > 1 or len(claim.domain.names) > 1:
        raise BadInput("--method adaptive takes one input and one output; try --method auto")
    (output,), (span,) = claim.outputs, claim.domain.spans
    if not output.eps:
        raise BadInput("--method adaptive bounds the absolute error; give --eps too")
    (lo, hi), eps = span.outer, claim.reach * float(output.eps)
    values = function_of(output.target)
    lively = (goal_for(output.target, span, eps).samples - lo) / (hi - lo)

    def f(unit: Floats) -> Floats:
        return values(np.clip(lo + (hi - lo) * unit, lo, hi))

    def attempt(dtype: str) -> Built:
        for room in ROOM_FOR_ROUNDING:
            rise = _steepest(f, lively, eps * (1 - room))
            cache = best_cache(lambda x: f(x) / rise, eps * (1 - room) / rise)  # noqa: B023
            _require_storable(cache, eps)
            # A gate adds up T hats from hinges as large as T: that much rounding is hopeless.
            if dtype == "float32" and cache.cells**2 * UNIT_ROUNDOFF[dtype] * rise > eps:
                raise Unmet("the adaptive network's gates round too much; try --dtype float64")
            network = _on_span(cache.network(), lo, hi, rise)
            theorem = _theorem(cache, lo, hi, rise)
            built = settle_classical("adaptive", network, None, theorem, claim, options, dtype)
            if built.verdict.proved:
                built.facts["theorem"]["params"] = cache.params_bound
                built.facts["adaptive"] = {
                    "lipschitz": rise / (hi - lo),
                    "cells": cache.cells,
                    "nodes_per_cell": cache.m,
                    "shapes": len(cache.shapes),
                    "plain_params": 3 * math.ceil(rise / (2 * eps)),
                }
                return built
            if is_lost_in_rounding(built):
                break
        raise failure(built)

    return attempt


def _steepest(f: Callable[[Floats], Floats], lively: Floats, eps: float) -> float:
    """The Lipschitz constant on [0, 1] as the network's own grid sees it. The proof checks it."""
    rise, nodes = eps, 1024
    while True:
        # Slopes across half a step of the grid, from the grid and from wherever f is lively.
        step = 0.5 / nodes
        x = np.clip(np.r_[np.arange(2 * nodes) * step, lively, lively - step], 0, 1 - step)
        rise = max(rise, SLOPE_MARGIN * float(np.abs(f(x + step) - f(x)).max()) / step)
        needed = ERROR_TIMES_NODES * rise / eps
        if not needed <= MOST_NODES:
            raise BadInput(
                f"--method adaptive would sample this target at {needed:.2g} points or more, and "
                f"the limit is {MOST_NODES:,}: its size grows as the steepest slope over eps. "
                f"Try a larger --eps, or --method auto"
            )
        if needed <= nodes:
            return rise
        nodes = math.ceil(1.25 * needed)


def _require_storable(cache: Cache, eps: float) -> None:
    stored = weights_between((1, *cache.widths, 1))
    if stored > MOST_STORED:
        raise BadInput(
            f"the adaptive network has {cache.params:,} parameters, but its dense layers would "
            f"hold {stored:,} numbers, and the limit is {MOST_STORED:,}; "
            f"try --eps {2 * eps * stored / MOST_STORED:.0e}, or --method auto"
        )


def _on_span(network: Network, lo: float, hi: float, rise: float) -> Network:
    to_unit = Layer(np.array([[1 / (hi - lo)]]), np.array([-lo / (hi - lo)]))
    from_unit = Layer(np.array([[rise]]), np.zeros(1))
    return compose(compose(Network((to_unit,)), network), Network((from_unit,)))


def _theorem(cache: Cache, lo: float, hi: float, rise: float) -> Theorem:
    scaling = max(1, abs(lo)) / (hi - lo) + 1
    output = rise * (2 + 2 * float(np.abs(cache.coarse).max()) + 2 / cache.cells)
    weight = max(cache.weight_bound, scaling, output)
    error = ERROR_TIMES_NODES * rise / (cache.cells * cache.m)
    return Theorem(max(cache.widths), DEPTH, weight, error)
