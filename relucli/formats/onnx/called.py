"""A model that a spec calls, as the exact expressions of its outputs."""

import numpy as np

from relucli.core.claim.domain import Domain
from relucli.core.expression.node import Expr
from relucli.errors import BadInput, about
from relucli.formats.files import Place
from relucli.formats.onnx.foreign.graph import MAX_EXPRESSION_WEIGHTS
from relucli.formats.onnx.read import read_file
from relucli.formats.onnx.run import check_reading
from relucli.guess.floats import evaluate

SAMPLED_ROWS = 64  # of the spec's domain, to find where a call's arguments lie


class CalledModel:
    def __init__(self, path: Place, domain: Domain) -> None:
        self._file = read_file(path)
        self._columns = dict(zip(domain.names, domain.sample(SAMPLED_ROWS).T, strict=True))
        self._calls: dict[tuple[Expr, ...], list[Expr]] = {}
        self.inputs = self._file.graph.inputs

    def __call__(self, *args: Expr) -> list[Expr]:
        if args not in self._calls:
            graph = self._file.graph
            with about(self._file.name):
                if (weights := graph.weights * (len(self._calls) + 1)) > MAX_EXPRESSION_WEIGHTS:
                    raise BadInput(
                        f"its calls have {weights:,} weights in all, "
                        f"and may have at most {MAX_EXPRESSION_WEIGHTS:,}"
                    )
                self._check_at(args)
                self._calls[args] = graph.apply_to(args)
        return self._calls[args]

    def _check_at(self, args: tuple[Expr, ...]) -> None:
        """Compare the reading with the file itself, on the box that the arguments fill."""
        if any(arg.variables - self._columns.keys() for arg in args):
            return  # the spec's reader names the undefined variable
        rows = np.column_stack(np.broadcast_arrays(*evaluate(args, self._columns)))
        if len(rows := rows[np.isfinite(rows).all(axis=1)]):
            box = np.array([rows.min(axis=0), rows.max(axis=0)])
            check_reading(self._file.graph, self._file.run, box)
