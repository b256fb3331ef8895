"""Recording the arithmetic on a graph's tensors as stages, for one row of the batch."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from relucli.arrays import Floats, Ints
from relucli.core.expression.node import Expr, var
from relucli.core.network import Layer
from relucli.formats.onnx.foreign.graph import Dense, Elementwise, Graph, Stage, ids_of
from relucli.formats.onnx.foreign.tensors import (
    BatchSize,
    Symbolic,
    Tensor,
    Unreadable,
    broadcast,
    finite_floats,
    require_size,
    require_within_rows,
)


class Tracer:
    def __init__(self, rows: int | BatchSize) -> None:
        self.rows = rows
        self.inputs = 0
        self.stages: list[Stage] = []
        self.inexact_constants: list[str] = []  # see Graph
        self.spares_the_batch_axis = False  # in a Squeeze that would drop it for a single row
        self._dtypes: list[tuple[slice, str]] = []  # of each run of ids

    def new_input(self, shape: Sequence[int], dtype: str, batch_axis: int | None) -> Symbolic:
        """The next inputs, with the shape of one row. All are declared before any arithmetic."""
        require_size(shape)
        ids = np.arange(self.inputs, self.inputs + math.prod(shape))
        self._dtypes.append((slice(self.inputs, self.inputs + len(ids)), dtype))
        self.inputs += len(ids)
        return Symbolic(ids.reshape(shape), dtype, batch_axis, self.rows)

    def elementwise(
        self, formula: Expr, operands: Sequence[Tensor], operator: str, dtype: str
    ) -> Symbolic:
        arrays, batch_axis = broadcast(operands)
        if not arrays[0].size:
            raise Unreadable("has an empty operand")
        args = tuple(array.flatten() for array in arrays)
        ids = self._record(Elementwise(self._next_id, formula, args, operator), dtype)
        return Symbolic(ids.reshape(arrays[0].shape), dtype, batch_axis, self.rows)

    def dense(self, operand: Symbolic, weight: Floats) -> Symbolic:
        """operand @ weight.T, along the last axis."""
        require_within_rows(operand, -1)
        if operand.shape[-1:] != weight.shape[1:]:
            raise Unreadable(f"multiplies shape {list(operand.shape)} by {list(weight.T.shape)}")
        shape = (*operand.shape[:-1], len(weight))
        require_size(shape)
        if not operand.ids.size:
            raise Unreadable("has an empty operand")
        layer = Layer(finite_floats(weight), np.zeros(len(weight)))
        ids = [
            self._record(Dense(self._next_id, sources, layer), operand.dtype)
            for sources in operand.ids.reshape(-1, weight.shape[1])
        ]
        return replace(operand, ids=np.reshape(ids, shape))

    def with_bias(self, product: Symbolic, bias: NDArray) -> Symbolic | None:
        """product + bias as one stage, if `product` is all of a dense stage with no bias yet.

        The arithmetic stays the same: a sum may be taken in any order.
        """
        (ids, added), _ = broadcast([product, bias])
        if ids.shape != product.shape or not ids.size:
            return None
        stage = owner(self.stages, ids)
        if not isinstance(stage, Dense) or stage.layer.bias.any():
            return None
        if not np.array_equal(ids.ravel() - stage.start, np.arange(stage.size)):
            return None
        merged = Dense(self._next_id, stage.sources, Layer(stage.layer.weight, added.flatten()))
        return replace(product, ids=self._record(merged, product.dtype).reshape(ids.shape))

    def local_expressions(self, ids: Sequence[int]) -> list[Expr]:
        """Values as expressions of the last ones that were no mere scaling or softplus."""

        def expand(index: int, depth: int = 0) -> Expr:
            stage = owner(self.stages, np.array([index]))
            if (
                isinstance(stage, Elementwise)
                and stage.operator in ("Mul", "Div", "Softplus")
                and len(stage.reads) == 1
                and depth < 16
            ):
                return stage.expression(index - stage.start, lambda read: expand(read, depth + 1))
            return var(f"#{index}")

        return [expand(index) for index in ids]

    def finish(self, outputs: Sequence[Symbolic]) -> Graph:
        """The graph of these outputs. What none of them depends on does not count."""
        ids = np.concatenate([output.ids.ravel() for output in outputs])
        needed = np.zeros(self._next_id, dtype=bool)
        needed[ids] = True
        live = []
        for stage in reversed(self.stages):
            if needed[ids_of(stage)].any():
                live.append(stage)
                needed[np.concatenate(stage.reads)] = True
        dtypes = frozenset(dtype for run, dtype in self._dtypes if needed[run].any())
        return Graph(self.inputs, tuple(reversed(live)), ids, dtypes, tuple(self.inexact_constants))

    @property
    def _next_id(self) -> int:
        return ids_of(self.stages[-1]).stop if self.stages else self.inputs

    def _record(self, stage: Stage, dtype: str) -> Ints:
        self.stages.append(stage)
        self._dtypes.append((ids_of(stage), dtype))
        return np.arange(stage.start, stage.start + stage.size)


def owner(stages: Sequence[Stage], ids: Ints) -> Stage | None:
    """The stage that defines all of these ids, if there is one."""
    index = bisect_right(stages, ids.min(), key=lambda stage: stage.start) - 1
    return stages[index] if index >= 0 and ids.max() < ids_of(stages[index]).stop else None
