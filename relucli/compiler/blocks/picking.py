"""Picking a network for each block: where to search, and how to spend the budget on the finds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.blocks.budget import Menus, cheapest, relief
from relucli.compiler.blocks.plan import Plan
from relucli.compiler.blocks.shelf import Part
from relucli.errors import Shortfall
from relucli.options import Options
from relucli.progress import announce

# A block is searched at these multiples of its share of the error, while searches last.
LADDER = tuple(2.0**power for power in (0, 1, -1, 0.5, 2, -0.5, 1.5, 0.25, -0.25, -2, 3))
QUICK_SEARCHES, THOROUGH_SEARCHES = 24, 3
FEW_PIECES = 6  # a search for fewer is nearly free, and the quick one finds the best
NEAR = 1.6  # with many blocks, a search at a tolerance within this factor is not repeated
REPAIRS = 16
ANY_DEPTH = 10**6


def is_worth_searching(plan: Plan, dtype: str) -> bool:
    """With many blocks there is one search, and if it is for float64 it cannot serve float32."""
    return dtype == "float64" or Picker(plan, plan.allowed, dtype, None).search_dtype == dtype


@dataclass(frozen=True, eq=False)
class Picker:
    """`caps` are the most layers that a part may have, for each stage."""

    plan: Plan
    allowed: Floats  # error of each output
    dtype: str
    width: int | None  # the most neurons in a layer of a part

    def polish(self, parts: list[Part]) -> bool:
        """Search the hardest of a few blocks thoroughly, with the error that the parts leave."""
        plan = self.plan
        if not (plan.deep and parts):
            return False
        own, gain = plan.figures(parts, self.dtype)
        effect = plan.wiring.sensitivities(gain) + 1e-200
        left = self.allowed - plan.wiring.errors(own, gain)[1]
        spare = left / np.maximum((effect > 1e-200).sum(1), 1)
        tolerance = own + np.min(spare[:, None] / effect, axis=0) + 1e-200
        pieces = plan.hardness / np.sqrt(tolerance)
        hard = {plan.supplies[k].shelf: k for k in np.argsort(pieces) if pieces[k] > FEW_PIECES}
        if not 0 < len(hard) <= 2 * THOROUGH_SEARCHES:
            return False
        for shelf, k in list(hard.items())[-THOROUGH_SEARCHES:]:
            shelf.stock(tolerance[k] / plan.height[k], self._limits(), self.dtype, quick=False)
        return True

    def _limits(self, depth: int | None = None) -> Options:
        """What a block's search is asked for."""
        depth = None if depth == ANY_DEPTH else depth
        return replace(self.plan.options, dtype="auto", max_width=self.width, max_depth=depth)

    @cached_property
    def _rungs(self) -> tuple[float, ...]:
        pieces = self.plan.pieces(self.allowed)
        shelves = (supply.shelf for supply in self.plan.supplies)
        work = dict(
            zip(shelves, np.where(pieces > FEW_PIECES, 1, 0.25) * (pieces > 0), strict=True)
        )
        return LADDER[: max(int(QUICK_SEARCHES / max(sum(work.values()), 1)), 1)]

    @property
    def _is_frugal(self) -> bool:
        """With many blocks each is searched about once, and their number evens the steps out."""
        return len(self._rungs) == 1

    @cached_property
    def search_dtype(self) -> str:
        """With many blocks, one search serves both dtypes."""
        if self._is_frugal and self.plan.options.dtype == "auto":
            return "float32" if self.plan.suits_float32() else "float64"
        return self.dtype

    def stock(self) -> None:
        if self._is_frugal:
            self._stock_in_turn()
            return
        plan = self.plan
        tolerance = plan.shares(self.allowed, plan.gain)
        load = plan.wiring.sensitivities(plan.gain) / self.allowed[:, None] + 1e-200
        for k, (supply, most) in enumerate(zip(plan.supplies, 1 / load.max(0), strict=True)):
            announce(f"searching block {k + 1} of {len(plan.supplies)}")
            has_rivals = plan.hardness[k] > 0 and tolerance[k] < 0.9 * most
            for rung in self._rungs if has_rivals else (1.0, np.inf):
                eps = min(rung * tolerance[k], most) / plan.height[k]
                supply.shelf.stock(eps, self._limits(), "float64")

    def _stock_in_turn(self) -> None:
        """Search each block once, the last first, and pass on the error that it leaves unused."""
        plan, dtype = self.plan, self.search_dtype
        aim = np.clip(plan.allowed - plan.usual_rounding(dtype), self.allowed / 3, self.allowed)
        waiting, gain = plan.shares(aim, plan.gain), plan.gain.copy()
        slip, own, factor = plan.slips(waiting, gain), np.zeros_like(waiting), 1.0
        caps, count = np.full(len(plan.stages), ANY_DEPTH), len(own)
        for done, k in enumerate(np.argsort(-plan.stage, kind="stable").tolist()):
            announce(f"searching block {done + 1} of {count}")
            if not done % (1 + count // 100):
                used, wanted = (plan.wiring.errors(each, gain)[1] for each in (own, waiting))
                factor = float(np.clip(np.min((aim - used) / (wanted + 1e-200)), 1 / 1.3, 1.3))
            eps, waiting[k] = factor * waiting[k], 0
            plan.supplies[k].shelf.stock(eps / plan.height[k], self._limits(), dtype, near=NEAR)
            part = self._within(k, eps, caps, search=False, slip=slip[k])
            own[k], gain[k] = plan.height[k] * part.error(dtype), plan.stretch[k] * part.gain

    def _offers(self, k: int, caps: Ints) -> list[Part]:
        """The parts that block k may use, smallest first."""
        cap, measure = caps[self.plan.stage[k]], self.plan.options.minimize
        parts = self.plan.supplies[k].shelf.parts
        fitting = (p for p in parts if p.depth <= cap and p.width <= (self.width or p.width))
        return sorted(fitting, key=lambda part: (part.sizes[measure], part.error(self.dtype)))

    def _within(self, k: int, tolerance: float, caps: Ints, search: bool, slip: float) -> Part:
        """The smallest part for block k that meets the tolerance, or else the most accurate.

        A part that is steeper than its function pays for that, at the argument error `slip`.
        """
        eps, shelf = tolerance / self.plan.height[k], self.plan.supplies[k].shelf
        if search:
            shelf.stock(eps, self._limits(), self.search_dtype, near=1.1 if self._is_frugal else 1)
        offers = self._offers(k, caps)
        if not offers or (search and min(part.error(self.dtype) for part in offers) > 1.1 * eps):
            shelf.stock(eps, self._limits(int(caps[self.plan.stage[k]])), self.search_dtype)
            offers = self._offers(k, caps)
        if not offers:
            raise (
                Shortfall("no block fits --max-width")
                if self.width
                else Shortfall.of_rounding(self.dtype)
            )

        usual = self.plan.gain[k] / self.plan.stretch[k]

        def error(part: Part) -> float:
            return part.error(self.dtype) + (slip and slip * max(part.gain - usual, 0))

        for part in (part for part in offers if error(part) <= eps):
            if not part.measure(self.dtype) or error(part) <= eps:
                return part
        closest = min(offers, key=error)
        closest.measure(self.dtype)
        return closest

    def _feasible(self, caps: Ints) -> list[Part]:
        """Parts near the shares of the smooth model; then the worst ones are tightened."""
        plan = self.plan
        shares = plan.shares(self.allowed, plan.gain)
        wanted = enumerate(zip(1.1 * shares, plan.slips(shares, plan.gain), strict=True))
        parts = [self._within(k, share, caps, False, slip) for k, (share, slip) in wanted]
        stuck = plan.hardness == 0
        for _ in range(REPAIRS + len(self.allowed)):
            own, gain = plan.figures(parts, self.dtype)
            used = plan.wiring.errors(own, gain)[1] / self.allowed
            worst = int(np.argmax(used))
            if used[worst] <= 1:
                return parts
            loads = plan.wiring.sensitivities(gain)[worst] * own * ~stuck / self.allowed[worst]
            if not loads.sum() > used[worst] - 1:
                break
            for k, factor in relief(loads, used[worst] - 1):
                tighter = self._within(k, factor * own[k], caps, search=True, slip=0)
                stuck[k] = not tighter.error(self.dtype) < parts[k].error(self.dtype)
                parts[k] = parts[k] if stuck[k] else tighter
        raise Shortfall.of_rounding(self.dtype, float(used.max()))

    def chosen(self, caps: Ints) -> list[Part]:
        """The parts of least total size. Rounding is measured only for those that get chosen."""
        plan, start = self.plan, self._feasible(caps)
        slip = plan.slips(*plan.figures(start, self.dtype))
        while start:
            rows = [
                (k, part)
                for k, first in enumerate(start)
                for part in self._front(k, first, caps, slip[k])
            ]
            block = np.array([k for k, _ in rows])
            menus = Menus(
                block,
                np.array([part.sizes[plan.options.minimize] for _, part in rows]),
                plan.height[block] * [part.error(self.dtype) for _, part in rows],
                plan.stretch[block] * [part.gain if plan.stage[k] else 0 for k, part in rows],
            )
            firsts = np.searchsorted(block, np.arange(len(start)))
            parts = [rows[at][1] for at in cheapest(plan.wiring, menus, firsts, self.allowed)]
            if not sum(part.measure(self.dtype) for part in parts):
                return parts
        return start

    def _front(self, k: int, first: Part, caps: Ints, slip: float) -> Iterator[Part]:
        """`first`, then each part that is better than all smaller ones at this argument error."""
        yield first
        least = np.inf
        for part in self._offers(k, caps):
            if (error := part.error(self.dtype) + (slip and slip * part.gain)) < least:
                least = error
                yield part

    def can_offer(self, stage: int, caps: Ints) -> bool:
        """Whether the stage has parts within its cap, or they are worth searching for."""
        return not self._is_frugal or all(self._offers(k, caps) for k in self.plan.stages[stage])
