"""Targets that are themselves ReLU networks, proved by matching their ReLUs with our neurons.

Boxes cannot show that two networks agree along their kinks. But call the inputs, the constant 1
and the targets' ReLUs *atoms*. Every other term of a target is a linear form over the atoms, and we
keep each neuron as one too, with a bound on its distance from that form. A ReLU moves no two
numbers further apart, so a neuron whose argument is near an atom's argument is as near that atom.
Which atom to try is a guess; the distance is proved, and a bad guess only makes it large.
"""

from dataclasses import dataclass

import numpy as np

from relucli.arrays import Floats
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.arithmetic.directed import U, rounded_weights
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import Expr, walk
from relucli.core.network import Network
from relucli.kernel.boxes.prove import network_ranges
from relucli.kernel.boxes.zonotopes import rounding_bound
from relucli.kernel.rounding import above, below, up
from relucli.kernel.verdict import ErrorBound, Ranges, Verdict, judge

MOST_MATCHED = 4096  # ReLUs in the targets, and neurons; the forms are held as a dense matrix
NEAR = 2.0**-16  # of the size of a form's terms: above float32's rounding of its weights


@dataclass(frozen=True, eq=False)
class _Linear:
    """Values that are each within `error` of a row of `weight` times the atoms."""

    weight: Floats
    error: Floats

    def __getitem__(self, rows: slice | list[int]) -> "_Linear":
        return _Linear(self.weight[rows], self.error[rows])


class _Atoms:
    """Atom 0 is the constant 1, then come the inputs, and each later one is ReLU(its argument)."""

    def __init__(self, box: Floats, capacity: int) -> None:
        self.first_relu = self.count = 1 + box.shape[1]
        self.low, self.high = np.zeros((2, capacity))
        self.low[: self.count], self.high[: self.count] = np.c_[np.ones(2), box]
        self.arguments = _Linear(np.zeros((capacity, capacity)), np.zeros(capacity))

    @property
    def size(self) -> Floats:
        return np.maximum(-self.low, self.high)

    def unit(self, index: int, error: float = 0.0) -> _Linear:
        return _Linear(np.eye(1, len(self.low), index), np.array([error]))

    def combine(self, weight: Floats, values: _Linear) -> _Linear:
        """weight·values. Each weight may itself be a rounding of the one that is meant."""
        magnitude, terms = np.abs(weight), weight.shape[1]
        rounding = 2 * (terms + 2) * U * up(np.abs(values.weight) @ self.size)
        underflow = terms * np.finfo(float).tiny * up(self.size.sum())
        error = up(magnitude @ up(values.error + rounding) + underflow)
        return _Linear(weight @ values.weight, error)

    def bounds(self, values: _Linear) -> tuple[Floats, Floats]:
        plus, minus = np.maximum(values.weight, 0), np.minimum(values.weight, 0)
        rounding = 2 * (len(self.low) + 2) * U * ((plus - minus) @ self.size)
        margin = up(values.error + rounding)
        low, high = plus @ self.low + minus @ self.high, plus @ self.high + minus @ self.low
        return below(low, margin), above(high, margin)

    def add_relu(self, argument: _Linear) -> int:
        index, self.count = self.count, self.count + 1
        self.arguments.weight[index] = argument.weight[0]
        self.arguments.error[index] = argument.error[0]
        self.low[index], self.high[index] = np.maximum(self.bounds(argument), 0)[:, 0]
        return index

    def distance(self, left: _Linear, right: _Linear, sign: int = 1) -> Floats:
        """Bound |left − sign·right|, row by row."""
        return up(np.abs(left.weight - sign * right.weight) @ self.size + left.error + right.error)


def _stack(parts: list[_Linear]) -> _Linear:
    return _Linear(np.vstack([p.weight for p in parts]), np.concatenate([p.error for p in parts]))


def _is_linear_or_relu(node: Expr) -> bool:
    if node.op in ("mul", "div"):
        left, right = node.args
        return not right.variables or (node.op == "mul" and not left.variables)
    return node.op in ("var", "sum", "relu")


