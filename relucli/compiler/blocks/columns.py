"""Several outputs of one input, such as a table's columns. They are proved without hints."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.program import Program
from relucli.compiler.curve.common_knots import common_knots, common_network
from relucli.compiler.curve.goal import Goal
from relucli.compiler.curve.search import MOST_HINGES, search
from relucli.compiler.curve.targets import goals_of
from relucli.compiler.derivation.hinted import block_node, from_hints
from relucli.compiler.draft import Draft
from relucli.compiler.method import SAMPLED_SHARE, Attempt, Method
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import substitute, var


class _ColumnsMethod(Method):
    @cached_property
    def goals(self) -> list[Goal]:
        return goals_of(self.claim)


class CommonKnotsMethod(_ColumnsMethod):
    """One hidden layer, whose hinges serve all outputs."""

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        rival, options = attempt.rival, self.options
        if rival and options.method not in ("auto", "shallow"):
            return
        fewest = max(goal.corridor.lines for goal in self.goals) - 1
        most = rival.network.neurons if rival and options.minimize != "depth" else MOST_HINGES
        if fewest >= most:
            return
        shares = zip(self.goals, SAMPLED_SHARE * attempt.share, strict=True)
        knots, values = common_knots([goal.corridor.scale(share) for goal, share in shares])
        network = common_network(self.goals[0].from_unit(knots), values)
        if options.admits(network.width, network.depth):
            yield Draft(network, "shallow", unstable=len(knots) - 2)


class SideBySideMethod(_ColumnsMethod):
    """Each output by its own neurons, for tolerances that vary along the input."""

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        claim, x = self.claim, var(self.claim.domain.names[0])
        steps = [Step(function, x) for function in substitute(claim.targets, {x: T})]
        width = self.options.max_width
        limits = replace(self.options, max_width=width and max(width // len(steps) - 1, 2))
        found = [
            search(goal if share == 1 else goal.scale(share), limits, attempt.dtype, block=True)[0]
            for goal, share in zip(self.goals, attempt.share, strict=True)
        ]
        program = Program(tuple(steps), tuple(map(block_value, range(len(steps)))))
        blocks = [each.tapped for each in found]
        network, hints = assemble(program, blocks, claim.domain, self.options)
        nodes = [*map(block_node, hints.blocks, (each.tapped_roles for each in found))]
        unstable, derivation = (
            sum(each.unstable for each in found),
            from_hints(network, hints, nodes),
        )
        yield Draft(network, "blocks", unstable=unstable, derivation=derivation)
