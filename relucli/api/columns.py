"""How the columns of a table are named, and matched with a model's inputs."""

import re
import unicodedata
from collections.abc import Sequence

from relucli.core.claim.parse import name_list
from relucli.errors import BadInput
from relucli.formats.table_layout import Header

Column = str | int  # a name, or a number from 1
NAME_CHARACTERS = 40


def identifier(text: str) -> str:
    """The words of a column's name, joined; empty if that makes no identifier."""
    name = "_".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text)))[:NAME_CHARACTERS]
    return name if name.isidentifier() else ""


def input_columns(names: Sequence[str], header: Header) -> list[int]:
    """Columns by name if the header names every input, or else by position."""
    spelled = Header(header.count, header.names and tuple(map(identifier, header.names)))
    found = [spelled.index(name) for name in names]
    if None not in found and len(set(found)) == len(names):
        return [index for index in found if index is not None]
    wanted = name_list(names)
    if header.count != len(names):
        commas = header.count == 2 * len(names) and not header.names
        raise BadInput(
            f"the rows have {header.count} column(s), but the model has {len(names)} input(s) "
            f"({wanted}); give just those, or a header that names them"
            + ("; if the commas are decimal marks, write points" if commas else "")
        )
    if moved := [i for i, index in enumerate(found) if index not in (None, i)]:
        raise BadInput(
            f"the header has {names[moved[0]]} out of its place, and does not name every input; "
            f"name the columns {wanted}"
        )
    return list(range(header.count))
