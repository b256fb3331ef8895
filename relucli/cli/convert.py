"""`relucli convert`."""

from typing import Any

import click

import relucli
from relucli.cli.common import (
    FILE,
    domain_option,
    json_option,
    output_option,
    setting_options,
    verb,
)
from relucli.cli.report import show
from relucli.options import CONVERT_SETTINGS


@verb("convert")
@click.argument("model", type=FILE)
@domain_option(
    "One range for all, or a named one for each.  [default: the file's, if it stores one]"
)
@setting_options(CONVERT_SETTINGS)
@output_option()
@json_option
def command(model: str, as_json: bool, **request: Any) -> None:
    """Turn a model with tanh, sigmoid, gelu and the like into a proved ReLU network.

    The bound is on the distance to the original's exact function, which the new file stores, so it
    verifies on its own.

    \b
    Example:
      relucli convert tanh_mlp.onnx --domain -1:1 --eps 1e-2 -o relu.onnx
    """
    show(relucli.convert(model, **request).report, as_json)
