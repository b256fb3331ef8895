"""Polylines of few pieces whose error is small in root mean square."""

from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.curve.corridor import GAUSS, GAUSS_WEIGHTS, Corridor
from relucli.compiler.curve.refit import Refit
from relucli.compiler.curve.shallow import fewest_lines, polyline_circuit

MOST_MOVED = 60  # with more knots than this, only their values are fitted
MOVES = 12


def fewest_lines_rms(corridor: Corridor, share: float) -> tuple[Floats, Floats]:
    """Knots and values of a polyline whose RMS error is at most `share` half-widths.

    It starts as the best polyline in a corridor, which is widened until the least-squares fit on
    its knots is just good enough. Then the least useful knot goes, for as long as moving the others
    makes up for it.

    >>> from relucli.compiler.curve.goal import Goal
    >>> knots, values = fewest_lines_rms(Goal(np.square, 0, 1, 1e-3, norm="l2").corridor, 1)
    >>> len(knots) - 1  # the error of n lines is 1 / (n²·√180)
    9
    """
    corridor = _tabulate(corridor)
    width, best = share, None
    for _ in range(3):
        knots = fewest_lines(corridor, width)[0]
        values, error = _fit_values(corridor, knots)
        if not best or (error <= share and len(knots) < len(best[0])):
            best = knots, values
        if len(knots) <= 4 or (1 - 2 / len(knots)) * share < error <= share:
            break
        width *= min(0.995 * share / max(error, 1e-9), 4)
    assert best
    knots, values = best
    while len(knots) > 2:
        fewer = np.delete(knots, 1 + np.argmin(_removal_cost(knots, values)))
        heights, error = _fit_values(corridor, fewer)
        if error > share and len(fewer) <= MOST_MOVED:
            fewer, heights, error = _move_knots(corridor, fewer, heights, 0.995 * share)
        if error > share or len(knots) > 4 * MOST_MOVED:
            break
        knots, values = fewer, heights
    return knots, values


def _tabulate(corridor: Corridor) -> Corridor:
    """A stand-in that is quick to evaluate: values at the Gauss points of a fine mesh, joined."""
    t = corridor.mesh(sag=np.clip(corridor.lines / 1e5, 1 / 100, 1 / 4))
    t = np.union1d(t, t[:-1] + GAUSS * np.diff(t))
    centre, half_width = corridor.at(t)
    table = replace(corridor, at=lambda s: (np.interp(s, t, centre), np.interp(s, t, half_width)))
    vars(table).update(grid=corridor.grid, lines_up_to=corridor.lines_up_to)
    return table


def _removal_cost(knots: Floats, values: Floats) -> Floats:
    """About how much the square error grows if each inner knot is dropped."""
    widths = np.diff(knots)
    bends = np.diff(np.diff(values) / widths)
    return (bends * widths[1:] * widths[:-1]) ** 2 / (widths[1:] + widths[:-1])


def _fit_values(corridor: Corridor, knots: Floats) -> tuple[Floats, float]:
    """The least-squares values on these knots, and their error in half-widths."""
    edges, values, widths = np.union1d(knots, corridor.grid), corridor(knots), np.diff(knots)
    t, weights = edges[:-1] + GAUSS * np.diff(edges), GAUSS_WEIGHTS * np.diff(edges)
    centre, half_width = corridor.at(t)
    cell = np.searchsorted(knots[1:-1], edges[:-1], side="right")
    rest = (centre - np.interp(t, knots, values)) * weights
    right = (rest * (t - knots[cell]) / widths[cell]).sum(axis=0)
    moments = np.bincount(cell, rest.sum(axis=0) - right, len(knots))
    moments += np.bincount(cell + 1, right, len(knots))
    # The hats' Gram matrix is tridiagonal, and its diagonal is twice the rest of each row.
    before, after = np.pad(widths, (1, 0)) / 6, np.pad(widths, (0, 1)) / 6
    change = np.zeros(len(knots))
    for _ in range(16):
        neighbours = before * np.roll(change, 1) + after * np.roll(change, -1)
        change = (moments - neighbours) / (2 * (before + after))
    errors = (centre - np.interp(t, knots, values + change)) / half_width
    return values + change, float(np.sqrt(np.sum(weights * errors**2)))


def _move_knots(
    corridor: Corridor, knots: Floats, values: Floats, share: float
) -> tuple[Floats, Floats, float]:
    """After a few steps that move knots and values together."""
    circuit = polyline_circuit(knots, values)
    free = circuit.level[:, None] > circuit.level
    free[2:-1, 1] = False  # a hinge's scale is that of its output weight
    refit = Refit(circuit, free, corridor)
    while (
        refit.error > share
        and refit.steps < MOVES
        and (refit.steps < 6 or refit.error < 1.3 * share)
    ):
        refit.step()
    knots = np.unique(refit.circuit.trace()[:, 1])
    return knots, *_fit_values(corridor, knots)
