"""Rewrite the output and the pictures that the manual shows: python -m docs.refresh [PAGE...]

A `text` block that directly follows a `sh` or `python` block is what that block prints. If it ends
with "...", it is an excerpt, and keeps the rows whose labels it has. A picture that a page's
commands write replaces the one of that name in docs/.
"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from docs.draw_conic import draw
from docs.write_commands import PAGE, reference

DOCS = Path(__file__).resolve().parent
LINES = r"((?:(?!```).*\n)*)"
SNIPPET = re.compile(rf"^```(sh|python)\n{LINES}```\n(?:\n```text\n{LINES}```\n)?", re.M)


def run(language, code, names):
    """What the code prints. `names` holds the variables of the page's earlier Python blocks."""
    if language == "python":
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        return printed.getvalue()
    command = ["bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1\n{code}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{code}\n{done.stdout}")
    return done.stdout


def excerpt(printed, shown):
    if not shown.endswith("...\n"):
        return printed
    labels = {line.split("  ")[0] for line in shown.splitlines()}
    rows = [line for line in printed.splitlines() if line.split("  ")[0] in labels]
    return "\n".join([*rows, "...\n"])


def refresh(page):
    text, names = page.read_text("utf-8"), {}
    last_shown = max(text.rfind("```text"), text.rfind(".png)"))

    def rerun(found):
        language, code, shown = found.groups()
        if "-m venv" in code or found.start() > last_shown:  # it installs, or is not needed
            return found[0]
        printed = run(language, code, names)
        if shown is None:
            return found[0]
        return f"```{language}\n{code}```\n\n```text\n{excerpt(printed, shown)}```\n"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(DOCS.parent / "samples", "samples")
        page.write_text(SNIPPET.sub(rerun, text), encoding="utf-8")
        for picture in DOCS.glob("*.png"):
            if Path(picture.name).exists():
                shutil.copyfile(picture.name, picture)


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]]
    for page in pages or [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]:
        refresh(page)
    if not pages:
        PAGE.write_text(reference(), encoding="utf-8")
        draw(DOCS / "conic.png")
