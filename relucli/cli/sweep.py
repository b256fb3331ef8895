"""`relucli sweep`."""

import csv
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

import relucli
from relucli.cli.build import target_options
from relucli.cli.common import choice, output_place, setting_options, verb
from relucli.cli.report import erase_progress, show
from relucli.decimals import count_text
from relucli.errors import BadInput
from relucli.formats.report import Report, aligned_lines, printable, upper
from relucli.options import BUILD_SETTINGS

REPEATED = ("eps", "method")  # a list of these may also be given an item at a time
FORMATS = ("text", "csv", "json")
SHOWN = (
    "eps", "width", "depth", "neurons", "unstable", "floor", "params", "dtype", "error_bound",
)  # fmt: skip
SHOWN_IF_KNOWN = ("theorem_width", "theorem_depth", "theorem_error", "tail", "theorem_tail")
HEADINGS = {"floor": "least unstable"}
BOUNDS = ("error_bound", "theorem_error", "tail", "theorem_tail")


@verb("sweep")
@target_options(*BUILD_SETTINGS)
@click.option(
    "--eps", multiple=True, metavar="E1,E2,...", help="The tolerances.  [default: 1e-1 to 1e-6]"
)
@click.option(
    "--method", multiple=True, metavar="M1,M2,...", help="Methods of `build`.  [default: auto]"
)
@setting_options({name: each for name, each in BUILD_SETTINGS.items() if name not in REPEATED})
@click.option(
    "--plot",
    type=click.Path(readable=False),
    metavar="FILE",
    callback=output_place,
    help="Draw the table, with the theorem and the fitted slope.",
)
@click.option("--format", "style", type=choice(FORMATS), help="Of the table.  [default: text]")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
def command(target: tuple[str, ...], style: str | None, as_json: bool, **request: Any) -> None:
    """Tabulate size and error against one option.

    TARGET and the options are as for `build`. One of --eps, --a, --n, --d, --s, --radius, --steps,
    --degree and --neurons may be a list, and so may --method. "Least unstable" is the fewest
    switching neurons that any network needs.

    \b
    Examples:
      relucli sweep cos --a 3 --eps 1e-2,1e-4,1e-6 --plot sizes.png
      relucli sweep 'x^2' --method auto,shallow,textbook --format csv
      relucli sweep sobolev --s 0.75 --radius 4,16,64 --eps 0.01
    """
    context = click.get_current_context()
    if as_json and style not in (None, "json"):
        raise BadInput(f"--json and --format {style} ask for different tables; keep one")
    as_json = context.params["as_json"] = as_json or style == "json"  # failures are JSON too
    if request["plot"] == "-":
        raise BadInput("the table goes to standard output, so --plot needs a file name")
    report = relucli.sweep(*target, **request)
    erase_progress()
    if as_json:
        show(report, as_json=True)
    elif style == "csv":
        writer = csv.DictWriter(sys.stdout, list(report["rows"][0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            row | {"message": printable(row["message"] or "")} for row in report["rows"]
        )
    else:
        click.echo("\n".join(_table(report["rows"], report["swept"])))


def _table(rows: Sequence[Report], swept: str) -> Iterator[str]:
    known = [key for key in SHOWN_IF_KNOWN if any(row[key] is not None for row in rows)]
    if any(row["status"] == "estimated" for row in rows):
        known.insert(0, "observed_error")
    keys = dict.fromkeys(("method", swept, *SHOWN, *known, "seconds", "status"))
    headings = [HEADINGS.get(key, key.replace("_", " ")) for key in keys]
    cells = [[_cell(row, key) for key in keys] for row in rows]
    yield from aligned_lines([headings, *cells], "<" + ">" * (len(keys) - 2) + "<")
    for row in rows:
        if row["message"]:
            yield printable(f"{row['method']} at {row[swept]:g}: {row['message']}")


def _cell(row: Report, key: str) -> str:
    value = row[key]
    if value is None:
        return "-"
    if key in BOUNDS:
        return upper(value)
    if key == "observed_error":
        return f"{value:.3g}"
    if isinstance(value, int):
        return count_text(value)
    if key == "seconds":
        return f"{value:.2f}"
    return f"{value:g}" if isinstance(value, float) else str(value)
