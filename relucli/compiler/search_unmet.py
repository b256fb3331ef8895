"""When the search finds nothing: the nearest request that it can meet."""

import math
from dataclasses import replace

from relucli.claim.claim import Claim
from relucli.compiler.candidates import Candidate, Objective
from relucli.compiler.search import MOST_HINGES, MOST_LINES, is_within_reach, searcher
from relucli.compiler.settle import inner_options
from relucli.constructions.goal import Goal
from relucli.errors import Unmet
from relucli.options import Options
from relucli.proof.rounding import UNIT_ROUNDOFF

PROMPT_LINES = 30_000  # a suggestion is tried before it is made, so it stays this cheap
LEAST_GRAINS = 16  # of rounding, that any deep network has
MARGIN = 0.8  # a suggestion is tried at this share of itself


def unmet(goal: Goal, claim: Claim, options: Options, dtype: str) -> Unmet:
    """Blames the limits if they are at fault, then the method, and else the tolerance."""

    def found(at: Goal, objective: Objective, method: str = options.method) -> list[Candidate]:
        return searcher(at, objective, method).run(dtype, quick=True)

    limits, free = inner_options(claim, options), Objective(options.minimize)
    asked = Objective(options.minimize, limits.max_width, limits.max_depth)
    if asked != free and (smallest := found(goal, free)):
        narrowest = found(goal, Objective("width", max_depth=limits.max_depth))
        shallowest = found(goal, Objective("depth", max_width=limits.max_width))
        return _limits(options, limits, narrowest, shallowest, smallest)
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
    factor *= max(1, (_loosened(goal, factor).curve.lines / min(most / 2, PROMPT_LINES)) ** 2)
    for _ in range(12):
        if math.isfinite(factor) and found(_loosened(goal, MARGIN * factor), asked):
            return _tolerance(cause, claim, factor, other)
        factor *= 2.5
    return Unmet(f"{cause}; try a smaller domain, or a target of more modest size{other}")


def _loosened(goal: Goal, factor: float) -> Goal:
    return replace(goal, eps=goal.eps * factor, rel=goal.rel * factor)


def _tolerance(cause: str, claim: Claim, factor: float, other: str) -> Unmet:
    asked = {"eps": float(claim.outputs[0].eps), "rel_eps": float(claim.rel_eps)}
    facts = {f"suggested_{key}": _rounded_up(value * factor) for key, value in asked.items() if value}
    words = (f"--{key[10:].replace('_', '-')} {value:.1g}" for key, value in facts.items())
    return Unmet(f"{cause}; try {' '.join(words)}{other}", **facts)


def _rounded_up(number: float) -> float:
    """To one digit."""
    digit = 10.0 ** math.floor(math.log10(number))
    return float(f"{math.ceil(number / digit) * digit:.1g}")


def _limits(
    options: Options,
    limits: Options,
    narrowest: list[Candidate],
    shallowest: list[Candidate],
    smallest: list[Candidate],
) -> Unmet:
    """Names the least width at the given depth, and the least depth at the given width."""
    clamp = (options.max_depth or 0) - (limits.max_depth or 0)
    given = {"--max-width": options.max_width, "--max-depth": options.max_depth}
    ways = []
    if options.max_width is not None:
        ways += [f"--max-width {each.network.width}" for each in narrowest[:1]]
    if options.max_depth is not None:
        ways += [f"--max-depth {each.network.depth + clamp}" for each in shallowest[:1]]
    network = smallest[0].network
    ways = ways or [f"--max-width {network.width} --max-depth {network.depth + clamp}"]
    asked = " ".join(f"{option} {limit}" for option, limit in given.items() if limit is not None)
    return Unmet(f"no network within {asked} meets the tolerance; try {', or '.join(ways)}")
