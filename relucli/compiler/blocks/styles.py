"""Which decompositions of a claim are worth trying."""

import math
from collections.abc import Iterator
from dataclasses import replace

from relucli.compiler.blocks.decompose import Style, decompose
from relucli.compiler.blocks.jumps import continuous_targets
from relucli.compiler.blocks.program import Program
from relucli.compiler.waviness import FEWEST_PERIODS, MOST_PERIODS, listable_periods, most_periods
from relucli.core.claim.claim import Claim
from relucli.options import Options

WIDEST_FOLD = 128  # a fold's rounding grows with the cube of its radix
RADICES = {"neurons": (3, 4), "unstable": (2,), "params": (3, 2), "depth": (WIDEST_FOLD,)}


def programs(claim: Claim, options: Options) -> list[Program]:
    """Different programs for the targets, the plainest first."""
    found: dict[Program, None] = {}
    targets = continuous_targets(claim)
    for waves in _wave_styles(claim, options):
        plain = decompose(targets, claim.domain, waves)
        found[plain] = None
        for style in _product_styles(waves) if plain.has_products else ():
            found[decompose(targets, claim.domain, style)] = None
    return list(found)


def unfolded_program(claim: Claim) -> Program:
    """For when folding fails: it splits sin(x)/x into a wave and a pole."""
    return decompose(continuous_targets(claim), claim.domain, Style())


def _wave_styles(claim: Claim, options: Options) -> Iterator[Style]:
    periods, listable = most_periods(claim), listable_periods(claim)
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
