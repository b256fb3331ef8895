"""The one encoding of a network, for the LP file and for `embed`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.decimals import rounded_up
from relucli.errors import Unmet
from relucli.formats.milp.band import target_range, write_error
from relucli.formats.milp.hull import hull_faces
from relucli.formats.milp.neurons import write_neurons
from relucli.formats.milp.pieces import better_by_pieces, write_pieces
from relucli.formats.milp.program import (
    ORDINARY,
    SHARE,
    TOLERANCE,
    Inner,
    Milp,
    ObjectiveScale,
    Writer,
    recentre,
    unit_for,
)
from relucli.formats.milp.sensitivity import sensitivity
from relucli.formats.milp.term import Allowance, MilpTerm

SIZES = (1e-17, 1e17)  # of an input or output; beyond, no row can join it to a scaled column
WIDEST_WITH_HULL = 2.0**20  # a wider column makes slopes so small that HiGHS cuts off optima
PLAIN_GAINS = (2.0**-20, 2.0**19)  # a solver resolves an objective whose tolerance is 1e6 to 2e-6


def encode(term: MilpTerm, option: str) -> Milp:
    """Raises Unmet if no solver can resolve what is allowed, with a value of `option` that can."""
    if (writer := _write(term)).is_steady:
        return writer.milp
    sizes = np.abs(np.c_[term.box.nearest, [term.ranges.low[-1], term.ranges.high[-1]]]).max(axis=0)
    for name, size in zip([*term.box.names, *term.outputs], sizes, strict=True):
        if size and not SIZES[0] <= size <= SIZES[1]:
            raise Unmet(
                f"{name} is of size {size:.1g}, and solvers take about {SIZES[0]:g} to "
                f"{SIZES[1]:g}; measure it in another unit, or narrow the inputs' bounds"
            )
    eps = max(term.allowed.eps.min(), sizes[term.network.inputs :].min() * 2.0**-50, 1e-100)
    while (eps := rounded_up(eps * 3, 1)) < 1e100:
        if _write(replace(term, allowed=Allowance(np.full(len(term.outputs), eps)))).is_steady:
            raise Unmet(
                "the network is too steep, or its values too far apart, for a solver in float64 "
                "to follow it within the tolerance; narrow the inputs' bounds, or accept outputs "
                f"that far from the network's with {option}{eps:g}",
                eps=eps,
            )
    raise Unmet("the neurons' bounds are too large for a solver; narrow the inputs' bounds")


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _write(term: MilpTerm) -> Writer:
    count, band = term.network.inputs, term.band
    gains = sensitivity(term.network, term.box.nearest, term.allowed)
    names = [*_names("in", term.box.names), *_names("out", term.outputs)]
    ranges = np.r_[term.box.nearest.T, np.c_[term.ranges.low[-1], term.ranges.high[-1]]].tolist()
    outer = ranges[:count] + [
        target_range(band, j, *ends) if band else ends for j, ends in enumerate(ranges[count:])
    ]
    end_gains = np.r_[gains.inputs, gains.outputs]
    writer = Writer(count, len(term.outputs), _objective(ranges[count], gains.outputs[0]))
    for name, (lo, hi), gain in zip(names, outer, end_gains, strict=True):
        # Presolve takes a very narrow range for a point. The inner column holds the bounds anyway.
        writer.outer(name, lo, hi, hi - lo >= TOLERANCE or (hi - lo) * gain <= SHARE)

    ends = []
    for index, (name, (lo, hi), gain) in enumerate(zip(names, ranges, end_gains, strict=True)):
        origin, harmless = _origin(lo, hi), SHARE / gain
        size = harmless if index >= count else min(harmless, TOLERANCE)  # an input may be unused
        column = writer.column(f"scaled_{name}", lo - origin, hi - origin, harmless, size)
        ends.append(Inner(name, column, origin, gain))
        link = [column, index], [-1, 1]
        if band and index >= count:
            error = write_error(writer, band, index - count, ends[-1], outer[index])
            link = [column, index, error], [-1, 1, 1]
        writer.row(f"scale_{name}", *link, "=", origin, harmless)

    if (points := better_by_pieces(term, gains)) is not None:
        write_pieces(writer, points, ends)
        return writer
    write_neurons(writer, term, gains, ends[:count], ends[count:])
    scaled = (writer.milp.columns[each.column] for each in ends)
    widest = max(column.high - column.low for column in scaled)
    if term.ranges.unstable > 1 and writer.is_steady and widest <= WIDEST_WITH_HULL:
        _write_hull(writer, *hull_faces(term.network, term.box), ends)
    return writer


def _write_hull(writer: Writer, weights: Floats, bounds: Floats, ends: Sequence[Inner]) -> None:
    columns, origins = [each.column for each in ends], [each.origin for each in ends]
    for index, bound in enumerate(recentre(-weights, bounds, origins)):
        writer.row(f"hull{index + 1}", columns, weights[index], "<=", bound, np.inf)


def _names(prefix: str, names: Sequence[str]) -> list[str]:
    """Users' names if they are plain words, else positions. The prefix rules out keywords."""
    plain = all(re.fullmatch(r"\w{1,30}", name, re.ASCII) for name in names)
    usable = plain and len(set(names)) == len(names)
    return [f"{prefix}_{name if usable else index}" for index, name in enumerate(names, 1)]


def _origin(lo: float, hi: float) -> float:
    """0, unless the range is so far from it that its nearer end must serve."""
    nearer = min(lo, hi, key=abs)
    return nearer if abs(nearer) > (hi - lo) * ORDINARY[1] else 0.0


def _objective(ends: Sequence[float], gain: float) -> ObjectiveScale:
    """The output itself, unless the solver's gaps would hide it, or its costs would be huge."""
    (lo, hi), is_plain = ends, PLAIN_GAINS[0] <= gain <= PLAIN_GAINS[1]
    origin = _origin(lo, hi) if (hi - lo) * gain > 1 else 0.0
    return ObjectiveScale(1.0 if is_plain else 1 / unit_for(hi - lo, SHARE / gain), origin)
