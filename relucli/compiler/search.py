"""The search for small networks of one input."""

from dataclasses import dataclass

import numpy as np

from relucli.constructions.goal import Goal
from relucli.constructions.shallow import fewest_lines
from relucli.errors import Unmet
from relucli.network.layers import Layer, Network, Tapped
from relucli.network.polyline import chained_network, polyline_network
from relucli.options import Options


@dataclass(frozen=True, eq=False)
class Candidate:
    network: Network
    tapped: Tapped  # the same function without accumulator neurons; at least one hidden layer
    unstable: int
    error: float  # sampled, in the units of f
    method: str
    description: str


def shallow_pieces(goal: Goal) -> float:
    """About how many pieces the best polyline has: ∫√|f″| dx / (4√ε)."""
    return goal.curve.lines


def search(
    goal: Goal, options: Options, dtype: str = "float64", *, quick: bool = False, block: bool = False
) -> list[Candidate]:
    """Unproved networks that meet the goal on samples, best first."""
    knots, values = fewest_lines(goal.curve.scaled(0.995))
    x = goal.from_unit(knots)
    network = polyline_network(x, values)
    if options.max_width and 2 <= options.max_width < network.width:
        network = chained_network(x, values, options.max_width)
    if not options.admits(network.width, network.depth):
        raise Unmet("no network fits --max-width and --max-depth")
    if network.depth:
        tapped = Tapped.of(network)
    else:
        start = 2 * goal.lo - goal.hi
        line = network.layers[0]
        carry = Layer(np.ones((1, 1)), np.array([-start]))
        tapped = Tapped((carry,), (line.weight[0],), float(line(np.array([[start]]))[0, 0]))
    error = goal.curve.error(knots, values) * goal.eps
    return [Candidate(network, tapped, len(knots) - 2, error, "shallow", f"{len(x) - 1} lines")]
