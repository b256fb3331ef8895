"""`relucli build`."""

import os
from typing import Any

import click

import relucli
from relucli.cli.common import (
    choice,
    domain_option,
    eps_option,
    json_option,
    method_option,
    output_option,
    size_options,
    together,
    verb,
)
from relucli.cli.report import show
from relucli.errors import BadInput
from relucli.options import NORMS, SIDES

DEFAULT_OUTPUT = "model.onnx"

target_options = together(
    click.argument("target", nargs=-1, required=True),
    domain_option("One range for all inputs, or a named one for each.  [default: -1:1]"),
    click.option("--a", metavar="A", help="cos, sin: the frequency.  [default: 1]"),
    click.option("--coeffs", metavar="C0,C1,...", help="poly: the coefficients, constant first."),
    click.option("--n", type=int, metavar="N", help="sawtooth: how often the hat is applied."),
    click.option("--kind", type=choice(("C", "S")), help="riesz: which family.  [default: C]"),
    click.option("--k", metavar="K1,K2,...", help="riesz: the frequency vector."),
    click.option("--expr", metavar="EXPR", help="fourier: get the coefficients of this by FFT."),
    click.option("--x", metavar="COLUMN", help="table: the input column.  [default: the first]"),
    click.option("--y", multiple=True, metavar="COLUMN", help="table: an output column."),
)

claim_options = together(
    click.option("--rel-eps", metavar="R", help="Allow eps + R*|target|; eps then defaults to 0."),
    click.option("--side", type=choice(SIDES), help="Keep the network on one side of the target."),
    click.option("--clamp", is_flag=True, default=None, help="Hold the edge's value outside."),
    click.option("--norm", type=choice(NORMS), help="l2 is RMS.  [default: max; l2 for fourier]"),
)


@verb("build")
@target_options
@eps_option()
@claim_options
@method_option()
@size_options
@click.option("--neurons", type=int, metavar="M", help="--method sample: how many to draw.")
@click.option("--seed", type=int, metavar="S", help="--method sample: the seed.  [default: 0]")
@click.option("--s", type=float, metavar="S", help="fourier: report the theorem at smoothness S.")
@click.option("--theorem", is_flag=True, default=None, help="fourier: build as the theorem does.")
@output_option(f"- is standard output.  [default: {DEFAULT_OUTPUT}]", required=False)
@json_option
def command(target: tuple[str, ...], output: str | None, as_json: bool, **request: Any) -> None:
    """Compile a function into a proved ONNX network.

    TARGET is one expression for each output, or one of: cos, sin, poly, sawtooth, riesz,
    spec FILE, table FILE, fourier FILE.

    \b
    Examples:
      relucli build cos --a 3 --eps 1e-4
      relucli build 'gelu(x)' --domain -8:8 -o gelu.onnx
      relucli build 'x*sin(y)' '-x' --domain x=-1:1 --domain y=0:pi
    """
    if output is None:
        from relucli.formats.onnx.read import written_by_relucli

        output = DEFAULT_OUTPUT
        if os.path.lexists(output) and not written_by_relucli(output):
            raise BadInput(f"{output} exists and relucli did not write it; name a file with -o")
    show(relucli.build(*target, output=output, **request).report, as_json)
