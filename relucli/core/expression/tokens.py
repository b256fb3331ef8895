"""Text as people type it, cut into tokens that remember their place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from relucli.errors import BadInput

LONGEST_EXPRESSION = 500_000  # characters
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_PLAIN = str.maketrans("−–—‐‑×·⋅∗÷∕⁄[]{}（）₀₁₂₃₄₅₆₇₈₉", "-----****///()()()0123456789")
_LOWERED = str.maketrans(_SUPERSCRIPTS, "0123456789+-")
_WORD = rf"[^\W\d{_SUPERSCRIPTS}½¼¾][^\W{_SUPERSCRIPTS}π]*"
_SIGNS = {"**": "^", "&&": "&", "||": "|", "≤": "<=", "≥": ">=", "≠": "!="}
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff]+)
    | (?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<superscript>[⁺⁻]?[{_SUPERSCRIPTS[:10]}]+)
    | (?P<name>[π√]|{_WORD}(?:\.{_WORD})*)
    | (?P<sign>\*\*|&&|\|\||[<>=!]=|[-+*/%^(),<>≤≥≠&|~])""",
    re.VERBOSE,
)
_ADVICE = {
    "=": "give only the right-hand side; in a condition, write ==",
    "\\": "write plain text, such as sin(x)/2, not LaTeX",
    "°": "angles are in radians; multiply degrees by pi/180",
    "?": "write where(x < 1, a, b)",
    "!": "write factorial(x), or ~ for the opposite of a condition",
}


class Token(NamedTuple):
    kind: str  # number, superscript, name, end, or the sign itself
    text: str
    start: int


def tokens(text: str) -> Iterator[Token]:
    if len(text) > LONGEST_EXPRESSION:
        raise BadInput(
            f"the expression has {len(text):,} characters; the limit is {LONGEST_EXPRESSION:,}"
        )
    plain, place = text.translate(_PLAIN), 0
    while place < len(plain):
        found = _TOKEN.match(plain, place)
        if not found:
            advice = _ADVICE.get(text[place], "use numbers, names, + - * / ^ and brackets")
            raise fault(text, place, f"unexpected {text[place]!r}", advice)
        kind, word = str(found.lastgroup), found.group()
        if kind != "space":
            sign = _SIGNS.get(word, word)
            yield Token(sign if kind == "sign" else kind, word.translate(_LOWERED), place)
        place = found.end()
    yield Token("end", "", len(text))


def fault(text: str, place: int, problem: str, advice: str) -> BadInput:
    """A message with an excerpt of the text and a caret under the place."""
    start, stop = max(place - 35, 0), place + 35
    lead, tail = "..." * (start > 0), "..." * (stop < len(text))
    excerpt = "".join(c if c.isprintable() else " " for c in text[start:stop])
    caret = " " * (len(lead) + place - start) + "^"
    return BadInput(
        f"{problem} at character {place + 1}: {advice}\n  {lead}{excerpt}{tail}\n  {caret}"
    )
