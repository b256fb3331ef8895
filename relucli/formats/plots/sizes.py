"""A sweep: size or error against the swept option, beside the theorem and the fitted rate."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from relucli.errors import BadInput
from relucli.formats.files import Place, write_atomic
from relucli.formats.plots.curves import Row, SweepCurve, curves, is_log_log, measures_for
from relucli.formats.plots.picture import COLOURS, literal, new_figure, picture_format, render

_MARKERS = "osD^vPX"
_FITTED: Any = {"lw": 3.5, "alpha": 0.15}
_STRAIGHT = 0.25  # a theorem gets a rate if it is within this share of its fitted line
_MOST_TICKS = 8
_ERRORS = ("error", "tail")
_LABELS = {
    "unstable": "unstable ReLUs",
    "params": "parameters",
    "depth": "hidden layers",
    "tail": "RMS of the series' tail",
    "eps": r"tolerance $\varepsilon$",
    "a": "frequency $a$",
    "d": "inputs $d$",
    "s": "smoothness $s$",
    "radius": "radius $R$",
    "steps": "steps of the squarer",
    "n": "hats $n$",
    "drawn": "neurons drawn $m$",
}
_SYMBOLS = {"eps": r"\varepsilon", "radius": "R", "drawn": "m"}
_LOGARITHM_OF = {"eps": r"1/\varepsilon", "a": "1 + a"}


def plot_sizes(
    rows: Sequence[Row], place: Place, size: str = "neurons", title: str = "", swept: str = "eps"
) -> None:
    """Each row has a "method", a value of `swept` and, if it was built, the `size`."""
    format = picture_format(place)
    measures = [each for each in measures_for(swept, size) if curves(rows, swept, each)]
    if not measures:
        raise BadInput("no network was built, so there is nothing to plot")
    with new_figure(1.2 + 3.2 * len(measures), 3.4) as figure:
        panels = figure.subplots(1, len(measures), squeeze=False)[0]
        for axes, measure in zip(panels, measures, strict=True):
            _draw(axes, rows, swept, measure)
        figure.suptitle(literal(title, 60 * len(measures)))
        write_atomic(place, render(figure, format))


def _draw(axes: Axes, rows: Sequence[Row], swept: str, measure: str) -> None:
    measured, promised = curves(rows, swept, measure), curves(rows, swept, measure, theorem=True)
    methods = list(dict.fromkeys(row["method"] for row in rows))
    for method, curve in measured.items():
        place = methods.index(method)
        colour, label = COLOURS[place % len(COLOURS)], literal(method)
        if measure == "tail":  # it belongs to the target, and is the same for every method
            colour, label = "black", "tail"
        if curve.line:
            axes.plot(curve.x, curve.fitted_values, color=colour, **_FITTED)
        style: Any = {"marker": _MARKERS[place % len(_MARKERS)], "ms": 4.5, "fillstyle": "none"}
        axes.plot(curve.x, curve.y, color=colour, label=label + _rate(curve, swept), **style)
        if measure == "tail":
            break
    _draw_theorems(axes, promised, methods, swept, measure)
    if any(curve.line for curve in measured.values()):
        axes.plot([], [], color="black", label="least-squares fit on this range", **_FITTED)
    if measure == "unstable":
        for floor in list(curves(rows, swept, "floor").values())[:1]:
            axes.plot(floor.x, floor.y, "k:", lw=1, label="floor")
    axes.set(xlabel=_LABELS.get(swept, swept), ylabel=_LABELS.get(measure, measure))
    _scale_x(axes, rows, swept)
    heights = [y for curve in (*measured.values(), *promised.values()) for y in curve.y]
    _scale_y(axes, heights, is_error=measure in _ERRORS)
    axes.grid()
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)


def _draw_theorems(
    axes: Axes, promised: dict[str, SweepCurve], methods: list[str], swept: str, measure: str
) -> None:
    """Methods that stand beside the same theorem share its curve."""
    sharing: dict[bytes, list[str]] = {}
    for method, curve in promised.items():
        sharing.setdefault(curve.x.tobytes() + curve.y.tobytes(), []).append(method)
    for names in sharing.values():
        curve, is_common = promised[names[0]], len(names) == len(methods)
        colour = "0.35" if is_common else COLOURS[methods.index(names[0]) % len(COLOURS)]
        label = "theorem" if is_common else f"theorem for {literal(', '.join(names))}"
        label += r" ($W \cdot L$)" * (measure in ("neurons", "unstable"))
        if curve.log_power is not None:  # its constant terms would pull a fitted power far down
            label += rf": a power of $\log({_LOGARITHM_OF[swept]})$"
        elif curve.line and np.allclose(curve.y, curve.fitted_values, rtol=_STRAIGHT, atol=0):
            label += _rate(curve, swept)
        marker = "_" if len(curve.x) == 1 else ""
        axes.plot(curve.x, curve.y, "--", color=colour, lw=1, marker=marker, label=label)


def _rate(curve: SweepCurve, swept: str) -> str:
    if not curve.line:
        return ""
    if (power := curve.log_power) is not None:
        return rf": $\propto \log^{{{round(power, 1) + 0.0:.1f}}}({_LOGARITHM_OF[swept]})$"
    slope = curve.line[0]
    if curve.is_log_log:
        return rf": $\propto {_SYMBOLS.get(swept, swept)}^{{{round(slope, 2) + 0.0:.2f}}}$"
    return rf": $\times\,${math.exp(min(slope, 700)):.3g} per unit"


def _scale_x(axes: Axes, rows: Sequence[Row], swept: str) -> None:
    values = [row[swept] for row in rows]
    if is_log_log(rows, swept):
        axes.set_xscale("log")
        _tick_decades(axes.xaxis, values)
        ticks = sorted(set(values))
        gaps = np.diff(np.log(ticks))
        if swept != "eps" and len(ticks) <= _MOST_TICKS and np.all(gaps > gaps.sum() / 12):
            axes.set_xticks(ticks, [f"{tick:,.4g}" for tick in ticks])
            axes.set_xticks([], minor=True)
    elif all(value == int(value) for value in values):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if swept == "eps":
        axes.invert_xaxis()


def _scale_y(axes: Axes, heights: list[float], is_error: bool) -> None:
    positive = [height for height in heights if height > 0]
    if positive and (is_error or max(positive) > 5 * min(positive)):
        axes.set_yscale("log", nonpositive="mask")
        _tick_decades(axes.yaxis, positive)
    else:
        axes.set_ylim(0, 1.08 * max(positive, default=1))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _tick_decades(axis: Axis, values: Sequence[float]) -> None:
    """Over a few decades, plain numbers at 1, 2 and 5; over more, the powers of ten."""
    if max(values) < 500 * min(values):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