def _read_targets(atoms: _Atoms, nodes: list[Expr], claim: Claim) -> _Linear:
    def constant(node: Expr) -> tuple[float, float]:
        """A float, and how far from it the node's value may be."""
        low, high = float_bounds(node)
        return low, up(high - low)

    values: dict[Expr, _Linear] = {}
    for node in nodes:
        if not node.variables:
            number, error = constant(node)
            values[node] = _Linear(number * atoms.unit(0).weight, np.array([error]))
        elif node.op == "var":
            values[node] = atoms.unit(1 + claim.domain.names.index(node.value))
        elif node.op == "relu":
            values[node] = atoms.unit(atoms.add_relu(values[node.args[0]]))
        elif node.op == "sum":
            terms = _stack([atoms.unit(0), *(values[arg] for arg in node.args)])
            values[node] = atoms.combine(rounded_weights(node.value)[None], terms)
        else:
            factor, term = sorted(node.args, key=lambda arg: bool(arg.variables))
            number, error = constant(factor if node.op == "mul" else 1 / factor)
            product = atoms.combine(np.array([[number]]), values[term])
            size = np.abs(atoms.bounds(values[term])).max()
            values[node] = _Linear(product.weight, up(product.error + error * size))
    return _stack([values[target] for target in claim.targets])


def _past_unmatched_relu(atoms: _Atoms, value: _Linear, low: float, high: float) -> _Linear:
    if high > 0 and low >= -(2.0**-24) * high:  # a wire
        return _Linear(value.weight, up(value.error + max(-low, 0)))
    if high > 0 and atoms.count < len(atoms.low):  # as for ReLU(x) and ReLU(−x), which carry x
        return atoms.unit(atoms.add_relu(value))
    return _Linear(np.zeros_like(value.weight), np.maximum([high], 0))


def _past_relu(atoms: _Atoms, sums: _Linear, low: Floats, high: Floats) -> _Linear:
    """ReLU of a layer's sums, which are proved to lie between `low` and `high`."""
    # The nearest argument is guessed from the forms' values at three random vectors of atoms.
    probes = np.random.default_rng(0).standard_normal((len(atoms.low), 3)) * atoms.size[:, None]
    images = atoms.arguments.weight @ probes
    near, results = NEAR * (np.abs(sums.weight) @ atoms.size), []
    for row, image in enumerate(sums.weight @ probes):
        value, result = sums[[row]], None
        for sign in (1, -1) if atoms.count > atoms.first_relu else ():
            gaps = np.abs(images[atoms.first_relu : atoms.count] - sign * image).sum(axis=1)
            index = atoms.first_relu + int(gaps.argmin())
            argument = atoms.arguments[[index]]
            [error] = atoms.distance(value, argument, sign)
            if not error - value.error[0] - argument.error[0] <= near[row]:
                continue
            reach = above(high[row] if sign == 1 else -low[row], error)
            atoms.high[index] = np.minimum(atoms.high[index], np.maximum(reach, 0))
            result = atoms.unit(index, error)
            if sign == -1:  # ReLU(−z) = ReLU(z) − z
                result = atoms.combine(np.array([[1.0, -1.0]]), _stack([result, argument]))
            break
        if result is None:
            result = _past_unmatched_relu(atoms, value, low[row], high[row])
            images[atoms.count - 1] = atoms.arguments.weight[atoms.count - 1] @ probes
        results.append(result)
    return _stack(results)


def _read_network(atoms: _Atoms, network: Network, ranges: Ranges) -> _Linear:
    values = _stack([atoms.unit(1 + index) for index in range(network.inputs)])
    for depth, layer in enumerate(network.layers):
        if depth:
            values = _past_relu(atoms, values, ranges.low[depth - 1], ranges.high[depth - 1])
        values = atoms.combine(np.c_[layer.bias, layer.weight], _stack([atoms.unit(0), values]))
    return values


@np.errstate(all="ignore")
def prove_by_matching(network: Network, claim: Claim) -> Verdict | None:
    """None where others may do better: the targets are no ReLU network, or not one like ours."""
    nodes = walk(claim.targets, stop=lambda node: not node.variables)
    relus = sum(node.op == "relu" for node in nodes)
    if claim.norm != "max" or not relus or max(relus, network.neurons) > MOST_MATCHED:
        return None
    if not all(_is_linear_or_relu(node) for node in nodes if node.variables):
        return None
    box = claim.domain.outer
    atoms = _Atoms(box, 1 + 2 * network.inputs + relus)
    targets = _read_targets(atoms, nodes, claim)
    ranges = network_ranges(network, claim.domain)
    outputs = _read_network(atoms, network, ranges)
    difference = _Linear(outputs.weight - targets.weight, up(outputs.error + targets.error))
    lows, highs = atoms.bounds(difference)  # its margin covers that subtraction's rounding too
    roundings = rounding_bound(network, box[:1], box[1:])[0]
    errors = [
        ErrorBound(float(below(low, rounding)), float(above(high, rounding)), float(rounding))
        for low, high, rounding in zip(lows, highs, roundings, strict=True)
    ]
    verdict = judge(claim, errors, ranges)
    differs_by_rounding = (np.abs(difference.weight) @ atoms.size <= roundings).all()
    return verdict if verdict.proved or differs_by_rounding else None
