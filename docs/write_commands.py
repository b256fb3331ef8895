"""Write docs/commands.md from the --help of every command: python docs/write_commands.py"""

import re
from pathlib import Path

import click

from relucli.cli.main import COMMANDS, relucli

PAGE = Path(__file__).with_name("commands.md")
WIDTH, OPTION_COLUMNS = 100, 22
COMMON = ("--help", "--json", "--output")  # the introduction describes them
INTRODUCTION = """# Commands

`relucli COMMAND --help` adds examples to this page, which `python docs/write_commands.py` writes.
`--json` prints the report as one JSON object. `-o FILE` (`--output`) names the file to write, and
`-` is standard input or output. An option that an earlier command explains is only named.
"""


def reference():
    root = click.Context(relucli, info_name="relucli")
    page = click.HelpFormatter(width=WIDTH)
    explained = {}  # the first command that has each line of help
    for name in COMMANDS:
        command = relucli.get_command(root, name)
        context = click.Context(command, root, info_name=name)
        page.write_paragraph()
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
        page.write_text(f"{usage}: {command.get_short_help_str(WIDTH)}")
        rows, shared = [], {}
        for option in (each for each in command.params if isinstance(each, click.Option)):
            if (row := option.get_help_record(context)) and option.opts[-1] not in COMMON:
                if explained.setdefault(row, name) == name:
                    rows.append(_without_choices(*row))
                else:
                    shared.setdefault(explained[row], []).append(option.opts[-1])
        with page.indentation():
            if rows:
                page.write_dl(rows, col_max=OPTION_COLUMNS)
            if shared:
                lists = (f"As for {first}: {' '.join(names)}." for first, names in shared.items())
                page.write_text(" ".join(lists))
    return f"{INTRODUCTION}\n```text\n{page.getvalue()}```\n"


def _without_choices(option, text):
    """A long list of choices moves from the option's column into its text."""
    found = re.fullmatch(r"(\S+) \[(.*\|.*)\]", option)
    if found and len(option) > OPTION_COLUMNS:
        option, text = found[1], f"({found[2].replace('|', ', ')}) {text}"
    return option, " ".join(text.split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
