"""Hints: how a network splits into blocks. A wrong hint can only make a proof fail."""

from dataclasses import dataclass, replace

from relucli.core.expression.node import Expr, var

T = var("t")  # the variable of every block's function
MOST_JOINT_VALUES = 6  # that a joint block may read


def block_value(index: int) -> Expr:
    """The variable that stands for the true value of a block. No user's name can equal it."""
    return var(f"#{index}")


@dataclass(frozen=True)
class Step:
    """One line of a straight-line program: function(T) at T = argument.

    The argument is affine in the inputs and in earlier `block_value`s, with constant coefficients.
    A `reading` is the argument again, written over the inputs alone; it may give a tighter range.

    A joint step is a function of several values. Its function is T, and its argument is any
    expression of a few inputs and earlier `block_value`s that needs no limit and no clipping.
    """

    function: Expr
    argument: Expr
    reading: Expr | None = None
    is_joint: bool = False


@dataclass(frozen=True)
class Block:
    """The neurons that compute a step.

    `neurons[j]` are indices into hidden layer `first_layer + j`; all but the first of these layers
    read only the block. Its computed value is offset + slope·argument + Σ taps[j]·(activations of
    neurons[j]). Other neurons must read the block in those proportions. It may have no neurons.

    A joint step's value is offset + taps[-1]·(activations of neurons[-1]). Joint steps that follow
    each other and name the same neurons are the outputs of one joint block.
    """

    step: Step
    first_layer: int
    neurons: tuple[tuple[int, ...], ...]
    taps: tuple[tuple[float, ...], ...]
    offset: float
    slope: float = 0.0  # wires carry this linear part, so that blocks can share them
    tolerance: float = 0.0  # that a joint step's proof aims at, before its values' errors count


@dataclass(frozen=True)
class Hints:
    """Blocks, and each output as an affine expression of the inputs and the blocks' values.

    A neuron in no block is a wire: the checker follows it by linearity, and counts as error
    whatever its ReLU may cut off.
    """

    blocks: tuple[Block, ...]
    outputs: tuple[Expr, ...]

    def shifted(self, layers: int) -> "Hints":
        """The hints once this many layers of wires are put in front."""
        blocks = (replace(each, first_layer=each.first_layer + layers) for each in self.blocks)
        return Hints(tuple(blocks), self.outputs)
