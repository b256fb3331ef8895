"""The `relucli` command."""

import atexit
import gc
import os
import signal
import sys
import traceback
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from relucli.cli.common import is_our_fault
from relucli.errors import BadInput

# Each command is `command` in the module of its name.
COMMANDS = (
    "build", "verify", "inspect", "explain", "eval", "plot", "export", "convert", "compose", "sum",
    "stack", "sweep", "norm", "prune", "fit", "template",
)  # fmt: skip
INTERNAL_ERROR = 70  # EX_SOFTWARE; Python's own 1 would mean "refuted"
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"relucli.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                if sys.stdout:
                    sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(PIPE_CLOSED)
        except OSError as error:  # such as a report that is redirected to a full disk
            _discard_output()
            click.echo(f"relucli: {error}", err=True)
            ctx.exit(BadInput.exit_code)
        except Exception as error:
            if not is_our_fault(error):
                raise
            click.echo(
                "relucli: internal error: this is a fault in relucli, not in your request. "
                f"Please report it with the command and these lines.\n{traceback.format_exc()}",
                nl=False,
                err=True,
            )
            ctx.exit(INTERNAL_ERROR)


def _discard_output() -> None:
    """Python flushes standard output once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="relucli", prog_name="relucli")
def relucli() -> None:
    """Compile a function into a small ReLU network, with a proof of its error.

    Exit codes: 0 proved, bounded or estimated, 1 refuted or unmet, 2 bad input, 3 undecided,
    70 a fault in relucli.

    \b
    Example:
      relucli build cos --a 3 --eps 1e-4
      relucli verify model.onnx
      seq -1 0.1 1 | relucli eval model.onnx
    """


def main() -> None:
    # Our matrices are small: threads only cost time, and make sums depend on the machine's load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Most objects live to the end, so frequent collections, and the one at exit, find little.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # removes drafts
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    relucli(prog_name="relucli", windows_expand_args=False)  # the * in x*y is no wildcard
