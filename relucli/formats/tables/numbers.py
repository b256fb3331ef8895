"""The numbers in the cells of a text table, and the table's decimal mark."""

import math
import re
from collections.abc import Sequence

from relucli.formats.tables.types import excerpt

_DASHES = "−–—‐‑‒－"  # what word processors and typesetters make of a minus sign
_SIGN = f"[-+{_DASHES}]?"
_NUMBER = re.compile(rf"{_SIGN}([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE]{_SIGN}[0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
_LIKE_A_NUMBER = re.compile(
    rf"\W{{0,3}}\d.*|{_SIGN}(nan|inf|infinity|∞)|#?n/?a|null|none|#.*[!?]", re.IGNORECASE
)
_TO_PYTHON = str.maketrans(_DASHES + ",", "-" * len(_DASHES) + ".")
OTHER_MARK = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_like_number(cell: str) -> bool:
    """Whether the cell is a number, or stands for one, as "(20)", "<5" and "n/a" do."""
    return _LIKE_A_NUMBER.fullmatch(cell) is not None


def parse_number(cell: str, mark: str) -> float:
    """The cell's value. A ValueError completes a sentence that begins with the cell's place."""
    if not cell:
        raise ValueError("is empty; fill it in, or remove the row")
    if not is_number(cell):
        advice = "" if is_like_number(cell) else ", or pick only the other columns"
        raise ValueError(
            f"is {excerpt(cell)}, not a plain number; write it as in -1234.5 or 1.5e-3{advice}"
        )
    if mark and OTHER_MARK[mark] in cell:
        raise ValueError(
            f"is {excerpt(cell)}, but other cells have {mark!r} as their decimal mark; "
            "use one mark, and nothing between thousands"
        )
    value = float(cell.translate(_TO_PYTHON))
    if not math.isfinite(value):
        raise ValueError(f"is {excerpt(cell)}, too large for a float")
    return value


class DecimalMark:
    """Learns a table's decimal mark from the first cell that can be read in only one way.

    "1.500" and "1,500" can be read in two. Until another cell decides, the delimiter does:

    - a point is decimal between commas, and a comma is decimal between semicolons;
    - a point is decimal between tabs or spaces, unless its column also has numbers without one;
    - any other such cell is ambiguous.
    """

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self.mark = ""
        self.ambiguous: tuple[int, int, str] | None = None  # a cell's row, column and text
        self.first_row_with_mark: int | None = None
        self._with_point: dict[int, tuple[int, int, str]] = {}
        self._without_mark: set[int] = set()

    def observe_block(self, text: str, columns: int) -> bool:
        """Take note of unquoted rows of numbers; False if their cells must be observed in turn."""
        if self.mark:
            return True
        if self.delimiter == ",":
            self.mark = "." if "." in text else ""
        elif self._with_point or "." in text or "," in text:
            return False
        self._without_mark.update(range(columns))
        return True

    def observe(self, row: int, cells: Sequence[str]) -> None:
        for column, cell in enumerate(cells):
            if self.mark or not is_number(cell):
                continue
            mark = "." if "." in cell else "," if "," in cell else ""
            if not mark:
                self._without_mark.add(column)
            elif not _MAY_BE_THOUSANDS.fullmatch(cell) or mark + self.delimiter in (".,", ",;"):
                # Rows with a point may have been delivered already, so a comma comes too late.
                self.mark, self.ambiguous = "." if self._with_point else mark, None
                return
            else:
                self.first_row_with_mark = self.first_row_with_mark or row
                if mark == "," or self.delimiter == ";":
                    self.ambiguous = self.ambiguous or (row, column, cell)
                else:
                    self._with_point.setdefault(column, (row, column, cell))
            if column in self._without_mark:
                self.ambiguous = self.ambiguous or self._with_point.get(column)
