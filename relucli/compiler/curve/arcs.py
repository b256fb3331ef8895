"""Fitting a conic spline: the fewest rational arcs that one squarer can serve.

An arc runs from (t0, c0, u0) to (t1, c1, u1). With s its share of the way and c(s) linear, it is

    chord − sign · (u1 − u0)² · c0·c1·s(1 − s) / c(s).

A squarer of n pieces serves it if 0 <= u <= n, and adds an error of c(s)/8. So c must be small for
the squarer, large to keep u in range, and change from knot to knot as the arcs lean. A beam search
settles that: after each arc, for each size of c, it keeps the spline that got farthest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.curve.corridor import TAIL_ERROR, Curve

SHARES = np.array([0, 0.01, 0.06, 0.14, 0.24, 0.36, 0.5, 0.64, 0.76, 0.86, 0.94, 0.99, 1])[
    :, None, None
]
LENGTHS = np.linspace(0, 1, 6)
SKEWS = np.linspace(-1, 1, 5)
LONG = 50  # arcs
BEAM = 8
BIN = np.log(1.35)  # sizes of c within this ratio compete


@dataclass(frozen=True)
class Request:
    pieces: int  # of the squarer
    slack: float  # the error allowed, in rooms
    leaning: bool  # if not, c is constant and the arcs are parabolas
    most: int  # arcs
    trust: float = (
        1.0  # arcs may miss by this many times what the squarer leaves, for a refit to mend
    )
    price: float = math.nan  # of the squarer, in arcs; a request that is far outbid is given up


@dataclass(frozen=True, eq=False)
class Spline:
    knots: Floats
    c: Floats
    u: Floats
    signs: Floats  # of each arc's curvature
    arcs: float  # with the last counted by how much of its reach it needed
    is_complete: bool  # if not, it stops short and `arcs` is an estimate


# The columns of a table of partial splines. Each may end at any u from U_LOW to U_HIGH, after an
# arc that moves u by anything from STEP_LOW to STEP_HIGH; the choice is made on the way back.
REQUEST, PARENT, END, C, U_LOW, U_HIGH, STEP_LOW, STEP_HIGH, SIGN, WIDTH = range(10)
PIECES, SLACK, LEANING, MOST, TRUST, PRICE = range(6)  # and those of a table of requests


def fit_splines(curve: Curve, requests: Sequence[Request], end: float = 1.0) -> list[Spline]:
    """A spline over [0, end] for each request."""
    asked = np.array([astuple(request) for request in requests], dtype=float)
    stops = np.append(curve.kinks[curve.kinks < end], end)
    unit = float(curve.corridor(np.zeros(1))[1][0])  # the room at the start
    beam: Floats = np.zeros((len(asked) * BEAM, 10))
    beam[:, REQUEST] = owner = np.arange(len(beam)) // BEAM
    fall = np.where(asked[owner, LEANING], 2.2, 1.25) ** (np.arange(len(beam)) % BEAM)
    beam[:, C] = 7.9 * asked[owner, SLACK] * unit / fall
    beam[:, U_HIGH] = asked[owner, PIECES]
    beam[:, WIDTH] = np.interp(
        np.minimum(asked[owner, PIECES], curve.lines / 6), curve.mass, curve.survey
    )
    history, splines, cheapest = [beam], {}, math.inf
    while len(history[-1]):
        # An arc that will be mended anyway may overreach, if it is the last.
        terms, is_last = asked.copy(), (asked[:, MOST] == len(history)) & (asked[:, TRUST] > 1)
        terms[is_last, PIECES] *= 1.25
        terms[is_last, TRUST] *= 5
        beam = _advance(curve, unit, stops, history[-1], terms)
        owner, arcs = beam[:, REQUEST].astype(int), len(history)
        for index, first in zip(*np.unique(owner, return_index=True), strict=True):
            most, price = asked[index, [MOST, PRICE]]
            if beam[first, END] >= end and arcs + price < cheapest:
                cheapest = arcs + price
            if beam[first, END] >= end or arcs >= most or arcs + price >= 1.1 * cheapest + 1:
                splines[index] = _unwind(curve, history, beam[first], end)
        history.append(beam[~np.isin(owner, list(splines))])
    stuck = Spline(np.empty(0), np.empty(0), np.empty(0), np.empty(0), 1e9, is_complete=False)
    return [splines.get(index, stuck) for index in range(len(asked))]


def _advance(curve: Curve, unit: float, stops: Floats, beam: Floats, asked: Floats) -> Floats:
    """The beam after one more arc."""
    terms = asked[beam[:, REQUEST].astype(int)]
    start = beam[:, END]
    stop = stops[np.searchsorted(stops, start, side="right")]
    free = stop - start
    short, long = np.minimum(beam[:, WIDTH], free) / 3, np.minimum(3 * beam[:, WIDTH], free)
    found, live, served = [], np.arange(len(beam)), np.zeros(len(asked), bool)
    # A long spline that is final, being neither a probe nor a start, is worth a closer look.
    is_final = np.isnan(asked[0, PRICE]) and asked[0, TRUST] == 1 and asked[0, MOST] > LONG
    resolution = 1.02 if is_final else 1.1
    for zoom in range(14):
        lengths = short[:, None] * (long / short)[:, None] ** LENGTHS
        lengths[:, -1] = long
        if not zoom:  # an arc so short that it is flat lets c jump
            lengths[:, 0] *= np.minimum(1, 2 / terms[:, PIECES])
        ends = np.where(lengths >= free[live, None], stop[live, None], start[live, None] + lengths)
        rows, fits = _arcs(curve, beam[live], terms[live], ends, stops[-1])
        rows[:, PARENT] = live[rows[:, PARENT].astype(int)]
        found.append(rows)
        best = np.where(fits & (lengths >= short[:, None]), lengths, 0).max(axis=1)
        served[beam[live[best > 0], REQUEST].astype(int)] = True
        step = np.where(best >= long, 9, (long / short) ** (1 / len(LENGTHS)))
        again = (best < free[live]) & ((best == 0) | (step > resolution))
        if zoom:  # a spline that has found nothing is left behind, unless all of its rivals are
            again &= (best > 0) | ~served[beam[live, REQUEST].astype(int)]
        short, long = np.where(best, best, short / 32), np.where(best, best * step, short)
        live, short, long = live[again], short[again], np.minimum(long, free[live])[again]
        if not len(live):
            break
    return _best(unit, np.concatenate(found), asked)


def _arcs(
    curve: Curve, beam: Floats, terms: Floats, ends: Floats, end: float
) -> tuple[Floats, Flags]:
    """Rows for the arcs that fit from each spline to its `ends`; and which ends have one."""
    pieces, slack, leaning, _, trust = terms[:, :PRICE].T[:, :, None]
    start, c0 = beam[:, END, None], beam[:, C, None]
    centre, room = curve.corridor(start + SHARES * (ends - start))
    room, s = room * slack, SHARES[1:-1]
    depth = centre[0] + s * (centre[-1] - centre[0]) - centre[1:-1]
    depth *= (sign := np.where(depth.sum(axis=0) < 0, -1.0, 1.0))
    near, far = np.maximum(depth[[3, -4]], 0) + room[6] / 100  # the arc through these gives c1/c0
    skew = (near - s[3] * (near + far)) / np.maximum(far - s[3] * (near + far), near / 999)
    spread = np.exp(SKEWS[:, None, None] * np.minimum(5 * trust * room[6] / (near + far), 2))
    largest = 7.92 * room[-1] * np.where((ends >= end) & (end < 1), 1 - TAIL_ERROR, 1)
    c1 = np.minimum(c0 * np.clip(skew, 0.02, 999) * spread, largest)
    c1 = np.where(leaning, c1, np.where(c0 <= largest, c0, np.nan))
    s, depth = s[:, None], depth[:, None]  # axes: sample, skew, spline, length
    c = c0 + s * (c1 - c0)
    spare = 0.96 * trust * (room[1:-1, None] - c / 8)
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
    size = np.log(rows[:, C] / (7.93 * unit * terms[:, SLACK])) / BIN
    size = np.where(terms[:, LEANING], size, 2 * size)
    rows = rows[np.sort(np.unique(rows[:, REQUEST] * 1e5 + np.floor(size), return_index=True)[1])]
    rows = rows[np.arange(len(rows)) - np.searchsorted(rows[:, REQUEST], rows[:, REQUEST]) < BEAM]
    pieces = asked[rows[:, REQUEST].astype(int), PIECES]
    low, high, least, most = rows[:, U_LOW : STEP_HIGH + 1].T.copy()
    rise = np.array([low + least, np.minimum(high + most, pieces)])
    fall = np.array([np.maximum(low - most, 0), high - least])
    gaps = [np.where(a <= b + 1e-9, np.minimum(a, pieces - b), np.inf) for a, b in (rise, fall)]
    rising = gaps[0] <= gaps[1]
    rows[:, U_LOW : U_HIGH + 1] = np.where(rising, rise, fall).T
    rows[:, STEP_LOW : STEP_HIGH + 1] = np.where(rising, [least, most], [-most, -least]).T
    return rows


def _unwind(curve: Curve, history: list[Floats], last: Floats, end: float) -> Spline:
    path, u = [last], [(last[U_LOW] + last[U_HIGH]) / 2]
    for beam in reversed(history):
        row, before = path[-1], beam[int(path[-1][PARENT])]
        low = max(before[U_LOW], u[-1] - row[STEP_HIGH])
        high = min(before[U_HIGH], u[-1] - row[STEP_LOW])
        u.append(u[-1] if low <= u[-1] <= high else (low + high) / 2)
        path.append(before)
    table = np.array(path[::-1])
    reached = np.interp(table[:, END], curve.survey, curve.mass) + table[:, END] * 1e-3
    masses, is_complete = np.diff(reached), bool(last[END] >= end)
    if is_complete:
        arcs = len(masses) - 1 + np.clip(masses[-1] / max(masses[-3:]), 0.1, 1)
    else:
        arcs = max(len(masses) * (curve.lines + 1e-3) / reached[-1], len(masses) + 0.5)
    return Spline(table[:, END], table[:, C], np.array(u[::-1]), table[1:, SIGN], arcs, is_complete)
