"""Which decompositions of a claim are worth trying."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from relucli.claim.claim import Claim
from relucli.compiler.decompose import PHASES, Style, decompose
from relucli.compiler.program import Program
from relucli.expression.floats import evaluate
from relucli.expression.node import walk
from relucli.options import Options

# Past either of these, a wave has too many pieces to list, and is folded first.
MOST_PERIODS, MOST_PIECES = 256, 20_000
PIECES_PER_PERIOD = 1.2  # at a tolerance of 1: ∫√|cos| / 4
FEWEST_PERIODS = 2  # that a fold can pay for
WIDEST_FOLD = 128  # a fold's rounding grows with the cube of its radix
RADICES = {"neurons": (3, 4), "unstable": (2,), "params": (3, 2), "depth": (WIDEST_FOLD,)}


def _periods(claim: Claim) -> float:
    """About the most periods that any sine or cosine goes through."""
    angles = [node.args[0] for node in walk(claim.targets) if node.op in PHASES and node.variables]
    rows = np.r_[claim.domain.inner, claim.domain.sample(256)]
    values = (each[np.isfinite(each)] for each in evaluate(angles, claim.domain.columns(rows)))
    return max((float(np.ptp(each)) for each in values if each.size), default=0.0) / (2 * math.pi)


def _listable_periods(claim: Claim) -> float:
    eps = min(float(output.eps or claim.rel_eps) for output in claim.outputs)
    periods = MOST_PIECES * math.sqrt(eps) / PIECES_PER_PERIOD
    return min(max(periods, FEWEST_PERIODS), MOST_PERIODS)


def is_too_wavy(claim: Claim) -> bool:
    return _periods(claim) > _listable_periods(claim)


def programs(claim: Claim, options: Options) -> list[Program]:
    """Different programs for the targets, the plainest first."""
    found: dict[Program, None] = {}
    for waves in _wave_styles(claim, options):
        plain = decompose(claim.targets, claim.domain, waves)
        found[plain] = None
        for style in _product_styles(waves) if plain.has_products else ():
            found[decompose(claim.targets, claim.domain, style)] = None
    return list(found)


def unfolded_program(claim: Claim) -> Program:
    """For when folding fails: it parts sin(x)/x into a wave and a pole."""
    return decompose(claim.targets, claim.domain, Style())


def _wave_styles(claim: Claim, options: Options) -> Iterator[Style]:
    periods, listable = _periods(claim), _listable_periods(claim)
    radices = RADICES[options.minimize]
    if options.max_depth is not None:  # as many folds as leave the wave 4, 3, 2 or 1 layers
        counts = (max(options.max_depth - left, 1) for left in (4, 3, 2, 1))
        needed = (math.ceil((2 * periods + 2) ** (1 / count)) for count in counts)
        radices += tuple(sorted({min(max(radix, 2), WIDEST_FOLD) for radix in needed}))
    if options.method == "shallow" or options.minimize == "depth" or options.max_depth:
        yield Style(fold_above=16 * MOST_PERIODS, radix=radices[-1])
    if options.method != "shallow":
        for radix in radices if periods > listable else radices[:1]:
            yield Style(fold_above=listable, radix=radix)
        if len(claim.domain.names) > 1 and listable >= periods > 4 * FEWEST_PERIODS:
            yield Style(fold_above=4 * FEWEST_PERIODS, radix=radices[0])


def _product_styles(plain: Style) -> list[Style]:
    return [
        replace(plain, fewest_squares=False),
        replace(plain, wave_sums=True),
        replace(plain, wave_sums=True, logarithms=True),
    ]
