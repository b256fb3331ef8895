"""The shapes that a conic network can take, and an estimate of their sizes before they are built."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from relucli.compiler.candidates import Objective, Size
from relucli.constructions.arcs import Spline
from relucli.constructions.conic import arc_signs
from relucli.constructions.symmetry import View

Radices = tuple[int, ...]


@dataclass(eq=False)
class Family:
    """Conic splines of one view. `known` has the arcs that some squarers need, at a slack of 1."""

    view: View
    leaning: bool
    gated: bool = False
    extra_knots: int = 0  # in the middle of lone arcs
    known: dict[int, float] = field(default_factory=dict)

    def learn(self, pieces: int, spline: Spline) -> None:
        self.known[pieces] = spline.arcs
        if spline.is_complete:
            turns = np.flatnonzero(np.diff(arc_signs(spline)))
            self.gated, self.extra_knots = bool(len(turns)), int(np.sum(np.diff(turns) == 1))

    def arcs(self, pieces: float, slack: np.ndarray) -> np.ndarray:
        """An arc's error is of order 4 in its length, or 3 if it cannot lean; a piece's of order 2."""
        order = 4 if self.leaning else 3
        sizes, counts = np.log(sorted(self.known.items())).T
        at = np.log(pieces * slack ** (1 / 2 - 1 / order))
        arcs = np.exp(np.interp(at, sizes, counts) + 0.9 * np.maximum(sizes[0] - at, 0))
        return arcs / slack ** (1 / order)


@dataclass(frozen=True)
class Shape:
    family: Family
    radices: Radices
    arcs: int

    @property
    def pieces(self) -> int:
        return math.prod(self.radices)

    def size(self, objective: Objective) -> Size:
        family, radices, view = self.family, self.radices, self.family.view
        first = self.arcs + family.extra_knots
        # Carried beside the squarer's hinges: sums for the output and the gates, then z and c.
        gates = family.gated + view.gates
        sums = gates + (not objective.block or bool(view.gates and family.gated))
        widths = [radix + sums + family.leaning for radix in radices]
        widths[-1] -= 1 + family.leaning
        if len(radices) > 1 and radices[-1] == 2:
            widths[-2] -= family.leaning
        if first == 1:
            widths[0] = radices[0] + view.carried
        else:
            widths[:0] = _split(
                first + view.carried, sums + 2 + family.leaning, objective.max_width
            )
        params = (2 + bool(view.folds)) * first + first * widths[first > 1] * (first > 1)
        params += sum(
            (before + 0.5) * (after + 1) + 1 + sums for before, after in pairwise(radices)
        )
        params += radices[-1] + (family.leaning + sums) * len(radices)
        widths += [1 + max(sums - 1, 0)] * family.gated + view.widths(objective.block)
        params += 6 * family.gated + 4 * len(view.folds) + 6 * view.gates
        unstable = first - 1 + sum(radices) - len(radices) + gates + len(view.folds)
        return Size(sum(widths), unstable, params, len(widths), max(widths))


def _split(hinges: int, carried: int, width: int | None) -> list[int]:
    """The widths of the layers that it takes to hold the first hinges."""
    if width is None or hinges <= width or width <= carried:
        return [hinges]
    return [width] * math.ceil(hinges / (width - carried))


def squarers(objective: Objective, most_pieces: float) -> list[Radices]:
    """The radices worth trying: nearly equal ones, which give the most pieces for their sum."""
    is_free = objective.max_depth is None and objective.measure not in ("depth", "width")
    largest = {"unstable": 2, "params": 4}.get(objective.measure, 8) if is_free else 400
    largest = min(largest, objective.max_width or largest)
    found = set()
    for stages in range(1, min(objective.max_depth or 24, 24) + 1):
        for total in range(2 * stages, largest * stages + 1):
            low, raised = divmod(total, stages)
            radices = (low,) * (stages - raised) + (low + 1,) * raised
            if math.prod(radices) > most_pieces:
                break
            found.add(radices)
            if 2 * math.prod(radices) <= most_pieces:  # a last 2 needs less carried to it
                found.add((*radices, 2))
    return sorted(found)
