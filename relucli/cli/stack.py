"""`relucli stack`."""

from typing import Any

import relucli
from relucli.cli.calculus import layout_options, operand_options
from relucli.cli.common import verb
from relucli.cli.report import show


@verb("stack")
@layout_options
@operand_options
def command(models: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Join networks' outputs, and prove the result.

    The MODELS read the same inputs, and the result holds where they all do; - is standard input.

    \b
    Example:
      relucli stack cos.onnx sin.onnx -o circle.onnx
    """
    show(relucli.stack(*models, **request).report, as_json)
