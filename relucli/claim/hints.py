"""Hints: how a network splits into one-input blocks. A wrong hint can only make a proof fail."""

from dataclasses import dataclass

from relucli.expression.node import Expr, var

T = var("t")  # the variable of every block's function


def block_value(index: int) -> Expr:
    """The variable that stands for the true value of a block. No user's name can equal it."""
    return var(f"#{index}")


@dataclass(frozen=True)
class Step:
    """One line of a straight-line program: function(T) at T = argument.

    The argument is affine in the inputs and in earlier `block_value`s, with constant coefficients.
    """

    function: Expr
    argument: Expr


@dataclass(frozen=True)
class Block:
    """The neurons that compute a step.

    `neurons[j]` are indices into hidden layer `first_layer + j`; all but the first of these layers
    read only the block. Its computed value is offset + Σ taps[j]·(activations of neurons[j]).
    """

    step: Step
    first_layer: int
    neurons: tuple[tuple[int, ...], ...]
    taps: tuple[tuple[float, ...], ...]
    offset: float


@dataclass(frozen=True)
class Hints:
    """Blocks, and each output as an affine expression of the inputs and the blocks' values.

    A neuron in no block is a wire: it must be always on, and the checker follows it by linearity.
    """

    blocks: tuple[Block, ...]
    outputs: tuple[Expr, ...]
