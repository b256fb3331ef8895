"""`relucli convert`."""

from typing import Any

import click

from relucli.cli import common
from relucli.cli.report import show
from relucli.options import SEARCH_METHODS, SIDES


@common.verb("convert")
@click.argument("model")
@common.domain_option(
    "One range for all, or a named one for each.  [default: the file's, if it stores one]"
)
@common.eps_option()
@click.option("--rel-eps", metavar="R", help="Allow eps + R*|original|; eps then defaults to 0.")
@click.option("--side", type=common.choice(SIDES), help="Stay above or below the original.")
@click.option("--clamp", is_flag=True, help="Outside the domain, use its nearest point.")
@common.method_option(SEARCH_METHODS)
@common.size_options
@common.output_option()
@common.json_option
def command(model: str, as_json: bool, **request: Any) -> None:
    """Turn a model with tanh, sigmoid, gelu and the like into a proved ReLU network.

    The bound is on the distance to the original's exact function, which the new file stores, so it
    verifies on its own.

    \b
    Example:
      relucli convert tanh_mlp.onnx --domain -1:1 --eps 1e-2 -o relu.onnx
    """
    from relucli.api.convert import convert

    given = {key: value for key, value in request.items() if value is not None}
    show(convert(model, **given).report, as_json)
