"""The method for one input and one output: search, then prove."""

from relucli.claim.claim import Claim
from relucli.compiler.built import Attempt, Built
from relucli.compiler.search import search
from relucli.compiler.settle import inner_options, settle
from relucli.constructions.goal import Goal
from relucli.errors import Undecided
from relucli.expression.floats import function_of
from relucli.expression.interval import Interval
from relucli.expression.kinks import kinks
from relucli.expression.node import Expr
from relucli.options import Options
from relucli.proof.enclosure import enclose


def goal_for(f: Expr, span: Interval, eps: float, rel: float = 0.0, norm: str = "max") -> Goal:
    lo, hi = span.outer
    edges = enclose(f, span, eps / 1000, rel / 1000).edges
    return Goal(function_of(f), lo, hi, eps, rel, kinks(f, lo, hi), edges, norm)


def compile_one_input(claim: Claim, options: Options) -> Attempt:
    (output,), (span,) = claim.outputs, claim.domain.spans
    eps, rel = claim.reach * float(output.eps), claim.reach * float(claim.rel_eps)
    goal = goal_for(output.target, span, eps, rel, claim.norm)

    def attempt(dtype: str) -> Built:
        for candidate in search(goal, inner_options(claim, options), dtype):
            built = settle(candidate.network, claim, options, dtype)
            if built.verdict.proved:
                return built
        raise Undecided(built.verdict.reason)

    return attempt
