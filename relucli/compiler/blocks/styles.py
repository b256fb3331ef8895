"""Which decompositions of a claim are worth trying."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby

from relucli.compiler.blocks.decompose import Style, decompose
from relucli.compiler.blocks.estimate import Estimator
from relucli.compiler.blocks.jumps import continuous_targets
from relucli.compiler.blocks.program import Program
from relucli.compiler.rewriting.search import Spelling, simplify, spellings
from relucli.compiler.waviness import FEWEST_PERIODS, MOST_PERIODS, listable_periods, most_periods
from relucli.core.claim.claim import Claim
from relucli.errors import BadInput, Undecided
from relucli.kernel import bound_steps
from relucli.options import Options

WIDEST_FOLD = 128  # a fold's rounding grows with the cube of its radix
RADICES = {"neurons": (3, 4), "unstable": (2,), "params": (3, 2), "depth": (WIDEST_FOLD,)}
AS_WRITTEN = 0.97  # another spelling must be estimated at less than this share of the user's
MOST_SPELLINGS = 4  # that are split in every style
MOST_PLANS = 4  # in a batch of rewritten programs
NEAR_THE_BEST = 1.2


def programs(claim: Claim, options: Options) -> Iterator[list[Program]]:
    """Batches of programs for the targets. One is needed only if none before it has a proof.

    The targets as they are written come last, unless they are as good as any rewritten ones.
    """
    written, domain = tuple(continuous_targets(claim)), claim.domain
    styles = list(_wave_styles(claim, options))
    split = cache(lambda spelling, style: decompose(spelling, domain, style))

    def in_all_styles(spelling: Spelling) -> list[Program]:
        found = []
        for waves in styles:
            found.append(split(spelling, waves))
            if found[-1].has_products:
                found += [split(spelling, style) for style in _product_styles(waves)]
        return [replace(each, is_rewritten=spelling != written) for each in dict.fromkeys(found)]

    if len(domain.names) > 1:
        simple = simplify(written, domain)
        estimator = Estimator(claim, simple)

        def estimate(spelling: Spelling) -> float:
            try:
                found = [split(spelling, styles[-1])]
                if found[0].has_products:
                    found.append(split(spelling, _product_styles(styles[-1])[-1]))
            except BadInput:
                return math.inf
            size = min(map(estimator.neurons, found)) * estimator.penalty(spelling)
            return size * (AS_WRITTEN if spelling == simple else 1)

        ranked = spellings(simple, domain, estimate)
        if ranked[0] == simple != written:
            yield in_all_styles(simple)
        elif ranked[0] != written:
            sizes: dict[Program, float] = {}
            for spelling in ranked[:MOST_SPELLINGS]:
                with suppress(BadInput):
                    penalty = estimator.penalty(spelling)
                    sizes |= {p: penalty * estimator.neurons(p) for p in in_all_styles(spelling)}
            best = sorted(sizes, key=sizes.__getitem__)
            near = [each for each in best if sizes[each] <= NEAR_THE_BEST * sizes[best[0]]]
            # Programs with the very same estimate differ only in the order or scale of their steps.
            alike = groupby(near[:MOST_PLANS], lambda each: round(sizes[each], 6))
            first = [next(group) for _, group in alike]
            yield first
            yield [each for each in best if each not in first][:MOST_PLANS]
    yield in_all_styles(written)
    if Style() not in styles:  # folding splits sin(x)/x into a wave and a pole
        yield [split(written, Style())]


def require_equal(program: Program, claim: Claim) -> None:
    """The proof will ask the same, but only after the blocks have been searched and laid out."""
    differences = bound_steps(program.steps, claim.domain).differences(
        program.outputs, claim.targets
    )
    if differences is None or any(differences):
        raise Undecided("a rewritten target is not proved equal to the one that was written")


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
