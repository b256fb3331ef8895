"""Carrying values past layers that do not use them, and sharing a width between parts."""

from collections.abc import Sequence

import numpy as np

from relucli.arrays import Floats

CLEARANCE = 1 / 16  # of its range: how far a carried value stays above 0, so that it is provably on


def carrier(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """(scale, shift) such that scale·v + shift is positive and about 1, for low <= v <= high.

    A ReLU passes that unchanged, so one neuron carries v. The scale is a power of two.

    >>> carrier(np.array([-3.0]), np.array([3.0]))
    (array([0.125]), array([0.421875]))
    """
    # A value that hardly varies still has to clear its own rounding error.
    extent = np.maximum(high - low, np.maximum(-low, high) / 1024)
    extent = np.where(extent > 0, extent, 1.0)
    scale = np.ldexp(1.0, -np.ceil(np.log2(extent)).astype(int))
    return scale, scale * (CLEARANCE * extent - low)


def pack(widths: Sequence[int], depths: Sequence[int], room: int) -> list[list[int]]:
    """Indices in groups of total width <= room. Deepest first, so that a group's depths are alike.

    >>> pack(widths=[3, 2, 3, 1], depths=[1, 5, 4, 1], room=5)
    [[1, 2], [0, 3]]
    """
    groups: list[list[int]] = []
    with_room: dict[int, list[list[int]]] = {}  # the groups by the width that they have left
    for index in sorted(range(len(widths)), key=lambda k: (-depths[k], -widths[k])):
        left = min((free for free in with_room if free >= widths[index]), default=None)
        if left is None:
            left = room
            groups.append([])
            group = groups[-1]
        else:
            group = with_room[left].pop()
            if not with_room[left]:
                del with_room[left]
        group.append(index)
        with_room.setdefault(left - widths[index], []).append(group)
    return groups
