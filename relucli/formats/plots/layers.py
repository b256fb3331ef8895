"""A network's layers, with unstable and stable neurons told apart."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from relucli.arrays import Ints
from relucli.core.network import Network
from relucli.formats.plots.picture import GREY, ORANGE, SKY
from relucli.kernel import Ranges

KINDS = {"unstable": ORANGE, "always on": SKY, "always off": GREY}
WIDEST_DIAGRAM, DEEPEST_DIAGRAM = 16, 30
MOST_BARS = 60


def draw_layers(axes: Axes, network: Network, ranges: Ranges) -> None:
    """Each neuron and weight if there are few, or else counts."""
    hidden = zip(ranges.low[:-1], ranges.high[:-1], strict=True)
    kinds = [np.select([low >= 0, high <= 0], [1, 2], 0) for low, high in hidden]  # in KINDS
    widest = max(network.inputs, network.width, network.outputs)
    if widest <= WIDEST_DIAGRAM and network.depth <= DEEPEST_DIAGRAM:
        _diagram(axes, network, kinds, widest)
    else:
        _counts(axes, kinds)
    axes.set_xlabel("hidden layer")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _diagram(axes: Axes, network: Network, kinds: list[Ints], widest: int) -> None:
    sizes = [network.inputs, *(layer.size for layer in network.layers)]
    places = [np.c_[np.full(n, at), np.arange(n) - (n - 1) / 2] for at, n in enumerate(sizes)]
    for layer, before, after in zip(network.layers, places, places[1:], strict=False):
        heads, tails = np.nonzero(layer.weight)
        links = list(np.stack([before[tails], after[heads]], axis=1))
        axes.add_collection(LineCollection(links, colors="#B0B0B0", linewidths=0.35, zorder=1))
    area = min(7, 66 / widest) ** 2
    neurons, every = np.vstack(places[1:-1]), np.concatenate(kinds)
    for kind, (label, colour) in enumerate(KINDS.items()):
        if len(chosen := neurons[every == kind]):
            look: Any = {"linewidths": 0.4, "edgecolors": "black", "marker": "os^"[kind]}
            size, named = area * (0.8 if kind else 1), f"{label} ({len(chosen)})"
            axes.scatter(chosen[:, 0], chosen[:, 1], size, colour, label=named, **look)
    ends = np.vstack([places[0], places[-1]])
    axes.scatter(ends[:, 0], ends[:, 1], area / 3, "black")
    axes.set_xticks(range(len(sizes)), ["in", *map(str, range(1, len(sizes) - 1)), "out"])
    reach = max(widest, 4) / 2
    axes.set(yticks=[], ylim=(-reach, reach))
    axes.tick_params(length=0, labelsize=8 if len(sizes) < 20 else 6)
    axes.spines[:].set_visible(False)


def _counts(axes: Axes, kinds: list[Ints]) -> None:
    depth = len(kinds)
    table = np.array([np.bincount(each, minlength=len(KINDS)) for each in kinds]).T
    bottoms = np.cumsum(table, axis=0) - table
    for (label, colour), counts, bottom in zip(KINDS.items(), table, bottoms, strict=True):
        look: Any = {"color": colour, "label": f"{label} ({counts.sum():,})"}
        if counts.any() and depth <= MOST_BARS:
            axes.bar(np.arange(depth) + 1, counts, 0.7, bottom, **look)
        elif counts.any():
            axes.stairs(
                bottom + counts, np.arange(depth + 1) + 0.5, baseline=bottom, fill=True, **look
            )
    spare = max(0, 8 - depth) / 2
    axes.set(ylabel="neurons", xlim=(0.4 - spare, depth + 0.6 + spare))
    if depth <= 20:
        axes.set_xticks(np.arange(depth) + 1)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
