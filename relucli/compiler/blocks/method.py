"""The method for several inputs or outputs: decompose, split the budget, lay out, prove."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.compiler.blocks.columns import Columns
from relucli.compiler.blocks.fitting import Layout, best_layout, polished, rank_of
from relucli.compiler.blocks.folds import MOST_SQUARE_PIECES, with_squares_folded
from relucli.compiler.blocks.picking import TooCoarse
from relucli.compiler.blocks.plan import Plan
from relucli.compiler.blocks.program import Program
from relucli.compiler.blocks.shelf import Store
from relucli.compiler.blocks.styles import programs, unfolded_program
from relucli.compiler.blocks.tolerances import beyond_dtype, tightened
from relucli.compiler.built import Attempt, Built
from relucli.compiler.curve.method import compile_one_input
from relucli.compiler.settle import inner_options, settle
from relucli.compiler.waviness import is_too_wavy
from relucli.core.claim.claim import Claim
from relucli.errors import BadInput, Undecided, Unmet
from relucli.options import Options

PROOFS = 6  # each after a failed one, with a smaller budget
PROMISING = 1.25  # a plan is laid out if its estimate is within this of the best
BLOCKS_COMPARED = 32  # plans are laid out, best estimate first, up to this many blocks in all


def compile_multi(claim: Claim, options: Options) -> Attempt:
    if len(claim.domain.names) == 1 and not is_too_wavy(claim):
        return _by_columns(claim, options)
    by_blocks = _ByBlocks(claim, options)
    arguments = [step.argument.op for plan in by_blocks.plans for step in plan.program.steps]
    if arguments == ["var"] and len(claim.domain.names) == len(claim.outputs) == 1:
        return compile_one_input(claim, options)  # it does not fold
    return by_blocks.build


def _by_columns(claim: Claim, options: Options) -> Attempt:
    """Each output of one input by its own neurons, unless common knots are fewer."""
    columns = Columns(claim, options)
    is_uniform = not claim.rel_eps and claim.norm == "max"
    separately = _ByBlocks(claim, options).build if is_uniform else columns.side_by_side

    def attempt(dtype: str) -> Built:
        try:
            found = [separately(dtype)]
        except (Unmet, Undecided):
            with suppress(Unmet, Undecided):
                return columns.on_common_knots(dtype)
            raise
        may_win = options.minimize == "depth" or columns.fewest_hinges < found[0].network.neurons
        if may_win and options.method in ("auto", "shallow"):
            with suppress(Unmet, Undecided):
                found.append(columns.on_common_knots(dtype))
        return min(found, key=lambda each: rank_of(each.network, _unstable(each), options))

    return attempt


def _unstable(built: Built) -> int:
    return built.verdict.ranges.unstable if built.verdict.ranges else built.network.neurons


class _ByBlocks:
    def __init__(self, claim: Claim, options: Options) -> None:
        self.claim, self.options = claim, options
        self.inner = inner_options(claim, options)
        self.store = Store()
        self.plans = self._plans()
        self._best_rank: tuple[int, ...] = ()  # so far, in any dtype

    def _plans(self) -> list[Plan]:
        """The most promising first."""
        plans, troubles = [], []
        tried = programs(self.claim, self.inner)
        for program in tried:
            try:
                plans.append(self._plan(program))
            except (BadInput, Undecided) as error:
                troubles.append(error)
        if not plans and (program := unfolded_program(self.claim)) not in tried:
            with suppress(Undecided):
                plans.append(self._plan(program))
        if not plans:
            raise troubles[0]
        return sorted(plans, key=lambda plan: plan.estimate(plan.allowed))

    def _plan(self, program: Program) -> Plan:
        plan = Plan(program, self.claim, self.inner, self.store)
        pieces = plan.pieces(plan.allowed)
        if self.inner.max_depth or not plan.deep or not np.any(pieces > MOST_SQUARE_PIECES):
            return plan
        folded = with_squares_folded(program, plan.proved.spans, pieces)
        return plan if folded == program else Plan(folded, self.claim, self.inner, self.store)

    def build(self, dtype: str) -> Built:
        trouble: Unmet | Undecided | None = None
        for layout in self._layouts(dtype):
            try:
                return self._proved(layout, dtype)
            except (Unmet, Undecided) as error:
                trouble = trouble or error
        assert trouble
        raise trouble

    def _layouts(self, dtype: str) -> Iterator[Layout]:
        """The best of the promising plans first; the others only if none of those will do."""
        waiting, troubles, any_found = list(self.plans), [], False
        while waiting:
            found: list[Layout] = []
            blocks, best = 0, waiting[0].estimate(waiting[0].allowed)
            while waiting:
                plan, allowed = waiting[0], waiting[0].allowed
                blocks += len(plan.supplies)
                is_rival = plan.estimate(allowed) <= PROMISING * best and blocks <= BLOCKS_COMPARED
                if any(not each.rank[0] for each in found) and not is_rival:
                    break
                del waiting[0]
                try:
                    found.append(best_layout(plan, allowed, dtype))
                except Unmet as error:
                    troubles.append(error)
            any_found |= bool(found)
            yield from sorted(found, key=lambda each: each.rank)
            if dtype == "float32" and self.options.dtype == "auto":
                break  # the rest would lose to float64
        if not any_found:
            raise self._explained(troubles[0], dtype)

    def _explained(self, error: Unmet, dtype: str) -> Unmet:
        if isinstance(error, TooCoarse):
            return beyond_dtype(self.claim, dtype, error.excess)
        return error

    def _proved(self, layout: Layout, dtype: str) -> Built:
        """Prove the layout. Where the proof counts more error than the budget did, make room."""
        plan = layout.picker.plan
        for attempt in range(PROOFS):
            if attempt < 2 and (not self._best_rank or layout.rank > self._best_rank):
                layout = polished(layout)
            self._require_depth(layout)
            claim = replace(self.claim, hints=layout.hints, method=self._method())
            built = settle(layout.network, claim, self.options, dtype, self._facts(plan))
            if built.verdict.proved:
                self._best_rank = layout.rank
                return built
            if not built.verdict.errors:
                break
            allowed = tightened(claim, built.verdict, plan.allowed, layout.errors, attempt, dtype)
            try:
                layout = best_layout(plan, np.minimum(allowed, layout.picker.allowed), dtype)
            except Unmet as error:
                raise self._explained(error, dtype) from None
        raise Undecided(built.verdict.reason, error_bound=built.verdict.error_bound)

    def _require_depth(self, layout: Layout) -> None:
        if excess := layout.rank[0]:
            limit, width = self.options.max_depth or 0, self.options.max_width
            raise Unmet(
                f"nothing found is within --max-depth {limit}; try --max-depth {limit + excess}"
                + (f" with --max-width {width}" if width else ""),
                depth=limit + excess,
            )

    def _method(self) -> str:
        return "blocks" if self.options.method == "auto" else self.options.method

    def _facts(self, plan: Plan) -> dict[str, Any]:
        shallow = plan.shallow_neurons()
        return {"blocks": len(plan.supplies)} | ({"shallow_neurons": shallow} if shallow else {})
