"""A mixed-integer program in the LP format of CPLEX, Gurobi, HiGHS and SCIP."""

import math

from relucli.decimals import rounded_up
from relucli.formats.milp.program import Column, Milp, Row

TERMS_PER_LINE = 4  # some readers stop at 255 characters


def to_lp(milp: Milp, fusing_gap: float) -> str:
    """The program minimises the first output."""
    fused = f"\\ Its outputs are within {rounded_up(fusing_gap, 2)!r} of the file's exact function."
    names = [column.name for column in milp.columns]
    binaries = [f" {each.name}" for each in milp.columns if each.is_binary]
    guards = [f" {each.name}" for each in milp.columns if each.is_integer and each.high > 1]
    weight, origin = milp.objective
    objective = names[milp.inputs] if weight == 1 else f"{weight!r} {names[milp.inputs]}"
    objective += f" {'-' if origin > 0 else '+'} {abs(weight * origin)!r}" if origin else ""
    lines = [
        "\\ A ReLU network, written by relucli. Set your own objective, and add your own rows.",
        *([fused] if fusing_gap else []),
        *("Minimize", f" objective: {objective}"),
        *("Subject To", *(_row(row, names) for row in milp.rows)),
        *("Bounds", *(_bounds(each) for each in milp.columns if not each.is_binary)),
        *(["Binaries", *binaries] if binaries else []),
        *(["Generals", *guards] if guards else []),
        "End",
    ]
    return "\n".join(lines) + "\n"


def _row(row: Row, names: list[str]) -> str:
    terms = zip(row.weights.tolist(), row.columns.tolist(), strict=True)
    spelled = [f"{'-' if weight < 0 else '+'} {abs(weight)!r} {names[i]}" for weight, i in terms]
    runs = (spelled[i : i + TERMS_PER_LINE] for i in range(0, len(spelled), TERMS_PER_LINE))
    sums = "\n  ".join(map(" ".join, runs))
    return f" {row.name}:\n  {sums}\n  {row.relation} {row.bound + 0.0!r}"


def _bounds(column: Column) -> str:
    if math.isinf(column.low):
        return f" {column.name} free"
    return f" {column.low!r} <= {column.name} <= {column.high!r}"
