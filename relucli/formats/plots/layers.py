"""A network's layers: each neuron and weight if there are few, or else a map of the neurons."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from relucli.arrays import Floats
from relucli.core.network import Layer, Network
from relucli.formats.plots.colouring import WIRE, Colouring
from relucli.formats.plots.parts import Bar, draw_parts, rows_of_parts
from relucli.formats.plots.typeset import weight_text

WIDEST_DIAGRAM, DEEPEST_DIAGRAM = 16, 30
# Weights are written on a network this small. The last counts those of one map.
WIDEST_WRITTEN, DEEPEST_WRITTEN, MOST_WRITTEN = 8, 5, 16
MOST_PLACES = 24  # for a weight across the picture, so that it stays clear of its neuron
MOST_LINES = 48  # between the groups in one layer of a map; more would hide the groups
ROW_INCHES, MARGIN_INCHES = 0.19, 0.5


@dataclass(frozen=True, eq=False)
class Layers:
    network: Network
    colouring: Colouring

    @cached_property
    def sizes(self) -> list[int]:
        return [self.network.inputs, *(layer.size for layer in self.network.layers)]

    @cached_property
    def rows(self) -> list[list[Bar]]:
        return rows_of_parts(self.colouring.derivation) if self.colouring.derivation else []

    @property
    def is_diagram(self) -> bool:
        return max(self.sizes) <= WIDEST_DIAGRAM and self.network.depth <= DEEPEST_DIAGRAM

    @property
    def has_weights_written(self) -> bool:
        is_small = max(self.sizes) <= WIDEST_WRITTEN and self.network.depth <= DEEPEST_WRITTEN
        most_places = min(MOST_PLACES // len(self.network.layers), 5)  # along one edge
        return is_small and all(
            min(layer.weight.shape) < most_places and np.count_nonzero(layer.weight) <= MOST_WRITTEN
            for layer in self.network.layers
        )

    @property
    def body_inches(self) -> float:
        if self.has_weights_written:
            has_crossings = any(min(pair) > 1 for pair in pairwise(self.sizes))
            return max(1.2, max(self.sizes) * (0.6 if has_crossings else 0.36))
        return max(1.3, 0.115 * max(self.sizes)) if self.is_diagram else 1.5

    @property
    def inches(self) -> float:
        return self.body_inches + ROW_INCHES * len(self.rows) + MARGIN_INCHES


def draw_layers(strip: SubFigure, layers: Layers) -> None:
    heights = [ROW_INCHES * len(layers.rows)] * bool(layers.rows) + [layers.body_inches]
    panels = strip.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)
    axes = panels[-1, 0]
    (_diagram if layers.is_diagram else _map)(axes, layers)
    if layers.rows:
        draw_parts(panels[0, 0], layers.rows, float(np.ptp(axes.get_xlim())))
    note = "; weights on the edges, biases above the neurons" * layers.has_weights_written
    axes.set_xlabel("hidden layer" + note)
    style: Any = {"linestyle": "", "markersize": 6, "mec": "black", "mew": 0.4 * layers.is_diagram}
    handles = [
        Line2D(
            [],
            [],
            color=look.colour,
            marker=look.marker if layers.is_diagram else "s",
            label=label,
            **style,
        )
        for look, label in layers.colouring.legend().items()
    ]
    axes.legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0.2)


def _diagram(axes: Axes, layers: Layers) -> None:
    """A layer's first neuron is at the top, as in its matrix."""
    sizes, colouring = layers.sizes, layers.colouring
    places = [np.c_[np.full(n, at), (n - 1) / 2 - np.arange(n)] for at, n in enumerate(sizes)]
    for layer, before, after in zip(layers.network.layers, places, places[1:], strict=False):
        heads, tails = np.nonzero(layer.weight)
        links = list(np.stack([before[tails], after[heads]], axis=1))
        weight = 0.6 if layers.has_weights_written else 0.3
        axes.add_collection(LineCollection(links, colors="#A8A8A8", linewidths=weight, zorder=1))
        if layers.has_weights_written:
            _write_weights(axes, layer, before, after)
    diameter = 9 if layers.has_weights_written else min(7, 54 * layers.body_inches / max(sizes))
    neurons, groups = np.vstack(places[1:-1]), np.concatenate(colouring.groups)
    is_divided = colouring.derivation and len(colouring.looks) > 2
    for group, look in enumerate(colouring.looks):
        chosen, area = neurons[groups == group], diameter**2 * (1 if look.marker in "o^" else 0.65)
        style: Any = {"linewidths": 0.4, "edgecolors": "black", "marker": look.marker, "zorder": 3}
        axes.scatter(chosen[:, 0], chosen[:, 1], area, look.colour, **style)
        if is_divided and look != WIRE:
            _shade(axes, chosen, look.colour)
    ends = np.vstack([places[0], places[-1]])
    axes.scatter(ends[:, 0], ends[:, 1], diameter**2 / 3, "black", zorder=3)
    axes.set_xticks(range(len(sizes)), ["in", *map(str, range(1, len(sizes) - 1)), "out"])
    reach = max(*sizes, 2 if layers.has_weights_written else 4) / 2
    axes.set(yticks=[], ylim=(-reach, reach + 0.1), xlim=(-0.3, len(sizes) - 0.7))
    axes.tick_params(length=0, labelsize=8 if len(sizes) < 20 else 6)
    axes.spines[:].set_visible(False)


