"""A `Milp` in the caller's own Pyomo model or block."""

import math
from typing import Any

from relucli.formats.milp.program import Milp


class PyomoModel:
    def __init__(self, model: Any) -> None:
        self.model = model

    def is_variable(self, item: Any) -> bool:
        from pyomo.core.base.var import VarData

        return isinstance(item, VarData)

    def members(self, item: Any) -> Any:
        from pyomo.core.base.var import IndexedVar

        return list(item.values()) if isinstance(item, IndexedVar) else item

    def bounds(self, variable: Any) -> tuple[float, float]:
        """A fixed variable may be freed later, so its value counts only if it has no bounds."""
        low, high = variable.bounds
        if variable.fixed and variable.value is not None and None in (low, high):
            return float(variable.value), float(variable.value)
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)

    def add(self, milp: Milp, inputs: list[Any]) -> list[Any]:
        """The output variables, in a new block. An input is a variable or a float."""
        from pyomo.core import Binary, Block, ConstraintList, Integers, PositiveIntegers, Var
        from pyomo.core.expr import LinearExpression, MonomialTermExpression

        if self.model.component("relucli") is None:
            self.model.relucli = Block(PositiveIntegers, dense=False)
        block = self.model.relucli[max(self.model.relucli, default=0) + 1]
        own = milp.columns[milp.inputs :]
        block.var = Var([column.name for column in own])
        block.rows = ConstraintList()
        variables = [*inputs, *block.var.values()]
        for variable, column in zip(block.var.values(), own, strict=True):
            if column.is_integer:
                variable.domain = Binary if column.is_binary else Integers
            if math.isfinite(column.low):
                variable.bounds = column.low, column.high
        for row in milp.rows:
            terms = zip(row.weights.tolist(), row.columns.tolist(), strict=True)
            body = LinearExpression(
                [
                    weight * variables[i]
                    if isinstance(variables[i], float)
                    else MonomialTermExpression((weight, variables[i]))
                    for weight, i in terms
                ]
            )
            low = None if row.relation == "<=" else row.bound
            high = None if row.relation == ">=" else row.bound
            block.rows.add((body, row.bound) if low == high else (low, body, high))
        return variables[milp.inputs : milp.inputs + milp.outputs]
