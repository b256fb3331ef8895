"""Split a span into panels until a function is enclosed tightly on each, within a work budget."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, takewhile

from relucli import progress
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.arithmetic.bounds import Bounds
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, walk
from relucli.core.expression.piecewise import stairs_of
from relucli.core.expression.text import to_text
from relucli.errors import BadInput, Undecided
from relucli.kernel.one_input.jumps import attempt_with_stairs
from relucli.kernel.one_input.panels import (
    Panel,
    PanelOutcome,
    attempt,
    beside_anchor,
    middle_of,
    place_of,
    refusal,
)

WORK_BUDGET = 250_000  # nodes evaluated on a panel
COST_OF_STAIRS = 4  # factor on the work of a panel
FIRST_FORECAST = 4000  # work after which the rest is estimated, so as to give up early
FORECAST_CELLS = 128
PROBES = (0.381966, 0.723607)  # places in a cell, as shares of its width
NARROWEST = 2.0**-120  # share of the span at which the search for a limit ends
LARGEST_VALUE = 1e290
HORNER_ROUNDING = 2.0**-49  # times Σ k·|c_k|; derived in `enclosure`
FINEST_SHARE = 2.0**-51  # of |f|: floats resolve no smaller slack
Cell = tuple[float, float]


class Refinement:
    def __init__(self, f: Expr, span: Interval, slack: float, rel_slack: float) -> None:
        self.f, self.span, self.slack, self.rel_slack = f, span, slack, rel_slack
        self.cost = 1 + sum(_cost(node) for node in walk([f]) if node.args)
        self.work, self.next_forecast = 0, FIRST_FORECAST
        self.anchors: dict[float, PanelOutcome] = {}  # by the floats beside them
        self.limits: dict[Expr, Bounds] = {}
        self.jumps: list[tuple[float, float, float, float]] = []  # cells, and bounds on f
        self.attempt: Callable[[Expr, float, float, Interval], PanelOutcome] = attempt
        if stairs_of([f]):
            self.attempt, self.cost = attempt_with_stairs, COST_OF_STAIRS * self.cost

    def panels(self) -> list[Panel]:
        """In order. Cells that may hold a fault go first, so that a refusal is prompt."""
        ends = sorted({*self.span.outer, *self.span.inner})
        urgent: list[Cell] = list(pairwise(ends)) or [self.span.outer]
        waiting: list[Cell] = []
        done: list[Panel] = []
        while urgent or waiting:
            self._spend(urgent, waiting, len(done))
            cell = (urgent or waiting).pop()
            outcome = self._attempt(cell)
            if panel := self._final_panel(cell, outcome):
                done.append(panel)
                self.jumps += [(*cell, panel.low, panel.high)] * outcome.is_jump
                continue
            halves = list(pairwise([cell[0], *self._cuts(cell, outcome), cell[1]]))
            is_suspect = outcome.trouble or self._is_faulty(outcome.panel)
            (urgent if is_suspect else waiting).extend(halves)
        return sorted(done)

    def tolerance(self, panel: Panel) -> float:
        least, most = max(panel.low, -panel.high, 0), max(panel.high, -panel.low)
        return max(self.slack + self.rel_slack * least, FINEST_SHARE * most)

    def _attempt(self, cell: Cell) -> PanelOutcome:
        outcome = self.attempt(self.f, *cell, self.span)
        if outcome.anchor:
            places = cell if outcome.is_jump else float_bounds(outcome.anchor)
            self.anchors.update(dict.fromkeys(places, outcome))
            self.work += 3 * self.cost
        elif not (outcome.cuts or outcome.is_jump or self._is_tight(outcome.panel)):
            # A cell that ends a hair short of a 0/0 is defined, but plain jets are useless on it.
            for failed in self._anchors_near(cell):
                other = beside_anchor(outcome.function or self.f, *cell, self.span, failed)
                if other.panel and not (outcome.panel and outcome.panel.error <= other.panel.error):
                    return replace(other, limit=None) if outcome.function else other
        return outcome

    def _anchors_near(self, cell: Cell) -> list[PanelOutcome]:
        """Those at an end of the cell; for a cell that cannot be split, a few floats away too."""
        lo, hi = cell
        steps = range(16 if middle_of(lo, hi) in cell else 1)
        places = [place for k in steps for place in (lo - k * (hi - lo), hi + k * (hi - lo))]
        return [self.anchors[place] for place in places if place in self.anchors]

    def _is_faulty(self, panel: Panel | None) -> bool:
        return not panel or self._is_huge(panel) or self._has_zero(panel)

    def _is_huge(self, panel: Panel) -> bool:
        return not max(panel.high, -panel.low) <= LARGEST_VALUE

    def _has_zero(self, panel: Panel) -> bool:
        """Whether a purely relative slack may leave no room."""
        return self.slack == 0 < self.rel_slack and panel.low <= 0 <= panel.high

    def _is_tight(self, panel: Panel | None) -> bool:
        if not panel or self._is_faulty(panel):
            return False
        allowed, size = self.tolerance(panel) / 2, max(panel.high, -panel.low)
        variation = sum(k * abs(c) for k, c in enumerate(panel.coefficients))
        return panel.error <= allowed and (
            variation <= 3 * size or HORNER_ROUNDING * variation <= allowed / 2
        )

    def _final_panel(self, cell: Cell, outcome: PanelOutcome) -> Panel | None:
        """The panel, if it is tight or as tight as floats allow. Raises BadInput at a fault."""
        panel = outcome.panel
        if panel and max(panel.low, -panel.high) > LARGEST_VALUE:
            raise self._too_large(cell)
        if not (panel and self._is_tight(panel)):
            if not self._is_final(cell, outcome):
                return None
            self._refuse_faults(cell, outcome)
        if outcome.anchor and outcome.limit:
            other = self.limits.setdefault(outcome.anchor, outcome.limit)
            if other.lo > outcome.limit.hi or other.hi < outcome.limit.lo:
                raise self._jump(outcome, float_bounds(outcome.anchor))
        return panel

    def _is_final(self, cell: Cell, outcome: PanelOutcome) -> bool:
        if outcome.is_jump or outcome.cuts:
            return outcome.is_jump
        lo, hi = self.span.outer
        is_fault = not outcome.settles or self._is_faulty(outcome.panel)
        if is_fault and cell[1] - cell[0] < NARROWEST * hi - NARROWEST * lo:
            return True
        return middle_of(*cell) in cell

    def _refuse_faults(self, cell: Cell, outcome: PanelOutcome) -> None:
        panel = outcome.panel
        if outcome.trouble and (not panel or self._is_huge(panel)):
            raise refusal(self.f, outcome.trouble, *cell)
        if not panel or self._is_huge(panel) or not math.isfinite(panel.error):
            raise self._too_large(cell)
        if self._has_zero(panel):
            raise zero_refusal(self.f, *cell)
        if not outcome.settles and panel.error > 1000 * self.tolerance(panel):
            raise self._jump(outcome, cell)

    def _too_large(self, cell: Cell) -> BadInput:
        return BadInput(
            f"{to_text(self.f, 80)} is larger than {LARGEST_VALUE} at {place_of(self.f, *cell)}; "
            "narrow the --domain or scale the target"
        )

    def _jump(self, outcome: PanelOutcome, cell: Cell) -> BadInput:
        term = to_text(outcome.trouble.term if outcome.trouble else self.f, 80)
        return BadInput(
            f"{term} is undefined at {place_of(self.f, *cell)}, and the target jumps or has no "
            "limit there. A ReLU network is continuous: choose a --domain that leaves this point "
            "out, or a steep ramp such as tanh(100*x)"
        )

    def _cuts(self, cell: Cell, outcome: PanelOutcome) -> list[float]:
        """Beside an anchor or a jump, at a kink that matters, at 0, or in the middle."""
        lo, hi = cell
        choices = [sorted(set(float_bounds(outcome.anchor) if outcome.anchor else outcome.cuts))]
        if outcome.panel:
            allowed = self.tolerance(outcome.panel) / 8
            choices += [[place] for place, noise in outcome.corners if noise > allowed]
        for choice in [*choices, [0.0]]:
            if inside := [cut for cut in choice if lo < cut < hi]:
                return inside
        return [middle_of(lo, hi)]

    def _spend(self, urgent: list[Cell], waiting: list[Cell], count: int) -> None:
        before, self.work = self.work, self.work + self.cost
        if self.work // 2000 > before // 2000:
            progress.announce(f"enclosing the target: {count:,} panels")
        is_due = self.work >= self.next_forecast
        if is_due and self.jumps:
            self._refuse_lasting_ties(urgent)
        if self.work > WORK_BUDGET or (is_due and self._would_pass_budget(waiting)):
            raise Undecided(
                f"{to_text(self.f, 80)} varies too much to be enclosed within the work budget of "
                f"{WORK_BUDGET // self.cost:,} panels; narrow the --domain or raise --eps"
            )

    def _refuse_lasting_ties(self, cells: list[Cell]) -> None:
        """A stair that may jump at all probes of a wide cell would take a panel for each float."""
        for lo, hi in cells[:FORECAST_CELLS]:
            is_wide = hi - lo > WORK_BUDGET * math.ulp(max(map(abs, self.span.outer)))
            places = [lo + (hi - lo) * share for share in PROBES]
            if is_wide and all(self.attempt(self.f, x, x, self.span).is_jump for x in places):
                where = " and ".join(place_of(self.f, x, x) for x in places)
                raise BadInput(
                    f"a step or condition in {to_text(self.f, 80)} seems to stay exactly where it "
                    f"switches, as at {where}, so its branch cannot be proved; write the branch "
                    "that you mean in its place"
                )

    def _would_pass_budget(self, waiting: list[Cell]) -> bool:
        """Whether probes show the waiting cells to need more than the whole budget."""
        self.next_forecast *= 4
        most = WORK_BUDGET // self.cost // 2  # a panel takes two attempts
        depths = range(max(most.bit_length() - 4, 1), most.bit_length() + 1)
        return sum(self._least_panels(cell, depths) for cell in waiting[:FORECAST_CELLS]) > most

    def _least_panels(self, cell: Cell, depths: range) -> int:
        """2^d for the last depth d at which the probes still find the cell too coarse, or 0."""
        deep = takewhile(lambda d: all(self._is_deep(cell, p, d) for p in PROBES), depths)
        return max((2**depth for depth in deep), default=0)

    def _is_deep(self, cell: Cell, share: float, depth: int) -> bool:
        lo, hi = cell
        place, reach = lo + (hi - lo) * share, (hi - lo) / 2 ** (depth + 1)
        outcome = self.attempt(self.f, place - reach, place + reach, self.span)
        if outcome.corners:  # one kink takes only one cut, so look closer
            outcome = self.attempt(self.f, place - reach / 16, place + reach / 16, self.span)
        is_tight = outcome.panel and self._is_tight(outcome.panel)
        return place - reach < place + reach and not is_tight


def _cost(node: Expr) -> int:
    """In plain nodes. A Fourier sum is worth many."""
    return 30 if node.op == "fourier" else 1 + len(node.args) // 4


def zero_refusal(f: Expr, lo: float, hi: float) -> BadInput:
    return BadInput(
        f"{to_text(f, 80)} is zero, or too small to tell from it, at {place_of(f, lo, hi)}, where "
        "a relative tolerance leaves no room; add an absolute one with --eps"
    )
