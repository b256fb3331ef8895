"""`relucli compose`."""

from typing import Any

import relucli
from relucli.cli.calculus import operand_options
from relucli.cli.common import verb
from relucli.cli.report import show


@verb("compose")
@operand_options
def command(models: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Run networks one after another, and prove the result.

    MODELS are in the order in which data flows; - is standard input. Depths add.

    \b
    Example, for outer(x^2):
      relucli build 'x^2' -o - | relucli compose - outer.onnx -o both.onnx
    """
    show(relucli.compose(*models, **request).report, as_json)
