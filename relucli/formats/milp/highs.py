"""A `Milp` in the caller's own highspy model."""

from contextlib import suppress
from typing import Any

import numpy as np

from relucli.formats.milp.program import Milp


class HighsModel:
    def __init__(self, model: Any) -> None:
        self.model = model

    def is_variable(self, item: object) -> bool:
        import highspy

        with suppress(ReferenceError):  # its own model is gone
            return isinstance(item, highspy.highs.highs_var) and item.highs == self.model
        return False

    def members(self, item: Any) -> Any:
        return item

    def bounds(self, variable: Any) -> tuple[float, float]:
        _, _, low, high, _ = self.model.getCol(variable.index)
        if "Semi" in self.model.getColIntegrality(variable.index)[1].name:  # it may also be 0
            return min(low, 0.0), max(high, 0.0)
        return low, high

    def add(self, milp: Milp, inputs: list[Any]) -> list[Any]:
        """The output variables. An input is a variable or a float."""
        import highspy

        model, first = self.model, self.model.getNumCol()
        is_new = [isinstance(each, float) for each in inputs]
        is_new += [True] * (len(milp.columns) - len(inputs))
        new = [column for column, flag in zip(milp.columns, is_new, strict=True) if flag]
        places = (first - 1 + np.cumsum(is_new)).astype(np.int32)
        for index, each in enumerate(inputs):
            places[index] = places[index] if is_new[index] else each.index
        model.addVars(len(new), [each.low for each in new], [each.high for each in new])
        integers = places[[each.is_integer for each in milp.columns]]
        kinds = np.full(len(integers), highspy.HighsVarType.kInteger.value, np.uint8)
        model.changeColsIntegrality(len(integers), integers, kinds)
        rows = milp.rows
        starts = np.cumsum([0, *(len(row.columns) for row in rows)], dtype=np.int32)
        status = model.addRows(
            len(rows),
            [-np.inf if row.relation == "<=" else row.bound for row in rows],
            [np.inf if row.relation == ">=" else row.bound for row in rows],
            starts[-1],
            starts[:-1],
            places[np.concatenate([row.columns for row in rows])],
            np.concatenate([row.weights for row in rows]),
        )
        assert status != highspy.HighsStatus.kError
        outputs = places[milp.inputs : milp.inputs + milp.outputs].tolist()
        return [highspy.highs.highs_var(index, model) for index in outputs]
