"""Roots whose arguments are never seen to be negative, although intervals cannot show it."""

from dataclasses import replace

import numpy as np

from relucli.compiler.rewriting.signs import ROUNDING
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import Expr, bottom_up, call, const, rebuild
from relucli.guess.floats import evaluate
from relucli.kernel import range_within

SAMPLES = 1024


def guard_roots(claim: Claim) -> tuple[Claim, list[Expr]]:
    """The claim with max(..., 0) under each such root, and those roots as they were written.

    That is another target, so it is only for advice.
    """
    domain, roots = claim.domain, []
    columns = domain.columns(np.r_[domain.sample(SAMPLES), domain.inner])

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if _is_root(node) and range_within(args[0], domain)[0] < 0:
            [values] = evaluate([args[0]], columns)
            if values.min() >= -ROUNDING * values.max():
                roots.append(node)
                args = [call("max", args[0], const(0)), *args[1:]]
        return rebuild(node, args)

    pairs = zip(claim.outputs, bottom_up(claim.targets, visit), strict=True)
    return replace(claim, outputs=tuple(replace(each, target=f) for each, f in pairs)), roots


def _is_root(node: Expr) -> bool:
    exponent = node.args[1].value if node.op == "pow" and node.args[1].op == "const" else 0
    is_root = node.op == "sqrt" or (exponent > 0 and exponent.denominator > 1)
    return is_root and node.args[0].op != "max"
