"""Polylines on n knots from about 2√((q + 1)·n) neurons in place of n, where q is their number.

The cells are split into groups of equal count. The first layer has a hinge between each two groups.
Each ReLU of the second reads its own zigzag of those, which passes through 0 at one knot of every
group. So on any one group these ReLUs give any polyline, and gates switch from group to group.
"""

import math

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.derivation.roles import Role, gate_role, number_of
from relucli.compiler.layout.circuit import NOISE, Builder, Circuit, Hinges, tidy_sum
from relucli.compiler.layout.layering import factor

GATE_MARGIN = 1.1  # on the least slope that keeps a gate shut


def best_groups(cells: int, polylines: int) -> int:
    """Each group takes a hinge and a gate for each polyline, and each cell of a group a hinge."""
    return min(
        range(2, math.isqrt(cells) + 3),
        key=lambda groups: (polylines + 1) * groups + math.ceil(cells / groups),
    )


def grouped_size(cells: int, polylines: int, measure: str) -> int:
    """The neurons, or the unstable ReLUs, that stand for a layer of hinges."""
    groups = best_groups(cells, polylines)
    unstable = (polylines + 1) * (groups - 1) + math.ceil(cells / groups) - 1
    return unstable if measure == "unstable" else unstable + polylines + 3


def grouped_polyline(knots: Floats, values: Floats) -> Circuit:
    """The circuit of one polyline.

    >>> knots = np.linspace(0, 1, 201)
    >>> grouped_polyline(knots, np.cos(300 * knots)).relus
    37
    """
    builder = Builder(grouped_size(len(knots) - 1, 1, "neurons"))
    return builder.finish(_polylines(builder, knots, values[None], "line")[0])


def with_grouped_hinges(circuit: Circuit) -> Circuit:
    """The same function. It is smaller if later nodes read few polylines of the first level."""
    first = circuit.levels[0]
    hinges, later = circuit.weights[first, :2], circuit.weights[first.stop :]
    mix, basis = factor(later[:, 1 : first.stop])
    knots = np.union1d([0, 1], (-hinges[:, 0] / hinges[:, 1]).clip(0, 1))
    knots = knots[np.diff(knots, append=2) > NOISE * knots]  # two hinges may share a knot
    values = basis @ np.vstack([knots, np.maximum(hinges[:, :1] + hinges[:, 1:] * knots, 0)])
    builder = Builder(grouped_size(len(knots) - 1, len(basis), "neurons") + len(later))
    forms = np.vstack([builder.one, _polylines(builder, knots, values, "arc")])
    reads = np.hstack([later[:, :1], mix, later[:, first.stop :]])
    for node, row in enumerate(reads[:-1], first.stop):
        forms = np.vstack([forms, builder.relu(row[: len(forms)] @ forms, circuit.roles[node])])
    return builder.finish(reads[-1, :-1] @ forms)


def _polylines(builder: Builder, knots: Floats, values: Floats, noun: str) -> Floats:
    """A form for each row of values at the knots."""
    groups, cells = best_groups(len(knots) - 1, len(values)), len(knots) - 1
    count = math.ceil(cells / groups)  # of cells in a group
    t = _with_more_knots(knots, groups * count - cells)
    y, borders = np.array([np.interp(t, knots, row) for row in values]), t[::count]
    role = Role("hinges", "zigzags of u", number_of(groups, "group"))
    coarse = Hinges(builder, builder.t, borders, 0, builder.one, role)
    zigzags = _zigzags(t, count)
    role = Role("hinges", "polylines on one group", number_of(count, noun))
    fine = [builder.relu(form, role) for form in coarse.polyline(zigzags)]
    basis = np.array([builder.one, builder.t, *fine])
    table = np.array([0 * t + 1, t, *(np.interp(t, borders, row).clip(0) for row in zigzags)])
    spans = [slice(start, start + count + 1) for start in range(0, len(t) - 1, count)]
    weights = np.zeros((groups, len(y), len(table)))
    for own, span in zip(weights, spans, strict=True):
        for _ in range(2):  # a short cell loses digits, which a second pass recovers
            own += _on_group(table[:, span], y[:, span] - own @ table[:, span])

    # The change D from one group's form to the next is 0 at their border k. So with K >= |D′|,
    # [t > k]·D = K·ReLU(D/K + t − k) − K·ReLU(t − k). One wire carries the sum of the last ReLUs.
    changes, past = np.diff(weights, axis=0), t - borders[1:-1, None]
    slopes = np.abs(changes @ table) / np.where(past == 0, np.inf, np.abs(past))[:, None]
    steep = GATE_MARGIN * slopes.max(axis=(0, 2))[:, None] + 1e-300
    ramps = builder.wire(coarse.polyline(past.clip(0).sum(axis=0)[::count]))
    forms = np.array([builder.wire(form) for form in weights[0] @ basis - steep * ramps])
    role = gate_role()
    for change, border in zip(changes, borders[1:-1], strict=True):
        sums = change @ basis / steep + builder.t - border * builder.one
        forms = tidy_sum(forms, steep * np.array([builder.relu(form, role) for form in sums]))
    return forms


def _on_group(table: Floats, y: Floats) -> Floats:
    """Weights that give y from the table's rows: 1, t, and hinges that each bend at one knot."""
    t, hinges = table[1], table[2:]
    own_bends, bends = (np.diff(np.diff(rows) / np.diff(t)) for rows in (hinges, y))
    knot = np.argmax(own_bends, axis=1) if len(hinges) else np.empty(0, int)
    amounts = bends[:, knot] / np.maximum(own_bends[np.arange(len(knot)), knot], 1e-100)
    first, last = (y - amounts @ hinges)[:, [0, -1]].T
    slope = (last - first) / (t[-1] - t[0])
    return np.column_stack([first - slope * t[0], slope, amounts])


def _with_more_knots(knots: Floats, count: int) -> Floats:
    for _ in range(count):
        cell = np.argmax(np.diff(knots))
        knots = np.insert(knots, cell + 1, knots[cell : cell + 2].mean())
    return knots


def _zigzags(knots: Floats, count: int) -> Floats:
    """Values at the borders of the groups: row j is 0 at the j-th knot of each group.

    Every other group counts its knots backwards, so that a zigzag's swings do not grow.
    """
    borders, inner = knots[::count, None], knots[:-1].reshape(-1, count)[:, 1:].copy()
    inner[1::2] = inner[1::2, ::-1]
    ratios = (inner - borders[1:]) / (inner - borders[:-1])
    # Half of them face each way, so that the group's middle has no hinge on.
    start = np.where(2 * np.arange(1, count) < count, 1.0, -1.0)
    zigzags = np.cumprod(np.vstack([start, ratios]), axis=0).T
    return zigzags / np.abs(zigzags).max(axis=1, keepdims=True, initial=0)
