"""Folding a target at its centres of symmetry, so that a circuit need only fit what is left."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.corridor import TAIL_ERROR, Corridor
from relucli.compiler.layout.circuit import Builder, Circuit
from relucli.compiler.layout.folds import Fold

ASYMMETRY = 1 / 500  # of the half-width; less than this counts as none
MOST_FOLDS = 24
STENCILS = {False: np.array([-1, 2, 0, -2, 1]), True: np.array([0, 1, -2, 1, 0])}  # 0 at a centre
NEAR_ENDS = (1 - np.cos(np.linspace(0, np.pi, 258)[1:])) / 2


@dataclass(frozen=True, eq=False)
class View:
    """What is left of a target after some folds."""

    corridor: Corridor
    folds: tuple[Fold, ...] = ()
    end: float = 1.0  # the target is as good as straight from here on
    is_mirrored: bool = False

    @cached_property
    def gates(self) -> int:
        return sum(fold.odd for fold in self.folds)

    @cached_property
    def needs_carry(self) -> bool:
        """Whether the folds need some value carried past the inner circuit."""
        return any(fold.odd or fold.slope for fold in self.folds)

    @cached_property
    def widths(self) -> tuple[list[int], list[int]]:
        """Of the layers that the folds add: in a whole network, and in a block."""
        sloped = np.cumsum([0] + [bool(fold.slope) for fold in self.folds])[:-1] > 0
        gates = np.cumsum([0] + [fold.odd for fold in self.folds])[:-1]
        whole, block = 2 + 2 * gates + (sloped & (gates == 0)), 2 + gates
        return whole.tolist() + [2] * self.gates, block.tolist() + [1] * self.gates

    def describe(self, inner: str) -> str:
        count = len(self.folds)
        return f"{count} fold{'s' * (count > 1)}, " * bool(count) + inner

    def unfold_carrying_folds(self, circuit: Circuit, whole: Corridor) -> tuple[View, Circuit]:
        """The view of the `whole` target before the first fold that needs a wire; its circuit."""
        if not self.needs_carry:
            return self, circuit
        count = [bool(fold.odd or fold.slope) for fold in self.folds].index(True)
        for fold in self.folds[:count]:
            whole = whole.window(fold.centre, fold.reach, fold.level, fold.slope)
        inner = replace(self, folds=self.folds[count:])
        return View(whole, self.folds[:count]), inner.unfold(circuit)

    def unfold(self, circuit: Circuit, paired: bool = False) -> Circuit:
        if self.is_mirrored:
            builder = Builder(len(circuit.level))
            circuit = builder.finish(builder.embed(circuit, builder.one - builder.t))
        for fold in reversed(self.folds):
            circuit = fold.unfold(circuit, paired)
        return circuit


def with_tail(view: View) -> View:
    """The view with a flat tail set aside, at its far end: where all hinges are off, it is free.

    If a line is carried for the folds anyway, the tail may have any slope.
    """
    if view.gates:
        return view
    t = view.corridor.grid
    centre, half_width = view.corridor.at(t)
    options = [view]
    for is_mirrored in (False, True):
        s, y, spare = (
            (t, centre, half_width)
            if is_mirrored
            else (1 - t[::-1], centre[::-1], half_width[::-1])
        )
        if view.needs_carry:
            y = y - s * (np.interp(0.04, s, y) - y[0]) / 0.04
        spread = np.maximum.accumulate(y) - np.minimum.accumulate(y)
        length = s[np.sum(spread <= TAIL_ERROR * np.minimum.accumulate(spare)) - 1]
        if 0.05 < length < 1:
            corridor = view.corridor.window(1, -1) if is_mirrored else view.corridor
            options.append(View(corridor, view.folds, float(1 - length), is_mirrored))
    return min(options, key=lambda option: option.end)


def views(corridor: Corridor) -> list[View]:
    """The target after no fold, one fold, and so on. A periodic one ends as a quarter wave.

    >>> from relucli.compiler.curve.goal import Goal
    >>> [fold.odd for fold in views(Goal(np.cos, 0, 4 * np.pi, 1e-3).corridor)[-1].folds]
    [False, False, True]
    """
    found = [View(corridor)]
    while len(found) <= MOST_FOLDS and (fold := find_fold(found[-1].corridor)):
        half = found[-1].corridor.window(fold.centre, fold.reach, fold.level, fold.slope)
        found.append(View(half, (*found[-1].folds, fold)))
    return found


def find_fold(corridor: Corridor) -> Fold | None:
    """A symmetry that saves at least a fifth of the work: even if possible, and near the middle."""
    if corridor.lines + len(corridor.kinks) < 2:
        return None
    work = (
        corridor.lines_up_to + np.searchsorted(corridor.kinks, corridor.grid) + corridor.grid / 100
    )
    middle = np.interp(np.linspace(0.2, 0.8, 514) * work[-1], work, corridor.grid)
    for odd, stencil in STENCILS.items():
        for centre in (0.5, *_roots(corridor, stencil, middle)):
            if fold := _fold_at(corridor, centre, odd):
                return fold
    return None


def _roots(corridor: Corridor, stencil: Floats, t: Floats) -> Floats:
    """The few places nearest the middle of `t` where the stencil's difference changes sign."""
    step = min((t[-1] - t[0]) / 157, t[0] / 2, (1 - t[-1]) / 2)

    def signs(places: Floats) -> Floats:
        return np.sign(
            np.tensordot(stencil, corridor(np.add.outer(np.arange(-2, 3) * step, places)), 1)
        )

    cells = np.flatnonzero(np.diff(signs(t)))
    cells = cells[np.argsort(np.abs(cells - len(t) / 2), kind="stable")[:4]]
    left, width = t[cells], t[cells + 1] - t[cells]
    for _ in range(8 if len(cells) else 0):
        width = width / 48
        sides = signs(left + np.arange(48)[:, None] * width)
        left = left + (np.cumprod(sides == sides[0], axis=0).sum(axis=0) - 1) * width
    return left + width


def _fold_at(corridor: Corridor, centre: float, odd: bool) -> Fold | None:
    reach, near = (1 - centre, centre) if centre <= 0.5 else (-centre, 1 - centre)
    level = float(corridor(np.array([centre]))[0]) if odd else 0.0
    shared = near / abs(reach)
    everywhere = np.abs(corridor.grid - centre) / abs(reach)
    everywhere = everywhere[everywhere > 1e-10]  # nearer than that, t itself is too coarse
    for d in (shared * NEAR_ENDS, np.append(everywhere[everywhere < shared], shared)):
        (ahead, behind), half_widths = corridor.at(centre + reach * np.array([d, -d]))
        rest = ahead + behind - 2 * level if odd else ahead - behind
        allowed = ASYMMETRY * half_widths.min(axis=0)
        slope = 0.0 if odd or abs(rest[-1]) < allowed[-1] / 2 else float(rest[-1] / (2 * shared))
        if not np.all(
            np.abs(rest - 2 * slope * d) + np.abs(half_widths[0] - half_widths[1]) <= allowed
        ):
            return None
    if not odd:
        return Fold(centre, reach, odd, level, slope)
    d = np.concatenate([everywhere, NEAR_ENDS])
    g, half_width = corridor.at(centre + reach * d)
    slopes = ((g - level) / d)[np.abs(g - level) >= min(half_width.min(), np.abs(g - level).max())]
    margin = 4 * half_width.max()
    return Fold(centre, reach, odd, level, slope, slopes.min() - margin, slopes.max() + margin)
