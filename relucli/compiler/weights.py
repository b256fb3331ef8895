"""--max-weight: the same function with bounded weights, and hints that still fit it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.arrays import Floats
from relucli.claim.claim import Claim
from relucli.claim.hints import Block, Hints, Step, T, block_value
from relucli.compiler.operands import output_range
from relucli.errors import Unmet
from relucli.network.calculus import compose
from relucli.network.carry import CLEARANCE
from relucli.network.layers import Layer, Network, Tapped
from relucli.network.weights import amplifiers, on_each_output, positive_amplifiers, shrink
from relucli.options import Options

THEOREM_WIDTH = 3  # of the theorem's amplifier


def limit_weights(network: Network, claim: Claim, options: Options) -> tuple[Network, Hints | None]:
    """Bring every weight and bias within options.max_weight, adding layers at the end if needed."""
    bound, hints = _float32_below(options.max_weight or math.inf), claim.hints
    if network.max_weight <= bound:
        return network, hints
    small, factors, lost = shrink(network, bound)
    if not lost:
        return small, hints and _rescaled(hints, factors)
    signs, shifts, choices = np.ones(network.outputs), np.zeros(network.outputs), amplifiers
    if lift := _lift(*output_range(network, claim), bound):
        (signs, shifts), choices = lift, positive_amplifiers
        small, factors, lost = shrink(compose(network, _affine(signs, shifts)), bound)
    amplifier = _best_amplifier(small, choices(lost, bound), options)
    whole = compose(small, on_each_output(amplifier, small.outputs))
    if hints:
        hints = _rescaled(hints, factors)
        hints = _with_amplifiers(hints, amplifier, small.depth, signs, shifts)
    return compose(whole, _affine(signs, -signs * shifts)), hints


def _affine(factors: Floats, shifts: Floats) -> Network:
    return Network((Layer(np.diag(factors), shifts),))


def _lift(low: Floats, high: Floats, bound: float) -> tuple[Floats, Floats] | None:
    """(signs, shifts) that make each sign·y + shift positive, if a bias can undo such shifts."""
    signs = np.where(-low <= high, 1.0, -1.0)
    dip = np.minimum(-low, high)
    shifts = np.clip(dip + CLEARANCE * (high - low), 0, bound)
    return (signs, shifts) if np.all(dip <= bound) else None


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


def _best_amplifier(network: Network, offers: Iterable[Network], options: Options) -> Network:
    def shape(amplifier: Network) -> tuple[int, int]:
        width = max(network.width, amplifier.width * network.outputs)
        return width, network.depth + amplifier.depth

    usual = max(network.width, THEOREM_WIDTH * network.outputs)
    choices = sorted(offers, key=lambda a: (shape(a)[0] > usual, a.neurons))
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


def _rescaled(hints: Hints, factors: list[Floats]) -> Hints:
    def rescale(block: Block) -> Block:
        layers = zip(block.taps, block.neurons, factors[block.first_layer :], strict=False)
        taps = (np.divide(taps, factor[list(neurons)]) for taps, neurons, factor in layers)
        return replace(block, taps=tuple(tuple(each.tolist()) for each in taps))

    return replace(hints, blocks=tuple(map(rescale, hints.blocks)))


def _with_amplifiers(
    hints: Hints, amplifier: Network, first_layer: int, signs: Floats, shifts: Floats
) -> Hints:
    """Each amplifier is a block for the identity, since it restores an output's true size."""
    sizes, taps = [layer.size for layer in amplifier.hidden], Tapped.of(amplifier).taps
    blocks = [
        Block(
            Step(T, output),
            first_layer,
            tuple(tuple(range(k * size, (k + 1) * size)) for size in sizes),
            tuple(tuple((signs[k] * each).tolist()) for each in taps),
            float(-signs[k] * shifts[k]),
        )
        for k, output in enumerate(hints.outputs)
    ]
    outputs = (block_value(len(hints.blocks) + k) for k in range(len(blocks)))
    return Hints((*hints.blocks, *blocks), tuple(outputs))
