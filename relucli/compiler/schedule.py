"""When each block starts: as few wires as we can find, within --max-width and --max-depth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relucli.compiler.parts import Part
from relucli.compiler.wiring import Floor, Wiring
from relucli.options import Options

EFFORT = 4000  # parts times layers, summed over the schedules that are tried by single moves


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: Sequence[Part]
    starts: list[int]
    floors: list[Floor]
    widths: list[int]

    @classmethod
    def of(cls, wiring: Wiring, starts: list[int]) -> "Schedule":
        floors = wiring.floors(starts)
        widths = [len(floor.wires) for floor in floors[:-1]]
        for start, part in zip(starts, wiring.parts, strict=True):
            for layer, size in enumerate(part.sizes, start):
                widths[layer] += size
        return cls(wiring.parts, starts, floors, widths)

    @property
    def width(self) -> int:
        return max(self.widths, default=0)

    @property
    def depth(self) -> int:
        return len(self.widths)

    def cost(self, options: Options) -> tuple[int, ...]:
        """Within the limits, the least neurons; past them, the least excess."""
        too_wide = max(self.width - (options.max_width or self.width), 0)
        too_deep = 0 if options.max_depth is None else max(self.depth - options.max_depth, 0)
        depth = self.depth if options.minimize == "depth" else 0
        return too_wide, too_deep, depth, sum(self.widths), self.depth


def best_schedule(wiring: Wiring, options: Options) -> Schedule:
    """The best that is found, even if it is past the limits."""
    order = _Order(wiring)
    early = order.earliest()
    trials = {tuple(each): None for each in (early, *order.delayed(early))}
    schedules = (Schedule.of(wiring, list(each)) for each in trials)
    limit = options.max_width
    if limit and _least_width(wiring.parts, early) > 2 * limit:
        schedules = iter([])
    best = min(schedules, key=lambda each: each.cost(options), default=None)
    if limit and (best is None or best.width > limit):
        found = [*_narrowed(wiring, order, limit), *([best] if best else [])]
        best = min(found, key=lambda each: each.cost(options))
    assert best is not None
    return _improved(wiring, order, best, options)


def _least_width(parts: Sequence[Part], starts: list[int]) -> float:
    """The mean width without wires."""
    depth = max((start + part.depth for start, part in zip(starts, parts, strict=True)), default=0)
    return sum(sum(part.sizes) for part in parts) / max(depth, 1)


class _Order:
    """Which parts must wait for which."""

    def __init__(self, wiring: Wiring) -> None:
        self.parts, first = wiring.parts, wiring.inputs
        self.sources = [[v - first for v in part.reads if v >= first] for part in self.parts]
        self.readers: list[list[int]] = [[] for _ in self.parts]
        for k, sources in enumerate(self.sources):
            for source in sources:
                self.readers[source].append(k)

    def ready(self, starts: list[int], k: int) -> int:
        return max((starts[j] + self.parts[j].depth for j in self.sources[k]), default=0)

    def due(self, starts: list[int], k: int, depth: int) -> int:
        return min((starts[j] for j in self.readers[k]), default=depth) - self.parts[k].depth

    def earliest(self) -> list[int]:
        starts: list[int] = []
        for k in range(len(self.parts)):
            starts.append(self.ready(starts, k))
        return starts

    def delayed(self, early: list[int]) -> Iterator[list[int]]:
        """Parts end just as they are read: first only those that other parts read, then all."""
        depth = max((s + part.depth for s, part in zip(early, self.parts, strict=True)), default=0)
        for everything in (False, True):
            starts = list(early)
            for k in reversed(range(len(starts))):
                if everything or self.readers[k]:
                    starts[k] = self.due(starts, k, depth)
            yield starts

    def packed(self, room: int) -> list[int]:
        """In the program's order, each part in the first layers that are empty or have room.

        A part never starts long before the ones ahead of it, which keeps few values waiting.
        """
        starts: list[int] = []
        used: list[int] = []
        front, lookback = 0, max(part.depth for part in self.parts)
        for k, part in enumerate(self.parts):
            start, sizes = self.ready(starts, k), part.sizes
            if part.depth:
                start = max(start, front - lookback * (room > 0))
                while any(
                    u and u + s > room
                    for u, s in zip(used[start:][: part.depth], sizes, strict=False)
                ):
                    start += 1
                used += [0] * (start + part.depth - len(used))
                for layer, size in enumerate(sizes, start):
                    used[layer] += size
                front = max(front, start)
            starts.append(start)
        return starts


def _narrowed(wiring: Wiring, order: _Order, limit: int) -> Iterator[Schedule]:
    """Packed schedules that leave more and more room for wires, until one fits."""
    room = limit
    while True:
        schedule = Schedule.of(wiring, order.packed(room))
        yield schedule
        if schedule.width <= limit or not room:
            return
        room = max(room - min(schedule.width - limit, (room + 1) // 2), 0)


def _improved(wiring: Wiring, order: _Order, best: Schedule, options: Options) -> Schedule:
    """Move one part at a time, while that helps and the effort lasts."""
    trials, improving = EFFORT // max(len(best.starts) * best.depth, 1), True
    if trials < len(best.starts) or not any(floor.wires for floor in best.floors):
        return best
    while improving:
        improving = False
        for k, part in enumerate(wiring.parts):
            first, last = order.ready(best.starts, k), order.due(best.starts, k, best.depth)
            for start in range(first, last + 1 if part.depth else 0):
                if start != best.starts[k] and (trials := trials - 1) >= 0:
                    moved = Schedule.of(wiring, [*best.starts[:k], start, *best.starts[k + 1 :]])
                    if moved.cost(options) < best.cost(options) and all(moved.widths):
                        best, improving = moved, True
    return best
