"""The wires of a schedule: each layer carries a basis of what later layers still read.

It is found from the outputs backwards. A value's number also stands for its part's sum so far, so
parts that are only ever added up share one accumulator, and a ridge function carries nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relucli.compiler.blocks.parts import Part
from relucli.kernel import Affine

Row = dict[int, float]  # weights of values
CANCELLED = 2.0**-42  # of a weight: less than this is what rounding leaves of an exact 0
MANY_VALUES = 16  # with fewer, elimination is quick


class LayerSum(NamedTuple):
    """constant + Σ wires[p]·(the wire with pivot p) + Σ taps[k]·(part k's taps), in one layer."""

    wires: Row
    taps: Row
    constant: float


class LayerWiring(NamedTuple):
    """One affine map: its wires by their pivots, and how it reads the layer before."""

    wires: dict[int, Row]
    carried: dict[int, LayerSum]  # by pivot
    arguments: dict[int, LayerSum]  # by the part that starts here, or by the output


class Wiring:
    def __init__(
        self, parts: Sequence[Part], outputs: Sequence[Affine], box: Sequence[tuple[float, float]]
    ) -> None:
        self.parts, self.inputs = parts, len(box)
        ends = [*box, *(part.ranges[-1] for part in parts)]
        self._extents = [hi - lo for lo, hi in ends]
        self._lines: list[tuple[Row, float]] = []
        for part in parts:
            self._lines.append(self._expand(part.argument))
        self._outputs = [self._expand(line) for line in outputs]

    def _expand(self, line: Affine) -> tuple[Row, float]:
        """The line without the values of parts that have no neurons."""
        row, constant = dict(line.weights), line.constant
        for value in line.weights:
            if value >= self.inputs and not self.parts[value - self.inputs].depth:
                constant += self._replace_by_line(row, value)
        return {value: weight for value, weight in row.items() if weight}, constant

    def _replace_by_line(self, row: Row, value: int) -> float:
        """Put a part's linear term in its place. Returns the constant that this adds."""
        part, (argument, constant) = (
            self.parts[value - self.inputs],
            self._lines[value - self.inputs],
        )
        weight = row.pop(value)
        if part.slope:
            _add_multiple(row, weight * part.slope, argument)
        return weight * (part.tapped.offset + part.slope * constant)

    def layers(self, starts: Sequence[int]) -> list[LayerWiring]:
        """The wiring of each hidden layer and of the outputs, if parts start in these layers."""
        depth = max(
            (s + p.depth for s, p in zip(starts, self.parts, strict=True) if p.depth), default=0
        )
        lines: list[dict[int, tuple[Row, float]]] = [{} for _ in range(depth)]
        lines.append(dict(enumerate(self._outputs)))
        tapped: list[dict[int, bool]] = [{} for _ in lines]  # in the layer before; True if first
        for k, (start, part) in enumerate(zip(starts, self.parts, strict=True)):
            if part.depth:
                lines[start][k], first = self._lines[k], min(part.first_tap, part.depth - 1)
                for j in range(first, part.depth):
                    tapped[start + j + 1][self.inputs + k] = j == first
        layers, wires = [], dict[int, Row]()
        for layer in reversed(range(depth + 1)):
            carried = {p: self._before(row, 0.0, tapped[layer]) for p, row in wires.items()}
            started = {k: self._before(*line, tapped[layer]) for k, line in lines[layer].items()}
            rows: list[tuple[int | None, Row]] = [(p, each.wires) for p, each in carried.items()]
            rows += [(None, each.wires) for each in started.values()]
            basis = self._basis(rows) if layer else {i: {i: 1.0} for i in range(self.inputs)}
            layers.append(LayerWiring(wires, _through(basis, carried), _through(basis, started)))
            wires = basis
        return layers[::-1]

    def _before(self, row: Row, constant: float, tapped: dict[int, bool]) -> LayerSum:
        """Split off what a row takes from the parts in the layer before. The rest is carried."""
        values = sorted(row.keys() & tapped.keys())
        taps, rest = {value - self.inputs: row[value] for value in values}, dict(row)
        for value in values:
            if tapped[value]:
                constant += self._replace_by_line(rest, value)
        return LayerSum(rest, taps, constant)

    def _basis(self, rows: list[tuple[int | None, Row]]) -> dict[int, Row]:
        """Reduced echelon form. It holds single values where it can, and keeps the given pivots."""
        if values := _values_if_spanned([row for _, row in rows]):
            return {value: {value: 1.0} for value in values}
        basis: dict[int, Row] = {}
        mixed: dict[int, Row] = {}  # its rows with more than a pivot
        for preferred, given in sorted(rows, key=lambda each: len(each[1])):
            row = dict(given)
            for pivot in sorted(row.keys() & basis.keys()):
                _eliminate(row, pivot, basis[pivot])
            if not row:
                continue
            if preferred is None or preferred not in row:
                preferred = max(row, key=lambda value: abs(row[value]) * self._extents[value])
            for other in mixed.values():
                if preferred in other:
                    _eliminate(other, preferred, row)
            basis[preferred] = row
            if len(row) > 1:
                mixed[preferred] = row
        return {p: basis[p] if len(basis[p]) > 1 else {p: 1.0} for p in sorted(basis)}


def _values_if_spanned(rows: list[Row]) -> list[int]:
    """The values that many dense rows read, if each needs a wire of its own; or else none."""
    values, entries = sorted(set[int]().union(*rows)), sum(map(len, rows))
    if not MANY_VALUES <= len(values) <= len(rows) <= 4 * entries / max(len(values), 1):
        return []
    matrix = [[row.get(value, 0.0) for value in values] for row in rows]
    return values if np.linalg.matrix_rank(matrix, rtol=1e-9) == len(values) else []


def _through(basis: dict[int, Row], totals: dict[int, LayerSum]) -> dict[int, LayerSum]:
    def coordinates(row: Row) -> Row:
        return {p: row[p] / basis[p][p] for p in row.keys() & basis.keys()}

    return {k: LayerSum(coordinates(r.wires), r.taps, r.constant) for k, r in totals.items()}


def _eliminate(row: Row, pivot: int, by: Row) -> None:
    if len(by) > 1:
        _add_multiple(row, -row[pivot] / by[pivot], by)
    row.pop(pivot, None)


def _add_multiple(row: Row, factor: float, other: Row) -> None:
    for value, weight in other.items():
        before = row.get(value, 0.0)
        row[value] = before + factor * weight
        if abs(row[value]) <= CANCELLED * abs(before):
            del row[value]
