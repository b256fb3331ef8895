"""The exact function of a feed-forward graph, for one row of its input.

Every scalar that the graph computes has a number, its id. The inputs are 0..inputs−1, and each
stage defines the next few ids from earlier ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucli import progress
from relucli.arrays import Floats, Ints
from relucli.core.expression.node import Expr, call, const, linear, substitute, var
from relucli.core.network import Layer
from relucli.errors import BadInput
from relucli.guess.floats import evaluate

MAX_EXPRESSION_WEIGHTS = 2_000_000  # each becomes an exact fraction

SLOTS = A, B, C = var("a"), var("b"), var("c")  # the arguments in a stage's formula
STANDARDIZE = A / call("sqrt", B + C)  # affine, if B and C are constants


@dataclass(frozen=True, eq=False)
class Dense:
    """layer(values of `sources`): one sum of products for each value, in any order."""

    start: int
    sources: Ints
    layer: Layer

    @property
    def size(self) -> int:
        return self.layer.size

    @property
    def reads(self) -> list[Ints]:
        return [self.sources]


@dataclass(frozen=True, eq=False)
class Elementwise:
    """A formula in SLOTS. An argument of integers holds ids; one of floats holds constants."""

    start: int
    formula: Expr
    args: tuple[NDArray, ...]
    operator: str  # as the file calls it

    @property
    def size(self) -> int:
        return len(self.args[0])

    @property
    def reads(self) -> list[Ints]:
        return [arg for arg in self.args if holds_ids(arg)]

    def expression(self, index: int, value_of: Callable[[int], Expr]) -> Expr:
        operands = {
            slot: value_of(int(arg[index])) if holds_ids(arg) else const(float(arg[index]))
            for slot, arg in zip(SLOTS, self.args, strict=False)
        }
        return substitute([self.formula], operands)[0]

    @property
    def factor_roundings(self) -> int:
        return 3 if self.formula == STANDARDIZE else 1

    def affine_terms(self) -> list[tuple[Floats, NDArray]] | None:
        """(factors, argument) pairs whose products add up to the formula, if it is affine.

        Each factor has been rounded to float64 up to `factor_roundings` times.
        """
        formula, given = self.formula, dict(zip(SLOTS, self.args, strict=False))
        ones = np.ones(self.size)
        if formula in given:
            return [(ones, given[formula])]
        if formula == STANDARDIZE and not any(map(holds_ids, self.args[1:])):
            return [(1 / np.sqrt(given[B] + given[C]), given[A])]
        if not all(arg in given for arg in formula.args):
            return None
        operands = [given[arg] for arg in formula.args]
        if formula.op == "sum":
            pairs = zip(formula.value, [ones, *operands], strict=True)
            return [(float(factor) * ones, operand) for factor, operand in pairs]
        if formula.op == "mul" and not all(map(holds_ids, operands)):
            factors, ids = sorted(operands, key=holds_ids)
            return [(factors, ids)]
        if formula.op == "div" and not holds_ids(operands[1]):
            return [(1 / operands[1], operands[0])]
        return None


Stage = Dense | Elementwise


def holds_ids(arg: NDArray) -> bool:
    return arg.dtype.kind == "i"


def ids_of(stage: Stage) -> slice:
    return slice(stage.start, stage.start + stage.size)


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: int
    stages: tuple[Stage, ...]  # in order, without those that no output depends on
    output_ids: Ints
    dtypes: frozenset[str]  # of the values that the outputs depend on
    # Operators that the file applies to constants alone, with results that runtimes may round
    # differently. The stages hold those constants as they were computed here.
    inexact_constants: tuple[str, ...] = ()

    @property
    def dtype(self) -> str:
        """The coarsest that the file computes in."""
        return "float32" if "float32" in self.dtypes else "float64"

    @property
    def outputs(self) -> int:
        return len(self.output_ids)

    @property
    def values(self) -> int:
        return ids_of(self.stages[-1]).stop if self.stages else self.inputs

    @cached_property
    def width(self) -> int:
        return max([self.inputs, *(stage.size for stage in self.stages)])

    def is_same_as(self, other: "Graph") -> bool:
        """Whether the two have the same stages and outputs."""
        mine, theirs = (
            [each.output_ids, *(part for stage in each.stages for part in _parts(stage))]
            for each in (self, other)
        )
        return len(mine) == len(theirs) and all(map(np.array_equal, mine, theirs))

    @property
    def weights(self) -> int:
        dense = [stage.layer for stage in self.stages if isinstance(stage, Dense)]
        return sum(int(np.count_nonzero(layer.weight)) for layer in dense)

    def expressions(self, names: Sequence[str]) -> list[Expr]:
        """Each output as an exact expression of the inputs, which get these names."""
        return self.apply_to([var(name) for name in names])

    def apply_to(self, arguments: Sequence[Expr]) -> list[Expr]:
        """Each output as an exact expression, with an argument in place of each input."""
        if self.weights > MAX_EXPRESSION_WEIGHTS:
            raise BadInput(
                f"the model has {self.weights:,} weights; "
                f"as a target it may have at most {MAX_EXPRESSION_WEIGHTS:,}"
            )
        values = dict(zip(range(self.inputs), arguments, strict=True))
        for stage in self.stages:
            progress.announce(f"reading value {stage.start:,} of {self.values:,}")
            for index in range(stage.size):
                values[stage.start + index] = _expression(stage, index, values.__getitem__)
        return [values[index] for index in self.output_ids.tolist()]

    def __call__(
        self, rows: Floats, disturb: np.random.Generator | None = None, dtype: str = "float64"
    ) -> Floats:
        """Outputs [N, outputs] in float64. `disturb` adds errors like the roundings of `dtype`."""
        values = np.empty((len(rows), self.values))
        values[:, : self.inputs] = rows
        unit, tiny = float(np.finfo(dtype).eps), float(np.finfo(dtype).tiny)
        with np.errstate(all="ignore"):
            for stage in self.stages:
                result = _evaluate(stage, values)
                if disturb:
                    error = unit * _magnitude(stage, values, result) + tiny
                    result = result + error * disturb.standard_normal(result.shape)
                values[:, ids_of(stage)] = result
        return values[:, self.output_ids]


def _parts(stage: Stage) -> list[Any]:
    if isinstance(stage, Dense):
        return [stage.start, stage.sources, stage.layer.weight, stage.layer.bias]
    return [stage.start, stage.formula.digest.hex(), *stage.args]


def _expression(stage: Stage, index: int, value_of: Callable[[int], Expr]) -> Expr:
    if isinstance(stage, Elementwise):
        return stage.expression(index, value_of)
    row = stage.layer.weight[index]
    used = np.flatnonzero(row)
    terms = zip(row[used].tolist(), map(value_of, stage.sources[used].tolist()), strict=True)
    return linear(terms, Fraction(stage.layer.bias[index]))


def _evaluate(stage: Stage, values: Floats) -> Floats:
    if isinstance(stage, Dense):
        return stage.layer(values[:, stage.sources])
    shape = (len(values), stage.size)
    columns = {
        slot.value: values[:, arg] if holds_ids(arg) else np.broadcast_to(arg, shape)
        for slot, arg in zip(SLOTS, stage.args, strict=False)
    }
    return np.broadcast_to(evaluate([stage.formula], columns)[0], shape)


def _magnitude(stage: Stage, values: Floats, result: Floats) -> Floats:
    """What a stage's rounding error is proportional to."""
    if isinstance(stage, Dense):
        layer = stage.layer
        return np.abs(values[:, stage.sources]) @ np.abs(layer.weight.T) + np.abs(layer.bias)
    if stage.operator in ("Relu", "Mul", "Div"):
        return np.abs(result)
    # Sums cancel, and the runtime's tanh, sigmoid and erf are accurate only next to 1.
    absolute = 0 if stage.affine_terms() else 1
    return np.abs(result) + sum(np.abs(values[:, ids]) for ids in stage.reads) + absolute