def _shade(axes: Axes, places: Floats, colour: str) -> None:
    """One patch behind the neurons of a part."""
    top, bottom = [], []
    for layer in np.unique(places[:, 0]):
        heights = places[places[:, 0] == layer, 1]
        top += [(layer + side, heights.max() + 0.42) for side in (-0.22, 0.22)]
        bottom += [(layer + side, heights.min() - 0.42) for side in (-0.22, 0.22)]
    axes.fill(*np.array(top + bottom[::-1]).T, color=colour, alpha=0.16, linewidth=0, zorder=0)


def _write_weights(axes: Axes, layer: Layer, before: Floats, after: Floats) -> None:
    """At 1/(n + 1) of the way to a layer of n neurons, no two edges are at one height."""
    fewer = min(len(before), len(after))
    along = 1 / (fewer + 1) if len(after) == fewer else fewer / (fewer + 1)
    box = {"facecolor": "white", "linewidth": 0, "pad": 0.6}
    for head, tail in zip(*np.nonzero(layer.weight), strict=True):
        x, y = before[tail] + along * (after[head] - before[tail])
        text = weight_text(layer.weight[head, tail])
        axes.text(x, y, text, ha="center", va="center", size=7, bbox=box, zorder=2)
    look: Any = {"textcoords": "offset points", "ha": "center", "size": 7, "color": "#555555"}
    for place, bias in zip(after, layer.bias, strict=True):
        if bias:
            axes.annotate(
                "+" * int(bias > 0) + weight_text(bias), place, (0, 7), style="italic", **look
            )


def _map(axes: Axes, layers: Layers) -> None:
    """A column for each layer, with white lines between the groups."""
    colouring, depth = layers.colouring, layers.network.depth
    columns = [groups if colouring.derivation else np.sort(groups) for groups in colouring.groups]
    palette, shades = np.unique([look.colour for look in colouring.looks], return_inverse=True)
    boxes, colours = [], []
    for left, groups in zip(np.arange(depth) + 0.5, columns, strict=True):
        for low, high in _runs(shades[groups]):
            boxes.append([(left, low), (left + 1, low), (left + 1, high), (left, high)])
            colours.append(palette[shades[groups[low]]])
    axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="face", lw=0.3))
    across, upright = [], []
    for left, before, groups in zip(
        np.arange(depth) + 0.5, [columns[0], *columns], columns, strict=False
    ):
        across.append([[(left, low), (left + 1, low)] for low, _ in _runs(groups)[1:]])
        shared = min(len(before), len(groups))
        differs = before[:shared] != groups[:shared]
        if edges := [[(left, low), (left, high)] for low, high in _runs(differs) if differs[low]]:
            upright.append(edges)
    lines = [*across] if max(map(len, across)) <= MOST_LINES else []
    lines += upright if len(upright) <= 2 * MOST_LINES else []
    axes.add_collection(LineCollection([*chain.from_iterable(lines)], colors="white", lw=0.5))
    spare = max(0, 4 - depth) / 2
    axes.set(
        ylabel="neurons", xlim=(0.5 - spare, depth + 0.5 + spare), ylim=(0, layers.network.width)
    )
    if depth <= 20:
        axes.set_xticks(np.arange(depth) + 1)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each run of equal values."""
    return list(pairwise([0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]))
