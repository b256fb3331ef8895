"""The polyline of fewest pieces inside a corridor, which is the best network of one hidden layer.

The algorithm is Imai and Iri's ("An optimal algorithm for approximating a piecewise linear
function", 1986), run on samples of the corridor that are narrowed by the sag between them.
"""

import math

import numpy as np

from relucli import progress
from relucli.arrays import Floats
from relucli.compiler.curve.corridor import Corridor
from relucli.compiler.layout.circuit import Builder, Circuit, Hinges

FEW_SAMPLES = 3000

Point = tuple[float, float]
Line = tuple[float, float, float]  # a point on it, and its slope


def fewest_lines(corridor: Corridor, share: float = 1.0) -> tuple[Floats, Floats]:
    """Knots from 0 to 1 and the values there, within `share` half-widths of the centre.

    A smooth f takes about ∫√|f″| / (4√ε) lines.

    >>> from relucli.compiler.curve.goal import Goal
    >>> knots, values = fewest_lines(Goal(np.square, -1, 1, eps=0.0051).corridor)
    >>> len(knots) - 1
    10
    """
    return _thread(*_walls(corridor.scale(share)))


def fewest_neurons(corridor: Corridor, share: float) -> tuple[Floats, Floats]:
    """The same, but with a flat end if that takes no more lines: its slope needs no neuron."""
    t, low, high = _walls(corridor.scale(share))
    options = [_thread(t, low, high)]
    corners = np.concatenate([[0], corridor.kinks, [1]])
    if len(corners) <= len(options[0][0]) and corridor.error(corners, corridor(corners)) <= 1e-3:
        options.insert(0, (corners, corridor(corners)))  # as short, and exact if f is a polyline
    knots = options[-1][0]
    if len(t) <= FEW_SAMPLES and _is_level(low[t <= knots[1] / 3], high[t <= knots[1] / 3]):
        options.append(_flat_start(t, low, high))
    near_end = 1 - t <= (1 - knots[-2]) / 3
    if len(t) <= FEW_SAMPLES and _is_level(low[near_end], high[near_end]):
        knots, values = _flat_start(1 - t[::-1], low[::-1], high[::-1])
        if corridor.error(1 - knots[::-1], values[::-1]) <= 1.001 * share:  # 1 − t is coarse near 0
            options.append((1 - knots[::-1], values[::-1]))

    def neurons(option: tuple[Floats, Floats]) -> int:
        hinges = len(option[0]) - 2
        return hinges and hinges + bool(np.diff(option[1]).all())

    return min(options, key=neurons)


def _walls(corridor: Corridor) -> tuple[Floats, Floats, Floats]:
    """Samples, and the corridor's floor and roof there. Their chords lie inside the corridor."""
    t = corridor.mesh(sag=float(np.clip(corridor.lines / 1e6, 1 / 400, 1 / 16)))
    centre, half_width = corridor.at(t)
    bulges = corridor.bulges(t[:-1], t[1:]) * 1.05
    up, down = (np.pad(np.clip(b.max(axis=0), 0, 0.9), 1) for b in (bulges, -bulges))
    low = centre - half_width * (1 - np.maximum(up[:-1], up[1:]))
    return t, low, centre + half_width * (1 - np.maximum(down[:-1], down[1:]))


def _is_level(low: Floats, high: Floats) -> bool:
    return bool(low.max() <= high.min())


