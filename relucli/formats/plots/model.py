"""Pictures of a model: its function, its error and its layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from relucli.arrays import Floats
from relucli.core.claim.domain import Domain
from relucli.decimals import rounded_up
from relucli.formats.plots.layers import Layers, draw_layers
from relucli.formats.plots.picture import (
    BLUE,
    GREEN,
    GREY,
    PAGE_INCHES,
    new_figure,
    render,
)
from relucli.formats.plots.typeset import name_text, number

CURVE_POINTS = 4001
COLUMNS_OF_INK = 1000  # a denser curve is drawn as its least and largest value in each
GRID_POINTS = 301
MOST_SLICES = 4
TITLE_INCHES = 0.25  # for each line
# Computer Modern is the one bundled font whose Υ does not look like a Y.
TYPESET: dict[str, Any] = {"math_fontfamily": "cm", "family": ["STIXGeneral", "DejaVu Sans"]}
HELD_AT = 0.7  # of each range; in the middle of a symmetric box, products would vanish

Canvas = Figure | SubFigure


@dataclass(frozen=True)
class Band:
    """The error lies between low·size and high·size, where size = eps + rel·|target|."""

    label: str
    low: float
    high: float
    eps: float = 1
    rel: float = 0


@dataclass(frozen=True)
class RmsBound:
    """It bounds a mean, so it is not drawn as a band: the error may pass it at many points."""

    size: float
    is_proved: bool

    @property
    def label(self) -> str:
        if self.is_proved:
            return rf"RMS error $\leq {number(rounded_up(self.size, 3))}$, proved"
        return f"RMS tolerance ${number(self.size)}$, NOT proved"


@dataclass(frozen=True)
class Shown:
    """One output. The functions take rows of inputs."""

    name: str
    title: str  # ready to be drawn
    network: Callable[[Floats], Floats]
    target: Callable[[Floats], Floats] | None = None
    band: Band | None = None
    rms: RmsBound | None = None


def plot_model(
    outputs: list[Shown],
    domain: Domain,
    layers: Layers | None,
    title: str,
    x: Floats,
    format: str,
) -> bytes:
    """A strip of panels for each output, and one for the layers. `x` adds to a curve's points."""
    inputs = len(domain.names)
    is_surface = inputs == 2 and not domain.fixed
    tall = inputs > 1 and not is_surface and outputs[0].target is not None
    heights = [3.3 if tall else 2.9 if is_surface else 2.3] * len(outputs)
    heights += [layers.inches] if layers else []
    with new_figure(PAGE_INCHES, sum(heights) + TITLE_INCHES * len(title.splitlines())) as figure:
        if title:
            figure.suptitle(title, size=13, **TYPESET)
        strips = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        for strip, shown in zip(strips, outputs, strict=False):
            if shown.title:
                strip.suptitle(shown.title, size=11, **TYPESET)
            if inputs == 1:
                _curves(strip, shown, domain, x)
            else:
                (_surface if is_surface else _slices)(strip, shown, domain)
        if layers:
            draw_layers(strips[-1], layers)
        return render(figure, format)


def _curves(strip: Canvas, shown: Shown, domain: Domain, extra: Floats) -> None:
    lo, hi = domain.spans[0].inner
    x = np.unique(np.r_[np.linspace(lo, hi, CURVE_POINTS), extra])
    panels = strip.subplots(1, 1 + bool(shown.target) + bool(shown.rms), squeeze=False)[0]
    _section(panels, shown, x, x[:, None])
    if shown.rms:
        _growing_rms(panels[2], shown, x)
    labels = name_text(shown.name), "network − target", "RMS error, accumulated"
    for axes, label in zip(panels, labels, strict=False):
        axes.set(xlabel=name_text(domain.names[0]), ylabel=label)
        if shown.target and axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderaxespad=0)


def _growing_rms(axes: Axes, shown: Shown, x: Floats) -> None:
    """√(∫ error² up to x / the whole length), which ends at the RMS error."""
    assert shown.target and shown.rms
    nodes, weights = np.polynomial.legendre.leggauss(2)
    rows = (x[:-1, None] + np.diff(x)[:, None] * (nodes + 1) / 2).reshape(-1, 1)
    squares = ((shown.network(rows) - shown.target(rows)) ** 2).reshape(-1, 2) @ weights / 2
    so_far = np.sqrt(np.r_[0, np.cumsum(squares * np.diff(x))] / (x[-1] - x[0]))
    axes.axhline(shown.rms.size, color=GREEN, linestyle="--", label=shown.rms.label)
    axes.plot(*_points_to_draw(x, so_far), color=BLUE)
    axes.set_ylim(0, 1.08 * np.nanmax([shown.rms.size, so_far[-1]]) or 1)


