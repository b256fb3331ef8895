"""--method adaptive: Yarotsky's network for the target, scaled to be 1-Lipschitz on [0, 1]."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.targets import goal_for
from relucli.compiler.draft import Draft
from relucli.compiler.layout.rules import compose
from relucli.compiler.method import SAMPLED_SHARE, Attempt, Method
from relucli.compiler.papers.adaptive_network import DEPTH, ERROR_TIMES_NODES, Cache, best_cache
from relucli.compiler.request import Request
from relucli.compiler.size import MOST_TRACED_WEIGHTS
from relucli.compiler.theorem import Theorem
from relucli.core.network import Layer, Network, weights_between
from relucli.errors import BadInput, Shortfall
from relucli.guess.floats import function_of
from relucli.kernel import UNIT_ROUNDOFF

MOST_NODES = 200_000  # T·m = 1.5·slope·length/eps
SLOPE_MARGIN = 1 + 1e-6


class AdaptiveMethod(Method):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        claim = self.claim
        if len(claim.outputs) > 1 or len(claim.domain.names) > 1:
            raise BadInput("--method adaptive takes one input and one output; try --method auto")
        if not claim.outputs[0].eps:
            raise BadInput("--method adaptive bounds the absolute error; give --eps too")

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        (output,), (span,) = self.claim.outputs, self.claim.domain.spans
        (lo, hi), eps = span.outer, self.claim.reach * float(output.eps)
        values, aim = function_of(output.target), SAMPLED_SHARE * attempt.share[0] * eps
        features = (goal_for(output.target, span, eps).samples - lo) / (hi - lo)

        def f(unit: Floats) -> Floats:
            return values(np.clip(lo + (hi - lo) * unit, lo, hi))

        rise = _steepest(f, features, aim)
        cache = best_cache(lambda x: f(x) / rise, aim / rise)
        _require_provable(cache)
        # A gate adds up T hats from hinges as large as T: that much rounding is hopeless.
        if (rounding := cache.cells**2 * UNIT_ROUNDOFF[attempt.dtype] * rise) > eps:
            raise Shortfall.of_rounding(attempt.dtype, rounding / eps)
        facts = _theorem(cache, lo, hi, rise).facts()
        facts["theorem"]["params"] = cache.params_bound
        facts["adaptive"] = {
            "lipschitz": rise / (hi - lo),
            "cells": cache.cells,
            "nodes_per_cell": cache.m,
            "shapes": len(cache.shapes),
            "plain_params": 3 * math.ceil(rise / (2 * eps)),
        }
        network = _on_span(cache.network(), lo, hi, rise)
        yield Draft(network, "adaptive", facts=facts, derivation=cache.derivation())


def _steepest(f: Callable[[Floats], Floats], features: Floats, eps: float) -> float:
    """The Lipschitz constant on [0, 1] as the network's own grid sees it. The proof checks it."""
    rise, nodes = eps, 1024
    while True:
        # Slopes across half a step of the grid, from the grid and from each narrow feature of f.
        step = 0.5 / nodes
        x = np.clip(np.r_[np.arange(2 * nodes) * step, features, features - step], 0, 1 - step)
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


def _require_provable(cache: Cache) -> None:
    stored = weights_between((1, *cache.widths, 1))
    if stored > MOST_TRACED_WEIGHTS:
        raise BadInput(
            f"the adaptive network has {cache.params:,} parameters, but its dense layers would "
            f"hold {stored:,} numbers, and the limit is {MOST_TRACED_WEIGHTS:,}; "
            "try a larger --eps, or --method auto"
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
