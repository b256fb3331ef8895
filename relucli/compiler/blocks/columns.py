"""Several outputs of one input, such as a table's columns. They are proved without hints."""

from collections.abc import Iterator
from dataclasses import replace

from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.built import Built
from relucli.compiler.curve.common_knots import common_knots, common_network
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.method import goal_for
from relucli.compiler.curve.search import search
from relucli.compiler.settle import inner_options, settle
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import substitute, var
from relucli.core.network import Network
from relucli.errors import Undecided, Unmet
from relucli.options import Options

SHARES = (0.995, 0.95, 0.8, 0.5)  # of the tolerance, in turn; the rest is for rounding


class Columns:
    def __init__(self, claim: Claim, options: Options) -> None:
        self.claim, self.options, self.inner = claim, options, inner_options(claim, options)
        # A relative corridor is centred here. Any other is moved to its side once it is measured.
        side, reach = (claim.side, 1.0) if claim.rel_eps else ("both", claim.reach)
        rel, (span,) = float(claim.rel_eps), claim.domain.spans
        self.goals = [
            replace(
                goal_for(each.target, span, reach * float(each.eps), rel, claim.norm), side=side
            )
            for each in claim.outputs
        ]

    @property
    def fewest_hinges(self) -> float:
        """About the least that common knots can take."""
        return max(goal.curve.lines for goal in self.goals) - 1

    def on_common_knots(self, dtype: str) -> Built:
        def networks() -> Iterator[Network]:
            for share in SHARES:
                knots, values = common_knots([goal.curve.scaled(share) for goal in self.goals])
                network = common_network(self.goals[0].from_unit(knots), values)
                if not self.inner.admits(network.width, network.depth):
                    raise Unmet(f"one layer takes --max-width {network.width}")
                yield network

        return self._first_proved(networks(), "shallow", dtype)

    def side_by_side(self, dtype: str) -> Built:
        """Each output on its own, for tolerances that vary along the input."""
        claim, reading = self.claim, var(self.claim.domain.names[0])
        steps = [Step(function, reading) for function in substitute(claim.targets, {reading: T})]
        outputs = [block_value(k) for k in range(len(steps))]
        width = self.inner.max_width
        limits = replace(self.inner, max_width=width and max(width // len(steps) - 1, 2))

        def networks() -> Iterator[Network]:
            for share in (1.0, *SHARES[1:]):
                parts = [
                    search(_narrowed(goal, share), limits, dtype, block=True)[0]
                    for goal in self.goals
                ]
                yield assemble(steps, [p.tapped for p in parts], outputs, claim.domain, self.inner)[
                    0
                ]

        return self._first_proved(networks(), "blocks", dtype)

    def _first_proved(self, networks: Iterator[Network], method: str, dtype: str) -> Built:
        for network in networks:
            built = settle(network, replace(self.claim, method=method), self.options, dtype)
            if built.verdict.proved:
                return built
        raise Undecided(built.verdict.reason, error_bound=built.verdict.error_bound)


def _narrowed(goal: Goal, share: float) -> Goal:
    return replace(goal, eps=goal.eps * share, rel=goal.rel * share)
