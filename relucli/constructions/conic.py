"""The circuit of a conic spline: a layer of hinges, a homogeneous squarer, and at most one gate."""

import math
from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.constructions.arcs import Spline
from relucli.constructions.curve import Curve
from relucli.network.circuit import Builder, Circuit, Hinges, tidy_sum


def squarer(builder: Builder, z: Floats, c: Floats, radices: Sequence[int]) -> Floats:
    """The form of c·(u² − u) at u = z/c in [0, 1], interpolated on r1···rm equal cells.

    u² − u is its polyline on r cells, plus 1/r² of the same bubble in the zigzag of u (Yarotsky
    2017 has r = 2). A ReLU is homogeneous, so the biases may be multiples of any form c > 0.
    """
    total, weight = 0 * z, 1.0
    for radix in radices:
        knots = np.linspace(0, 1, radix + 1)
        hinges = Hinges(builder, z, knots, (radix - 1) // 2, c)
        bubble, z = hinges.polyline(np.array([knots * (knots - 1), np.arange(radix + 1) % 2]))
        total, weight = tidy_sum(total, weight * bubble), weight / radix**2
    return total


def arc_signs(spline: Spline) -> Floats:
    """Each arc's curvature; a straight arc takes that of a neighbour."""
    curved = np.flatnonzero(np.diff(spline.u))
    if not len(curved):
        return np.ones(len(spline.signs))
    nearest = np.searchsorted(curved, np.arange(len(spline.signs))).clip(max=len(curved) - 1)
    return spline.signs[curved[nearest]]


def conic(curve: Curve, spline: Spline, radices: Sequence[int]) -> Circuit:
    """chord + sign·ψ, where ψ is z²/c less its polyline on the knots. Constant past the last knot."""
    pieces, signs = math.prod(radices), arc_signs(spline)
    # Stretching u over the whole squarer keeps the arcs, and shrinks the squarer's error.
    span = np.ptp(spline.u) or pieces
    scale = spline.c.max() * span**2
    knots, c, u = spline.knots, spline.c / spline.c.max(), (spline.u - spline.u.min()) / span
    rows = np.array([knots, u * c, c, curve(knots), (u * u - u + 1 / (8 * pieces**2)) * c])
    rows = _with_side(rows, signs)
    widths = np.diff(rows[0])
    base = int(np.searchsorted(np.cumsum(widths) + np.arange(len(widths)), len(widths) / 2))
    if knots[-1] < 1:
        rows, base = np.column_stack([rows, [1, *rows[1:, -1]]]), len(widths)
    builder = Builder(rows.shape[1] + sum(radices))
    hinges = Hinges(builder, builder.t, rows[0], base, builder.one)
    z, c, chord, level, side = hinges.polyline(rows[1:])
    psi = tidy_sum(squarer(builder, z, c, radices), -level)
    if not side.any():
        return builder.finish(tidy_sum(chord, signs[0] * scale * psi))
    plus = hinges.polyline(np.maximum(rows[-1], 0))
    gate = builder.relu(tidy_sum(psi, side))  # [side > 0]·ψ = ReLU(ψ + side) − ReLU(side)
    return builder.finish(tidy_sum(chord, 2 * scale * gate, -2 * scale * plus, -scale * psi))


def _with_side(rows: Floats, signs: Floats) -> Floats:
    """One more row: a polyline that has each arc's sign, and is larger than |ψ| on it."""
    turns = 1 + np.flatnonzero(np.diff(signs))
    if not len(turns):
        return np.vstack([rows, np.zeros(rows.shape[1])])
    knots, z, c = rows[:3]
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
