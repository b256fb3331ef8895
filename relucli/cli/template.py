"""`relucli template`."""

import click

import relucli
from relucli.cli.common import json_option, verb
from relucli.cli.report import show
from relucli.formats.report import aligned_lines


@verb("template")
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the commented specs that ship with relucli, or print one.

    \b
    Example:
      relucli template pendulum > pendulum.toml
      relucli build spec pendulum.toml
    """
    if name is None and as_json:
        show({"templates": relucli.templates()}, as_json)
    elif name is None:
        click.echo("\n".join(aligned_lines(relucli.templates().items())))
    elif as_json:
        show({"name": name, "text": relucli.template(name)}, as_json)
    else:
        click.echo(relucli.template(name), nl=False)
