"""`relucli verify`."""

from typing import Any

import click

import relucli
from relucli.cli.common import FILE, domain_option, eps_option, json_option, verb
from relucli.cli.report import show

EXIT_CODES = {"proved": 0, "bounded": 0, "refuted": 1, "undecided": 3}


@verb("verify")
@click.argument("model", type=FILE)
@click.option(
    "--against",
    multiple=True,
    metavar="EXPR|FILE",
    help="What to compare with: a model, a table, or an expression for each output.",
)
@click.option("--x", metavar="COLUMN", help="The table's input column.")
@click.option("--y", multiple=True, metavar="COLUMN", help="An output column of the table.")
@domain_option()
@eps_option("The tolerance. With --against and no --eps, the largest error is bracketed.")
@json_option
def command(model: str, against: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Prove a model's error bound from its weights.

    Exits 0 if proved or bounded, 1 if refuted (with an input that shows it), and 3 if undecided.

    \b
    Examples:
      relucli verify model.onnx
      relucli verify trained.onnx --against 'sin(x)' --domain 0:pi --eps 0.01
      relucli verify sensor.onnx --against calibration.csv --eps 0.05
    """
    report = relucli.verify(model, against=against or None, **request)
    show(report, as_json)
    click.get_current_context().exit(EXIT_CODES[report["status"]])
