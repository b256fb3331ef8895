"""Folds, x ↦ |x − k|, and their iterates. All of these are exact but for the squarer.

The hat H(u) = 1 − |2u − 1| is one fold of [0, 1] onto itself. A stage of radix r does more at once:
it turns u into triangle(r·u/2) = σ(ru) − 2σ(ru − 1) + 2σ(ru − 2) − ... with r neurons, where
triangle(t) = 2·dist(t, Z). The radices of successive stages multiply, so pieces grow exponentially
with depth. Each caller needs them in one of three forms:

    expressions, for steps    hat, TRIANGLE, nested_folds
    networks                  sawtooth, zigzag
    parts of circuits         Fold, squarer

Sources: Yarotsky (2017); Elbrächter, Perekrestenko, Grohs, Bölcskei (2021); Daubechies, DeVore,
Foucart, Hanin, Petrova (2022). All three have radix 2: width 2, and weights at most 4.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.derivation.roles import Role, gate_role, radices_text
from relucli.compiler.layout.circuit import Builder, Circuit, Hinges, tidy_sum
from relucli.compiler.layout.rules import fuse
from relucli.core.claim.hints import T
from relucli.core.expression.node import Expr, call
from relucli.core.network import Layer, Network, Tapped

Radices = tuple[int, ...]

# H(x) = 2σ(x) − 4σ(x − ½) + 2σ(x − 1) on all of R. On [0, 1] the third neuron is never on.
HAT_KNOTS = np.array([0, 0.5, 1])
HAT_SLOPE_CHANGES = np.array([2.0, -4.0, 2.0])
TRIANGLE = call("triangle", T)


def binary_radices(halves: int) -> Radices:
    return (2,) * (halves - 1).bit_length()


def even_radices(halves: int, stages: int) -> Radices:
    """So many radices, of the least sum, whose product is at least `halves`; largest first.

    >>> even_radices(100, 7), even_radices(100, 5), even_radices(100, 2)
    ((2, 2, 2, 2, 2, 2, 2), (3, 3, 3, 2, 2), (10, 10))
    """
    radices = [max(2, int(halves ** (1 / stages))) for _ in range(stages)]
    while math.prod(radices) < halves:
        radices[radices.index(min(radices))] += 1
    return tuple(radices)


@lru_cache(maxsize=4096)
def cheapest_radices(halves: int, most_stages: int | None = None) -> Radices:
    """A product of at least `halves` >= 2 with the least sum, and then with the fewest stages.

    >>> cheapest_radices(16), cheapest_radices(27), cheapest_radices(27, most_stages=2)
    ((4, 4), (3, 3, 3), (6, 5))
    """
    deepest = len(binary_radices(halves))
    counts = range(1, 1 + min(deepest, most_stages or deepest))
    return min((even_radices(halves, stages) for stages in counts), key=sum)


def hat(t: Expr, whole_line: bool = False) -> Expr:
    """H(t) for t in [0, 1]; or on R, where it is 0 outside."""
    tent = 1 - call("abs", 2 * t - 1)
    return call("relu", tent) if whole_line else tent


def nested_folds(t: Expr, cells: int, length: Expr) -> tuple[Expr, int]:
    """Maps [0, cells·length] onto [0, length]. Also returns the sum of the centres, in lengths.

    For 3 or 4 cells it is ||t − 2·length| − length|.
    """
    centres = [1 << power for power in reversed(range((cells - 1).bit_length()))]
    for centre in centres:
        t = call("abs", t - centre * length)
    return t, sum(centres)


def sawtooth(n: int, whole_line: bool = False) -> Network:
    """Hⁿ, which has 2ⁿ⁻¹ teeth on [0, 1]. H maps R into [0, 1], so only one layer needs width 3.

    >>> sawtooth(2)(np.array([[0], [0.125], [0.25], [0.5], [0.75], [1]])).ravel()
    array([0. , 0.5, 1. , 0. , 1. , 0. ])
    >>> sawtooth(1, whole_line=True)(np.array([[-1.0], [0.5], [2.0]])).ravel()
    array([0., 1., 0.])
    """
    sizes = [3 if whole_line else 2] + [2] * (n - 1)
    return _chain(1, ((1, -HAT_KNOTS[:size], HAT_SLOPE_CHANGES[:size]) for size in sizes))


@lru_cache(maxsize=256)
def zigzag(radices: Radices) -> Tapped:
    """triangle(t) for 0 <= t <= Π radices / 2. Its weights are whole numbers after the first layer.

    >>> block = zigzag((3, 2))
    >>> network = Network((*block.hidden, Layer(block.taps[-1][None], [0])))
    >>> network(np.array([[0], [0.25], [0.5], [1], [2.5], [3]])).ravel().round(12).tolist()
    [0.0, 0.5, 1.0, 0.0, 1.0, 0.0]
    """
    stages = ((r, 0.0 - np.arange(r), np.r_[1, 2 * (-1) ** np.arange(1, r)]) for r in radices)
    return Tapped.of(_chain(2 / math.prod(radices), stages))


def _chain(scale: float, stages: Iterable[tuple[int, Floats, Floats]]) -> Network:
    """From u = scale·x, each stage (slope, biases, taps) sets u ← taps·σ(slope·u + biases)."""
    value, hidden = Layer(np.full((1, 1), float(scale)), np.zeros(1)), []
    for slope, biases, taps in stages:
        hidden.append(fuse(value, Layer(np.full((len(biases), 1), slope), biases)))
        value = Layer(taps[None], np.zeros(1))
    return Network((*hidden, value))


@dataclass(frozen=True)
class Fold:
    """With d = (t − centre) / reach, f(t) = level + slope·d + g(|d|), times sign(d) if odd."""

    centre: float
    reach: float  # to the farther end, with its sign
    odd: bool
    level: float
    slope: float
    flattest: float = 0.0  # the range of g(d) / d, for the gate
    steepest: float = 0.0

    def unfold(self, inner: Circuit, paired: bool) -> Circuit:
        """The circuit of f, given that of g.

        If `paired`, d is ReLU(d) − ReLU(−d). That is an unstable ReLU in place of a carried d,
        but one of the two is always 0, so it rounds less.
        """
        builder = Builder(len(inner.level) + 3)
        d = (builder.t - self.centre * builder.one) / self.reach
        role = Role("fold", f"|u - {self.centre:.4g}|", "odd symmetry" if self.odd else "")
        hinge = builder.relu(d, role)
        d = hinge - builder.relu(-d, role) if paired else d
        g = builder.embed(inner, 2 * hinge - d)
        line = self.slope * d + self.level * builder.one
        if not self.odd:
            return builder.finish(tidy_sum(g, line))
        # ψ = g − lean·|d| is 0 at 0, so [d > 0]·ψ = ReLU(ψ + K·d) − K·ReLU(d).
        lean, steep = (self.steepest + self.flattest) / 2, 0.55 * (self.steepest - self.flattest)
        psi = tidy_sum(g, -lean * (2 * hinge - d))
        gate = builder.relu(tidy_sum(psi, steep * d), gate_role())
        return builder.finish(tidy_sum(2 * gate, -2 * steep * hinge, -psi, lean * d, line))


def squarer(
    builder: Builder, z: Floats, c: Floats, radices: Sequence[int], within: Role | None = None
) -> Floats:
    """The form of c·(u² − u) at u = z/c in [0, 1], interpolated on r1···rm equal cells.

    u² − u is its polyline on r cells, plus 1/r² of the same bubble in the zigzag of u (Yarotsky
    2017 has r = 2). A ReLU is homogeneous, so the biases may be multiples of any form c > 0.
    """
    total, weight = 0 * z, 1.0
    role = Role("squarer", "u^2", radices_text(radices), within)
    for radix in radices:
        knots = np.linspace(0, 1, radix + 1)
        hinges = Hinges(builder, z, knots, (radix - 1) // 2, c, role)
        bubble, z = hinges.polyline(np.array([knots * (knots - 1), np.arange(radix + 1) % 2]))
        total, weight = tidy_sum(total, weight * bubble), weight / radix**2
    return total
