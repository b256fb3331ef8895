"""Tensors of unknown numbers, held for one row of the batch, and the ways to rearrange them.

A graph is read only if it provably computes the same function of every row, whatever the length
of the batch. So a tensor has one batch axis, along which one row's elements repeat for each row in
order. Each operation either keeps that form for every length, or raises MixesRows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucli.arrays import Floats, Ints

MAX_TENSOR_ELEMENTS = 1 << 24


class Unreadable(ValueError):
    """A node is used in a way that has no reading. The message completes "Node X ..."."""


class MixesRows(Unreadable):
    def __init__(self) -> None:
        super().__init__("mixes the rows of a batch, or treats them differently")


class UsesBatchSize(Unreadable):
    def __init__(self) -> None:
        super().__init__("uses the size of the batch as a number; it may appear only in a shape")


@dataclass(frozen=True)
class BatchSize:
    """`times` the number of rows in a batch of any length: the length of a batch axis."""

    times: int = 1

    def __mul__(self, factor: Any) -> "BatchSize":
        if not isinstance(factor, int | np.integer) or factor < 1:
            raise UsesBatchSize
        return BatchSize(self.times * int(factor))

    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class Symbolic:
    """Values that depend on the input. Without a batch axis, the whole tensor is the one row."""

    ids: Ints  # the tensor for a batch of one row
    dtype: str
    batch_axis: int | None
    rows: int | BatchSize

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ids.shape


Tensor = Symbolic | NDArray  # an array is constant; one of objects is a shape with a BatchSize


def full_shape(tensor: Tensor) -> list[Any]:
    """The shape for the whole batch."""
    sizes: list[Any] = list(tensor.shape)
    if isinstance(tensor, Symbolic) and tensor.batch_axis is not None:
        sizes[tensor.batch_axis] *= tensor.rows
    return sizes


def holds_batch_size(tensor: Any) -> bool:
    return isinstance(tensor, np.ndarray) and tensor.dtype == object


def as_constant(array: Any) -> NDArray:
    """The array; as integers, if it is a part of a shape that has no BatchSize left."""
    array = np.asarray(array)
    if array.dtype == object and all(isinstance(size, int | np.integer) for size in array.flat):
        return array.astype(np.int64)
    return array


def finite_floats(constants: NDArray) -> Floats:
    if not np.isfinite(constants).all():
        raise Unreadable("has a weight that is NaN or infinite")
    exact = np.asarray(constants, dtype=np.float64)
    if constants.dtype.kind in "iu" and np.abs(exact).max(initial=0) >= 2.0**53:
        raise Unreadable("has an integer too large to compute with")
    return exact


def with_subnormals_flushed(constants: NDArray) -> NDArray:
    """The constants as a runtime that flushes may read them."""
    if constants.dtype not in (np.float32, np.float64):
        return constants
    is_subnormal = np.abs(constants) < np.finfo(constants.dtype).tiny
    return np.where(is_subnormal, constants.dtype.type(0), constants)


def require_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_TENSOR_ELEMENTS:
        raise Unreadable(f"has shape {list(shape)}: over {MAX_TENSOR_ELEMENTS:,} elements")


def require_within_rows(tensor: Tensor, axis: int) -> None:
    """Refuse to select, join or sum along the batch axis."""
    if isinstance(tensor, Symbolic) and range(len(tensor.shape))[axis] == tensor.batch_axis:
        raise MixesRows


def _rearrange(tensor: Tensor, move: Callable[[NDArray], Any], batch_axis: int | None) -> Any:
    if isinstance(tensor, Symbolic):
        return replace(tensor, ids=np.asarray(move(tensor.ids)), batch_axis=batch_axis)
    return as_constant(move(tensor))


def batch_axis_of(tensor: Tensor) -> int | None:
    return tensor.batch_axis if isinstance(tensor, Symbolic) else None


def transpose(tensor: Tensor, order: Sequence[int] | None = None) -> Any:
    axes = range(len(tensor.shape))
    order = list(reversed(axes)) if order is None else [axes[each] for each in order]
    old = batch_axis_of(tensor)
    return _rearrange(
        tensor, lambda x: x.transpose(order), None if old is None else order.index(old)
    )


def transpose_matrices(tensor: Tensor) -> Any:
    return transpose(tensor, [*range(len(tensor.shape) - 2), -1, -2])


def take(tensor: Tensor, indices: NDArray, axis: int) -> Any:
    require_within_rows(tensor, axis)
    require_size([indices.size, int(np.prod(np.delete(tensor.shape, axis)))])
    batch_axis = batch_axis_of(tensor)
    if batch_axis is not None and batch_axis > axis % len(tensor.shape):
        batch_axis += indices.ndim - 1
    return _rearrange(tensor, lambda x: np.take(x, indices, axis), batch_axis)


def reshape(tensor: Tensor, sizes: Sequence[Any]) -> Any:
    """The tensor with this shape for the whole batch, in which one size may be −1.

    In memory a tensor is [before, rows, after], where `before` is the product of the sizes ahead of
    the batch axis. The rows stay apart exactly if the new shape has the same `before`.
    """
    sizes = list(sizes)
    varying = [axis for axis, size in enumerate(sizes) if isinstance(size, BatchSize)]
    if not isinstance(tensor, Symbolic) or tensor.batch_axis is None:
        if varying:
            raise UsesBatchSize
        return _rearrange(tensor, lambda x: x.reshape(sizes), None)
    before = math.prod(tensor.shape[: tensor.batch_axis])
    if isinstance(tensor.rows, BatchSize):
        axes = varying or [axis for axis, size in enumerate(sizes) if size == -1]
        sizes = [size.times if isinstance(size, BatchSize) else size for size in sizes]
    else:
        sizes = list(np.broadcast_to(0, full_shape(tensor)).reshape(sizes).shape)
        axes = [
            axis
            for axis, size in enumerate(sizes)
            if math.prod(sizes[:axis]) == before and size % tensor.rows == 0
        ]
        sizes = [size // tensor.rows if axis in axes else size for axis, size in enumerate(sizes)]
    if len(axes) != 1:
        raise MixesRows
    result = _rearrange(tensor, lambda x: x.reshape(sizes), axes[0])
    if math.prod(result.shape[: axes[0]]) != before:
        raise MixesRows
    return result


def flatten(tensor: Tensor, axis: int = 1) -> Any:
    """A matrix, with the axes ahead of `axis` joined into its rows."""
    sizes = full_shape(tensor)
    return reshape(tensor, [math.prod(sizes[:axis]), math.prod(sizes[axis:])])


def concatenate(tensors: Sequence[Tensor], axis: int) -> Tensor:
    require_size([sum(math.prod(tensor.shape) for tensor in tensors)])
    values = [tensor for tensor in tensors if isinstance(tensor, Symbolic)]
    if not values:
        return np.concatenate(tensors, axis)  # type: ignore[arg-type]
    if len(values) < len(tensors):
        raise Unreadable("joins constants to values")
    require_within_rows(values[0], axis)
    if len({value.batch_axis for value in values}) > 1:
        raise MixesRows
    return replace(values[0], ids=np.concatenate([value.ids for value in values], axis))


def broadcast(operands: Sequence[Tensor]) -> tuple[list[NDArray], int | None]:
    """One row's ids or float constants of each operand, in one shape; and its batch axis."""
    rank = max(len(operand.shape) for operand in operands)
    values = [operand for operand in operands if isinstance(operand, Symbolic)]
    arrays = [x.ids if isinstance(x, Symbolic) else finite_floats(x) for x in operands]
    arrays = [array[(None,) * (rank - array.ndim)] for array in arrays]
    axis = None
    if values and values[0].batch_axis is not None:
        layouts = {
            (value.batch_axis + rank - len(value.shape), value.shape[value.batch_axis])
            for value in values
            if value.batch_axis is not None
        }
        if len(layouts) > 1:
            raise MixesRows
        [(axis, length)] = layouts
        arrays = [
            array if isinstance(x, Symbolic) else _one_row(array, axis, length, values[0].rows)
            for x, array in zip(operands, arrays, strict=True)
        ]
    require_size(np.broadcast_shapes(*(array.shape for array in arrays)))
    return list(np.broadcast_arrays(*arrays)), axis


def _one_row(constants: NDArray, axis: int, length: int, rows: int | BatchSize) -> NDArray:
    """What every row meets, of constants that may be spelled out for a fixed batch."""
    if constants.shape[axis] == 1:
        return constants
    if isinstance(rows, BatchSize) or constants.shape[axis] != rows * length:
        raise MixesRows
    first, *others = np.split(constants, rows, axis)
    if any((other != first).any() for other in others):
        raise MixesRows
    return first
