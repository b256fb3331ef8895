"""A network's affine maps as matrices, in plain text and in LaTeX."""

import unicodedata
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from relucli.arrays import Floats
from relucli.core.network import Network
from relucli.formats.exports.caption import Caption

LONGEST_FRACTION = 10  # characters; a float is a fraction over a power of two, mostly a long one
LATEX_DIGITS = 6
# Upper-case Greek letters that look like Latin ones have no command.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath,graphicx}
\setcounter{MaxMatrixCols}{%d}
\addtolength{\oddsidemargin}{-2cm}\addtolength{\textwidth}{4cm}
\setlength{\parindent}{0pt}
\newsavebox{\mapbox}
\newcommand{\affinemap}[1]{\sbox{\mapbox}{$#1$}%%
  \ifdim\wd\mapbox>\linewidth\sbox{\mapbox}{\resizebox{\linewidth}{!}{\usebox{\mapbox}}}\fi
  \[\usebox{\mapbox}\]}
\begin{document}"""


def to_plain_text(network: Network, caption: Caption) -> str:
    """Every number is exactly the stored one, and the whole is valid Python."""
    lines = [f"# {line}" for line in caption.lines()]
    lines.append(f"# width {network.width}, depth {network.depth}, {network.dtype}")
    lines.append(f"# {_composition(network, 'A{}', 'relu', ' o ')}, where Ak(v) = Wk v + bk")
    for k, layer in enumerate(network.layers, 1):
        cells = _cells(layer.weight, _text_number)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        rows = (", ".join(map(str.rjust, row, widths)) for row in cells)
        head = f"W{k} = ["
        lines += ["", head + f",\n{' ' * len(head)}".join(f"[{row}]" for row in rows) + "]"]
        lines.append(f"b{k} = [{', '.join(map(_text_number, layer.bias.tolist()))}]")
    return "\n".join(lines) + "\n"


def to_latex(network: Network, caption: Caption) -> str:
    """A document that needs only amsmath and graphicx. A wide matrix is scaled to the page."""
    lines = [_PREAMBLE % max(network.width, network.inputs)]
    lines += [rf"\texttt{{{_latex_text(line)}}}\par" for line in caption.lines()]
    maps = _composition(network, "A_{{{}}}", r"\sigma", r" \circ ", r"\dots")
    lines.append(
        rf"\[{maps} \in \Upsilon^{{{network.width},{network.depth}}}, \qquad "
        r"\sigma(t) = \max(t, 0)\]"
    )
    for k, layer in enumerate(network.layers, 1):
        bias = f" + {_latex_matrix(layer.bias[:, None])}" if layer.bias.any() else ""
        lines.append(rf"\affinemap{{A_{{{k}}}(v) = {_latex_matrix(layer.weight)} v{bias}}}")
    numbers = (x for layer in network.layers for x in (*layer.weight.flat, *layer.bias))
    if any(_short_fraction(x) is None for x in numbers):
        lines.append(f"Fractions are exact. Decimals are rounded to {LATEX_DIGITS} digits.")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _composition(network: Network, name: str, relu: str, after: str, dots: str = "...") -> str:
    maps = [name.format(k) for k in range(len(network.layers), 0, -1)]
    if len(maps) > 4:
        maps[2:-1] = [dots]
    return f"{after}{relu}{after}".join(maps)


def _cells(matrix: Floats, write: Callable[[float], str]) -> list[list[str]]:
    return [[write(x) for x in row] for row in matrix.tolist()]


def _short_fraction(number: float) -> Fraction | None:
    if not np.isfinite(number):
        return None
    exact = Fraction(number)
    return exact if len(str(exact)) <= LONGEST_FRACTION + (exact < 0) else None


def _text_number(number: float) -> str:
    """
    >>> [_text_number(x) for x in (-0.0, 2.0, -0.375, 0.1, 2.0**-40)]
    ['0', '2', '-3/8', '0.1', '9.094947017729282e-13']
    """
    exact = _short_fraction(number) if number else 0
    return repr(number) if exact is None else str(exact)


def _latex_matrix(matrix: Floats) -> str:
    rows = (" & ".join(row) for row in _cells(matrix, _latex_number))
    return "\\begin{pmatrix}\n" + " \\\\[2pt]\n".join(rows) + "\n\\end{pmatrix}"


def _latex_number(number: float) -> str:
    exact = _short_fraction(number)
    if exact is None:
        digits, _, power = f"{number:#.{LATEX_DIGITS}g}".partition("e")
        return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits
    if exact.denominator == 1:
        return str(exact)
    return rf"{'-' * (exact < 0)}\tfrac{{{abs(exact.numerator)}}}{{{exact.denominator}}}"


def _latex_text(text: str) -> str:
    r"""Users' names are set as they are typed, whatever TeX would make of them.

    >>> print(_latex_text("θ_1^2 é"))
    $\theta$\char95{}1\char94{}2 <U+00E9>
    """
    return "".join(map(_latex_character, text))


def _latex_character(character: str) -> str:
    if character.isascii():
        return rf"\char{ord(character)}{{}}" if character in "\\{}$&#^_%~`" else character
    script, _, letter = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").partition(" ")
    name = letter.split()[-1].lower() if script == "GREEK" else ""
    name = name.capitalize() if character.isupper() else name
    return f"$\\{name}$" if name in _GREEK.split() else f"<U+{ord(character):04X}>"
