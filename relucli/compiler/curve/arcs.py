"""Fitting a conic spline: the fewest rational arcs that one squarer can serve.

An arc runs from (t0, c0, u0) to (t1, c1, u1). With s its share of the way and c(s) linear, it is

    chord − sign · (u1 − u0)² · c0·c1·s(1 − s) / c(s).

A squarer of n pieces serves it if 0 <= u <= n, and adds an error of c(s)/8. So c must be small for
the squarer, large to keep u in range, and change from knot to knot to skew the arcs. A beam search
settles that: after each arc, for each size of c, it keeps the spline that got farthest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.curve import tuning
from relucli.compiler.curve.corridor import TAIL_ERROR, Corridor

# Where an arc is sampled, as shares of its length.
SHARES = np.reshape(
    [0, 0.01, 0.06, 0.14, 0.24, 0.36, 0.5, 0.64, 0.76, 0.86, 0.94, 0.99, 1], (-1, 1, 1)
)
LENGTHS = np.linspace(0, 1, 6)  # that are tried at once, on a log scale from the least to the most
SKEWS = np.linspace(-1, 1, 5)  # the values of c1/c0 that are tried, on a log scale round a guess
LARGEST_C = 8 * tuning.SAMPLED_SHARE  # in errors allowed, since the squarer adds an error of c/8


@dataclass(frozen=True)
class SplineRequest:
    pieces: int  # of the squarer
    error: float  # that is allowed, in half-widths of the corridor
    rational: bool  # if not, c is constant and the arcs are parabolas
    most: int  # arcs
    # For a spline that a refit will correct: each arc's own error may be this many times what the
    # squarer's error leaves of `error`.
    relaxation: float = 1.0
    price: float = math.nan  # of the squarer, in arcs; a much costlier request is abandoned


@dataclass(frozen=True, eq=False)
class Spline:
    knots: Floats
    c: Floats
    u: Floats
    signs: Floats  # of each arc's curvature
    arcs: float  # the last counts as a fraction, if it is shorter than it could be
    is_complete: bool  # if not, it stops short and `arcs` is an estimate


# The columns of a table of partial splines. Each may end at any u from U_LOW to U_HIGH, after an
# arc that moves u by anything from STEP_LOW to STEP_HIGH; the choice is made on the way back.
REQUEST, PARENT, END, C, U_LOW, U_HIGH, STEP_LOW, STEP_HIGH, SIGN, WIDTH = range(10)
PIECES, ERROR, RATIONAL, MOST, RELAXATION, PRICE = range(6)  # and those of a table of requests


def fit_splines(
    corridor: Corridor, requests: Sequence[SplineRequest], end: float = 1.0
) -> list[Spline]:
    """A spline over [0, end] for each request."""
    asked = np.array([astuple(request) for request in requests], dtype=float)
    stops = np.append(corridor.kinks[corridor.kinks < end], end)
    unit = float(corridor.at(np.zeros(1))[1][0])  # the half-width at the start
    beam: Floats = np.zeros((len(asked) * tuning.BEAM_WIDTH, 10))
    beam[:, REQUEST] = owner = np.arange(len(beam)) // tuning.BEAM_WIDTH
    fall = tuning.START_RATIO ** (np.arange(len(beam)) % tuning.BEAM_WIDTH)
    beam[:, C] = LARGEST_C * asked[owner, ERROR] * unit / fall
    beam[:, U_HIGH] = asked[owner, PIECES]
    beam[:, WIDTH] = np.interp(
        np.minimum(asked[owner, PIECES], corridor.lines / 6), corridor.lines_up_to, corridor.grid
    )
    history, splines, cheapest = [beam], {}, math.inf
    while len(history[-1]):
        beam = _advance(corridor, unit, stops, history[-1], asked)
        owner, arcs = beam[:, REQUEST].astype(int), len(history)
        for index, first in zip(*np.unique(owner, return_index=True), strict=True):
            most, price = asked[index, [MOST, PRICE]]
            if beam[first, END] >= end and arcs + price < cheapest:
                cheapest = arcs + price
            if (
                beam[first, END] >= end
                or arcs >= most
                or arcs + price >= tuning.MOST_COST_RATIO * cheapest + 1
            ):
                splines[index] = _unwind(corridor, history, beam[first], end)
        history.append(beam[~np.isin(owner, list(splines))])
    stuck = Spline(np.empty(0), np.empty(0), np.empty(0), np.empty(0), 1e9, is_complete=False)
    return [splines.get(index, stuck) for index in range(len(asked))]


def _advance(corridor: Corridor, unit: float, stops: Floats, beam: Floats, asked: Floats) -> Floats:
    """The beam after one more arc."""
    terms = asked[beam[:, REQUEST].astype(int)]
    start = beam[:, END]
    stop = stops[np.searchsorted(stops, start, side="right")]
    free = stop - start
    short, long = np.minimum(beam[:, WIDTH], free) / 3, np.minimum(3 * beam[:, WIDTH], free)
    found, live, served = [], np.arange(len(beam)), np.zeros(len(asked), bool)
    # Longer arcs pay most in a long spline that is neither a probe nor the start of a refit.
    is_final = (
        np.isnan(asked[0, PRICE])
        and asked[0, RELAXATION] == 1
        and asked[0, MOST] > tuning.LONG_SPLINE
    )
    resolution = tuning.LONG_RESOLUTION if is_final else tuning.LENGTH_RESOLUTION
    for zoom in range(14):
        lengths = short[:, None] * (long / short)[:, None] ** LENGTHS
        lengths[:, -1] = long
        if not zoom:  # an arc so short that it is flat lets c jump
            lengths[:, 0] *= np.minimum(1, 2 / terms[:, PIECES])
        ends = np.where(lengths >= free[live, None], stop[live, None], start[live, None] + lengths)
        rows, fits = _arcs(corridor, beam[live], terms[live], ends, stops[-1])
        rows[:, PARENT] = live[rows[:, PARENT].astype(int)]
        found.append(rows)
        best = np.where(fits & (lengths >= short[:, None]), lengths, 0).max(axis=1)
        served[beam[live[best > 0], REQUEST].astype(int)] = True
        step = np.where(best >= long, 9, (long / short) ** (1 / len(LENGTHS)))
        again = (best < free[live]) & ((best == 0) | (step > resolution))
        if zoom:  # drop a spline that has found no arc, unless none for its request has
            again &= (best > 0) | ~served[beam[live, REQUEST].astype(int)]
        short, long = np.where(best, best, short / 32), np.where(best, best * step, short)
        live, short, long = live[again], short[again], np.minimum(long, free[live])[again]
        if not len(live):
            break
    return _best(unit, np.concatenate(found), asked)


def _arcs(
    corridor: Corridor, beam: Floats, terms: Floats, ends: Floats, end: float
) -> tuple[Floats, Flags]:
    """Rows for the arcs that fit from each spline to its `ends`; and which ends have one."""
    pieces, error, rational, _, relaxation = terms[:, :PRICE].T[:, :, None]
    start, c0 = beam[:, END, None], beam[:, C, None]
    centre, half_width = corridor.at(start + SHARES * (ends - start))
    half_width, s = half_width * error, SHARES[1:-1]
    depth = centre[0] + s * (centre[-1] - centre[0]) - centre[1:-1]
    depth *= (sign := np.where(depth.sum(axis=0) < 0, -1.0, 1.0))
    # The arc through two samples, a quarter of the way from each end, gives a guess at c1/c0.
    near, far = np.maximum(depth[[3, -4]], 0) + half_width[6] / 100
    skew = (near - s[3] * (near + far)) / np.maximum(far - s[3] * (near + far), near / 999)
    spread = np.exp(
        SKEWS[:, None, None] * np.minimum(5 * relaxation * half_width[6] / (near + far), 2)
    )
    largest = LARGEST_C * half_width[-1] * np.where((ends >= end) & (end < 1), 1 - TAIL_ERROR, 1)
    c1 = np.minimum(c0 * np.clip(skew, 0.02, 999) * spread, largest)
    c1 = np.where(rational, c1, np.where(c0 <= largest, c0, np.nan))
    s, depth = s[:, None], depth[:, None]  # axes: sample, skew, spline, length
    c = c0 + s * (c1 - c0)
    spare = tuning.SAMPLED_SHARE * relaxation * (half_width[1:-1, None] - c / 8)
    c /= s * (1 - s)
    least = np.maximum(((depth - spare) * c).max(axis=0), 0) / (c0 * c1)
    most = ((depth + spare) * c).min(axis=0) / (c0 * c1)
    reach = np.maximum(pieces - beam[:, U_LOW, None], beam[:, U_HIGH, None])
    fits = (least <= np.minimum(most, reach**2)) & (ends > start)
    _, parent, length = np.nonzero(fits)
    rows = beam[parent]
    rows[:, PARENT], rows[:, END], rows[:, C] = parent, ends[parent, length], c1[fits]
    rows[:, STEP_LOW], rows[:, STEP_HIGH] = np.sqrt(least[fits]), np.sqrt(most[fits])
    rows[:, SIGN] = sign[parent, length]
    rows[:, WIDTH] = np.maximum(rows[:, END] - start[parent, 0], rows[:, WIDTH] / 2)
    return rows, fits.any(axis=0)


def _best(unit: float, rows: Floats, asked: Floats) -> Floats:
    """For each request, the farthest row of each size of c; its u moved towards an end."""
    rows = rows[np.lexsort((-rows[:, C], -rows[:, END], rows[:, REQUEST]))]
    terms = asked[rows[:, REQUEST].astype(int)]
    size = np.log(rows[:, C] / (8 * unit * terms[:, ERROR])) / np.log(tuning.C_RATIO)
    rows = rows[np.sort(np.unique(rows[:, REQUEST] * 1e5 + np.floor(size), return_index=True)[1])]
    rows = rows[
        np.arange(len(rows)) - np.searchsorted(rows[:, REQUEST], rows[:, REQUEST])
        < tuning.BEAM_WIDTH
    ]
    pieces = asked[rows[:, REQUEST].astype(int), PIECES]
    low, high, least, most = rows[:, U_LOW : STEP_HIGH + 1].T.copy()
    rise = np.array([low + least, np.minimum(high + most, pieces)])
    fall = np.array([np.maximum(low - most, 0), high - least])
    gaps = [np.where(a <= b + 1e-9, np.minimum(a, pieces - b), np.inf) for a, b in (rise, fall)]
    rising = gaps[0] <= gaps[1]
    rows[:, U_LOW : U_HIGH + 1] = np.where(rising, rise, fall).T
    rows[:, STEP_LOW : STEP_HIGH + 1] = np.where(rising, [least, most], [-most, -least]).T
    return rows


def _unwind(corridor: Corridor, history: list[Floats], last: Floats, end: float) -> Spline:
    path, u = [last], [(last[U_LOW] + last[U_HIGH]) / 2]
    for beam in reversed(history):
        row, before = path[-1], beam[int(path[-1][PARENT])]
        low = max(before[U_LOW], u[-1] - row[STEP_HIGH])
        high = min(before[U_HIGH], u[-1] - row[STEP_LOW])
        u.append(u[-1] if low <= u[-1] <= high else (low + high) / 2)
        path.append(before)
    table = np.array(path[::-1])
    reached = np.interp(table[:, END], corridor.grid, corridor.lines_up_to) + table[:, END] * 1e-3
    lines, is_complete = np.diff(reached), bool(last[END] >= end)
    if is_complete:
        arcs = len(lines) - 1 + np.clip(lines[-1] / max(lines[-3:]), 0.1, 1)
    else:
        arcs = max(len(lines) * (corridor.lines + 1e-3) / reached[-1], len(lines) + 0.5)
    return Spline(table[:, END], table[:, C], np.array(u[::-1]), table[1:, SIGN], arcs, is_complete)
