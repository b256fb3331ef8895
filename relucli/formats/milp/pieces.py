"""A network of one input on its break points, where it has hardly more of them than neurons.

Input and outputs are one mix of the break points, Σ share·point, in which only two neighbours may
have a share. The piece between them is named by its Gray code, so n pieces take log₂ n binaries
(Vielma and Nemhauser's logarithmic formulation).
"""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.formats.milp.program import LEAK, SHARE, TOLERANCE, Inner, Writer, parts_for
from relucli.formats.milp.sensitivity import Sensitivity
from relucli.formats.milp.term import MilpTerm
from relucli.guess.break_points import is_listable, is_wide_and_deep
from relucli.kernel import trace

LEAST_UNSTABLE = 8  # up to this many binaries, little is gained
# Beyond these, HiGHS is steadier neuron by neuron. See `Writer.row_unless` for what leaks.
MOST_LEAK = 64.0  # through the outputs, in tolerances
MOST_STEEPNESS = 32.0  # the largest slope over the mean one, if the input can leak a tolerance


def better_by_pieces(term: MilpTerm, gains: Sensitivity) -> Floats | None:
    """The points (input, outputs) of the network's polyline, if that is the better form."""
    network, unstable = term.network, term.ranges.unstable
    if network.inputs > 1 or unstable <= LEAST_UNSTABLE or is_wide_and_deep(network):
        return None
    lo, hi = term.box.nearest[:, 0]
    if lo == hi or not is_listable(network, lo, hi, unstable + LEAST_UNSTABLE):
        return None
    polyline = trace(network, lo, hi, "float64")
    points = np.c_[polyline.x, polyline.y]
    is_exact = np.all(polyline.stray * gains.outputs <= SHARE * 2.0**-10)
    rises = np.abs(np.diff(polyline.y, axis=0)).sum(axis=0) * gains.outputs
    leak = TOLERANCE * np.ptp(polyline.y, axis=0) @ gains.outputs
    steepest = (hi - lo) * gains.inputs[0]
    is_gentle = leak <= MOST_LEAK and steepest <= max(MOST_STEEPNESS * rises.max(), 1 / TOLERANCE)
    return points if is_exact and is_gentle else None


def write_pieces(writer: Writer, points: Floats, ends: Sequence[Inner]) -> None:
    """`ends` are the input and the outputs."""
    gain = np.ptp(points, axis=0) @ [each.gain for each in ends]
    harmless, parts = SHARE / gain, parts_for(TOLERANCE * gain / LEAK)
    shares = np.array([writer.column(f"share{i + 1}", 0, 1, harmless) for i in range(len(points))])
    writer.row("shares", shares, np.ones(len(shares)), "=", 1, harmless)
    for end, values in zip(ends, points.T, strict=True):
        sums = np.r_[end.column, shares], np.r_[1, end.origin - values]
        writer.row(f"{end.name}_mix", *sums, "=", 0, SHARE / end.gain)
    piece = np.arange(len(points) - 1)
    for place in range(int(piece[-1]).bit_length()):
        name, digits = f"digit{place + 1}", (piece ^ piece >> 1) >> place & 1
        before, after = np.r_[digits[0], digits], np.r_[digits, digits[-1]]  # at each break point
        column = writer.integer(name)
        for value in (0, 1):
            only = shares[(before == value) & (after == value)]
            sums = only, np.ones(len(only))
            writer.row_unless(f"{name}_{value}", *sums, 0, harmless, column, value, 1, parts)
