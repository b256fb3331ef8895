"""`relucli norm`."""

from typing import Any

import click

import relucli
from relucli.cli.build import target_options
from relucli.cli.common import eps_option, json_option, verb
from relucli.cli.report import show
from relucli.formats.report import Report


@verb("norm")
@target_options("radius", "s")
@click.option("--radius", metavar="R", help="Of the ball.  [default: holds the domain, or 1]")
@eps_option("Count the neurons that give this RMS error.  [default: 0.01]")
@click.option(
    "--s",
    type=float,
    metavar="S",
    help="fourier: the Sobolev bound's order, less 2. sobolev: the smoothness.",
)
@json_option
def command(target: tuple[str, ...], as_json: bool, **request: Any) -> None:
    """Give the F1 norm, which sizes a one-hidden-layer network.

    TARGET is as for build, or a one-hidden-layer MODEL.onnx. The norm is taken on the ball of
    radius R about 0. Each figure is marked as exact, a bound or an estimate.

    \b
    Examples:
      relucli norm 'x^2' --radius 1
      relucli norm 'tanh(x1 + x2 - x3) + cos(2*x4)' --eps 0.1
      relucli norm fourier coefficients.csv
      relucli norm wide.onnx --radius 2
    """
    report = relucli.norm(*target, **request)
    show(report if as_json else _for_people(report), as_json)


def _for_people(report: Report) -> Report:
    rows = {key: report[key] for key in ("status", "target", "radius")}
    for name, figure in report["figures"].items():
        text = f"{figure['value']:<12.7g}  {figure['kind']}"
        if figure["accuracy"]:
            text += f" (relative accuracy {figure['accuracy']:.0e})"
        else:
            text += "; it did not settle, and the norm may be infinite"
        if (neurons := figure["neurons"]) is not None:
            count = f"{neurons:,}" if neurons < 10**12 else f"{neurons:.2e}"
            text += f"; {count} neurons for RMS error {report['eps']:g}"
        rows[name.replace("f1", "F1")] = text
    return rows
