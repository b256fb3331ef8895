"""How large a network is, which of two is smaller, and how large one may be."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from relucli.core.network import Network, weights_between
from relucli.errors import Shortfall
from relucli.options import Options

# Limits on the weights of a network, zeros included, since files store dense layers.
MOST_STORED_WEIGHTS = 2**27  # 1 GiB in float64
MOST_COMBINED_WEIGHTS = 50_000_000  # of a sum or a stack, whose operands are held as well
MOST_STACKED_WEIGHTS = 2**24  # past this, the terms of a Fourier sum run in groups
MOST_TRACED_WEIGHTS = 5_000_000  # of a network whose proof runs it at each of 10⁵ break points


class Size(NamedTuple):
    """Floats, so that it can hold an estimate too."""

    neurons: float
    unstable: float
    params: float
    depth: float
    width: float

    @classmethod
    def of(cls, network: Network, unstable: float) -> "Size":
        return cls(network.neurons, unstable, network.params, network.depth, network.width)


@dataclass(frozen=True)
class Objective:
    """What to minimise, and within which limits. A `block` is sized without its partial sums."""

    measure: str
    max_width: int | None = None
    max_depth: int | None = None
    block: bool = False

    @classmethod
    def from_options(cls, options: Options, block: bool = False) -> "Objective":
        return cls(options.minimize, options.max_width, options.max_depth, block)

    def admits(self, size: Size) -> bool:
        limits = ((size.width, self.max_width), (size.depth, self.max_depth))
        return all(limit is None or actual <= limit for actual, limit in limits)

    def of(self, size: Size) -> float:
        return float(getattr(size, self.measure))

    def rank(self, size: Size) -> tuple[float, ...]:
        """The least is best: by the measure, with the other sizes to break ties."""
        return (self.of(size), size.neurons, size.unstable, size.params, size.depth)


def require_storable(widths: Iterable[int]) -> None:
    """Called before layers of these widths are allocated."""
    widths = list(widths)
    if (weights := weights_between(widths)) > MOST_STORED_WEIGHTS:
        raise Shortfall(
            f"layers of up to {max(widths):,} neurons would store {weights:,} weights, zeros "
            f"included, and the limit is {MOST_STORED_WEIGHTS:,}",
            excess=weights / MOST_STORED_WEIGHTS,
            too_wide=True,
        )
