"""`relucli verify`."""

import click

import relucli
from relucli.cli.common import FILE, domain_option, eps_option, json_option, verb
from relucli.cli.report import show

EXIT_CODES = {"proved": 0, "bounded": 0, "refuted": 1, "undecided": 3}


@verb("verify")
@click.argument("model", type=FILE)
@click.option(
    "--against",
    multiple=True,
    metavar="EXPR|MODEL",
    help="What the model should compute: a model, or an expression for each output.",
)
@domain_option()
@eps_option("The tolerance. With --against and no --eps, the largest error is bracketed.")
@json_option
def command(
    model: str, against: tuple[str, ...], domain: tuple[str, ...], eps: str | None, as_json: bool
) -> None:
    """Prove a model's error bound from its weights.

    Exits 0 if proved or bounded, 1 if refuted (with an input that shows it), and 3 if undecided.

    \b
    Examples:
      relucli verify model.onnx
      relucli verify trained.onnx --against 'sin(x)' --domain 0:pi --eps 0.01
    """
    report = relucli.verify(model, against=against or None, domain=domain, eps=eps)
    show(report, as_json)
    click.get_current_context().exit(EXIT_CODES[report["status"]])
