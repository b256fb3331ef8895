"""`relucli inspect`."""

import click

import relucli
from relucli.cli.common import FILE, domain_option, json_option, verb
from relucli.cli.report import show
from relucli.formats.report import MOST_ITEMS, Report, lower, upper

DIGITS = 6


@verb("inspect")
@click.argument("model", type=FILE)
@domain_option()
@json_option
def command(model: str, domain: tuple[str, ...], as_json: bool) -> None:
    """Describe an ONNX model: its sizes, and what it claims.

    With a domain, it adds the unstable neurons, the output range, a Lipschitz bound in the max
    norm and, for one input, the number of linear pieces. It does not check the claimed error:
    `verify` does.

    \b
    Examples:
      relucli inspect model.onnx
      relucli inspect trained.onnx --domain -1:1 --json
    """
    report = relucli.inspect(model, domain=domain)
    show(report if as_json else _for_people(report), as_json)


def _for_people(report: Report) -> Report:
    """Bounds are rounded outward, and what other rows already say is left out."""
    shown = dict(report)
    if "targets" in shown or "output_range" in shown:
        del shown["outputs"]
    if "output_range" in shown:
        shown["output_range"] = [
            f"{name} in [{lower(low, DIGITS)}, {upper(high, DIGITS)}]"
            for name, (low, high) in shown["output_range"].items()
        ]
    if "lipschitz_bound" in shown:
        bound, seen = upper(shown["lipschitz_bound"], 4), shown.pop("observed_slope")
        shown["lipschitz_bound"] = (
            f"{bound}   (no slope is steeper; the steepest seen is {seen:.4g})"
        )
    if shown.get("linear_pieces", 0) is None:
        shown["linear_pieces"] = "too many to list"
    for key in ("inputs", "outputs", "output_range", "activations"):
        if key in shown:
            more = ", ..." if len(shown[key]) > MOST_ITEMS else ""
            shown[key] = ", ".join(shown[key][:MOST_ITEMS]) + more
    return shown
