"""What the commands share: how they parse, fail and show progress, and their common options."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from relucli.cli.report import show
from relucli.errors import RelucliError
from relucli.formats.files import STANDARD, descriptor_of
from relucli.formats.report import printable
from relucli.options import Choice, Flag, Setting, option_name
from relucli.progress import listening

Function = TypeVar("Function", bound=Callable[..., Any])
FILE = click.Path(allow_dash=True, readable=False)  # for completion; the API checks the file
QUIET_SECONDS, REDRAW_SECONDS = 1.5, 0.1


class Verb(click.Command):
    """A command whose arguments may start with a minus sign, and whose failures are one message."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        takes_value = {name: not option.is_flag for option in options for name in option.opts}
        named, positional, words = list[str](), list[str](), iter(args)
        for word in words:
            if word == "--":
                positional += words
            elif word in takes_value or re.match(r"--[A-Za-z]|-o(-|.*\.onnx)$", word):
                named.append(word)
                if takes_value.get(word):
                    if (value := next(words, None)) is None or value in takes_value:
                        raise click.BadOptionUsage(word, f"Option '{word}' requires a value.", ctx)
                    named.append(value)
            elif (meant := _misspelled_option(word)) in takes_value:
                raise click.UsageError(f"No such option {word!r}. Did you mean {meant}?", ctx)
            else:
                positional.append(word)
        return super().parse_args(ctx, [*named, "--", *positional] if positional else named)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _progress_line():
                return super().invoke(ctx)
        except RelucliError as error:
            if ctx.params.get("as_json"):
                show({"status": error.status, "message": str(error), **error.facts}, as_json=True)
            if not (ctx.params.get("as_json") and ctx.params.get("output") == "-"):
                lines = map(printable, str(error).split("\n"))
                click.echo(f"relucli: {error.status}: " + "\n".join(lines), err=True)
            ctx.exit(error.exit_code)
        except Exception as error:
            if ctx.params.get("as_json") and is_our_fault(error):
                show({"status": "internal error", "message": repr(error)}, as_json=True)
            raise


def is_our_fault(error: Exception) -> bool:
    """Whether it is a bug: neither click's own way to end, nor a failure of the system."""
    return not isinstance(
        error, click.ClickException | click.exceptions.Exit | click.Abort | OSError
    )


def _misspelled_option(word: str) -> str:
    """The option that -eps may stand for. As a target it would silently add an input and output."""
    found = re.match(r"[-\u2010-\u2015\u2212]+([a-z][-a-z]+)(=|$)", word)
    return f"--{found[1]}" if found else "--eps" if word == "-e" else ""


def verb(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    return click.command(name, cls=Verb)


@contextmanager
def _progress_line() -> Iterator[None]:
    """On a terminal, one line that appears when the work turns out to be long."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    start = time.monotonic()
    due = start + QUIET_SECONDS
    meta = click.get_current_context().meta

    def draw(activity: str) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + REDRAW_SECONDS
            click.echo(
                f"\r\x1b[K{printable(activity)[:60]} ({now - start:.0f} s)", None, False, True
            )
            meta["erase_progress"] = erase

    def erase() -> None:
        if meta.pop("erase_progress", None):
            click.echo("\r\x1b[K", nl=False, err=True)

    try:
        with listening(draw):
            yield
    finally:
        erase()


def together(*options: Callable[[Function], Function]) -> Callable[[Function], Function]:
    """Several options as one decorator."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def choice(values: tuple[str, ...]) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def output_place(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    """Refuses an option in place of a name. Any name for standard output becomes "-"."""
    if name and name != STANDARD and name.startswith(("-", "=")):
        raise click.BadParameter(
            f"{name!r} looks like part of an option; for a file of that name, write ./{name}"
        )
    return STANDARD if name and descriptor_of(name) == 1 else name


def output_option(text: str = "", required: bool = True) -> Callable[[Function], Function]:
    return click.option(
        "-o",
        "--output",
        type=FILE,
        metavar="FILE",
        required=required,
        callback=output_place,
        help=text or "The file to write; - is standard output.",
    )


def domain_option(
    text: str = "One range for all inputs, or a named one for each.  [default: the file's]",
) -> Callable[[Function], Function]:
    return click.option(
        "--domain",
        multiple=True,
        metavar="[NAME=]LO:HI",
        callback=lambda ctx, param, ranges: ranges or None,
        help=text,
    )


def eps_option(text: str) -> Callable[[Function], Function]:
    return click.option("--eps", metavar="E", help=text)


def setting_options(settings: Mapping[str, Setting]) -> Callable[[Function], Function]:
    """An option for each setting. Its value is None if it is not given, and the API checks it."""
    return together(
        *(
            click.option(
                option_name(name),
                type=choice(setting.choices) if isinstance(setting, Choice) else None,
                is_flag=isinstance(setting, Flag) or None,
                multiple=setting.repeats,
                default=None,
                metavar=setting.metavar,
                help=f"{setting.only_for}: {setting.help}" if setting.only_for else setting.help,
            )
            for name, setting in settings.items()
        )
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Report as one JSON object.")
