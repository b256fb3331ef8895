"""The circuit of a conic spline: a layer of hinges, a homogeneous squarer, and at most one gate."""

import math
from collections.abc import Sequence

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.curve.arcs import Spline
from relucli.compiler.curve.corridor import Corridor
from relucli.compiler.derivation.roles import Role, gate_role, number_of
from relucli.compiler.layout.circuit import Builder, Circuit, Hinges, tidy_sum
from relucli.compiler.layout.folds import squarer


def arc_signs(spline: Spline) -> Floats:
    """Each arc's curvature; a straight arc takes that of a neighbour."""
    curved = np.flatnonzero(np.diff(spline.u))
    if not len(curved):
        return np.ones(len(spline.signs))
    nearest = np.searchsorted(curved, np.arange(len(spline.signs))).clip(max=len(curved) - 1)
    return spline.signs[curved[nearest]]


def conic(
    corridor: Corridor, spline: Spline, radices: Sequence[int], twin: bool = False
) -> Circuit:
    """chord + sign·ψ, where ψ is z²/c less its polyline on the knots; straight past the last knot.

    One gate gives ψ its sign. With `twin`, each sign has its own squarer instead.

    >>> from relucli.compiler.curve.arcs import SplineRequest, fit_splines
    >>> from relucli.compiler.curve.goal import Goal
    >>> corridor = Goal(np.exp, -4, 0, eps=1e-5).corridor
    >>> request = SplineRequest(pieces=64, error=0.95, rational=True, most=20)
    >>> (spline,) = fit_splines(corridor, [request])
    >>> circuit = conic(corridor, spline, [4, 4, 4])
    >>> t, y = circuit.trace()[:, [1, -1]].T
    >>> circuit.relus, len(t) > 200, corridor.error(t, y) < 1
    (15, True, True)
    """
    signs, c = arc_signs(spline), spline.c / spline.c.max()
    walks = {sign: _walk(spline.u, signs == sign) for sign in np.unique(signs)} if twin else {}
    rows, scales = [spline.knots, c, corridor(spline.knots)], []
    for sign, u in (walks or {signs[0]: spline.u}).items():
        # Stretching u over the whole squarer keeps the arcs, and shrinks the squarer's error.
        span = np.ptp(u)
        u = (u - u.min()) / (span or 1)
        rows += [u * c, (u * u - u + 1 / (8 * math.prod(radices) ** 2)) * c]
        scales.append(sign * spline.c.max() * span**2)
    table = _with_side(np.array(rows), np.ones(1) if twin else signs * signs[0])
    table, base = _with_tail(table, corridor)
    builder = Builder(table.shape[1] + 2 * sum(radices))
    role = Role("hinges", "polylines that pick the arc", number_of(len(signs), "arc"))
    hinges = Hinges(builder, builder.t, table[0], base, builder.one, role)
    unit, chord, *forms, side = hinges.polyline(table[1:])
    terms = [chord]
    twins = Role("sum", "u^2 - v^2", "convex and concave arcs") if len(scales) > 1 else None
    for scale, z, level in zip(scales, forms[::2], forms[1::2], strict=True):
        psi = tidy_sum(squarer(builder, z, unit, radices, twins), -level)
        if side.any():  # [side > 0]·ψ = ReLU(ψ + side) − ReLU(side)
            gate = builder.relu(tidy_sum(psi, side), gate_role())
            plus = hinges.polyline(table[-1].clip(min=0))
            psi = tidy_sum(2 * gate, -2 * plus, -psi)
        terms.append(scale * psi)
    return builder.finish(tidy_sum(*terms))


def _walk(u: Floats, moves: Flags) -> Floats:
    """Stands still where it does not move. Each run of moves goes the way of least range."""
    walk, turns = u[:1], 1 + np.flatnonzero(np.diff(moves))
    for run in np.split(np.diff(u) * moves, turns):
        walk = min(
            (np.append(walk, walk[-1] + np.cumsum(way * run)) for way in (1, -1)), key=np.ptp
        )
    return walk


def _with_tail(rows: Floats, corridor: Corridor) -> tuple[Floats, int]:
    """Rows that reach t = 1, and the cell for the hinges to face away from: a tail if any."""
    cells = rows.shape[1] - 1
    if rows[0, -1] == 1:
        return rows, _calmest_cell(rows)
    rows = np.column_stack([rows, [1, *rows[1:, -1]]])
    (last,), (half_width,) = corridor.at(np.ones(1))
    if abs(last - rows[2, -1]) > half_width:
        rows[2, -1] = last
    return rows, cells


def _calmest_cell(rows: Floats) -> int:
    """Facing away from it keeps the steep hinges small, and so their rounding."""
    knots, slopes = rows[0, 1:-1], np.diff(rows[[1, 3, 4]]) / np.diff(rows[0])
    bends = np.abs(np.diff(slopes)).sum(axis=0)
    left = np.append(0, np.cumsum(bends * knots))
    right = np.append(np.cumsum((bends * (1.5 - knots))[::-1])[::-1], 0)
    terms = 1 + np.arange(len(left)) / 8
    return int(
        np.argmin(np.maximum(left * terms, right * terms[::-1]) + np.abs(slopes).sum(axis=0))
    )


def _with_side(rows: Floats, signs: Floats) -> Floats:
    """One more row: a polyline that has each arc's sign, and is larger than |ψ| on it."""
    turns = 1 + np.flatnonzero(np.diff(signs))
    if not len(turns):
        return np.vstack([rows, np.zeros(rows.shape[1])])
    knots, c, _, z, _ = rows
    lone = turns[:-1][np.diff(turns) == 1]  # an arc between two turns needs a knot in its middle
    rows = np.insert(rows, lone + 1, (rows[:, lone] + rows[:, lone + 1]) / 2, axis=1)
    zeros = knots[turns]
    inner = np.searchsorted(rows[0], zeros)
    peaks = np.concatenate([[0], rows[0, (inner[1:] + inner[:-1]) // 2], [knots[-1]]])
    heights = np.abs(peaks - np.append(zeros[0], zeros)) * signs[np.append(0, turns)]
    order = np.argsort(corners := np.concatenate([peaks, zeros]))
    corners, heights = corners[order], np.concatenate([heights, 0 * zeros])[order]
    s = np.linspace(0.001, 0.999, 9)[:, None]
    psi = np.diff(z / c) ** 2 * c[:-1] * c[1:] * s * (1 - s) / (c[:-1] + s * np.diff(c))
    side = np.interp(knots[:-1] + s * np.diff(knots), corners, heights)
    steep = 1.5 * np.max(psi / np.abs(side))
    return np.vstack([rows, steep * np.interp(rows[0], corners, heights)])
