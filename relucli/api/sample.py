"""`build --method sample`: a one-hidden-layer network drawn from the target's explicit measure."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from relucli.api.estimate import in_dtype, require_within, run_network, worst_rms
from relucli.api.result import Result, finish
from relucli.compiler.weights import bounded_theorem, limit_weights
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import BadInput, Unmet
from relucli.formats.files import Place
from relucli.learning.measure import MOST_DRAWS, draw_within, draws_for, target_measure
from relucli.learning.points import HELD_OUT
from relucli.options import Options

MOST_WEIGHTS = 2**24  # in the hidden layer


def build_sampled(claim: Claim, options: Options, output: Place | None = None) -> Result:
    """One draw of `options.neurons` neurons; without that, as many as meet the claim's eps."""
    _require_plain(claim)
    (target,), domain = claim.outputs, claim.domain
    measure = target_measure(target.target, domain)
    rng = np.random.default_rng(options.seed)
    rows = domain.sample(HELD_OUT, seed=1)  # not the points at which the result is observed
    values = claim.target_values(rows)
    single = measure.single_error(rows, values)

    count = options.neurons or draws_for(single, float(target.eps))
    most = MOST_WEIGHTS // (len(domain.names) + 1)
    if count > MOST_DRAWS or min(count, int(np.count_nonzero(measure.chance))) > most:
        raise BadInput(
            f"{count:,} neurons are more than can be stored; give --neurons {most} or fewer"
        )
    if options.neurons:
        network = measure.draw(count, rng)
    else:
        network, count = draw_within(measure, count, rows, values, float(target.eps), rng)
    expected = single / math.sqrt(count)
    network = in_dtype(network, options.dtype, rows, expected)
    _require_limits(network, options)
    bounded: dict[str, object] = {}
    if options.max_weight is not None:
        bounded["theorem"] = bounded_theorem(network, None, options)
        network = limit_weights(network, Claim(domain), options)[0].astype(network.dtype)
    if not options.neurons:
        require_within(worst_rms(run_network(network, rows) - values), target.eps, network)

    # With --neurons no tolerance was asked for, and the file records the error to expect.
    eps = Fraction(f"{expected:.2e}") or target.eps if options.neurons else target.eps
    claim = Claim(domain, (replace(target, eps=eps),), "l2", method="sample", estimated=True)
    facts = {
        "eps": None if options.neurons else float(eps),
        "expected_error": expected,
        "expected_error_limit": 2 * measure.mass / math.sqrt(count),
        "draws": count,
        "seed": options.seed,
    }
    return finish(network, claim, None, facts | bounded, output)


def _require_plain(claim: Claim) -> None:
    if len(claim.outputs) > 1:
        raise BadInput("--method sample takes one output; build each, and `relucli stack` them")
    if claim.side != "both" or claim.rel_eps or claim.clamp:
        option = "--clamp" if claim.clamp else "--rel-eps" if claim.rel_eps else "--side"
        raise BadInput(f"{option} needs a proof, and --method sample only estimates an RMS error")


def _require_limits(network: Network, options: Options) -> None:
    if not options.admits(network.width, network.depth):
        raise Unmet(
            f"the draw has one hidden layer of {network.width:,} neurons; "
            f"try --max-width {network.width} --max-depth 1, or draw fewer"
        )
