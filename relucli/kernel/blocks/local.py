"""The pass through the layers again, with each error charged where it occurs.

`Walk` adds a block's worst error to the noise of its value. Here `values` holds the computed value,
and `cells` its distance from the true one, cell by cell. An argument's error is then a function of
the argument (`envelopes`), and a block is charged for it at the slope that it has there.
"""

from dataclasses import replace

import numpy as np

from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.network import Network
from relucli.kernel.blocks.affine import Affine, WrongHints
from relucli.kernel.blocks.envelopes import Cells, envelope_of
from relucli.kernel.blocks.slices import Entry, Slice
from relucli.kernel.blocks.steps import BoundedSteps
from relucli.kernel.blocks.walk import Walk
from relucli.kernel.blocks.wires import Form, combination
from relucli.kernel.rounding import LARGEST_MAGNITUDE, up
from relucli.kernel.verdict import ErrorBound, least_allowed

MOST_BLOCKS, MOST_TERMS = 512, 4096  # of all arguments and outputs together
RATIOS = np.linspace(0, 2, 257)  # to the relative tolerance, of the slopes that are tried for it


def is_small(program: BoundedSteps, hints: Hints) -> bool:
    lines = [*program.arguments, *map(program.affine, hints.outputs)]
    return len(program.steps) <= MOST_BLOCKS and sum(len(a.weights) for a in lines) <= MOST_TERMS


class LocalWalk(Walk):
    def __init__(self, network: Network, hints: Hints, program: BoundedSteps, detail: int) -> None:
        super().__init__(network, hints, program, detail)
        self.cells = [Cells.exact(*ends) for ends in program.ranges]
        self.roundings = [0.0] * len(self.cells)  # about how much of each error is rounding
        self.residuals: list[ErrorBound] = []  # output − its expression of the computed values

    def _argument(self, k: int) -> Form:
        return super()._true_value(self.program.arguments[k])

    def _true_value(self, line: Affine) -> Form:
        form = super()._true_value(line)
        return replace(form, noise=up(form.noise + envelope_of(line, self.cells).largest))

    def _prove_slice(self, k: int, entry: Entry) -> Slice:
        """The entry's error is that of t from the argument as the computed values give it."""
        block, line = self.hints.blocks[k], self.program.arguments[k]
        if not (block.neurons or block.slope):  # a constant, which may start before its argument
            line = Affine({}, 0.0, 0.0)
        envelope = envelope_of(line, self.cells).plus(entry.error)
        if not envelope.largest <= LARGEST_MAGNITUDE:
            raise WrongHints("a block's argument overflows")
        rounding = entry.rounding + self._rounding(line)
        entry = replace(entry, error=envelope.largest, rounding=rounding, envelope=envelope)
        return super()._prove_slice(k, entry)

    def _record(self, symbol: int, scale: float, total: Form, found: Slice) -> None:
        assert found.cells is not None
        self.values[symbol] = combination([(scale, total)], found.offset)
        self.cells[symbol], self.roundings[symbol] = found.cells, found.error.rounding

    def _rounding(self, line: Affine) -> float:
        return sum(abs(weight) * self.roundings[j] for j, weight in line.weights.items())

    def _error(self, computed: Form, line: Affine) -> ErrorBound:
        self.residuals.append(self._distance(computed, super()._true_value(line)))
        error = super()._error(computed, line)
        return replace(error, rounding=error.rounding + self._rounding(line))

    @np.errstate(all="ignore")
    def relative(self, error: ErrorBound, index: int, claim: Claim, floor: float) -> ErrorBound:
        """An output's error from `run`, with its ratio to the tolerance; floor <= |target|."""
        output, residual = self.hints.outputs[index], self.residuals[index]
        eps, rel = float(claim.outputs[index].eps), float(claim.rel_eps)
        slopes = np.r_[-RATIOS, RATIOS] * rel
        envelope = envelope_of(self.program.affine(output), self.cells, slopes).plus(residual.size)
        # A line over eps + rel·|f| is largest at an end of an interval on which f keeps its sign.
        [(low, high)] = self.program.ranges_of([output])
        sides = [(max(low, floor), high), (low, min(high, -floor))]
        ends = np.array([end for side in sides if side[0] <= side[1] for end in side])
        allowed = least_allowed(eps, rel, np.abs(ends))
        if not (len(ends) and allowed.min() > 1 / LARGEST_MAGNITUDE):
            return error
        ratio = float(np.fmin.reduce(up(envelope.at(ends) / allowed).max(1)))
        # Rounding in the last sums is the same everywhere, so it counts at the least tolerance.
        rounding = residual.rounding * (error.size / ratio / allowed.min() - 1)
        return replace(error, ratio=ratio, rounding=error.rounding + max(rounding, 0))
