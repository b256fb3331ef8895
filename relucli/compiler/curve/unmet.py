"""When the search finds nothing: the nearest request that it can meet."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from relucli.compiler.curve.candidates import Candidate, Objective
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import MOST_HINGES, MOST_LINES, is_within_reach, searcher
from relucli.compiler.settle import inner_options
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.decimals import rounded_up
from relucli.errors import NoRoom, Unmet
from relucli.kernel.rounding import UNIT_ROUNDOFF
from relucli.options import Options

PROMPT_LINES = 10_000  # a suggestion is tried before it is made, so it stays this cheap
LEAST_GRAINS = 16  # of rounding, that any deep network has
MARGIN = 0.8  # a suggestion is tried at this share of itself


def unmet(goal: Goal, claim: Claim, options: Options, dtype: str) -> Unmet:
    """Blames the limits if they are at fault, then the method, and else the tolerance."""

    def found(at: Goal, objective: Objective, method: str = options.method) -> list[Candidate]:
        return searcher(at, objective, method).run(dtype, quick=True)

    limits, free = inner_options(claim, options), Objective(options.minimize)
    asked = Objective(options.minimize, limits.max_width, limits.max_depth)
    if asked != free and (smallest := found(goal, free)):
        if options.max_weight or options.method in ("conic", "cascade"):  # these add layers
            return NoRoom("no network within the limits meets the tolerance")
        return _limits(options, limits, partial(found, goal), smallest[0].network)
    if options.method in ("conic", "cascade") and found(goal, asked, "auto"):
        return Unmet(f"--method {options.method} cannot meet this tolerance; try --method auto")
    most = MOST_HINGES if options.method == "shallow" or limits.max_depth == 1 else MOST_LINES
    if goal.curve.lines > most and UNIT_ROUNDOFF[dtype] * goal.grain < 0.01:
        cause = f"this tolerance takes {goal.curve.lines:.2g} linear pieces; the limit is {most:,}"
    else:
        cause = f"rounding in {dtype} leaves no room for this tolerance"
    is_wider_enough = dtype == "float32" and goal.curve.lines <= most
    other = ", or --dtype float64" * (is_wider_enough and is_within_reach(goal, "float64"))
    factor = max(1.5, LEAST_GRAINS * UNIT_ROUNDOFF[dtype] * goal.grain)
    factor *= max(1, (goal.scaled(factor).curve.lines / min(most / 2, PROMPT_LINES)) ** 2)
    for _ in range(16):
        if math.isfinite(factor) and found(goal.scaled(MARGIN * factor), asked):
            return _tolerance(cause, claim, factor, other)
        factor *= 1.8
    return Unmet(f"{cause}; try a smaller domain, or a target of more modest size{other}")


def _tolerance(cause: str, claim: Claim, factor: float, other: str) -> Unmet:
    asked = {"eps": float(claim.outputs[0].eps), "rel_eps": float(claim.rel_eps)}
    facts = {
        f"suggested_{key}": rounded_up(value * factor, 1) for key, value in asked.items() if value
    }
    words = (f"--{key[10:].replace('_', '-')} {value:.1g}" for key, value in facts.items())
    return Unmet(f"{cause}; try {' '.join(words)}{other}", **facts)


def _limits(
    options: Options, limits: Options, found: Callable[[Objective], list[Candidate]], free: Network
) -> Unmet:
    """Names the least width at the given depth, and the least depth at the given width."""
    asked, ways = Objective(options.minimize, limits.max_width, limits.max_depth), []
    clamp = (options.max_depth or 0) - (limits.max_depth or 0)
    if limits.max_width and (wide := found(replace(asked, max_width=None))):
        widths = range(limits.max_width + 1, wide[0].network.width)
        least = bisect_left(widths, True, key=lambda w: bool(found(replace(asked, max_width=w))))
        ways.append(f"--max-width {widths.start + least}")
    if limits.max_depth is not None and (deep := found(Objective("depth", limits.max_width))):
        ways.append(f"--max-depth {deep[0].network.depth + clamp}")
    ways = ways or [f"--max-width {free.width} --max-depth {free.depth + clamp}"]
    given = {"--max-width": options.max_width, "--max-depth": options.max_depth}
    words = " ".join(f"{option} {limit}" for option, limit in given.items() if limit is not None)
    return Unmet(f"no network within {words} meets the tolerance; try {', or '.join(ways)}")
