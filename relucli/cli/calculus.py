"""What `compose`, `sum` and `stack` share."""

import click

from relucli.cli.common import (
    FILE,
    choice,
    domain_option,
    eps_option,
    json_option,
    output_option,
    together,
)
from relucli.options import LAYOUTS

operand_options = together(
    click.argument("models", nargs=-1, required=True, type=FILE),
    domain_option("Narrows the domain. Needed if no model records one."),
    eps_option("The tolerance to claim.  [default: the bound that is proved]"),
    output_option(),
    json_option,
)

layout_options = together(
    click.option(
        "--layout",
        type=choice(LAYOUTS),
        help="stacked adds the widths, chained the depths.  [default: stacked]",
    ),
    click.option(
        "--max-width", type=int, metavar="W", help="Stack in groups this wide, and chain those."
    ),
    click.option(
        "--by-position",
        is_flag=True,
        help="Pair the models' inputs in order, whatever their names.",
    ),
)
