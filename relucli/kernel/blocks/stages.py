"""Checking that hints name real neurons, each once, and in an order in which values exist."""

from dataclasses import dataclass, field

from relucli.core.claim.hints import Block, Hints
from relucli.core.network import Network
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.steps import BoundedSteps


@dataclass
class Stage:
    """What the hints say about one layer of a network, be it hidden or the last."""

    starting: list[int] = field(default_factory=list)  # in the order of the program
    owners: dict[int, int] = field(default_factory=dict)  # the block of each neuron that has one
    taps: dict[int, dict[int, float]] = field(default_factory=dict)  # by block, then by neuron


def stages_of(network: Network, hints: Hints, program: BoundedSteps) -> list[Stage]:
    """A block without neurons starts as soon as it can."""
    if (network.inputs, network.outputs) != (program.inputs, len(hints.outputs)):
        raise WrongHints("the numbers of inputs or outputs differ")
    stages = [Stage() for _ in network.layers]
    ready = [0] * program.inputs  # the first layer that can read each value
    for index, (block, argument) in enumerate(zip(hints.blocks, program.arguments, strict=True)):
        _require_shape(block, index)
        reads = argument.weights if block.neurons or block.slope else {}
        earliest = max((ready[value] for value in reads), default=0)
        start = block.first_layer if block.neurons else earliest
        if not earliest <= start <= network.depth - len(block.neurons):
            raise WrongHints(f"block {index + 1} lies before its argument or past the last layer")
        ready.append(start + len(block.neurons))
        stages[start].starting.append(index)
        for depth, (neurons, taps) in enumerate(zip(block.neurons, block.taps, strict=True), start):
            stage, size = stages[depth], network.layers[depth].size
            for neuron in neurons:
                if not 0 <= neuron < size or neuron in stage.owners:
                    raise WrongHints(f"block {index + 1} names a neuron that is missing or taken")
                stage.owners[neuron] = index
            stage.taps[index] = {n: tap for n, tap in zip(neurons, taps, strict=True) if tap}
    return stages


def _require_shape(block: Block, index: int) -> None:
    sizes = [len(layer) for layer in block.neurons]
    if 0 in sizes or sizes != [len(layer) for layer in block.taps]:
        raise WrongHints(f"block {index + 1} has an empty layer, or not a tap for each neuron")
