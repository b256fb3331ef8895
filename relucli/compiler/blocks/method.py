"""The method for several inputs or outputs: decompose, split the budget, and lay out the blocks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.blocks.folds import MOST_SQUARE_PIECES, with_squares_folded
from relucli.compiler.blocks.layouts import Layout, best_layout, polish_layout
from relucli.compiler.blocks.library import Libraries
from relucli.compiler.blocks.picking import is_worth_searching
from relucli.compiler.blocks.plan import Plan
from relucli.compiler.blocks.program import Program
from relucli.compiler.blocks.styles import programs, require_equal
from relucli.compiler.draft import FITS, Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.compiler.rewriting.roots import guard_roots
from relucli.compiler.waviness import MOST_PERIODS, most_periods, wave_pieces
from relucli.core.expression.text import to_text
from relucli.core.network import Network
from relucli.errors import BadInput, RelucliError, Shortfall, Undecided

PROMISING = 1.25  # a plan is laid out if its estimate is within this of the best
BLOCKS_COMPARED = 32  # plans are laid out, best estimate first, up to this many blocks in all
OUT_OF_REACH = 3  # a layout is not this many times smaller than its estimate; 1.6 has been seen
MOST_POLISHES = 2  # attempts that search the hardest blocks thoroughly


class BlocksMethod(Method):
    """A plan is one way to split the targets into blocks. Each draft is the layout of a plan."""

    gains_from_effort = True

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._libraries = Libraries()
        self._waiting: Iterator[Layout] = iter(())  # of the plans not yet offered in this dtype
        self._latest: Layout | None = None

    @cached_property
    def plans(self) -> list[Plan]:
        """The most promising first."""
        troubles = []
        for batch in programs(self.claim, self.options):
            plans = []
            for program in batch:
                try:
                    plans.append(self._plan(program))
                except (BadInput, Undecided) as error:
                    troubles.append((program.is_rewritten, error))
            if plans:
                return sorted(plans, key=lambda plan: plan.estimate(plan.allowed))
        trouble = min(troubles, key=lambda each: each[0])[1]
        raise self._root_advice(trouble) or trouble

    def _root_advice(self, trouble: RelucliError) -> BadInput | None:
        """If all that stands in the way is a radicand that comes down to 0, or too near it."""
        claim, roots = guard_roots(self.claim)
        if roots and isinstance(trouble, BadInput):
            with suppress(BadInput, Undecided):
                if BlocksMethod(replace(self.request, claim=claim)).plans:
                    cause = str(trouble).partition("; ")[0]
                    names = " and ".join(to_text(root, 80) for root in roots)
                    which = f"the radicands of {names}" if len(roots) > 1 else "the radicand"
                    return BadInput(f"{cause}; write {which} as max(..., 0)")
        return None

    @property
    def saves_pieces(self) -> bool:
        """Whether a wavy target of one input splits into blocks with far fewer pieces to list."""
        if [step.argument.op for plan in self.plans for step in plan.program.steps] == ["var"]:
            return False
        listed = min(plan.listed_pieces(plan.allowed) for plan in self.plans)
        return most_periods(self.claim) > MOST_PERIODS or 2 * listed < wave_pieces(self.claim)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        if attempt.rival and attempt.rival.method in FITS and self._cannot_beat_fit(attempt):
            return
        if attempt.failures and self._latest:
            plan = self._latest.picker.plan
            with suppress(Shortfall):
                layout = best_layout(plan, attempt.share * plan.allowed, attempt.dtype)
                yield self._draft(layout, attempt)
        else:
            self._waiting = self._layouts(attempt)
        for layout in self._waiting:
            yield self._draft(layout, attempt)

    def _cannot_beat_fit(self, attempt: Attempt) -> bool:
        """A thorough search comes after a normal one has lost, and gains too little to matter."""
        return self.options.effort == "thorough" or self.estimate() > OUT_OF_REACH * attempt.ceiling

    def estimate(self) -> float:
        """About how many neurons the blocks will take; 0 if they have no plan."""
        with suppress(Shortfall, Undecided):
            return self.plans[0].estimate(self.plans[0].allowed)
        return 0

    def target_facts(self) -> dict[str, Any]:
        """For the report of another method's network."""
        return _facts(self.plans[0])

    def coarser_network(self, share: float) -> Network | None:
        """The latest draft's plan, laid out for this multiple of the tolerance."""
        if not self._latest:
            return None
        plan = self._latest.picker.plan
        return best_layout(plan, share * plan.allowed, "float64").network

    def _plan(self, program: Program) -> Plan:
        if program.is_rewritten:
            require_equal(program, self.claim)
        plan = Plan(program, self.claim, self.options, self._libraries)
        pieces = plan.pieces(plan.allowed)
        if self.options.max_depth or not plan.deep or not np.any(pieces > MOST_SQUARE_PIECES):
            return plan
        folded = with_squares_folded(program, plan.proved.spans, pieces)
        return (
            plan if folded == program else Plan(folded, self.claim, self.options, self._libraries)
        )

    def _layouts(self, attempt: Attempt) -> Iterator[Layout]:
        """The best of the promising plans first; the others only if none of those will do."""
        waiting = [plan for plan in self.plans if is_worth_searching(plan, attempt.dtype)]
        troubles, any_found = [], False
        while waiting:
            found: list[Layout] = []
            passed_over: list[Plan] = []
            blocks, best = 0, waiting[0].estimate(waiting[0].allowed)
            while waiting:
                plan, allowed = waiting[0], waiting[0].allowed
                blocks += len(plan.sources)
                is_rival = plan.estimate(allowed) <= PROMISING * best and blocks <= BLOCKS_COMPARED
                usable = [each.picker.plan for each in found if not each.extra_depth]
                if usable and not is_rival:
                    break
                del waiting[0]
                if usable and not self._may_beat(plan, usable):
                    passed_over.append(plan)
                    continue
                try:
                    found.append(best_layout(plan, allowed, attempt.dtype))
                except Shortfall as error:
                    troubles.append(error)
            any_found |= bool(found)
            yield from sorted(found, key=lambda each: each.rank)
            if attempt.is_optional:
                break
            waiting = passed_over + waiting
        if troubles and not any_found:
            raise troubles[0]

    def _may_beat(self, plan: Plan, better_estimated: list[Plan]) -> bool:
        """Whether a plan is worth its searches, although others are estimated to be smaller.

        Estimates count neurons without limits, and rank plans well but for their wires and folds.
        """
        options = self.options
        is_limited = options.max_depth is not None or options.max_width is not None
        if is_limited or options.minimize != "neurons" or options.effort == "thorough":
            return True
        return any(each.corners for each in (plan, *better_estimated)) or all(
            len(plan.sources) < len(each.sources) for each in better_estimated
        )

    def _draft(self, layout: Layout, attempt: Attempt) -> Draft:
        has_worsened = not self._latest or layout.rank > self._latest.rank
        if attempt.failures < MOST_POLISHES and (has_worsened or not attempt.is_optional):
            layout = polish_layout(layout)
        if layout.extra_depth:
            raise Shortfall("the blocks do not fit --max-depth")
        self._latest, plan = layout, layout.picker.plan
        return Draft(
            layout.network,
            "blocks" if self.options.method == "auto" else self.options.method,
            layout.hints,
            _facts(plan),
            used=layout.errors / plan.allowed,
            unstable=int(layout.size.unstable),
            derivation=layout.derivation(),
        )


def _facts(plan: Plan) -> dict[str, Any]:
    shallow = plan.shallow_neurons()
    return {"blocks": len(plan.sources)} | ({"shallow_neurons": shallow} if shallow else {})
