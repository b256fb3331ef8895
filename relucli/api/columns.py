"""How the columns of a table are matched with a model's inputs."""

import re
from collections.abc import Sequence

from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import input_names, inputs_of, name_list
from relucli.errors import BadInput
from relucli.formats.tables.types import Header, excerpt

Column = str | int  # a name, or a number from 1
Columns = Column | Sequence[Column] | None


def find_columns(header: Header, given: Columns, option: str) -> list[int]:
    """The columns that an option lists. "a,b" is two, unless a column has that very name."""
    items = [given] if isinstance(given, str | int) else [] if given is None else given
    lists = (
        [item] if header.index(str(item)) is not None else str(item).split(",") for item in items
    )
    return [header.find(column, option) for columns in lists for column in columns]


def input_columns(header: Header, inputs: int, claim: Claim | None, x: Columns = None) -> list[int]:
    """The column of each of a model's inputs: as `x` lists them, by name, or by position.

    Position holds only if the table has no header, or the model has no names of its own.
    """
    names = inputs_of(claim, inputs)
    wanted = name_list(names)
    if chosen := find_columns(header, x, "--x"):
        if len(chosen) != inputs:
            raise BadInput(
                f"--x gives {len(chosen)} column(s), but the model has {inputs} input(s) ({wanted})"
            )
        return chosen
    found = [header.index(name) for name in names]
    if None not in found and len(set(found)) == inputs:
        return [index for index in found if index is not None]

    advice = f"name the columns {wanted}, or pick them in that order with --x"
    if any(index not in (None, place) for place, index in enumerate(found)):
        advice = f"it also has an input out of its place; {advice}"
    elif not (header.names and _has_own_names(claim)):
        _require_positions(header, names, advice)
        return list(range(inputs))
    missing = next(name for i, name in enumerate(names) if found[i] in (None, *found[:i]))
    headings = ", ".join(map(excerpt, (header.names or ())[:12]))
    raise BadInput(f"the header ({headings}) does not name the model's input {missing}; {advice}")


def _has_own_names(claim: Claim | None) -> bool:
    """`fit` and `prune` store x1, x2, ... when they were given no names."""
    if claim is None:
        return False
    return not claim.estimated or claim.domain.names != input_names(len(claim.domain.names))


def _require_positions(header: Header, names: Sequence[str], advice: str) -> None:
    if header.count != len(names):
        commas = header.count == 2 * len(names) and not header.names
        raise BadInput(
            f"the rows have {header.count} column(s), but the model has {len(names)} input(s); "
            + advice
            + ("; if the commas are decimal marks, write points" if commas else "")
        )
    inputs = set(names)
    mentioned = dict.fromkeys(word for word in re.findall(r"\w+", header.title) if word in inputs)
    if list(mentioned) != list(names[: len(mentioned)]):
        raise BadInput(
            f"the text above the rows ({excerpt(header.title)}) names inputs out of their order, "
            f"but has not one cell for each column; {advice}"
        )
