"""`relucli template`."""

import click

from relucli.cli import common
from relucli.cli.report import show
from relucli.formats.report import aligned_lines


@common.verb("template")
@click.argument("name", required=False)
@common.json_option
def command(name: str | None, as_json: bool) -> None:
    """List the commented specs that ship with relucli, or print one.

    \b
    Example:
      relucli template pendulum > pendulum.toml
      relucli build spec pendulum.toml
    """
    from relucli.api.template import template, templates

    if name is None and as_json:
        show({"templates": templates()}, as_json)
    elif name is None:
        click.echo("\n".join(aligned_lines(templates().items())))
    elif as_json:
        show({"name": name, "text": template(name)}, as_json)
    else:
        click.echo(template(name), nl=False)
