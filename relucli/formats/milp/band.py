"""Outputs that may lie wherever the targets are proved to: a relaxation of the true problem."""

import numpy as np

from relucli.formats.milp.neurons import write_neuron
from relucli.formats.milp.program import SHARE, Inner, Writer
from relucli.kernel import Certificate

MARGIN = 1 + 2.0**-40  # covers the rounding of the few operations here


def target_range(band: Certificate, index: int, low: float, high: float) -> tuple[float, float]:
    """Where a target lies, if the network's output is from `low` to `high`."""
    error, (constant, share) = band.errors[index], _relative_bound(band, index)
    least, most = low - error.high, high - error.low
    if 0 < share < 1:  # t + share·|t| >= low − constant, and t − share·|t| <= high + constant
        least = max(least, min((low - constant) / (1 + sign * share) for sign in (1, -1)))
        most = min(most, max((high + constant) / (1 + sign * share) for sign in (1, -1)))
    return float(np.nextafter(least, -np.inf)), float(np.nextafter(most, np.inf))


def write_error(
    writer: Writer, band: Certificate, index: int, output: Inner, ends: tuple[float, float]
) -> int:
    """The column of network − target. `ends` is the `target_range`."""
    error, (constant, share) = band.errors[index], _relative_bound(band, index)
    name, harmless = f"error_{output.name}", SHARE / output.gain
    column = writer.column(name, error.low, error.high, harmless)
    if not share:
        return column
    # |error| <= constant + share·|t|, where t = origin + output − error, and |t| = 2·ReLU(t) − t.
    reads, signs = np.array([output.column, column]), np.array([1.0, -1.0])
    sign, kinks = 1 if ends[0] >= 0 else -1, []
    if ends[0] < 0 < ends[1]:
        known = output.origin, *ends, 2 * share * output.gain, SHARE
        kinks = [write_neuron(writer, f"_{output.name}", reads, signs, *known)]
    for label, side in (("above", 1), ("below", -1)):
        columns = [column, output.column, *kinks]
        weights = [side + sign * share, -sign * share, *[-2 * share] * len(kinks)]
        bound = constant + sign * share * output.origin
        writer.row(f"{name}_{label}", columns, weights, "<=", bound, harmless)
    return column


def _relative_bound(band: Certificate, index: int) -> tuple[float, float]:
    """(c, s) with |error| <= c + s·|target|, or s = 0 if no such bound was proved."""
    ratio = band.errors[index].ratio
    if ratio is None or not ratio <= 1:
        return 0.0, 0.0
    eps, rel = float(band.claim.outputs[index].eps), float(band.claim.rel_eps)
    return ratio * eps * MARGIN, ratio * rel * MARGIN
