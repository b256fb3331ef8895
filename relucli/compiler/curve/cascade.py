"""The fold cascade: halve the grid again and again, and let the halves share their shapes.

A stage subtracts the polyline through the ends and the middle, which leaves a bubble on each side.
A truncated SVD writes all bubbles as mixes of a few shapes of the folded coordinate, and the next
stage builds those. Where the mix changes at the middle, it takes one gate for each rank of the
change. For x² there is one shape and no gate, which is Yarotsky's (2017) network.
"""

from collections.abc import Callable, Iterator

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.curve import tuning
from relucli.compiler.curve.corridor import Corridor
from relucli.compiler.derivation.roles import Role, gate_role
from relucli.compiler.layout.circuit import Builder, Circuit, Hinges, tidy_product, tidy_sum

MOST_CELLS = 1 << 19
MOST_SHAPES = 16


class _CascadeTooLarge(Exception):
    pass


def cascades(corridor: Corridor, most_relus: int) -> Iterator[tuple[int, Circuit]]:
    """(cells, circuit) on the coarsest even grids that will do, with the fewest shapes.

    >>> from relucli.compiler.curve.goal import Goal
    >>> cells, circuit = next(cascades(Goal(np.square, 0, 1, 1e-5).corridor, 50))
    >>> cells, circuit.relus
    (128, 7)
    """
    sizes = sorted(base << shift for base in (2, 3) for shift in range(19))
    grids = tuning.CASCADE_GRIDS
    for cells in (size for size in sizes if corridor.lines * 0.99 <= size <= MOST_CELLS):
        t = np.linspace(0, 1, cells + 1)
        values, spare = _nodal_values(corridor, t)
        if spare.min() <= 0:
            if cells > 32 * corridor.lines and most_relus < 100:
                return
            continue
        try:
            circuit = _most_truncated(corridor, t, values, spare, most_relus)
        except _CascadeTooLarge:
            circuit, grids = None, grids - 1
        if circuit:
            yield cells, circuit
        if (grids := grids - (1 if circuit else 0.2)) <= 0:
            return


def _most_truncated(
    corridor: Corridor, t: Floats, values: Floats, spare: Floats, most: int
) -> Circuit | None:
    for share in tuning.TRUNCATION_SHARES:
        builder, paths = Builder(most + MOST_SHAPES), np.ones((1, 1))
        forms, built = _stage(builder, builder.t, values[None], paths, share * spare[None])
        if corridor.error(t, built[0]) <= 1:
            return builder.finish(forms[0])
    return None


def _nodal_values(corridor: Corridor, t: Floats) -> tuple[Floats, Floats]:
    """Values moved by half the sag, so that the error swings both ways; and the tolerance left."""
    centre, half_width = corridor.at(t)
    bulges = corridor.bulges(t[:-1], t[1:])
    sags = np.pad(bulges.max(axis=0).clip(min=0) + bulges.min(axis=0).clip(max=0), 1, "edge")
    size = np.pad(np.abs(bulges).max(axis=0), 1)
    spare = 1 - np.maximum(size[:-1], size[1:]) / 2
    return centre + half_width * (sags[:-1] + sags[1:]) / 4, half_width * spare


def _stage(
    builder: Builder, t: Floats, values: Floats, paths: Floats, spare: Floats
) -> tuple[Floats, Floats]:
    """Forms of the functions of t with these nodal values, and the values that they really have.

    Each row of paths @ values is what remains of the target on one of the cells folded so far.
    """
    nodes, half = np.linspace(0, 1, values.shape[1]), values.shape[1] // 2
    if builder.spare < MOST_SHAPES:
        raise _CascadeTooLarge
    if len(nodes) < 5:
        return Hinges(builder, t, nodes, 0, builder.one).polyline(values), values
    hinges = Hinges(builder, t, nodes[::half], 0, builder.one, Role("hat", "H(u)"))
    forms = hinges.polyline(values[:, ::half])
    built = np.array([np.interp(nodes, nodes[::half], row) for row in values[:, ::half]])
    bubbles, spares = _sides(values - built), _sides(spare)
    weight = np.asarray(np.linalg.qr(paths, mode="r"))
    shapes = _low_rank(bubbles, weight, lambda lost: np.abs(paths @ lost) <= spares)
    if not len(shapes):
        return forms, built
    shapes[:, [0, -1]] = 0
    left, right = bubbles @ shapes.T
    rows = _low_rank(right - left, weight, lambda lost: np.abs(paths @ lost @ shapes) <= spares[1])
    change = (right - left) @ rows.T
    right = left + change @ rows
    inner, made = _stage(
        builder,
        hinges.polyline(np.array([0.0, 1, 0])),
        shapes,
        np.vstack([paths @ left, paths @ right]),
        spares.reshape(-1, half + 1),
    )
    if builder.spare < len(rows):
        raise _CascadeTooLarge
    forms = tidy_sum(forms, tidy_product(left, inner))
    gates = gate_role()
    for amounts, row in zip(change.T, rows, strict=True):
        # ψ is 0 at t = 1/2, so [t > 1/2]·ψ = ReLU(ψ + K·(t − 1/2)) − K·ReLU(t − 1/2).
        steep = np.max(np.abs(row @ made)[:-1] / (0.5 - nodes[:half]))
        gate = builder.relu(
            tidy_sum(tidy_product(row, inner), steep * (t - builder.one / 2)), gates
        )
        gated = gate - hinges.polyline(np.array([0, 0, steep / 2]))
        forms = tidy_sum(forms, np.outer(amounts, gated))
    return forms, built + np.hstack([left @ made, (right @ made)[:, -2::-1]])


def _sides(values: Floats) -> Floats:
    """The left half of each row, and the right half backwards."""
    half = values.shape[1] // 2
    return np.array([values[:, : half + 1], values[:, : half - 1 : -1]])


def _low_rank(matrix: Floats, weight: Floats, harmless: Callable[[Floats], Flags]) -> Floats:
    """The fewest orthonormal rows V for which matrix − matrix·Vᵀ·V is harmless."""
    rows = np.linalg.svd((weight @ matrix).reshape(-1, matrix.shape[-1]), full_matrices=False)[2]
    for rank in range(min(len(rows), MOST_SHAPES + 1)):
        if harmless(matrix - matrix @ rows[:rank].T @ rows[:rank]).all():
            return rows[:rank]
    if len(rows) > MOST_SHAPES:
        raise _CascadeTooLarge
    return rows
