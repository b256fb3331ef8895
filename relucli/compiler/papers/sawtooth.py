"""The sawtooth Hⁿ: an exact network, so its only error is rounding."""

import math

from relucli.compiler.built import Attempt, Built
from relucli.compiler.layout.hats import SLOPE_CHANGES, sawtooth
from relucli.compiler.papers.limits import failure, settle_classical
from relucli.compiler.theorem import Theorem
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.expression.node import Expr, call, var, walk
from relucli.core.network import Network
from relucli.errors import BadInput
from relucli.options import Options, require_count

MOST_HATS = 256  # each one doubles the input's rounding error, and float64 has 53 bits
LISTED_HATS = 6  # with more, the proof goes hat by hat instead of listing the 2ⁿ pieces


def hat(t: Expr) -> Expr:
    return call("relu", 1 - call("abs", 2 * t - 1))


def sawtooth_target(n: int) -> Expr:
    """Hⁿ(x)."""
    require_count("--n", n, 1)
    if n > MOST_HATS:
        raise BadInput(f"--n can be at most {MOST_HATS}, since each hat doubles the rounding error")
    target = var("x")
    for _ in range(n):
        target = hat(target)
    return target


def compile_sawtooth(claim: Claim, options: Options) -> Attempt:
    """For a claim whose target is `sawtooth_target(n)`."""
    if len(claim.domain.names) > 1:
        raise BadInput("a sawtooth has one input; give one --domain, such as 0:1")
    n = sum(node.op == "abs" for node in walk(claim.targets))
    lo, hi = claim.domain.spans[0].outer
    network = sawtooth(n, whole_line=lo < 0 or hi > 1)
    hints = _hat_by_hat(network, var(claim.domain.names[0])) if n > LISTED_HATS else None
    theorem = Theorem(network.width, n, max_weight=4.0, error=0.0)

    def attempt(dtype: str) -> Built:
        built = settle_classical("sawtooth", network, hints, theorem, claim, options, dtype)
        if built.verdict.proved:
            return built
        excess = (built.verdict.error_bound or 0) / (claim.reach * float(claim.outputs[0].eps) or 1)
        fewer = n - math.log2(excess) - 1 if 1 < excess < math.inf else 0
        raise failure(built, f"--n {math.floor(fewer)}, or " if fewer >= 1 else "")

    return attempt


def _hat_by_hat(network: Network, argument: Expr) -> Hints:
    blocks = []
    for k, layer in enumerate(network.hidden):
        taps = tuple(SLOPE_CHANGES[: layer.size].tolist())
        blocks.append(Block(Step(hat(T), argument), k, (tuple(range(layer.size)),), (taps,), 0.0))
        argument = block_value(k)
    return Hints(tuple(blocks), (argument,))
