"""`relucli export`."""

from typing import Any

import click

import relucli
from relucli.cli.common import FILE, domain_option, eps_option, output_option, verb


def _formats(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from relucli.api.export import FORMATS  # too slow to import for --help

    return [name for name in FORMATS if name.startswith(typed)]


@verb("export")
@click.argument("model", type=FILE)
@click.option(
    "--format", metavar="NAME", shell_complete=_formats, help="[default: the ending of -o]"
)
@domain_option("Where the bounds must hold.  [default: the file's]")
@click.option("--extrapolate", is_flag=True, help="Allow a --domain wider than the file's.")
@click.option(
    "--band", is_flag=True, help="lp: let the outputs lie anywhere within the proved error."
)
@eps_option("lp: how far a solver's outputs may be from the network's.  [default: the file's]")
@click.option("--name", metavar="NAME", help="c: the function's name.  [default: relucli_net]")
@output_option()
def command(model: str, **options: Any) -> None:
    """Write a ReLU model for solvers, programs and people.

    json has the weights, bounds for every neuron and, for one input, the break points. lp is a
    mixed-integer program with at most one binary for each unstable neuron.
    text and latex have the affine maps as matrices. c is one C99 function with no dependencies.
    npz has the weights and bounds as numpy arrays.

    \b
    Examples:
      relucli export model.onnx --format lp -o model.lp
      relucli export model.onnx -o net.c --name cosine
      relucli export trained.onnx --format json --domain -1:1 -o -
    """
    relucli.export(model, **options)
