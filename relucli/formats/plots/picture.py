"""What all pictures share: the style, users' text, and the file."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from relucli.errors import BadInput
from relucli.formats.files import STANDARD, Place, require_writable
from relucli.formats.report import printable

PAGE_INCHES = 7.0  # the text width of a two-column paper

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
BLUE, ORANGE, GREEN, SKY = "#0072B2", "#E69F00", "#009E73", "#56B4E9"
PINK, RED, YELLOW = "#CC79A7", "#D55E00", "#F0E442"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
GREY = "#C4C4C4"

# Without dates, the same command gives the same bytes.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.use_mathtext": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.titlesize": 9,
    "grid.color": "#E0E0E0",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "relucli",
}


def picture_format(place: Place | None, format: str | None = None) -> str:
    """The format asked for, or that of the file's ending; refuses a place that will not do."""
    ending = "png" if place in (None, STANDARD) else PurePath(place or "").suffix[1:].lower()
    chosen = str(format or ending)
    if chosen not in _METADATA:
        raise BadInput(f"a picture is .png, .svg or .pdf, not {chosen!r}; use one of those endings")
    if place is not None:
        require_writable(place, binary=chosen != "svg")
    return chosen


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure in our style, whatever the user's own settings. Render it inside the block."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width, height), layout="constrained")


def render(figure: Figure, format: str) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format=format, metadata=_METADATA[format])
    return picture.getvalue()


def literal(text: str, limit: int = 24) -> str:
    r"""A user's text, shortened, in a form that matplotlib will not read as mathematics.

    >>> print(literal("cost in $ or $"))
    cost in \$ or \$
    """
    short = text if len(text) <= limit else text[: limit - 1] + "…"
    return printable(short).replace("$", r"\$")
