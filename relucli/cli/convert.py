"""`relucli convert`."""

from typing import Any

import click

from relucli.cli import common
from relucli.cli.report import show
from relucli.options import CONVERT_SETTINGS


@common.verb("convert")
@click.argument("model")
@common.domain_option(
    "One range for all, or a named one for each.  [default: the file's, if it stores one]"
)
@common.setting_options(CONVERT_SETTINGS)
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

    show(convert(model, **request).report, as_json)
