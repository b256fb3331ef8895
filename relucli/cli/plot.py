"""`relucli plot`."""

import click

import relucli
from relucli.cli.common import FILE, choice, domain_option, output_option, verb


@verb("plot")
@click.argument("model", type=FILE)
@domain_option("What to show.  [default: the file's]")
@click.option("--y", multiple=True, metavar="NAME", help="An output to show.  [default: all]")
@click.option(
    "--colour",
    type=choice(("part", "stability")),
    default="part",
    show_default=True,
    help="What the neurons' colours tell.",
)
@click.option("--format", type=choice(("png", "svg", "pdf")), help="[default: the ending of -o]")
@output_option()
def command(
    model: str,
    domain: tuple[str, ...],
    y: tuple[str, ...],
    colour: str,
    format: str | None,
    output: str,
) -> None:
    """Draw a model, its error and its layers.

    One input gives curves, two give a surface and an error map, and more give slices along
    single inputs. The error's band is proved again from the weights. The layers show the parts
    that `explain` lists, and the weights of a small network.

    \b
    Examples:
      relucli plot model.onnx -o picture.png
      relucli plot trained.onnx --domain -1:1 -o picture.svg
    """
    relucli.plot(model, domain=domain, y=y, colour=colour, format=format, output=output)
