"""Write docs/commands.md from the --help of every command: python docs/write_commands.py"""

from pathlib import Path

import click

from relucli.cli.main import COMMANDS, relucli

PAGE = Path(__file__).with_name("commands.md")


def reference():
    root = click.Context(
        relucli, info_name="relucli", terminal_width=96, **relucli.context_settings
    )
    parts = [
        "# Commands\n\n`python docs/write_commands.py` writes this page from `--help`.\n",
        f"```text\n{root.get_help()}\n```\n",
    ]
    for name in COMMANDS:
        context = click.Context(relucli.get_command(root, name), root, info_name=name)
        parts.append(f"## {name}\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
