"""Circuits with one node fewer or one more, which compute nearly the same function.

A circuit is `layered` if each node reads only the level before it, as in a stored network. Its
wires are then nodes, and count. Otherwise every node is a ReLU, and may read all lower levels.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from relucli.arrays import Flags, Floats
from relucli.compiler.curve import tuning
from relucli.compiler.layout.circuit import Circuit


def free_weights(circuit: Circuit, layered: bool) -> Flags:
    """All that can be nonzero without a further neuron, or a further unstable ReLU."""
    steps = circuit.level[:, None] - circuit.level
    free = steps == 1 if layered else steps > 0
    free[2:, 0] = True
    return free


def smaller_circuits(
    circuit: Circuit, layered: bool, rng: np.random.Generator
) -> Iterator[Circuit]:
    """Without each hinge in turn, and in a few ways without a wire of each layer."""
    values = circuit.trace()
    for depth, nodes in enumerate(circuit.levels[:-1]):
        if layered and nodes.stop - nodes.start == 1:
            continue
        for node in nodes.start + np.flatnonzero(circuit.rectified[nodes]):
            yield _without(circuit, values, values, node, layered)
        if not circuit.rectified[nodes].all():
            yield from _without_a_wire(circuit, values, depth, rng)


def larger_circuit(circuit: Circuit, layered: bool, rng: np.random.Generator) -> Circuit:
    """With a hinge split in two, or with a new hinge or wire that nothing reads yet."""
    if not circuit.relus:
        return circuit
    values, weights = circuit.trace(), circuit.weights.copy()
    spreads = np.std(values @ weights.T, axis=0) + 1e-9
    node = rng.choice(np.flatnonzero(circuit.rectified))
    is_near = np.abs(circuit.level - circuit.level[node]) <= (0 if layered else 1)
    others = np.flatnonzero(is_near[2:-1] & (circuit.level[2:-1] <= circuit.level[node])) + 2
    other = rng.choice(others)
    kind = rng.choice(["split", "split", "hinge", "wire" if layered else "hinge"])
    if kind == "wire":
        return _with_node(circuit, node, weights[node], False, layered)
    change = weights[other] * (spreads[node] / spreads[other])
    if kind == "hinge":
        row = rng.normal() * weights[node] + rng.normal() * change
        piece = rng.integers(len(values) - 1)
        row[0] -= values[piece : piece + 2].mean(axis=0) @ row  # it bends inside that piece
        return _with_node(circuit, node, row, True, layered)
    if other == node or circuit.level[node] == 1:
        sums = values @ weights[node]
        change = np.eye(len(weights))[0] * min(sums.max(), -sums.min())
    change *= tuning.SPLIT_DISTANCE * rng.choice([-1, 1])
    weights[node] -= change
    weights[:, node] /= 2
    larger = _with_node(
        circuit.with_weights(weights), node, weights[node] + 2 * change, True, layered
    )
    larger.weights[:, node + 1] = larger.weights[:, node]
    return larger


def one_node_per_level(circuit: Circuit) -> Circuit:
    """The same function without wires, in which each node may read all those before it."""
    weights, is_kept = circuit.weights.copy(), circuit.rectified.copy()
    is_kept[[0, 1, -1]] = True
    for wire in np.flatnonzero(~is_kept):
        weights += np.outer(weights[:, wire], weights[wire])
    level = np.arange(-1, is_kept.sum() - 1).clip(min=0)
    roles = tuple(compress(circuit.roles, is_kept))
    return Circuit(weights[np.ix_(is_kept, is_kept)], level, circuit.rectified[is_kept], roles)


def _with_node(circuit: Circuit, after: int, row: Floats, is_hinge: bool, layered: bool) -> Circuit:
    place, roles = after + 1, circuit.roles
    larger = Circuit(
        np.insert(np.insert(circuit.weights, place, row, axis=0), place, 0, axis=1),
        np.insert(circuit.level, place, circuit.level[after]),
        np.insert(circuit.rectified, place, is_hinge),
        (*roles[:place], roles[after] if is_hinge else None, *roles[place:]),
    )
    return larger if layered else one_node_per_level(larger)


def _without(circuit: Circuit, old: Floats, new: Floats, node: int, layered: bool) -> Circuit:
    """The node's readers get the least-squares fit of their `old` sums by the `new` values left."""
    weights, free = circuit.weights.copy(), free_weights(circuit, layered)
    for readers in circuit.levels:
        if free[readers.start, node]:
            sources = np.setdiff1d(np.flatnonzero(free[readers.start]), node)
            sums, scales = old @ weights[readers].T, np.abs(new[:, sources]).max(axis=0) + 1e-300
            fitted = np.linalg.lstsq(new[:, sources] / scales, sums, rcond=1e-11)[0]
            weights[readers, sources] = fitted.T / scales
    kept = np.delete(np.arange(len(weights)), node)
    roles = (*circuit.roles[:node], *circuit.roles[node + 1 :])
    return Circuit(weights[np.ix_(kept, kept)], circuit.level[kept], circuit.rectified[kept], roles)


def _without_a_wire(
    circuit: Circuit, values: Floats, depth: int, rng: np.random.Generator
) -> Iterator[Circuit]:
    """Turns some hinges round, so that the wires have less to carry.

    ReLU(a) = ReLU(−a) + a. So for any choice of hinges to turn, the next layer reads the hinges,
    and a linear map of the layer before. If that map nearly has a rank below the number of wires,
    its largest singular vectors are the wires that stay.
    """
    nodes, readers = circuit.levels[depth : depth + 2]
    is_hinge, rows = circuit.rectified[nodes], circuit.weights[nodes]
    hinges, wires = np.flatnonzero(is_hinge), nodes.start + np.flatnonzero(~is_hinge)
    sums, staying = values @ rows.T, len(wires) - 1
    importance = np.sqrt(np.mean(circuit.effects(values)[:, readers] ** 2, axis=0))
    reads = circuit.weights[readers, nodes] * importance[:, None]
    _, sizes, directions = np.linalg.svd(sums - sums.mean(axis=0), full_matrices=False)
    rank = np.sum(circuit.level == circuit.level[nodes.start - 1])
    count = tuning.ORIENTATIONS_TRIED // (8 if staying else 1)  # an SVD costs more than a norm
    is_linear = np.ones((min(2 ** len(hinges), count), len(rows)), bool)
    if 2 ** len(hinges) <= count:
        is_linear[:, hinges] = np.arange(len(is_linear))[:, None] >> np.arange(len(hinges)) & 1
    else:
        is_linear[:, hinges] = rng.integers(2, size=(count, len(hinges)))
    maps = ((sizes[:, None] * directions)[:rank] * is_linear[:, None]) @ reads.T
    lost = np.linalg.svd(maps, compute_uv=False)[:, staying:] if staying else maps
    losses = np.sum(lost.reshape(len(maps), -1) ** 2, axis=1)
    for choice in np.argsort(losses, kind="stable")[: tuning.ORIENTATIONS_KEPT]:
        weights, new = circuit.weights.copy(), values.copy()
        turned = np.flatnonzero(is_linear[choice] & is_hinge)
        weights[nodes.start + turned] *= -1
        new[:, nodes.start + turned] = np.maximum(-sums[:, turned], 0)
        carried = np.linalg.svd(maps[choice])[2][:staying] @ (reads * is_linear[choice]) @ rows
        carried /= np.abs(values @ carried.T).max(axis=0)[:, None] + 1e-300
        weights[wires[: len(carried)]], new[:, wires[: len(carried)]] = carried, values @ carried.T
        yield _without(circuit.with_weights(weights), values, new, wires[-1], layered=True)
