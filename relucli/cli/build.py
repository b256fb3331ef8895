"""`relucli build`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import click

import relucli
from relucli.api.kinds import KINDS, kind_parameters
from relucli.cli.common import (
    Function,
    domain_option,
    json_option,
    output_option,
    setting_options,
    together,
    verb,
)
from relucli.cli.report import show
from relucli.errors import BadInput
from relucli.options import BUILD_SETTINGS, Setting

DEFAULT_OUTPUT = "model.onnx"


def _one_option(meanings: Mapping[str, Setting]) -> Setting:
    """The option for a parameter that several kinds may take, each in its own sense."""
    kinds: dict[Setting, list[str]] = {}
    for kind, setting in meanings.items():
        kinds.setdefault(setting, []).append(kind)
    text = " ".join(f"{', '.join(names)}: {setting.help}" for setting, names in kinds.items())
    first = next(iter(kinds))
    if len(kinds) == 1:
        return replace(first, help=text, only_for="")
    return Setting(text, metavar=first.metavar, repeats=first.repeats)


def target_options(*own: str) -> Callable[[Function], Function]:
    """The target and the parameters of its kinds, but for those that the command has of its own."""
    return together(
        click.argument("target", nargs=-1, required=True),
        domain_option("One range for all inputs, or a named one for each.  [default: -1:1]"),
        setting_options(
            {
                name: _one_option(meanings)
                for name, meanings in kind_parameters().items()
                if name not in own
            }
        ),
    )


@verb("build")
@target_options(*BUILD_SETTINGS)
@setting_options(BUILD_SETTINGS)
@output_option(f"- is standard output.  [default: {DEFAULT_OUTPUT}]", required=False)
@json_option
def command(target: tuple[str, ...], output: str | None, as_json: bool, **request: Any) -> None:
    """Compile a function into a proved ONNX network.

    TARGET is one expression for each output, a function's name, or one of: {kinds}.

    \b
    Examples:
      relucli build poly --coeffs 1,-2,0,0.5 --eps 1e-4
      relucli build cos --a 3 --eps 1e-4
      relucli build sobolev --s 0.75 --d 2 --eps 0.05
      relucli build 'gelu(x)' --domain -8:8 -o gelu.onnx
      relucli build 'x*sin(y)' '-x' --domain x=-1:1 --domain y=0:pi
    """
    if output is None:
        from relucli.formats.onnx.load import written_by_relucli

        output = DEFAULT_OUTPUT
        if os.path.lexists(output) and not written_by_relucli(output):
            raise BadInput(f"{output} exists and relucli did not write it; name a file with -o")
    show(relucli.build(*target, output=output, **request).report, as_json)


command.help = (command.help or "").format(
    kinds=", ".join(
        name + " FILE" * (kind.takes_file and kind.needs_file) for name, kind in KINDS.items()
    )
)