def _slices(strip: Canvas, shown: Shown, domain: Domain) -> None:
    """Along each of the inputs that matter most, with the others held a little off the middle."""
    lo, hi = domain.inner
    held = lo + (hi - lo) * HELD_AT

    def along(axis: int, count: int) -> Floats:
        rows = np.tile(held, (count, 1))
        rows[:, axis] = np.linspace(lo[axis], hi[axis], count)
        return rows

    swings = [np.ptp(shown.network(along(axis, 16))) for axis in range(len(held))]
    varying = [k for k in np.argsort(np.negative(swings), kind="stable") if lo[k] < hi[k]]
    chosen = sorted(varying[:MOST_SLICES])
    shape = 2 if shown.target else 1, len(chosen)
    grid = strip.subplots(*shape, sharex="col", sharey="row", squeeze=False)
    for axis, panels in zip(chosen, grid.T, strict=True):
        rows = along(axis, COLUMNS_OF_INK)
        _section(panels, shown, rows[:, axis], rows)
        panels[-1].set_xlabel(name_text(domain.names[axis]))
    for axes, label in zip(grid[:, 0], (name_text(shown.name), "network − target"), strict=False):
        axes.set_ylabel(label)
    which = f"{len(chosen)} of {len(held)} inputs" if len(held) > len(chosen) else "each input"
    handles = [each for axes in grid[:, 0] for each in axes.get_legend_handles_labels()[0]]
    note = f"Slices along {which}, with the others at {HELD_AT:.0%} of their ranges"
    note += f"\n{shown.rms.label}" if shown.rms else ""
    strip.legend(handles=handles, title=note, loc="outside lower center", ncols=3)


def _section(panels: Any, shown: Shown, x: Floats, rows: Floats) -> None:
    """The function along a line in the first panel, and its error in the second."""
    values = shown.network(rows)
    if shown.target:
        truth = shown.target(rows)
        panels[0].plot(*_points_to_draw(x, truth), color=GREY, linewidth=3.2, label="target")
        if band := shown.band:
            at, size = _points_to_draw(x, band.eps + band.rel * np.abs(truth))
            at, size = (at, size) if band.rel else (x[[0, -1]], np.full(2, band.eps))
            style = {"facecolor": GREEN, "alpha": 0.2, "linewidth": 0, "label": band.label}
            panels[1].fill_between(at, band.low * size, band.high * size, **style)
        if shown.rms:
            panels[1].axhline(0, color=GREY, linewidth=0.6)
        panels[1].plot(*_points_to_draw(x, values - truth), color=BLUE, linewidth=0.5)
    panels[0].plot(*_points_to_draw(x, values), color=BLUE, linewidth=1.0, label="network")
    for axes in panels:
        axes.set_xlim(x[0], x[-1])
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))


def _points_to_draw(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A curve with few enough points to draw, and with all of its peaks."""
    if len(x) <= 4 * CURVE_POINTS:
        return x, y
    starts = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], COLUMNS_OF_INK * 2)))
    peaks = np.c_[np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)]
    return np.repeat(x[starts], 2), peaks.ravel()


def _surface(strip: Canvas, shown: Shown, domain: Domain) -> None:
    lo, hi = domain.inner
    first, second = np.meshgrid(*np.linspace(lo, hi, GRID_POINTS).T)
    rows = np.c_[first.ravel(), second.ravel()]
    values = shown.network(rows).reshape(first.shape)
    labels = {"xlabel": name_text(domain.names[0]), "ylabel": name_text(domain.names[1])}
    surface: Any = strip.add_subplot(1, 2, 1, projection="3d")
    look: Any = {"cmap": "viridis", "linewidth": 0, "antialiased": False, "rasterized": True}
    surface.plot_surface(first, second, values, rcount=100, ccount=100, **look)
    surface.set(zlabel=name_text(shown.name), **labels)
    surface.locator_params(nbins=4)
    surface.tick_params(pad=0)
    for axis in (surface.xaxis, surface.yaxis, surface.zaxis):
        axis.set_pane_color("white")
        axis.labelpad = 0
    surface.set_box_aspect((4, 4, 2.8), zoom=0.95)

    flat = strip.add_subplot(1, 2, 2, **labels)
    if shown.target:
        values = values - shown.target(rows).reshape(first.shape)
        reach = float(np.abs(values[np.isfinite(values)]).max(initial=1e-300))
        if shown.band and not shown.band.rel:
            reach = max(reach, shown.band.eps * max(-shown.band.low, shown.band.high))
            flat.set_title(f"colours span the {shown.band.label}")
        if shown.rms:
            flat.set_title(shown.rms.label)
        look = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    else:
        look = {"cmap": "viridis"}
    extent = lo[0], hi[0], lo[1], hi[1]
    image = flat.imshow(values, origin="lower", extent=extent, aspect="auto", **look)
    flat.set_box_aspect(1)
    flat.spines[:].set_visible(True)
    strip.colorbar(
        image, ax=flat, label="network − target" if shown.target else name_text(shown.name)
    )
