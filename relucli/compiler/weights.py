"""--max-weight: the same function with bounded weights, and hints that still fit it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.claim.hints import Block, Hints, Step, T, block_value
from relucli.errors import Unmet
from relucli.network.calculus import compose
from relucli.network.layers import Network, Tapped
from relucli.network.weights import amplifiers, on_each_output, shrink
from relucli.options import Options

THEOREM_WIDTH = 3  # of the theorem's amplifier


def limit_weights(
    network: Network, hints: Hints | None, options: Options
) -> tuple[Network, Hints | None]:
    """Bring every weight and bias within options.max_weight, adding layers at the end if needed."""
    if options.max_weight is None:
        return network, hints
    bound = _float32_below(options.max_weight)
    if network.max_weight <= bound:
        return network, hints
    small, factors, lost = shrink(network, bound)
    if hints:
        hints = replace(hints, blocks=tuple(_rescaled(block, factors) for block in hints.blocks))
    if not lost:
        return small, hints
    amplifier = _best_amplifier(small, lost, bound, options)
    if hints:
        hints = _with_amplifiers(hints, amplifier, small.depth)
    return compose(small, on_each_output(amplifier, small.outputs)), hints


def bounded_theorem(
    network: Network, theorem: Mapping[str, Any] | None, options: Options
) -> dict[str, Any]:
    """A method's theorem, if it has one, followed by the one on bounding this network's weights.

    With β_l the largest entry of map l, or 1, that takes K + 2 more layers for K = Σ ⌈lg β_l⌉.
    """
    bounds = {"width": network.width, "depth": network.depth, **(theorem or {})}
    bounds["max_weight"] = options.max_weight
    if options.max_weight is not None and network.max_weight > _float32_below(options.max_weight):
        largest = [max(1, Network((layer,)).max_weight) for layer in network.layers]
        bounds["width"] = max(bounds["width"], THEOREM_WIDTH * network.outputs)
        bounds["depth"] += int(np.ceil(np.log2(largest)).sum()) + 2
        bounds.pop("params", None)
    return bounds


def _float32_below(bound: float) -> float:
    """A weight within this stays within the bound when it is rounded to either dtype."""
    near = np.float32(min(bound, float(np.finfo(np.float32).max)))
    return float(near if float(near) <= bound else np.nextafter(near, np.float32(0)))


def _best_amplifier(network: Network, bits: int, bound: float, options: Options) -> Network:
    def shape(amplifier: Network) -> tuple[int, int]:
        width = max(network.width, amplifier.width * network.outputs)
        return width, network.depth + amplifier.depth

    usual = max(network.width, THEOREM_WIDTH * network.outputs)
    choices = sorted(amplifiers(bits, bound), key=lambda a: (shape(a)[0] > usual, a.neurons))
    fitting = [each for each in choices if options.admits(*shape(each))]
    if not fitting:
        width, depth = shape(choices[0])
        raise Unmet(
            f"--max-weight {options.max_weight:g} takes layers that do not fit the size limits; "
            f"try --max-width {width} --max-depth {depth}, or a larger --max-weight"
        )
    if options.minimize == "depth":
        return min(fitting, key=lambda each: each.depth)
    return fitting[0]


def _rescaled(block: Block, factors: list[Floats]) -> Block:
    layers = zip(block.taps, block.neurons, factors[block.first_layer :], strict=False)
    taps = (np.divide(taps, factor[list(neurons)]) for taps, neurons, factor in layers)
    return replace(block, taps=tuple(tuple(each.tolist()) for each in taps))


def _with_amplifiers(hints: Hints, amplifier: Network, first_layer: int) -> Hints:
    """Each amplifier is a block for the identity, since it restores an output's true size."""
    sizes = [layer.size for layer in amplifier.hidden]
    taps = tuple(tuple(each.tolist()) for each in Tapped.of(amplifier).taps)
    blocks = [
        Block(
            Step(T, output),
            first_layer,
            tuple(tuple(range(k * size, (k + 1) * size)) for size in sizes),
            taps,
            0.0,
        )
        for k, output in enumerate(hints.outputs)
    ]
    outputs = (block_value(len(hints.blocks) + k) for k in range(len(blocks)))
    return Hints((*hints.blocks, *blocks), tuple(outputs))
