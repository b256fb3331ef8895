"""Bars above a network's layers that name the parts which run in turn."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba

from relucli.compiler.derivation.node import Derivation
from relucli.formats.plots.colouring import LOOKS, OTHER
from relucli.formats.plots.picture import literal

MOST_ROWS = 3
CHARACTERS_ACROSS = 100  # the whole row
NARROWEST_NAMED = 0.06  # of the row: like parts that are narrower share one bar
NEUTRAL = "#E8E8E8"

Bar = Sequence[Derivation]  # one part, or a run of like ones


def rows_of_parts(root: Derivation) -> list[list[Bar]]:
    """From the top down. Parts side by side stay within their parent's bar."""

    def bars(node: Derivation) -> list[Bar]:
        parts = sorted((part for part in node.parts if part.depth), key=lambda part: part.first)
        if any(before.end > after.first for before, after in pairwise(parts)):
            return []
        runs = [list(run) for _, run in groupby(parts, lambda part: part.rule)]
        least = NARROWEST_NAMED * root.depth
        return [
            bar
            for run in runs
            for bar in ([run] if run[0].depth < least else [[part] for part in run])
        ]

    top: list[Bar] = bars(root) if root.rule == "compose" else [[root]]
    rows = [top] if root.parts else []
    while rows and len(rows) < MOST_ROWS:
        below = [each for bar in rows[-1] if len(bar) == 1 for each in bars(bar[0])]
        if not below:
            break
        rows.append(below)
    return rows


def draw_parts(axes: Axes, rows: list[list[Bar]], layers_across: float) -> None:
    """The x axis counts hidden layers from 1."""
    boxes, colours = [], []
    for level, row in enumerate(rows):
        for bar in row:
            left, right, node = bar[0].first + 0.5, bar[-1].end + 0.5, bar[0]
            boxes.append([(left, level), (right, level), (right, level + 1), (left, level + 1)])
            rule = _only_rule(node)
            colours.append(
                to_rgba(LOOKS.get(rule, OTHER).colour, 0.4) if rule else to_rgba(NEUTRAL)
            )
            most = CHARACTERS_ACROSS * (right - left) / layers_across
            label = next((each for each in _labels(bar) if len(each) <= most), "")
            middle = (left + right) / 2, level + 0.53
            axes.text(*middle, literal(label, CHARACTERS_ACROSS), ha="center", va="center", size=7)
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white"))
    axes.set_ylim(len(rows), 0)
    axes.set_axis_off()


def _only_rule(node: Derivation) -> str | None:
    """That of a leaf, or that which all parts share if they are leaves."""
    rules = {None if part.parts else part.rule for part in node.parts or [node]}
    return rules.pop() if len(rules) == 1 else None


def _labels(bar: Bar) -> list[str]:
    """The most telling first."""
    node = bar[0]
    if len(bar) > 1:
        name = node.detail if node.parts and node.detail else node.rule
        return [f"{len(bar):,} × {name}", f"{len(bar):,}×"]
    if not node.parts:
        return [node.rule]
    function = node.function.rpartition(" = ")[2]
    if node.rule == "compose":
        return [each for each in (function, node.rule) if each]
    name = node.detail or node.rule
    count = f"{len(node.parts):,}"
    if rule := _only_rule(node):
        contents = f"{count} × {LOOKS.get(rule, OTHER).label}"
        return [f"{name}: {contents}", contents, name, f"{count}×"]
    return [f"{name}: {count} parts", name, node.rule]
