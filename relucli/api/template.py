"""The specs that ship with relucli."""

import difflib
from pathlib import Path

from relucli.errors import BadInput

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds them inside the package, and a checkout beside it.
FOLDERS = (PACKAGE / "templates", PACKAGE.parent / "templates")


def _files() -> dict[str, Path]:
    folder = next(filter(Path.is_dir, FOLDERS))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def templates() -> dict[str, str]:
    """The name of each template, and the first line of its comment."""
    return {name: template(name).partition("\n")[0].lstrip("# ") for name in _files()}


def template(name: str) -> str:
    """The text of a commented spec, ready for `build spec`."""
    files, name = _files(), str(name)
    if not (path := files.get(name.removesuffix(".toml"))):
        close = difflib.get_close_matches(name[:60].lower(), files, 1, 0.5)
        advice = f"did you mean {close[0]}?" if close else f"choose one of {', '.join(files)}"
        raise BadInput(f"there is no template {name[:60]!r}; {advice}")
    return path.read_text(encoding="utf-8")
