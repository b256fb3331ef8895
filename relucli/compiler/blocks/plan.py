"""A program made ready for the budget: the range, the library and the hardness of each block."""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.budget import ErrorGraph, shares, smooth_size
from relucli.compiler.blocks.library import BlockFit, BlockSource, Libraries
from relucli.compiler.blocks.program import Program
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import Expr
from relucli.errors import BadInput
from relucli.kernel import UNIT_ROUNDOFF, bound_steps, least_sizes
from relucli.options import Options
from relucli.progress import announce

MOST_BLOCKS = 10_000
LONG_SUM = 12  # terms, from which their rounding outweighs a block's own
PROOF_SHARE = 0.003  # of the tolerance, for the slack of the enclosures


def allowance(claim: Claim, program: Program) -> Floats:
    """The centred error of each output. A relative tolerance counts with a lower bound of |f|."""
    tolerances = np.array([float(output.eps) for output in claim.outputs])
    if claim.rel_eps:
        least = least_sizes(program.steps, program.outputs, claim)
        tolerances += float(claim.rel_eps) * np.array(least)
    return tolerances * claim.reach * (1 - PROOF_SHARE)


class Plan:
    """Arrays have an entry for each block, or for each output.

    A block's `hardness` is its number of linear pieces at a tolerance of 1, and its `gain` is its
    largest slope. `height` and `stretch` convert errors and slopes from its library's units.
    """

    def __init__(
        self, program: Program, claim: Claim, options: Options, libraries: Libraries
    ) -> None:
        if len(program.steps) > MOST_BLOCKS:
            raise BadInput(
                f"the target has {len(program.steps):,} nonlinear terms, and the limit is "
                f"{MOST_BLOCKS:,}; build it in parts and join them with `relucli sum` or `compose`"
            )
        domain = claim.domain
        self.program, self.domain, self.options = program, domain, options
        self.allowed = allowance(claim, program)
        self.proved = bound_steps(program.steps, domain)
        steps = program.steps
        self.sources: list[BlockSource] = []
        for step, span in zip(steps, self.proved.spans, strict=True):
            is_noisy = options.minimize == "neurons" and len(step.argument.variables) >= LONG_SUM
            announce(f"surveying block {len(self.sources) + 1} of {len(steps)}")
            self.sources.append(
                libraries.source_for(step.function, span, self.allowed.min() / len(steps), is_noisy)
            )
        self.error_graph = ErrorGraph.of(
            [self._reads(step.argument) for step in steps], list(map(self._reads, program.outputs))
        )
        self.height = np.array([abs(each.height) for each in self.sources])
        self.stretch = self.height * [abs(each.slope) for each in self.sources]
        self.hardness = np.sqrt(self.height) * [each.library.hardness for each in self.sources]
        self.gain = self.stretch * [each.library.slope for each in self.sources]
        self._corners = sum(each.library.corners for each in self.sources)
        self.stages = [blocks for blocks, _, _ in self.error_graph.stages]
        self.stage = np.zeros(len(steps), int)
        for number, blocks in enumerate(self.stages):
            self.stage[blocks] = number
        flat = options.max_depth is not None and options.max_depth <= len(self.stages)
        self.deep = not (flat or options.method == "shallow" or options.minimize == "depth")
        for _ in range(3):
            tolerances = self.shares(self.allowed, self.gain) / self.height
            for k in np.flatnonzero(self.stage * self.hardness):
                self.gain[k] = self.stretch[k] * self.sources[k].library.slope_within(tolerances[k])

    def _reads(self, expr: Expr) -> dict[int, float]:
        inputs, weights = self.proved.inputs, self.proved.affine(expr).weights
        return {index - inputs: weight for index, weight in weights.items() if index >= inputs}

    def shares(self, allowed: Floats, gain: Floats) -> Floats:
        if not self.sources:
            return np.empty(0)
        return shares(self.error_graph.sensitivities(gain), allowed, self.hardness, self.deep)

    def pieces(self, allowed: Floats) -> Floats:
        """About how many linear pieces each block will have."""
        return self.hardness / np.sqrt(self.shares(allowed, self.gain))

    def estimate(self, allowed: Floats) -> float:
        """About how many neurons the network will have."""
        own = smooth_size(self.pieces(allowed), self.deep)
        return float(own.sum() + self._corners + len(own) + 2 * len(self.stages))

    def shallow_neurons(self) -> int | None:
        """About how many neurons one hidden layer takes, if one is enough."""
        if len(self.stages) != 1:
            return None
        tolerance = shares(self.error_graph.outputs, self.allowed, self.hardness, deep=False)
        return int(np.ceil(self.hardness / np.sqrt(tolerance)).sum()) + self._corners

    def least_rounding(self, dtype: str) -> Floats:
        """For each output, what rounding each argument and value once would cost."""
        unit_rounding = self.height * [each.library.unit_rounding for each in self.sources]
        return UNIT_ROUNDOFF[dtype] * self.error_graph.sensitivities(self.gain) @ unit_rounding

    def usual_rounding(self, dtype: str) -> Floats:
        """About what the proof will count. Most of it arises in sums over a stage's blocks."""
        widest = max(map(len, self.stages), default=0)
        return (12 + 10 * min(widest, 40)) * self.least_rounding(dtype)

    def suits_float32(self) -> bool:
        """Whether the rounding of float32 makes the network only a little larger."""
        left = self.allowed - self.usual_rounding("float32")
        leaves_half = np.all(left > self.allowed / 2)  # past that, finer blocks round ever worse
        return bool(leaves_half and self.estimate(left) <= 1.2 * self.estimate(self.allowed))

    def argument_errors(self, own: Floats, gain: Floats) -> Floats:
        """The error of each block's argument, in the units of its library."""
        return self.error_graph.errors(own, gain)[0] * self.stretch / self.height

    def errors_and_gains(self, fits: Sequence[BlockFit], dtype: str) -> tuple[Floats, Floats]:
        """Each block's own error and gain with these fits."""
        gains = [fit.gain if stage else 0 for fit, stage in zip(fits, self.stage, strict=True)]
        return self.height * [fit.error(dtype) for fit in fits], self.stretch * gains
