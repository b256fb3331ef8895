"""Rigorous interval evaluation over a batch of boxes."""

from collections.abc import Mapping, Sequence

import numpy as np
from flint import arb

from relucli.arrays import Floats
from relucli.expression.arb_tools import precise
from relucli.expression.bounds import Bounds, Undefined, node_bounds
from relucli.expression.node import Expr, fold, var


@precise()
def box_range(
    roots: Sequence[Expr], box: Mapping[str, tuple[Floats, Floats]]
) -> list[tuple[Floats, Floats]]:
    ends = np.broadcast_arrays(*[np.asarray(end, float) for pair in box.values() for end in pair])
    shape = ends[0].shape if ends else ()
    result = np.empty((len(roots), 2, *shape))
    for k in np.ndindex(shape):
        known = {
            var(name): Bounds(arb(float(ends[2 * j][k])), arb(float(ends[2 * j + 1][k])))
            for j, name in enumerate(box)
        }
        for row, bounds in zip(result, fold(roots, _visit, known), strict=True):
            row[(slice(None), *k)] = bounds.floats if bounds else np.nan
    return [(low, high) for low, high in result]


def _visit(node: Expr, args: list) -> Bounds | None:
    try:
        return None if None in args else node_bounds(node, args)
    except Undefined:
        return None
