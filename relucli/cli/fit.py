"""`relucli fit`."""

from typing import Any

import click

import relucli
from relucli.cli.common import FILE, choice, json_option, output_option, verb
from relucli.cli.report import show
from relucli.options import DTYPES


@verb("fit")
@click.argument("data", type=FILE)
@click.option("--target", metavar="COLUMN", help="Its name or number.  [default: the last]")
@click.option("--inputs", metavar="A,B,...", help="The input columns.  [default: all the others]")
@click.option(
    "--max-norm",
    metavar="D",
    help="The bound on the F1 norm, over standardised inputs.  [default: by validation]",
)
@click.option("--max-neurons", type=int, metavar="M", help="The most neurons.  [default: 128]")
@click.option("--validation", type=float, metavar="SHARE", help="Rows held back.  [default: 0.2]")
@click.option("--dtype", type=choice(DTYPES), help="auto takes float32 if it costs no accuracy.")
@click.option("--seed", type=int, metavar="S", help="The seed.  [default: 0]")
@output_option()
@json_option
def command(data: str, as_json: bool, **request: Any) -> None:
    """Fit a one-hidden-layer network to a table.

    Least squares under a bound on the F1 norm. The errors are root mean squares, and are
    estimates, not proofs.

    \b
    Examples:
      relucli fit data.csv -o fitted.onnx
      relucli fit data.csv --target yield --max-norm 5 -o fitted.onnx
    """
    given = {key: value for key, value in request.items() if value is not None}
    show(relucli.fit(data, **given).report, as_json)
