"""The sawtooth Hⁿ: an exact network, so its only error is rounding."""

import math
from collections.abc import Iterator

import numpy as np

from relucli.compiler.derivation.roles import Role, from_roles
from relucli.compiler.draft import Draft
from relucli.compiler.layout.folds import HAT_SLOPE_CHANGES, hat, sawtooth
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.theorem import Theorem
from relucli.core.claim.hints import Block, Hints, Step, T, block_value
from relucli.core.expression.node import Expr, var
from relucli.core.network import Network
from relucli.errors import BadInput, Shortfall
from relucli.options import require_count

MOST_HATS = 256  # each one doubles the input's rounding error, and float64 has 53 bits
LISTED_HATS = 6  # with more, the proof goes hat by hat instead of listing the 2ⁿ pieces


def sawtooth_target(n: int, name: str = "x") -> Expr:
    """Hⁿ(x)."""
    require_count("--n", n, 1)
    if n > MOST_HATS:
        raise BadInput(f"--n can be at most {MOST_HATS}, since each hat doubles the rounding error")
    target = var(name)
    for _ in range(n):
        target = hat(target, whole_line=True)
    return target


class SawtoothMethod(Method):
    """For a claim whose target is `sawtooth_target(hats)`."""

    def __init__(self, request: Request, hats: int) -> None:
        super().__init__(request)
        self.hats = hats
        if len(self.claim.domain.names) > 1:
            raise BadInput("a sawtooth has one input; give one --domain, such as 0:1")
        if self.options.fixes_network:
            raise BadInput("a sawtooth is exact, and has no --steps or --degree; --n sets its size")

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        domain, n = self.claim.domain, self.hats
        lo, hi = domain.spans[0].outer
        network = sawtooth(n, whole_line=lo < 0 or hi > 1)
        hints = _hat_by_hat(network, var(domain.names[0])) if n > LISTED_HATS else None
        theorem = Theorem(network.width, n, max_weight=4.0, error=0.0)
        hats = from_roles([[Role("hat", "H(u)")] * layer.size for layer in network.hidden])
        yield Draft(network, "sawtooth", hints, theorem.facts(), used=np.zeros(1), derivation=hats)

    def explain(self, bound: float) -> Shortfall | None:
        excess = bound / (self.claim.reach * float(self.claim.outputs[0].eps) or 1)
        if not 1 < excess < math.inf:
            return None
        fewer = math.floor(self.hats - math.log2(excess))
        return Shortfall(
            "each hat doubles the rounding error, which leaves no room for this tolerance",
            excess=excess,
            ways=[{"n": n} for n in (fewer, fewer - 1, fewer - 4) if n >= 1],
        )


def _hat_by_hat(network: Network, argument: Expr) -> Hints:
    blocks = []
    for k, layer in enumerate(network.hidden):
        taps = tuple(HAT_SLOPE_CHANGES[: layer.size].tolist())
        blocks.append(
            Block(
                Step(hat(T, whole_line=True), argument),
                k,
                (tuple(range(layer.size)),),
                (taps,),
                0.0,
            )
        )
        argument = block_value(k)
    return Hints(tuple(blocks), (argument,))
