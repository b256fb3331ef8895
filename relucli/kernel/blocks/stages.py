"""Checking that hints name real neurons, each once, and in an order in which values exist."""

from dataclasses import dataclass, field

from relucli.core.claim.hints import Block, Hints
from relucli.core.network import Network
from relucli.kernel.blocks.affine import WrongHints
from relucli.kernel.blocks.steps import BoundedSteps


@dataclass
class LayerHints:
    """What the hints say about one layer of a network, be it hidden or the last."""

    starting: list[int] = field(default_factory=list)  # in the order of the program
    owners: dict[int, int] = field(default_factory=dict)  # the block of each neuron that has one
    taps: dict[int, dict[int, float]] = field(default_factory=dict)  # by block, then by neuron
    joint: dict[int, list[int]] = field(default_factory=dict)  # outputs, by the first of them
    ending: set[int] = field(default_factory=set)  # such first outputs, if this is their last layer


def stages_of(network: Network, hints: Hints, program: BoundedSteps) -> list[LayerHints]:
    """A block without neurons starts as soon as it can."""
    if (network.inputs, network.outputs) != (program.inputs, len(hints.outputs)):
        raise WrongHints("the numbers of inputs or outputs differ")
    stages = [LayerHints() for _ in network.layers]
    ready = [0] * program.inputs  # the first layer that can read each value
    for index, (block, argument) in enumerate(zip(hints.blocks, program.arguments, strict=True)):
        _require_shape(block, index)
        is_joint = block.step.is_joint
        reads = argument.weights if block.neurons or block.slope else {}
        earliest = max((ready[value] for value in reads), default=0)
        start = block.first_layer if block.neurons else earliest
        if not earliest <= start <= network.depth - len(block.neurons):
            raise WrongHints(f"block {index + 1} lies before its argument or past the last layer")
        ready.append(start + len(block.neurons))
        if not (index and _shares_neurons(block, hints.blocks[index - 1])):
            owner = index
            stages[start].starting.append(index)
        if is_joint:
            stages[start].joint.setdefault(owner, []).append(index)
            stages[ready[-1] - 1].ending.add(owner)
        for depth, (neurons, taps) in enumerate(zip(block.neurons, block.taps, strict=True), start):
            stage, size = stages[depth], network.layers[depth].size
            for neuron in neurons if owner == index else ():
                if not 0 <= neuron < size or neuron in stage.owners:
                    raise WrongHints(f"block {index + 1} names a neuron that is missing or taken")
                stage.owners[neuron] = index
            tapped = zip(neurons, taps, strict=True)
            stage.taps[index] = {n: tap for n, tap in tapped if tap and not is_joint}
    return stages


def _shares_neurons(block: Block, before: Block) -> bool:
    are_joint = block.step.is_joint and before.step.is_joint
    return are_joint and (block.first_layer, block.neurons) == (before.first_layer, before.neurons)


def _require_shape(block: Block, index: int) -> None:
    sizes = [len(layer) for layer in block.neurons]
    is_empty = 0 in sizes or (block.step.is_joint and not sizes)
    if is_empty or sizes != [len(layer) for layer in block.taps]:
        raise WrongHints(f"block {index + 1} has an empty layer, or not a tap for each neuron")
