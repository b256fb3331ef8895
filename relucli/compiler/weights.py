"""--max-weight: the same function with bounded weights, and hints that still fit it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.calculus.operands import output_range
from relucli.compiler.layout.carry import CLEARANCE
from relucli.compiler.layout.clamp import CLAMP_DEPTH
from relucli.compiler.layout.rules import compose
from relucli.compiler.layout.weights import (
    amplifiers,
    difference_amplifiers,
    on_each_output,
    shrink,
)
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Block, Hints
from relucli.core.network import Layer, Network
from relucli.errors import Shortfall, Undecided
from relucli.kernel import float_below
from relucli.options import Options

THEOREM_WIDTH = 3  # of the theorem's amplifier


def limit_weights(network: Network, claim: Claim, options: Options) -> tuple[Network, Hints | None]:
    """Bring every weight and bias within options.max_weight, adding layers at the end if needed."""
    bound, hints = _float32_below(options.max_weight or math.inf), claim.hints
    if network.max_weight <= bound:
        return network, hints
    # A clamp reads any finite input, so a larger neuron there could overflow.
    shrunk = partial(shrink, bound=bound, capped=CLAMP_DEPTH * claim.clamp)
    small, factors, lost = shrunk(network)
    if lost:
        lifts = _lifts(*output_range(network, claim), bound, may_switch=hints is None)
        tried = [(shrunk(compose(network, Network((lift.up,)))), lift) for lift in lifts]
        (small, factors, lost), lift = min(tried, key=lambda each: each[0][2])
        offers = lift.amplifiers(lost, bound)
        amplifier = _best_amplifier(small, network.outputs, offers, hints is not None, options)
        small = compose(small, on_each_output(amplifier, network.outputs))
        small = compose(small, Network((lift.down,)))
    return small, hints and _rescale(hints, factors)


class _Lift(NamedTuple):
    """A map that makes the outputs positive, what amplifies them then, and the map back."""

    up: Layer
    amplifiers: Callable[[int, float], Iterable[Network]]
    down: Layer


def _lifts(low: Floats, high: Floats, bound: float, may_switch: bool) -> list[_Lift]:
    """The better first. Neurons that are always on need no block in the hints."""
    if not np.isfinite(high - low).all():
        raise Undecided("--max-weight needs bounds on the outputs, and none could be proved")
    signs, dip = np.where(-low <= high, 1.0, -1.0), np.minimum(-low, high)
    clearance, same = CLEARANCE * (high - low), np.eye(len(signs))
    if np.all(dip <= bound):  # ±y + c, where the last bias can take c off again
        shifts = np.clip(dip + clearance, 0, bound)
        return [
            _Lift(Layer(signs * same, shifts), amplifiers, Layer(signs * same, -signs * shifts))
        ]
    both_signs, shifts = (
        np.kron(same, [[1], [-1]]),
        np.repeat(np.maximum(-low, high) + clearance, 2),
    )
    ups = [Layer(both_signs / 2, shifts / 2)]  # (c + y)/2 and (c − y)/2
    if may_switch:
        ups.append(Layer(both_signs, 0 * shifts))  # σ(y) and σ(−y)
    return [_Lift(up, difference_amplifiers, Layer(same, 0 * signs)) for up in ups]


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
    return float(float_below(np.minimum(bound, float(np.finfo(np.float32).max)), "float32"))


def _best_amplifier(
    network: Network, outputs: int, offers: Iterable[Network], hinted: bool, options: Options
) -> Network:
    def shape(amplifier: Network) -> tuple[int, int]:
        width = max(network.width, amplifier.width * outputs)
        return width, network.depth + amplifier.depth

    usual = max(network.width, THEOREM_WIDTH * outputs)

    def rank(amplifier: Network) -> tuple[bool, bool, int]:
        # The proof by blocks cannot see rounding errors cancel where a layer subtracts.
        subtracts = hinted and any(np.any(layer.weight < 0) for layer in amplifier.hidden)
        return shape(amplifier)[0] > usual, subtracts, amplifier.neurons

    choices = sorted(offers, key=rank)
    fitting = [each for each in choices if options.admits(*shape(each))]
    if not fitting:
        raise Shortfall(
            f"--max-weight {options.max_weight:g} takes layers that do not fit the size limits",
            shape=shape(choices[0]),
            aside="a larger --max-weight",
        )
    if options.minimize == "depth":
        return min(fitting, key=lambda each: each.depth)
    return fitting[0]


def _rescale(hints: Hints, factors: list[Floats]) -> Hints:
    def rescale(block: Block) -> Block:
        layers = zip(block.taps, block.neurons, factors[block.first_layer :], strict=False)
        taps = (np.divide(taps, factor[list(neurons)]) for taps, neurons, factor in layers)
        return replace(block, taps=tuple(tuple(each.tolist()) for each in taps))

    return replace(hints, blocks=tuple(map(rescale, hints.blocks)))
