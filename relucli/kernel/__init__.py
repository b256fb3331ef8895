"""The proofs, behind one entry: the rest of the product imports only what is named here.

`prove(network, claim)` gives a `Verdict`, which holds a `Certificate` if the claim is proved. The
other names answer questions that builders and reports ask. Their answers are rigorous, but only a
certificate says that a claim holds. docs/promise.md lists what each tier must get right.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relucli.kernel.certificate import Certificate as Certificate
from relucli.kernel.check import neuron_ranges as neuron_ranges
from relucli.kernel.check import prove as prove
from relucli.kernel.one_input.enclosure import enclose as enclose
from relucli.kernel.one_input.prove import slack_for as slack_for
from relucli.kernel.one_input.trace import trace as trace
from relucli.kernel.rounding import UNIT_ROUNDOFF as UNIT_ROUNDOFF
from relucli.kernel.rounding import float_below as float_below
from relucli.kernel.verdict import ErrorBound as ErrorBound
from relucli.kernel.verdict import Ranges as Ranges
from relucli.kernel.verdict import Verdict as Verdict

if TYPE_CHECKING:
    from relucli.kernel.blocks.affine import Affine as Affine
    from relucli.kernel.blocks.cases import on_domain as on_domain
    from relucli.kernel.blocks.facts import facts_of as facts_of
    from relucli.kernel.blocks.prove import block_ranges as block_ranges
    from relucli.kernel.blocks.prove import least_sizes as least_sizes
    from relucli.kernel.blocks.steps import BoundedSteps as BoundedSteps
    from relucli.kernel.blocks.steps import bound_steps as bound_steps
    from relucli.kernel.blocks.subdivision import range_within as range_within
    from relucli.kernel.boxes.hull import largest_sums as largest_sums
    from relucli.kernel.boxes.prove import box_budget as box_budget
    from relucli.kernel.boxes.prove import network_ranges as network_ranges
    from relucli.kernel.boxes.substitution import Activation as Activation
    from relucli.kernel.boxes.substitution import Linear as Linear
    from relucli.kernel.boxes.substitution import value_ranges as value_ranges
    from relucli.kernel.boxes.zonotopes import rounding_bound as rounding_bound
    from relucli.kernel.compare import bracket as bracket
    from relucli.kernel.compare import prove_or_refute as prove_or_refute
    from relucli.kernel.fourier.gram import chain_place as chain_place
    from relucli.kernel.fourier.gram import divisors as divisors
    from relucli.kernel.fourier.waves import UNIT as UNIT
    from relucli.kernel.fourier.waves import Mixture as Mixture
    from relucli.kernel.lipschitz import lipschitz_bound as lipschitz_bound
    from relucli.kernel.matching import MOST_MATCHED as MOST_MATCHED
    from relucli.kernel.witness import exceeds as exceeds

# Imported at their first use, since a build of one input needs few of them.
_HOMES = {
    "Affine": "blocks.affine",
    "on_domain": "blocks.cases",
    "facts_of": "blocks.facts",
    "range_within": "blocks.subdivision",
    "block_ranges": "blocks.prove",
    "least_sizes": "blocks.prove",
    "BoundedSteps": "blocks.steps",
    "bound_steps": "blocks.steps",
    "largest_sums": "boxes.hull",
    "box_budget": "boxes.prove",
    "network_ranges": "boxes.prove",
    "Activation": "boxes.substitution",
    "Linear": "boxes.substitution",
    "value_ranges": "boxes.substitution",
    "rounding_bound": "boxes.zonotopes",
    "bracket": "compare",
    "prove_or_refute": "compare",
    "chain_place": "fourier.gram",
    "divisors": "fourier.gram",
    "UNIT": "fourier.waves",
    "Mixture": "fourier.waves",
    "lipschitz_bound": "lipschitz",
    "MOST_MATCHED": "matching",
    "exceeds": "witness",
}

if not TYPE_CHECKING:  # so that mypy still reports a name that is not exported

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
