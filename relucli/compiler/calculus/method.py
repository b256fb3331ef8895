"""`compose`, `sum` and `stack` as a method. The network is fixed; only its proof can be chosen.

Multiplying two affine maps rounds their product, so the operands' proofs say nothing about it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.papers.sawtooth import LISTED_HATS
from relucli.compiler.papers.textbook import LISTED_PIECES
from relucli.compiler.request import Combination, Request
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import terms_of, walk
from relucli.decimals import rounded_up
from relucli.errors import Shortfall
from relucli.guess.break_points import is_listable
from relucli.kernel import prove

LISTED_TERMS = 32  # listing the pieces of a sum costs the square of its length
LOOSE = 2  # times the bound with the clamps spelled out, from which the claim spells them out


class CalculusMethod(Method):
    def __init__(self, request: Request, combination: Combination) -> None:
        super().__init__(request)
        self.combination, self.dtypes = combination, (combination.dtype,)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        first, *respelled = self.combination.lay_out(self.options.max_width)
        if not np.isfinite(first.network.astype(attempt.dtype).max_weight):
            raise Shortfall(
                f"the result's weights overflow {attempt.dtype}",
                aside="an operand built with --dtype float64",
            )
        better, *other = _with_and_without_hints(first, self.claim, self.combination.summands)
        tolerances = [output.eps for output in self.claim.outputs]
        drafts = [better, *respelled, *other]
        if respelled and self.request.finds_tolerance:  # any bound would be accepted
            bounds = [self._bound(draft, attempt.dtype) for draft in (better, *respelled)]
            drafts = [*respelled, better, *other] if bounds[0] > LOOSE * min(bounds) else drafts
        for draft in drafts:
            claim = draft.claim and draft.claim.with_eps(tolerances)
            yield replace(draft, claim=claim, used=np.zeros(len(tolerances)), is_clamped=True)

    def _bound(self, draft: Draft, dtype: str) -> float:
        """By the blocks alone. Without hints a draft has no outer block to be led off its range."""
        if not draft.hints:
            return 0.0
        claim = replace(draft.claim or self.claim, hints=draft.hints)
        return prove(draft.network.astype(dtype), claim).error_bound or np.inf

    def explain(self, bound: float) -> Shortfall | None:
        if self.request.finds_tolerance or not bound < np.inf:
            return None
        return Shortfall(
            f"the result is proved only to {rounded_up(bound, 3):g}",
            ways=[{"eps": rounded_up(margin * bound, 3)} for margin in (1.002, 1.02, 1.2)],
            aside="build the operands with smaller tolerances",
            error_bound=rounded_up(bound, 3),
        )


def _with_and_without_hints(draft: Draft, claim: Claim, summands: int) -> list[Draft]:
    """The more promising first.

    The proof by blocks adds up the blocks' worst errors; listing the pieces sees them cancel.
    """
    if draft.hints is None or claim.estimated or not claim.outputs:
        return [draft]
    network, bare = draft.network, replace(draft, hints=None)
    # Several outputs keep their hints, which no later combination could find again.
    is_plain = network.inputs == 1 and (network.outputs == 1 or claim.norm == "l2")
    ops = Counter(node.op for node in walk(claim.targets))
    is_plain = is_plain and not ops["fourier"] and ops["abs"] <= LISTED_HATS
    if (
        is_plain
        and max(summands, len(terms_of(claim.targets[0])[1])) <= LISTED_TERMS
        and is_listable(network, *claim.domain.spans[0].outer, LISTED_PIECES)
    ):
        return [bare, draft]
    return [draft, bare]
