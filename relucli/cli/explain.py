"""`relucli explain`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, groupby

import click

import relucli
from relucli.cli.common import FILE, json_option, verb
from relucli.cli.report import erase_progress, show
from relucli.formats.report import Report, aligned_lines, printable, upper

LONGEST_RUN = 6  # of like parts that are all shown
MOST_PARTS = 16  # rows for the parts of one node
MOST_ROWS = 80  # beyond them the lowest levels are left out
FUNCTION_COLUMNS = 72
HEADINGS = ("part", "class", "neurons", "layers", "error", "share", "function")

Row = tuple[str, ...]


@verb("explain")
@click.argument("model", type=FILE)
@click.option("--all", "is_whole", is_flag=True, help="List every part, however many are alike.")
@json_option
def command(model: str, is_whole: bool, as_json: bool) -> None:
    """Show how a network was put together.

    It is a tree of compositions, sums and stacks, down to hats, folds, squarers, hinges, gates and
    basis functions. The parts of a composition are listed in the order in which data flows. Nothing
    here is checked: `verify` proves the error.

    \b
    Examples:
      relucli explain model.onnx
      relucli explain model.onnx --json
    """
    report = relucli.explain(model)
    if as_json:
        show(report, as_json)
        return
    root = report["derivation"]
    levels = _levels(root)
    rows = list(_rows(root, "", "", levels, is_whole))
    while len(rows) > MOST_ROWS and levels > 1 and not is_whole:
        levels -= 1
        rows = list(_rows(root, "", "", levels, is_whole))
    lines = _table([HEADINGS, *rows]) + ([f"note: {report['note']}"] if "note" in report else [])
    erase_progress()
    click.echo("\n".join(map(printable, lines)))


def _levels(node: Report) -> int:
    return max((1 + _levels(part) for part in node["parts"]), default=0)


def _rows(node: Report, branch: str, indent: str, levels: int, is_whole: bool) -> Iterator[Row]:
    layout = node.get("layout", "stacked")
    name = node["rule"] + ("" if layout == "stacked" else f", {layout}")
    function = node["function"]
    if len(function) > FUNCTION_COLUMNS and not is_whole:
        function = function[: FUNCTION_COLUMNS - 3] + "..."
    function += f"  [{node['detail']}]" if "detail" in node else ""
    yield _row(branch + name, [node], function.strip())
    runs = [[part] for part in node["parts"]] if is_whole else _runs(node["parts"])
    if runs and not levels:
        runs = [node["parts"]]
    wires = sum(node.get("wires", ()))
    for number, run in enumerate(runs, 1):
        fork, below = ("├ ", "│ ") if wires or number < len(runs) else ("└ ", "  ")
        if len(run) == 1:
            yield from _rows(run[0], indent + fork, indent + below, levels - 1, is_whole)
        else:
            counts = Counter(part["rule"] for part in run).most_common()
            kinds = ", ".join(f"{count:,} × {rule}" for rule, count in counts)
            yield _row(f"{indent}{fork}...", run, kinds)
    if wires:
        yield f"{indent}└ wires", "", f"{wires:,}", "", "", "", "always on, to carry values"


def _runs(parts: Sequence[Report]) -> list[Sequence[Report]]:
    """Each part by itself, but for the middles of long runs of like parts, and of a long list."""
    runs: list[Sequence[Report]] = []
    for _, like in groupby(parts, lambda part: part["rule"]):
        run = list(like)
        is_long = len(run) > LONGEST_RUN
        runs += [run[:1], run[1:2], run[2:-1], run[-1:]] if is_long else [[each] for each in run]
    if len(runs) > MOST_PARTS:
        kept = MOST_PARTS // 4
        runs[2 * kept : -kept] = [[part for run in runs[2 * kept : -kept] for part in run]]
    return runs


def _row(name: str, nodes: Sequence[Report], function: str) -> Row:
    """For one node; or for several, with the largest class and error, and the rest added up."""
    width, depth = (max(node[size] for node in nodes) for size in ("width", "depth"))
    deep = [node for node in nodes if node["depth"]]
    first = min((node["first_layer"] for node in deep), default=0)
    last = max((node["first_layer"] + node["depth"] - 1 for node in deep), default=0)
    errors, shares = ([node[key] for node in nodes if key in node] for key in ("error", "share"))
    return (
        name,
        f"Υ^{{{width},{depth}}}",
        f"{sum(node['neurons'] for node in nodes):,}",
        f"{first}-{last}" if last > first else str(first or ""),
        upper(max(errors)) if errors else "",
        f"{sum(shares):.0%}" if shares else "",
        function,
    )


def _table(rows: Sequence[Row]) -> list[str]:
    """Without the columns that have only a heading."""
    is_used = [any(column[1:]) for column in zip(*rows, strict=True)]
    kept = [tuple(compress(row, is_used)) for row in rows]
    return list(aligned_lines(kept, "".join(compress("<<>><><", is_used))))
