"""A large model that is already a ReLU network, kept as it is but for its dead neurons."""

from collections.abc import Iterator

import numpy as np

from relucli.compiler.draft import Draft
from relucli.compiler.method import Attempt, Method
from relucli.compiler.request import Request
from relucli.core.claim.domain import Domain
from relucli.core.network import Layer, Network
from relucli.kernel import MOST_MATCHED

# With fewer weights behind the first layer the blocks are quick. They also merge the neurons that
# are always on, and leave hints.
FEWEST_WEIGHTS = 1000
FEWEST_WEIGHTS_OF_ONE_INPUT = 4200  # with fewer, a search finds a far smaller network in seconds


def is_worth_copying(network: Network, request: Request) -> bool:
    claim, options = request.claim, request.options
    weights = sum(np.count_nonzero(layer.weight) for layer in network.layers[1:])
    is_large = weights > (FEWEST_WEIGHTS if network.inputs > 1 else FEWEST_WEIGHTS_OF_ONE_INPUT)
    is_plain = options.method == "auto" and not (options.max_weight or claim.rel_eps)
    fits = options.admits(network.width, network.depth) and network.neurons <= MOST_MATCHED
    return bool(is_large) and is_plain and fits


class CopyMethod(Method):
    def __init__(self, request: Request, network: Network) -> None:
        super().__init__(request)
        self.network = _without_dead_neurons(network, request.claim.domain)

    def drafts(self, attempt: Attempt) -> Iterator[Draft]:
        yield Draft(self.network, "copy", used=np.zeros(self.network.outputs))

    def forecast(self) -> float:
        return self.objective.of(Draft(self.network, "copy").size)


def _without_dead_neurons(network: Network, domain: Domain) -> Network:
    """A neuron goes if plain intervals show that it is off, since the proof can follow those."""
    layers = [Layer(each.weight, each.bias) for each in network.layers]
    ends = domain.outer
    for depth in range(network.depth):
        own, after = layers[depth : depth + 2]
        terms = own.weight * ends[:, None, :]
        low, high = terms.min(0).sum(1) + own.bias, terms.max(0).sum(1) + own.bias
        alive = high > 0
        alive[high.argmax()] = True  # a layer keeps one neuron
        layers[depth] = Layer(own.weight[alive], own.bias[alive])
        layers[depth + 1] = Layer(after.weight[:, alive], after.bias)
        ends = np.maximum([low[alive], high[alive]], 0)
    return Network(tuple(layers))
