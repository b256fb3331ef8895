"""Size against tolerance, a line for each method."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from relucli.errors import BadInput
from relucli.formats.files import Place, write_atomic
from relucli.formats.plots.picture import COLOURS, literal, new_figure, picture_format, render

_MEASURES = {"unstable": "unstable ReLUs", "params": "parameters", "depth": "hidden layers"}


def plot_sizes(
    rows: Iterable[Mapping[str, Any]], place: Place, measure: str = "neurons", title: str = ""
) -> None:
    """Each row has a "method", an "eps" and, if it was built, the `measure`."""
    format = picture_format(place)
    lines: dict[str, list[tuple[float, float]]] = {}
    floors: dict[float, float] = {}
    for row in rows:
        if measure == "unstable" and row.get("floor"):
            floors[float(row["eps"])] = row["floor"]
        if row.get(measure) is not None:
            lines.setdefault(row["method"], []).append((float(row["eps"]), row[measure]))
    if not lines:
        raise BadInput("no network was built, so there is nothing to plot")
    sizes = [size for points in lines.values() for _, size in points]
    with new_figure(4.6, 3.0) as figure:
        axes = figure.subplots()
        for (method, points), colour, marker in zip(
            lines.items(), cycle(COLOURS), cycle("osD^vPX")
        ):
            style: Any = {"color": colour, "marker": marker, "markersize": 4.5, "fillstyle": "none"}
            axes.plot(*zip(*sorted(points), strict=True), label=literal(method), **style)
        if floors:
            axes.plot(*zip(*sorted(floors.items()), strict=True), "k--", lw=0.8, label="floor")
        axes.set(xscale="log", xlabel="tolerance", ylabel=_MEASURES.get(measure, measure))
        axes.invert_xaxis()
        if min(sizes) > 0 and max(sizes) > 5 * min(sizes):
            axes.set_yscale("log")
            few_decades = max(sizes) < 1000 * min(sizes)
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few_decades else (1,)))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid()
        axes.set_title(literal(title, 60))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        write_atomic(place, render(figure, format))
