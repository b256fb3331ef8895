"""`relucli eval`."""

import click

import relucli
from relucli.cli.common import FILE, output_option, verb


@verb("eval")
@click.argument("model", type=FILE)
@click.argument("rows", type=FILE, default="-")
@click.option(
    "--x", multiple=True, metavar="A,B", help="The inputs' columns, by name or number, in order."
)
@click.option("--extrapolate", is_flag=True, help="Also run rows outside the model's domain.")
@click.option("--header", is_flag=True, help="Write the outputs' names first.")
@output_option("The file to write.  [default: standard output]", required=False)
def command(
    model: str, rows: str, x: tuple[str, ...], extrapolate: bool, header: bool, output: str | None
) -> None:
    """Run a model in onnxruntime: a row in, a row out.

    ROWS is a table with a column for each input; by default it is standard input. A header must
    name the inputs, in any order and among other columns, unless --x picks them.

    \b
    Examples:
      seq -1 0.1 1 | relucli eval model.onnx
      relucli eval model.onnx points.csv --header -o values.csv
    """
    place = "-" if output is None else output
    relucli.eval_stream(model, rows, x=x, extrapolate=extrapolate, header=header, output=place)