def _flat_start(t: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A first line that is pinned far to the left is as good as flat."""
    t, first = np.unique(t, return_index=True)
    pin = (low[0] + high[0]) / 2
    knots, values = _thread(
        np.append(-1e5, t), np.append(pin, low[first]), np.append(pin, high[first])
    )
    return np.append(0, knots[1:].clip(1e-300)), np.append(values[1], values[1:])


def polyline_circuit(knots: Floats, values: Floats) -> Circuit:
    builder = Builder(len(knots))
    flattest = int(np.argmin(np.abs(np.diff(values) / np.diff(knots))))
    return builder.finish(Hinges(builder, builder.t, knots, flattest, builder.one).polyline(values))


class _Wall:
    """The floor that the present line has passed, as its convex hull. A roof is held negated.

    `steepest` is the steepest line that stays above this wall and below the other one. It rests on
    hull[pivot], and touches the other wall at `touch`.
    """

    __slots__ = ("hull", "pivot", "slope", "touch")

    def __init__(self, point: Point) -> None:
        self.hull, self.pivot, self.slope, self.touch = [point], 0, math.inf, point[0]

    @property
    def steepest(self) -> Line:
        return (*self.hull[self.pivot], self.slope)

    def lower(self, x: float, y: float) -> None:
        """Tilts the steepest line down until it passes through (x, y)."""
        hull, pivot = self.hull, self.pivot
        slope = (y - hull[pivot][1]) / (x - hull[pivot][0])
        while pivot + 1 < len(hull):
            further = (y - hull[pivot + 1][1]) / (x - hull[pivot + 1][0])
            if further > slope:
                break
            pivot, slope = pivot + 1, further
        self.pivot, self.slope, self.touch = pivot, slope, x

    def extend(self, x: float, y: float) -> None:
        hull, keep = self.hull, self.pivot + 1
        while len(hull) > keep:
            (x0, y0), (x1, y1) = hull[-2], hull[-1]
            if (y1 - y0) * (x - x1) > (y - y1) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))


def _thread(samples: Floats, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """Each line runs until it hits a wall; the next starts from anywhere on its last stretch."""
    t, low, high = samples.tolist(), lows.tolist(), highs.tolist()
    floor, roof = _Wall((t[0], low[0])), _Wall((t[0], -high[0]))
    lines: list[Line] = []
    stretches: list[Point] = []
    for i in range(1, len(t)):
        if not i & 0x3FFFF:
            progress.announce(f"fitting lines, {100 * i // len(t)}%")
        x, bottom, top = t[i], low[i], high[i]
        (x0, y0), (x1, y1) = floor.hull[floor.pivot], roof.hull[roof.pivot]
        highest, lowest = y0 + floor.slope * (x - x0), -y1 - roof.slope * (x - x1)
        if bottom > highest:
            lines.append(floor.steepest)
            stretches.append(_turn(floor, roof, (t[i - 1], low[i - 1]), (x, bottom)))
            highest = math.inf
        elif top < lowest:
            lines.append((x1, -y1, -roof.slope))
            stretches.append(_turn(roof, floor, (t[i - 1], -high[i - 1]), (x, -top)))
            lowest = -math.inf
        if top < highest:
            floor.lower(x, top)
        if bottom > lowest:
            roof.lower(x, -bottom)
        floor.extend(x, bottom)
        roof.extend(x, -top)
    (x0, y0, most), (x1, y1, least) = floor.steepest, roof.steepest
    lines.append((x0, (y0 - y1 - least * (x0 - x1)) / 2, (most - least) / 2))
    return _corners(np.array(lines), np.array(stretches).reshape(-1, 2), t[0])


def _turn(hit: _Wall, other: _Wall, before: Point, after: Point) -> Point:
    """Starts a new line where the steepest one hits its own wall; returns its last stretch."""
    x0, y0, slope = hit.steepest
    clear, short = (y0 + slope * (x - x0) - y for x, y in (before, after))
    share = clear / (clear - short) if clear > 0 else 0.0
    end = min(before[0] + share * (after[0] - before[0]), math.nextafter(after[0], -math.inf))
    start = hit.touch
    while other.pivot + 1 < len(other.hull) and other.hull[other.pivot + 1][0] <= start:
        other.pivot += 1
    other.hull, other.pivot, other.slope = other.hull[other.pivot :], 0, -slope
    hit.hull, hit.pivot, hit.slope = [(end, y0 + slope * (end - x0))], 0, math.inf
    return start, end


def _corners(lines: Floats, stretches: Floats, start: float) -> tuple[Floats, Floats]:
    """Where each line meets the next."""
    x, y, slope = lines.T
    with np.errstate(divide="ignore", invalid="ignore"):
        meet = x[1:] + (y[1:] - y[:-1] - slope[:-1] * np.diff(x)) / -np.diff(slope)
    knots = np.concatenate([[start], np.clip(np.nan_to_num(meet), *stretches.T), [1]])
    line = np.maximum(np.arange(len(knots)) - 1, 0)
    knots, first = np.unique(knots, return_index=True)
    return knots, y[line[first]] + slope[line[first]] * (knots - x[line[first]])
