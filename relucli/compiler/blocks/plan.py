"""A program made ready for the budget: the range, the library and the hardness of each block."""

from collections.abc import Hashable, Sequence

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.budget import ErrorGraph, shares, smooth_size
from relucli.compiler.blocks.library import BlockFit, BlockSource, Libraries
from relucli.compiler.blocks.program import Program
from relucli.compiler.blocks.ramps import Ramps
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.network import Network
from relucli.errors import BadInput
from relucli.kernel import UNIT_ROUNDOFF, bound_steps
from relucli.options import Options
from relucli.progress import announce

MOST_BLOCKS = 10_000
LONG_SUM = 12  # terms, from which their rounding outweighs a block's own
PROOF_SHARE = 0.003  # of the tolerance, for the slack of the enclosures
RAMP_SHARE = 0.025  # and for the width of the cells, where errors are not uniform


class Plan:
    """Arrays have an entry for each block, or for each output.

    A block's `hardness` is its number of linear pieces at a tolerance of 1, and its `gain` is its
    largest slope. `height` and `stretch` convert errors and slopes from its library's units.
    Errors are multiples of the `ramps`, and `allowed` is the centred one of each output.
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
        self.proved = bound_steps(program.steps, domain)
        self.ramps = ramps = Ramps(program, self.proved, claim)
        kept = PROOF_SHARE if ramps.is_flat else RAMP_SHARE
        self.allowed = ramps.tolerances * claim.reach * (1 - kept)
        # The networks put together so far, by their fits and the stages that sum their own terms.
        self.assembled: dict[tuple[Hashable, ...], tuple[Network, Hints]] = {}
        steps, self._work = program.steps, libraries.work
        self.sources: list[BlockSource] = []
        for k, (step, span) in enumerate(zip(steps, self.proved.spans, strict=True)):
            is_noisy = options.minimize == "neurons" and len(step.argument.variables) >= LONG_SUM
            announce(f"surveying block {k + 1} of {len(steps)}")
            eps = (self.allowed.min() if ramps.is_flat else ramps.level(k)) / len(steps)
            own = ramps.of_block(k)
            self.sources.append(libraries.source_for(step.function, span, eps, is_noisy, own))
        self.error_graph = ErrorGraph.of(ramps.argument_weights, ramps.output_weights)
        self.height = np.array([abs(each.height) for each in self.sources])
        self.stretch = self.height * [abs(each.slope) for each in self.sources]
        self.hardness = np.sqrt(self.height) * [each.library.hardness for each in self.sources]
        self.gain = self.stretch * [each.library.slope for each in self.sources]
        self.corners = sum(each.library.corners for each in self.sources)
        self.stages = [blocks for blocks, _, _ in self.error_graph.stages]
        self.stage = np.zeros(len(steps), int)
        for number, blocks in enumerate(self.stages):
            self.stage[blocks] = number
        flat = options.max_depth is not None and options.max_depth <= len(self.stages)
        self.deep = not (flat or options.method == "shallow" or options.minimize == "depth")
        for _ in range(3):
            tolerances = self.shares(self.allowed, self.gain) / self.height
            for k in np.flatnonzero(self.stage * self.hardness).tolist():
                self.gain[k] = self.stretch[k] * self.sources[k].library.slope_within(tolerances[k])

    def shares(self, allowed: Floats, gain: Floats) -> Floats:
        if not self.sources:
            return np.empty(0)
        return shares(self.error_graph.sensitivities(gain), allowed, self.hardness, self.deep)

    def pieces(self, allowed: Floats) -> Floats:
        """About how many linear pieces each block will have."""
        return self.hardness / np.sqrt(self.shares(allowed, self.gain))

    def listed_pieces(self, allowed: Floats) -> float:
        """About how many pieces it takes to search once for each block that has no fit yet."""
        pieces = zip(self.sources, self.pieces(allowed).tolist(), strict=True)
        listed = {each.library: each.library.listed_pieces(count) for each, count in pieces}
        return sum(count for library, count in listed.items() if not library.fits)

    def require_work(self, allowed: Floats) -> None:
        """Raises Shortfall, before any search, unless each block could be searched twice."""
        self._work.require(2 * self.listed_pieces(allowed))

    def estimate(self, allowed: Floats) -> float:
        """About how many neurons the network will have."""
        own = smooth_size(self.pieces(allowed), self.deep)
        return float(own.sum() + self.corners + len(own) + 2 * len(self.stages))

    def shallow_neurons(self) -> int | None:
        """About how many neurons one hidden layer takes, if one is enough."""
        if len(self.stages) != 1:
            return None
        tolerance = shares(self.error_graph.outputs, self.allowed, self.hardness, deep=False)
        return int(np.ceil(self.hardness / np.sqrt(tolerance)).sum()) + self.corners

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

    def margins(self, fits: Sequence[BlockFit], dtype: str) -> list[tuple[float, float]] | None:
        """How far each argument may pass the two ends of its span, if errors are not uniform."""
        if self.ramps.is_flat:
            return None
        errors = self.error_graph.errors(*self.errors_and_gains(fits, dtype))[0]
        sides = zip(errors, self.ramps.arguments, self.proved.spans, strict=True)
        return [tuple(error * ramp(np.array(span.outer))) for error, ramp, span in sides]
