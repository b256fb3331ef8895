"""`relucli prune`."""

from typing import Any

import click

import relucli
from relucli.cli.common import (
    FILE,
    choice,
    domain_option,
    eps_option,
    json_option,
    output_option,
    verb,
)
from relucli.cli.report import show
from relucli.options import DTYPES


@verb("prune")
@click.argument("model", type=FILE)
@click.option("--neurons", type=int, metavar="M", help="The most neurons to keep.")
@eps_option("Keep as few neurons as give this RMS error on every output.")
@domain_option()
@click.option(
    "--data", type=FILE, metavar="FILE", help="A table of typical inputs, in place of --domain."
)
@click.option("--x", multiple=True, metavar="A,B", help="The inputs' columns in --data, in order.")
@click.option(
    "--method",
    type=choice(("auto", "sample")),
    default="auto",
    help="auto selects, refits and moves neurons; sample only draws them.  [default: auto]",
)
@click.option("--dtype", type=choice(DTYPES), default="auto", help="auto keeps the model's.")
@click.option("--seed", type=int, default=0, metavar="S", show_default=True, help="The seed.")
@output_option()
@json_option
def command(model: str, as_json: bool, **request: Any) -> None:
    """Shrink a one-hidden-layer ReLU model.

    The error is measured at points that were not used. It is an estimate, not a proof.

    \b
    Examples:
      relucli prune wide.onnx --neurons 32 --domain -1:1 -o small.onnx
      relucli prune wide.onnx --eps 0.01 --data inputs.csv -o small.onnx
    """
    show(relucli.prune(model, **request).report, as_json)
