"""`build --method sample`: a one-hidden-layer network drawn from the target's explicit measure."""

from dataclasses import replace
from fractions import Fraction

from relucli.api.estimate import in_dtype, require_within, run_network, worst_rms
from relucli.api.result import Result, store
from relucli.compiler.derivation.node import leaf_for
from relucli.compiler.derivation.rules import with_clamp_and_amplifier
from relucli.compiler.draft import Built
from relucli.compiler.weights import bounded_theorem, limit_weights
from relucli.core.claim.claim import Claim
from relucli.core.network import Network
from relucli.errors import BadInput, Unmet
from relucli.formats.files import Place
from relucli.learning.sampling import sample_target
from relucli.options import Options


def build_by_sampling(claim: Claim, options: Options, output: Place | None = None) -> Result:
    """One draw of `options.neurons` neurons; without that, as many as meet the claim's eps."""
    _require_plain(claim)
    (target,), domain = claim.outputs, claim.domain
    sample = sample_target(claim, options.neurons, options.seed)
    rows, expected = sample.rows, sample.expected_error
    network = in_dtype(sample.network, options.dtype, rows, expected)
    _require_limits(network, options)
    bounded: dict[str, object] = {}
    drawn = leaf_for(network)
    if options.max_weight is not None:
        bounded["theorem"] = bounded_theorem(network, None, options)
        network = limit_weights(network, Claim(domain), options)[0].astype(network.dtype)
    if not options.neurons:
        require_within(worst_rms(run_network(network, rows) - sample.values), target.eps, network)

    # With --neurons no tolerance was asked for, and the file records the error to expect.
    eps = Fraction(f"{expected:.2e}") or target.eps if options.neurons else target.eps
    claim = Claim(domain, (replace(target, eps=eps),), "l2", method="sample", estimated=True)
    facts = {
        "eps": None if options.neurons else float(eps),
        "expected_error": expected,
        "expected_error_limit": sample.error_limit,
        "draws": sample.draws,
        "seed": options.seed,
    }
    derivation = with_clamp_and_amplifier(drawn, network, 0)
    return store(Built(network, claim, facts=facts | bounded, derivation=derivation), output)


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
