"""When each block starts: as few wires as we can find, within --max-width and --max-depth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relucli.compiler.blocks.parts import Part
from relucli.compiler.blocks.wiring import LayerWiring, Wiring
from relucli.options import Options

MOST_WORK = 4000  # parts times layers, summed over the schedules that are tried by single moves


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: Sequence[Part]
    starts: list[int]
    layers: list[LayerWiring]
    widths: list[int]

    @classmethod
    def of(cls, wiring: Wiring, starts: list[int]) -> "Schedule":
        layers = wiring.layers(starts)
        widths = [len(each.wires) for each in layers[:-1]]
        for start, part in zip(starts, wiring.parts, strict=True):
            for layer, size in enumerate(part.sizes, start):
                widths[layer] += size
        return cls(wiring.parts, starts, layers, widths)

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
    order, limit = _Order(wiring), options.max_width
    early, found = order.earliest(), []
    if not limit or sum(sum(part.sizes) for part in wiring.parts) <= 2 * limit * order.depth(early):
        trials = dict.fromkeys(map(tuple, (early, *order.latest(early))))
        found = [Schedule.of(wiring, list(starts)) for starts in trials]
    if limit and all(each.width > limit for each in found):
        found += _narrow_schedules(wiring, order, limit)
    return _improve(wiring, order, min(found, key=lambda each: each.cost(options)), options)


class _Order:
    """Which parts must wait for which."""

    def __init__(self, wiring: Wiring) -> None:
        self.parts, first = wiring.parts, wiring.inputs
        self.inputs = range(first)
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

    def depth(self, starts: list[int]) -> int:
        return max((s + part.depth for s, part in zip(starts, self.parts, strict=True)), default=0)

    def latest(self, early: list[int]) -> Iterator[list[int]]:
        """Parts end just as they are read: first only those that other parts read, then all."""
        depth = self.depth(early)
        for everything in (False, True):
            starts = list(early)
            for k in reversed(range(len(starts))):
                if everything or self.readers[k]:
                    starts[k] = self.due(starts, k, depth)
            yield starts

    def queue(self) -> list[tuple[int, int]]:
        """(part, inputs no longer needed before it), in an order that keeps few values waiting.

        The waiting value with the fewest readers left has the first of them placed next.
        """
        waiting: dict[int, dict[int, None]] = {}  # the readers of a value that are not yet queued
        for k, part in enumerate(self.parts):
            for value in filter(self.inputs.__contains__, part.reads):
                waiting.setdefault(value, {})[k] = None
        queue: list[tuple[int, int]] = []
        unqueued, live = dict.fromkeys(range(len(self.parts))), len(waiting)
        needed = min(live, len(unqueued))
        while unqueued:
            wanted = min(waiting.values(), key=len) if waiting else unqueued
            for k in self._with_sources(next(iter(wanted)), unqueued):
                queue.append((k, needed - min(live, len(unqueued) + 1)))
                for value in self.parts[k].reads:
                    del waiting[value][k]
                    if not waiting[value]:
                        del waiting[value]
                        live -= value in self.inputs
                if self.readers[k]:
                    waiting[len(self.inputs) + k] = dict.fromkeys(self.readers[k])
        return queue

    def _with_sources(self, wanted: int, unqueued: dict[int, None]) -> Iterator[int]:
        """Take a part out of the unqueued ones, after those of them that it needs."""
        stack = [(wanted, False)]
        while stack:
            k, is_ready = stack.pop()
            if k in unqueued and is_ready:
                del unqueued[k]
                yield k
            elif k in unqueued:
                stack += [(k, True), *((j, False) for j in reversed(self.sources[k]))]

    def pack(self, queue: list[tuple[int, int]], capacity: int) -> list[int]:
        """Each part in the first layers that are empty or can hold it; at capacity 0, one by one.

        A part never starts long before the ones ahead of it, since its value would have to wait.
        """
        starts, used = [0] * len(self.parts), list[int]()
        front, lookback = 0, max(part.depth for part in self.parts)
        capacities: list[int] = []  # of each layer: what was free when the first part came to it
        for k, freed in queue:
            start, sizes = self.ready(starts, k), self.parts[k].sizes
            if sizes:
                start = max(start, front - lookback * (capacity > 0))
                while any(
                    0 < used[j] > capacities[j] - sizes[j - start]
                    for j in range(start, min(start + len(sizes), len(used)))
                ):
                    start += 1
                added = start + len(sizes) - len(used)
                used += [0] * added
                capacities += [capacity and capacity + freed] * added
                for layer, size in enumerate(sizes, start):
                    used[layer] += size
                front = max(front, start)
            starts[k] = start
        return starts


def _narrow_schedules(wiring: Wiring, order: _Order, limit: int) -> Iterator[Schedule]:
    """Packed schedules that leave more and more of the width to wires, until one fits."""
    queue = order.queue()
    capacity = max(limit - queue[-1][1], 1)
    while True:
        schedule = Schedule.of(wiring, order.pack(queue, capacity))
        yield schedule
        if schedule.width <= limit or not capacity:
            return
        capacity = max(capacity - min(schedule.width - limit, (capacity + 1) // 2), 0)


def _improve(wiring: Wiring, order: _Order, best: Schedule, options: Options) -> Schedule:
    """Move one part at a time, while that helps and MOST_WORK lasts."""
    trials, improving = MOST_WORK // max(len(best.starts) * best.depth, 1), True
    if trials < len(best.starts) or not any(each.wires for each in best.layers):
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
