"""Printing a report, for people or for programs."""

import json
import math
from collections.abc import Mapping
from typing import Any

import click

from relucli.formats.report import Report, printable, report_lines


def show(report: Report, as_json: bool = False) -> None:
    """Print a report: on standard error if the command's file goes to standard output."""
    erase_progress()
    text = (
        json.dumps(_finite(report)) if as_json else "\n".join(map(printable, report_lines(report)))
    )
    click.echo(text, err=click.get_current_context().params.get("output") == "-")


def erase_progress() -> None:
    """Clear the progress line, if one is showing."""
    click.get_current_context().meta.get("erase_progress", lambda: None)()


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
