"""`relucli sum`."""

from typing import Any

import click

import relucli
from relucli.cli.calculus import layout_options, operand_options
from relucli.cli.common import verb
from relucli.cli.report import show


@verb("sum")
@click.option("--weights", metavar="W1,W2,...", help="A factor for each model.  [default: all 1]")
@layout_options
@operand_options
def command(models: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Add networks, and prove the result.

    The result holds where all the MODELS do; - is standard input.

    \b
    Examples:
      relucli sum a.onnx b.onnx --weights 1,-2 -o c.onnx
      relucli sum terms/*.onnx --max-width 64 -o total.onnx
    """
    show(relucli.sum(*models, **request).report, as_json)
