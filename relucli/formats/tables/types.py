"""What every source of a table gives: a header to pick columns from, and rows of numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from relucli.arrays import Floats, Ints
from relucli.errors import BadInput

NAME_CHARACTERS = 40
_UNIT_IN_BRACKETS = re.compile(r"[(\[][^(\[]*[)\]]$")


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...] | None  # as the header spells them, if there is one
    rows: Floats  # all finite
    lines: Ints  # where each row stands in its source, counted from 1


@dataclass(frozen=True)
class Header:
    """The columns of a table."""

    count: int
    names: tuple[str, ...] | None = None
    title: str = ""  # the text above a table that has no names

    def index(self, name: str) -> int | None:
        """The column with this name: as it is spelled, as an identifier, or without its unit.

        Letter case counts only where it tells two columns apart.

        >>> [Header(2, ("R", "Temp (°C)")).index(name) for name in ("r", "Temp_C", "temp", "C")]
        [0, 1, 1, None]
        """
        for case, columns in self._spellings:
            found = columns.get(case(name), [])
            if len(found) > 1:
                raise BadInput(f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}")
            if found:
                return found[0]
        return None

    @cached_property
    def _spellings(self) -> list[tuple[Callable[[str], str], dict[str, list[int]]]]:
        """The columns by name, for each way to spell the names, the most literal first."""
        names = self.names or ()
        identifiers = [identifier(name) for name in names]
        without_units = [identifier(_UNIT_IN_BRACKETS.sub("", name)) for name in names]
        spellings: list[tuple[Callable[[str], str], dict[str, list[int]]]] = []
        for case in (str, str.casefold):
            for spelling in (names, identifiers, without_units):
                columns: dict[str, list[int]] = {}
                for index, name in enumerate(spelling):
                    if name:
                        columns.setdefault(case(name), []).append(index)
                spellings.append((case, columns))
        return spellings

    def find(self, column: str | int, option: str) -> int:
        """The column that a user gave by its name, or by its number from 1."""
        text = str(column).strip()
        if (index := self.index(text)) is not None:
            return index
        if re.fullmatch(r"[0-9]{1,9}", text) and 1 <= int(text) <= self.count:
            return int(text) - 1
        named = f"one of {', '.join(map(excerpt, self.names[:12]))}, or " if self.names else ""
        raise BadInput(
            f"{option} {excerpt(text)} is not a column; give {named}a number from 1 to {self.count}"
        )

    def describe(self, index: int) -> str:
        name = self.names[index] if self.names else ""
        return f"column {index + 1}" + (f" ({excerpt(name)})" if name else "")

    def names_at(self, columns: Sequence[int]) -> tuple[str, ...] | None:
        return tuple(self.names[index] for index in columns) if self.names else None


# Chooses the columns to read, or raises BadInput; the other columns may hold anything. A reader may
# call it several times, to learn which line of a file can be the header.
Pick = Callable[[Header], Sequence[int]]


def identifier(text: str) -> str:
    """The words of a column's name, joined; empty if that makes no identifier."""
    name = "_".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text)))[:NAME_CHARACTERS]
    return name if name.isidentifier() else ""


def excerpt(text: str) -> str:
    """A user's text, short and harmless, for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")
