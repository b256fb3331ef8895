"""Which neurons, layers and weights a fitted network misses least, and where it needs more."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.compiler.whole.descent import Descent
from relucli.compiler.whole.samples import SamplePoints
from relucli.compiler.whole.trainable import Singles, Trainable

NEAR_KINK = 0.15  # of a neuron's sum, whose spread is 1


def _linearise(
    net: Trainable, points: SamplePoints, rng: np.random.Generator
) -> tuple[Singles, ...]:
    """Each node's values, and the effect of its sum on the errors, added with random signs."""
    values = net.values(points.inputs)
    effects = np.zeros_like(values)
    effects[net.outputs] = points.gain * rng.choice([-1, 1], points.gain.shape)
    net.pull_back(effects, values > 0)
    return values, effects


def _removals(net: Trainable, values: Singles, effects: Singles) -> Iterator[tuple]:
    """(harm for each neuron saved, neurons, the mixtures that stand in for them).

    A neuron is replaced by its weighted regression on what else its readers read, and a whole
    layer by that on the layer before it.
    """
    for index, (nodes, sources) in enumerate(net.layers[:-1]):
        readers = slice(nodes.stop, None) if net.skips else net.layers[index + 1][0]
        pull = net.weights[readers, nodes].T @ effects[readers]
        weights = np.square(effects[readers]).sum(0)
        weights = weights / (weights.mean() + 1e-30) + 0.1
        basis = np.r_[0, sources.start : nodes.stop]
        rows = values[basis].astype(float)
        gram = (rows * weights) @ rows.T
        gram += np.diag(1e-9 * gram.diagonal() + 1e-4)
        width, earlier = nodes.stop - nodes.start, 1 + sources.stop - sources.start

        if width > 1 or (net.skips and len(net.widths) > 1):
            peers = np.arange(len(basis)) if net.skips else np.r_[0, earlier : len(basis)]
            inverse = np.linalg.inv(gram[np.ix_(peers, peers)])
            remainders = (inverse / inverse.diagonal()[:, None])[-width:]
            harms = np.square(remainders @ rows[peers] * pull).mean(1)
            best = int(harms.argmin())
            yield harms[best], np.array([nodes.start + best]), basis[peers], -remainders[[best]]
        if len(net.widths) > 1 and not net.skips:
            mixtures = np.linalg.solve(gram[:earlier, :earlier], gram[:earlier, earlier:]).T
            harm = np.square(((rows[earlier:] - mixtures @ rows[:earlier]) * pull).sum(0)).mean()
            yield harm / width, np.arange(nodes.start, nodes.stop), basis[:earlier], mixtures


def prune(net: Trainable, most: int, points: SamplePoints, rng: np.random.Generator) -> Trainable:
    """Without the neuron, or the layer of at most `most` neurons, whose loss does least harm."""
    every = _removals(net, *_linearise(net, points, rng))
    removals = [removal for removal in every if len(removal[1]) <= most]
    if not removals:
        return net
    _, neurons, basis, mixtures = min(removals, key=lambda removal: removal[0])
    spread: Floats = np.zeros((len(neurons), len(net.weights)))
    spread[:, basis] = mixtures
    return net.substitute(neurons, spread)


def widen(
    net: Trainable,
    count: int,
    most_widths: Sequence[float],
    points: SamplePoints,
    rng: np.random.Generator,
) -> Trainable:
    """With up to `count` neurons split in two. Those with sharp, long kinks are the likeliest."""
    values, effects = _linearise(net, points, rng)
    hidden = net.hidden
    pull = net.weights[hidden.start :, hidden].T @ effects[hidden.start :]
    is_near = np.abs(net.weights[hidden] @ values) < NEAR_KINK
    strengths = np.sqrt(np.mean(np.square(pull) * is_near, axis=1)) + 1e-20
    widths, chosen = list(net.sizes), list[int]()
    for neuron in hidden.start + np.argsort(rng.exponential(size=len(strengths)) / strengths):
        layer = net.layer_of[neuron]
        if len(chosen) < count and widths[layer] < most_widths[layer - 1]:
            widths[layer] += 1
            chosen.append(neuron)
    return net.split(np.array(chosen, int), rng)


def remove_weights(net: Trainable, count: int, descent: Descent) -> Trainable:
    """Without `count` weights, the others moving to make up for each (optimal brain surgeon)."""
    inverse = descent.inverse_curvature()
    if inverse is None:
        return net
    to, source = descent.to, descent.source
    values = net.weights[to, source].astype(float)
    # The scaling of the inputs and outputs would fill in these biases again.
    is_open = (source > 0) | ((net.layer_of[to] > 1) & (to < net.hidden.stop))
    gone: list[int] = []
    for _ in range(min(count, int(is_open.sum()))):
        at = int(np.where(is_open, values**2 / inverse.diagonal(), np.inf).argmin())
        column = inverse[at] / inverse[at, at]
        values -= values[at] * column
        inverse -= np.outer(column, inverse[at])
        is_open[at] = False
        gone.append(at)
    weights, free = net.weights.copy(), net.free.copy()
    weights[to, source], free[to[gone], source[gone]] = values, False
    return _without_idle(replace(net, weights=np.where(free, weights, 0), free=free))


def _without_idle(net: Trainable) -> Trainable:
    """Without the neurons that nothing reads, unless a layer has no other."""
    is_kept = net.free.any(0) | (net.layer_of < 1) | (net.layer_of > len(net.widths))
    kept: Ints = np.flatnonzero(is_kept)
    fewer = net.select(kept)
    return fewer if len(fewer.sizes) == len(net.sizes) else net
