"""Tensors of unknown numbers, and the stages that arithmetic on them records.

A graph is traced on a whole batch. Each element knows its id and its row of the batch, so
reshaping is plain numpy, and a graph that mixes rows, or treats them differently, is found out.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relucli.arrays import Floats, Ints
from relucli.core.expression.node import Expr, var
from relucli.core.network import Layer
from relucli.formats.onnx.foreign.graph import Dense, Elementwise, Graph, Stage, holds_ids, ids_of

MAX_TENSOR_ELEMENTS = 1 << 24


class Unreadable(ValueError):
    """A node is used in a way that has no reading. The message completes "Node X ..."."""


class MixesRows(Unreadable):
    def __init__(self) -> None:
        super().__init__("mixes the rows of a batch, or treats them differently")


@dataclass(frozen=True, eq=False)
class Traced:
    codes: Ints  # id·batch + row

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape


Tensor = Traced | NDArray


def moved(tensor: Tensor, move: Callable[[NDArray], NDArray]) -> Tensor:
    """The tensor with its elements rearranged."""
    if isinstance(tensor, Traced):
        return Traced(np.asarray(move(tensor.codes)))
    return np.asarray(move(tensor))


def require_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_TENSOR_ELEMENTS:
        raise Unreadable(f"has shape {list(shape)}: over {MAX_TENSOR_ELEMENTS:,} elements")


class Tracer:
    def __init__(self, batch: int) -> None:
        self.batch = batch
        self.inputs = 0
        self.stages: list[Stage] = []
        self.dtypes: set[str] = set()

    def new_input(self, shape: Sequence[int], batch_axis: int | None) -> Traced:
        """The next inputs. All of them are declared before any arithmetic."""
        require_size(shape)
        count = math.prod(shape) // self.batch
        codes = self._codes(self.inputs, count)
        self.inputs += count
        return Traced(spread(codes, shape, batch_axis))

    def elementwise(self, formula: Expr, operands: Sequence[Tensor], operator: str) -> Traced:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        require_size(shape)
        codes = [np.broadcast_to(x.codes, shape).ravel() for x in operands if isinstance(x, Traced)]
        places = self._places_by_row(np.stack(codes, axis=1))
        args = tuple(
            self._shared(np.broadcast_to(self._keys(x), shape).ravel()[places]) for x in operands
        )
        stage = self._record(Elementwise(self._next_id, formula, args, operator))
        result = np.empty(math.prod(shape), dtype=np.int64)
        result[places] = self._codes(stage.start, stage.size)
        return Traced(result.reshape(shape))

    def dense(self, operand: Traced, weight: Floats) -> Traced:
        """operand @ weight.T, along the last axis."""
        if operand.shape[-1:] != weight.shape[1:]:
            raise Unreadable(f"multiplies shape {list(operand.shape)} by {list(weight.T.shape)}")
        shape = (*operand.shape[:-1], len(weight))
        require_size(shape)
        vectors = operand.codes.reshape(math.prod(shape[:-1]), weight.shape[1])
        if not vectors.size:
            raise Unreadable("has an empty operand")
        places = self._places_by_row(vectors)
        layer = Layer(finite(weight), np.zeros(len(weight)))
        result = np.empty((len(vectors), layer.size), dtype=np.int64)
        for place, sources in zip(
            places.T, self._shared(vectors[places] // self.batch), strict=True
        ):
            stage = self._record(Dense(self._next_id, sources, layer))
            result[place] = self._codes(stage.start, stage.size)
        return Traced(result.reshape(shape))

    def with_bias(self, product: Traced, bias: Floats) -> Traced | None:
        """product + bias as one stage, if `product` is all of a dense stage with no bias yet.

        The arithmetic stays the same: a sum may be taken in any order.
        """
        if (
            np.broadcast_shapes(product.shape, bias.shape) != product.shape
            or not product.codes.size
        ):
            return None
        places = self._places_by_row(product.codes.reshape(-1, 1))
        ids = self._shared(product.codes.ravel()[places] // self.batch)
        stage = owner(self.stages, ids)
        if not isinstance(stage, Dense) or stage.layer.bias.any():
            return None
        if not np.array_equal(ids - stage.start, np.arange(stage.size)):
            return None
        added = self._shared(np.broadcast_to(finite(bias), product.shape).ravel()[places])
        merged = self._record(Dense(self._next_id, stage.sources, Layer(stage.layer.weight, added)))
        return Traced(product.codes + (merged.start - stage.start) * self.batch)

    def local_expressions(self, codes: Sequence[int]) -> list[Expr]:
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

        return [expand(code // self.batch) for code in codes]

    def finish(self, outputs: Sequence[Traced]) -> tuple[Graph, list[Ints]]:
        """The graph, and for each output tensor the places [batch, columns] of its elements."""
        places = [self._places_by_row(each.codes.reshape(-1, 1)) for each in outputs]
        pairs = zip(outputs, places, strict=True)
        ids = np.concatenate([self._shared(self._keys(x).ravel()[at]) for x, at in pairs])
        needed = np.zeros(self._next_id, dtype=bool)
        needed[ids] = True
        live = []
        for stage in reversed(self.stages):
            if needed[ids_of(stage)].any():
                live.append(stage)
                needed[np.concatenate(stage.reads)] = True
        dtype = "float32" if "float32" in self.dtypes else "float64"
        return Graph(self.inputs, tuple(reversed(live)), ids, dtype), places

    @property
    def _next_id(self) -> int:
        return ids_of(self.stages[-1]).stop if self.stages else self.inputs

    def _record(self, stage: Stage) -> Stage:
        self.stages.append(stage)
        return stage

    def _codes(self, start: int, count: int) -> Ints:
        """[batch, count]: the codes of consecutive ids in each row."""
        return np.arange(start, start + count) * self.batch + np.arange(self.batch)[:, None]

    def _keys(self, operand: Tensor) -> NDArray:
        return operand.codes // self.batch if isinstance(operand, Traced) else finite(operand)

    def _places_by_row(self, groups: Ints) -> Ints:
        """[batch, n]: which groups of codes belong to each row. A group lies within one row."""
        rows = groups % self.batch
        counts = np.bincount(rows[:, 0], minlength=self.batch)
        if (rows != rows[:, :1]).any() or (counts != counts[0]).any():
            raise MixesRows
        return np.argsort(rows[:, 0], kind="stable").reshape(self.batch, counts[0])

    @staticmethod
    def _shared(by_row: NDArray) -> NDArray:
        if (by_row != by_row[0]).any():
            raise MixesRows
        return by_row[0].copy()


def spread(rows: NDArray, shape: Sequence[int], batch_axis: int | None) -> NDArray:
    """Rows [batch, n] as a tensor of this shape, whose `batch_axis` may have any length."""
    if batch_axis is None:
        return rows.reshape(shape)
    others = [size for axis, size in enumerate(shape) if axis != batch_axis]
    return np.moveaxis(rows.reshape(len(rows), *others), 0, batch_axis)


def owner(stages: Sequence[Stage], ids: Ints) -> Stage | None:
    """The stage that defines all of these ids, if there is one."""
    index = bisect_right(stages, ids.min(), key=lambda stage: stage.start) - 1
    return stages[index] if index >= 0 and ids.max() < ids_of(stages[index]).stop else None


def finite(constants: NDArray) -> Floats:
    if not np.isfinite(constants).all():
        raise Unreadable("has a weight that is NaN or infinite")
    exact = np.asarray(constants, dtype=np.float64)
    if holds_ids(constants) and np.abs(exact).max(initial=0) >= 2.0**53:
        raise Unreadable("has an integer too large to compute with")
    return exact
