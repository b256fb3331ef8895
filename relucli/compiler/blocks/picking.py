"""Picking a network for each block: where to search, and how to spend the budget on the results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.blocks.budget import Alternatives, blocks_to_tighten, cheapest
from relucli.compiler.blocks.library import FEW_PIECES, BlockFit
from relucli.compiler.blocks.plan import Plan
from relucli.errors import Shortfall
from relucli.options import Options
from relucli.progress import announce

# A block is searched at these multiples of its share of the error, as far as QUICK_SEARCHES allow.
MULTIPLES = tuple(2.0**power for power in (0, 1, -1, 0.5, 2, -0.5, 1.5, 0.25, -0.25, -2, 3))
QUICK_SEARCHES, THOROUGH_SEARCHES = 16, 3
NEAR = 1.6  # with many blocks, a search at a tolerance within this factor is not repeated
REPAIRS = 16
MOST_FLATTENED_PIECES = 1000
ANY_DEPTH = 10**6


def is_worth_searching(plan: Plan, dtype: str) -> bool:
    """With many blocks there is one search, and if it is for float64 it cannot serve float32."""
    return dtype == "float64" or Picker(plan, plan.allowed, dtype, None).search_dtype == dtype


@dataclass(frozen=True, eq=False)
class Picker:
    """`caps` are the most layers that a fit may have, for each stage."""

    plan: Plan
    allowed: Floats  # error of each output
    dtype: str
    width: int | None  # the most neurons in a layer of a fit

    def polish(self, fits: list[BlockFit]) -> bool:
        """Search the hardest of a few blocks thoroughly, with the error that the fits leave."""
        plan = self.plan
        if not (plan.deep and fits):
            return False
        own, gain = plan.errors_and_gains(fits, self.dtype)
        effect = plan.error_graph.sensitivities(gain) + 1e-200
        left = self.allowed - plan.error_graph.errors(own, gain)[1]
        spare = left / np.maximum((effect > 1e-200).sum(1), 1)
        tolerance = own + np.min(spare[:, None] / effect, axis=0) + 1e-200
        pieces = plan.hardness / np.sqrt(tolerance)
        hard = {plan.sources[k].library: k for k in np.argsort(pieces) if pieces[k] > FEW_PIECES}
        if not 0 < len(hard) <= 2 * THOROUGH_SEARCHES:
            return False
        for library, k in list(hard.items())[-THOROUGH_SEARCHES:]:
            # The layout has found that a deeper stage does not pay for its wires.
            depth = max(2, *(fits[j].depth for j in plan.stages[plan.stage[k]]))
            eps = tolerance[k] / plan.height[k]
            library.extend(eps, self._limits(depth), self.dtype, quick=False)
        return True

    def _limits(self, depth: int | None = None) -> Options:
        """What a block's search is asked for."""
        depth = None if depth == ANY_DEPTH else depth
        return replace(self.plan.options, max_width=self.width, max_depth=depth)

    @cached_property
    def _multiples(self) -> tuple[float, ...]:
        pieces = self.plan.pieces(self.allowed)
        work = {
            source.library: source.library.search_cost(count)
            for source, count in zip(self.plan.sources, pieces.tolist(), strict=True)
        }
        return MULTIPLES[: max(int(QUICK_SEARCHES / max(sum(work.values()), 1)), 1)]

    @property
    def _searches_once(self) -> bool:
        """With many blocks each is searched once, and passes the error it leaves to the next."""
        return len(self._multiples) == 1

    @cached_property
    def search_dtype(self) -> str:
        """With many blocks, one search serves both dtypes."""
        if self._searches_once and self.plan.options.dtype == "auto":
            return "float32" if self.plan.suits_float32() else "float64"
        return self.dtype

    def search_blocks(self) -> None:
        if self._searches_once:
            self._search_in_turn()
            return
        plan = self.plan
        tolerance = plan.shares(self.allowed, plan.gain)
        load = plan.error_graph.sensitivities(plan.gain) / self.allowed[:, None] + 1e-200
        for k, (source, most) in enumerate(zip(plan.sources, 1 / load.max(0), strict=True)):
            announce(f"searching block {k + 1} of {len(plan.sources)}")
            shares_budget = plan.hardness[k] > 0 and tolerance[k] < 0.9 * most
            for multiple in self._multiples if shares_budget else (1.0, np.inf):
                eps = min(multiple * tolerance[k], most) / plan.height[k]
                source.library.extend(eps, self._limits(), "float64")

    def _search_in_turn(self) -> None:
        """Search each block once, the last first, and pass on the error that it leaves unused."""
        plan, dtype = self.plan, self.search_dtype
        aim = np.clip(plan.allowed - plan.usual_rounding(dtype), self.allowed / 3, self.allowed)
        waiting, gain = plan.shares(aim, plan.gain), plan.gain.copy()
        argument_error, own, factor = (
            plan.argument_errors(waiting, gain),
            np.zeros_like(waiting),
            1.0,
        )
        caps, count = np.full(len(plan.stages), ANY_DEPTH), len(own)
        for done, k in enumerate(np.argsort(-plan.stage, kind="stable").tolist()):
            announce(f"searching block {done + 1} of {count}")
            if not done % (1 + count // 100):
                used, wanted = (plan.error_graph.errors(each, gain)[1] for each in (own, waiting))
                factor = float(np.clip(np.min((aim - used) / (wanted + 1e-200)), 1 / 1.3, 1.3))
            eps, waiting[k] = factor * waiting[k], 0
            plan.sources[k].library.extend(eps / plan.height[k], self._limits(), dtype, near=NEAR)
            fit = self._smallest_within(
                k, eps, caps, search=False, argument_error=argument_error[k]
            )
            own[k], gain[k] = plan.height[k] * fit.error(dtype), plan.stretch[k] * fit.gain

    def _usable(self, k: int, caps: Ints) -> list[BlockFit]:
        """The fits that block k may use, smallest first."""
        cap, measure = caps[self.plan.stage[k]], self.plan.options.minimize
        fits = self.plan.sources[k].library.usable_fits
        fitting = (p for p in fits if p.depth <= cap and p.width <= (self.width or p.width))
        return sorted(fitting, key=lambda fit: (fit.sizes[measure], fit.error(self.dtype)))

    def _smallest_within(
        self, k: int, tolerance: float, caps: Ints, search: bool, argument_error: float
    ) -> BlockFit:
        """The smallest fit for block k that meets the tolerance, or else the most accurate.

        A fit that is steeper than its function pays for that, in proportion to `argument_error`.
        """
        eps, library = tolerance / self.plan.height[k], self.plan.sources[k].library
        if search:
            library.extend(
                eps, self._limits(), self.search_dtype, near=1.1 if self._searches_once else 1
            )
        usable = self._usable(k, caps)
        is_missing = not usable or (search and min(f.error(self.dtype) for f in usable) > 1.1 * eps)
        if is_missing and self._may_search_within(k, tolerance, caps):
            library.extend(eps, self._limits(int(caps[self.plan.stage[k]])), self.search_dtype)
            usable = self._usable(k, caps)
        if not usable:
            raise (
                Shortfall("no block fits --max-width")
                if self.width
                else Shortfall.of_rounding(self.dtype)
            )

        usual = self.plan.gain[k] / self.plan.stretch[k]

        def error(fit: BlockFit) -> float:
            return fit.error(self.dtype) + (
                argument_error and argument_error * max(fit.gain - usual, 0)
            )

        for fit in (fit for fit in usable if error(fit) <= eps):
            if not fit.measure(self.dtype) or error(fit) <= eps:
                return fit
        closest = min(usable, key=error)
        closest.measure(self.dtype)
        return closest

    def _may_search_within(self, k: int, tolerance: float, caps: Ints) -> bool:
        """With many pieces, a layer less takes far more neurons than the wires that it saves."""
        plan = self.plan
        is_needed = plan.options.max_depth is not None or caps[plan.stage[k]] == ANY_DEPTH
        return is_needed or plan.hardness[k] <= MOST_FLATTENED_PIECES * np.sqrt(tolerance)

    def _feasible_start(self, caps: Ints) -> list[BlockFit]:
        """Fits near the shares of the smooth model; then the worst ones are tightened."""
        plan = self.plan
        shares = plan.shares(self.allowed, plan.gain)
        wanted = enumerate(zip(1.1 * shares, plan.argument_errors(shares, plan.gain), strict=True))
        fits = [
            self._smallest_within(k, share, caps, False, argument_error)
            for k, (share, argument_error) in wanted
        ]
        stuck = plan.hardness == 0
        for _ in range(REPAIRS + len(self.allowed)):
            own, gain = plan.errors_and_gains(fits, self.dtype)
            used = plan.error_graph.errors(own, gain)[1] / self.allowed
            worst = int(np.argmax(used))
            if used[worst] <= 1:
                return fits
            loads = plan.error_graph.sensitivities(gain)[worst] * own * ~stuck / self.allowed[worst]
            if not loads.sum() > used[worst] - 1:
                break
            for k, factor in blocks_to_tighten(loads, used[worst] - 1):
                tighter = self._smallest_within(
                    k, factor * own[k], caps, search=True, argument_error=0
                )
                stuck[k] = not tighter.error(self.dtype) < fits[k].error(self.dtype)
                fits[k] = fits[k] if stuck[k] else tighter
        raise Shortfall.of_rounding(self.dtype, float(used.max()))

    def choose(self, caps: Ints) -> list[BlockFit]:
        """The fits of least total size. Rounding is measured only for those that get chosen."""
        plan, start = self.plan, self._feasible_start(caps)
        argument_error = plan.argument_errors(*plan.errors_and_gains(start, self.dtype))
        while start:
            rows = [
                (k, fit)
                for k, first in enumerate(start)
                for fit in self._pareto_front(k, first, caps, argument_error[k])
            ]
            block = np.array([k for k, _ in rows])
            alternatives = Alternatives(
                block,
                np.array([fit.sizes[plan.options.minimize] for _, fit in rows]),
                plan.height[block] * [fit.error(self.dtype) for _, fit in rows],
                plan.stretch[block] * [fit.gain if plan.stage[k] else 0 for k, fit in rows],
            )
            firsts = np.searchsorted(block, np.arange(len(start)))
            fits = [
                rows[at][1] for at in cheapest(plan.error_graph, alternatives, firsts, self.allowed)
            ]
            if not sum(fit.measure(self.dtype) for fit in fits):
                return fits
        return start

    def _pareto_front(
        self, k: int, first: BlockFit, caps: Ints, argument_error: float
    ) -> Iterator[BlockFit]:
        """`first`, then each fit that is better than all smaller ones at this argument error."""
        yield first
        least = np.inf
        for fit in self._usable(k, caps):
            if (
                error := fit.error(self.dtype) + (argument_error and argument_error * fit.gain)
            ) < least:
                least = error
                yield fit

    def has_fits_within(self, stage: int, caps: Ints) -> bool:
        """Whether the stage has fits within its cap, or they are worth searching for."""
        return not self._searches_once or all(
            self._usable(k, caps) for k in self.plan.stages[stage]
        )
