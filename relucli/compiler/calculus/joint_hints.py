"""Hints that make a whole network of a few inputs one joint block."""

from collections.abc import Sequence

from relucli.compiler.derivation.node import neurons_of
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import MOST_JOINT_VALUES, Block, Hints, Step, T, block_value
from relucli.core.expression.node import substitute, var
from relucli.core.network import Network


def stated_bounds(network: Network, claim: Claim) -> list[float] | None:
    """The bound that a file states on each output, if its network can be one joint block."""
    is_uniform = claim.outputs and claim.norm == "max" and not claim.estimated
    is_small = network.depth and 1 < network.inputs <= MOST_JOINT_VALUES
    if not (is_uniform and is_small and claim.error_bound is not None):
        return None
    bound = claim.error_bound
    return [bound if claim.rel_eps else min(bound, float(each.eps)) for each in claim.outputs]


def one_joint_block(network: Network, claim: Claim, tolerances: Sequence[float]) -> Hints:
    """A step without neurons names each input, so that it stays one value in a composition."""
    inputs = [var(name) for name in claim.domain.names]
    blocks = [Block(Step(T, x), 0, (), (), 0.0, slope=1.0) for x in inputs]
    targets = substitute(claim.targets, {x: block_value(k) for k, x in enumerate(inputs)})
    neurons, last = neurons_of(network), network.layers[-1]
    unread = [(0.0,) * len(each) for each in neurons[:-1]]
    for target, taps, offset, tolerance in zip(
        targets, last.weight.tolist(), last.bias.tolist(), tolerances, strict=True
    ):
        step = Step(T, target, is_joint=True)
        blocks.append(Block(step, 0, neurons, (*unread, tuple(taps)), offset, tolerance=tolerance))
    return Hints(tuple(blocks), tuple(map(block_value, range(len(inputs), len(blocks)))))


def is_one_joint_block(hints: Hints) -> bool:
    """Whether every neuron that has a block is in the same joint one."""
    blocks = [block for block in hints.blocks if block.neurons]
    places = {(block.first_layer, block.neurons) for block in blocks}
    return len(places) == 1 and blocks[0].step.is_joint
