"""Draw docs/conic.png, the worked example of methods/one-input.md: python docs/draw_conic.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from relucli.compiler.curve.arcs import Spline
from relucli.compiler.curve.conic import conic
from relucli.compiler.curve.goal import Goal
from relucli.formats.plots.picture import BLUE, GREEN, GREY, ORANGE, PINK

KNOTS, C, U = np.array([0, 1.7, 2.5, 3]), np.array([4.7, 2.9, 2.3, 1.8]), np.array([0.0, 1, 0, 1])
CELLS, EPS = 4, 0.045
TITLE = {"loc": "left", "fontsize": 10.5}


def break_points():
    """Those of the circuit that the compiler makes of this spline, and its values there."""
    spline = Spline(KNOTS / KNOTS[-1], C, U, np.ones(3), arcs=3, is_complete=True)
    circuit = conic(Goal(np.exp, 0, KNOTS[-1], eps=EPS).corridor, spline, [CELLS])
    t, y = circuit.trace()[:, [1, -1]].T
    return t * KNOTS[-1], y


def draw(path):
    bends, values = break_points()
    x = np.union1d(np.linspace(0, KNOTS[-1], 600), bends)
    c, z, chord = (np.interp(x, KNOTS, each) for each in (C, U * C, np.exp(KNOTS)))
    network, on_bends = np.interp(x, bends, values), np.isin(x, bends)
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    chords, lines, arcs, error = panels = figure.subplots(2, 2, sharex=True).ravel()

    chords.set_title("Two ReLUs of x give three chords", **TITLE)
    chords.plot(x, np.exp(x), color=GREY, linewidth=4, label="exp(x)")
    chords.plot(KNOTS, np.exp(KNOTS), "o-", color=ORANGE, label="chords ℓ")

    lines.set_title("Three more switch where z crosses a dotted line", **TITLE)
    lines.plot(x, c, color=GREEN, label="c")
    lines.plot(x, z, color=ORANGE, label="z")
    for j in range(1, CELLS):
        lines.plot(x, j * c / CELLS, ":", color=PINK, label="c/4, c/2, 3c/4" if j == 1 else None)
    crossings = on_bends & ~np.isclose(x[:, None], KNOTS).any(axis=1)
    lines.plot(x[crossings], z[crossings], "o", color=PINK)

    arcs.set_title("So each chord is bent into an arc of four pieces", **TITLE)
    arcs.plot(x, np.exp(x) - chord, color=GREY, linewidth=4, label="exp(x) − ℓ")
    arcs.plot(x, network - chord, "o-", color=BLUE, markevery=on_bends, ms=4, label="network − ℓ")
    arcs.set(xlabel="x", ylim=(None, 0.25))

    error.set_title(f"The error of five ReLUs, with {len(bends) - 1} pieces", **TITLE)
    error.axhspan(-EPS, EPS, color=GREEN, alpha=0.2, linewidth=0, label=f"±{EPS}")
    error.plot(x, network - np.exp(x), color=BLUE, label="network − exp(x)")
    error.set(xlabel="x", ylim=(-1.2 * EPS, 1.6 * EPS))

    for panel, place in zip(panels, ("upper left", *["upper right"] * 3), strict=True):
        panel.legend(loc=place, ncols=3, frameon=False)
        panel.set_xticks(KNOTS)
        panel.grid(axis="x", color=GREY, linewidth=0.5)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150, metadata={"Software": None})


if __name__ == "__main__":
    draw(Path(__file__).with_name("conic.png"))
