"""`relucli export`."""

import click

import relucli
from relucli.cli.common import FILE, choice, domain_option, output_option, verb


@verb("export")
@click.argument("model", type=FILE)
@click.option("--format", type=choice(("json", "lp")), help="[default: the ending of -o]")
@domain_option("Where the bounds must hold.  [default: the file's]")
@output_option()
def command(model: str, format: str | None, domain: tuple[str, ...], output: str) -> None:
    """Write a ReLU model as JSON or as a MILP, with proved bounds.

    json has the weights, bounds for every neuron and, for one input, the break points. lp is a
    mixed-integer program with a binary for each unstable neuron only.

    \b
    Examples:
      relucli export model.onnx --format lp -o model.lp
      relucli export trained.onnx --format json --domain -1:1 -o -
    """
    relucli.export(model, format=format, domain=domain, output=output)
