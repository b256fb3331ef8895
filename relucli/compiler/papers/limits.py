"""What the classical methods share: their shape is fixed, so a limit is met or it is not."""

from dataclasses import replace

from relucli.compiler.built import Built
from relucli.compiler.layout.clamp import CLAMP_DEPTH
from relucli.compiler.settle import inner_options, settle
from relucli.compiler.theorem import Theorem
from relucli.core.claim.claim import Claim
from relucli.core.claim.hints import Hints
from relucli.core.network import Network
from relucli.errors import RelucliError, Undecided, Unmet
from relucli.options import Options

LISTED_PIECES = 2**16  # up to here the proof lists every piece, which is tighter than by blocks


def settle_classical(
    method: str,
    network: Network,
    hints: Hints | None,
    theorem: Theorem,
    claim: Claim,
    options: Options,
    dtype: str,
) -> Built:
    room = inner_options(claim, options)
    if not room.admits(network.width, network.depth):
        added = CLAMP_DEPTH * claim.clamp
        raise Unmet(
            f"the {method} network does not fit the size limits; try --max-width {network.width} "
            f"--max-depth {network.depth + added}"
        )
    if claim.clamp:  # its weights depend on the domain
        width = max(theorem.width, network.inputs)
        theorem = Theorem(width, theorem.depth + CLAMP_DEPTH, None, theorem.error)
    claim = replace(claim, method=method, hints=hints)
    return settle(network, claim, options, dtype, theorem.facts())


def is_lost_in_rounding(built: Built) -> bool:
    """Whether rounding alone takes the whole tolerance, so that a finer network cannot help."""
    claim = built.claim
    if claim.rel_eps:
        return False
    allowed = claim.reach * claim.outputs[0].eps
    return any(not error.rounding < allowed for error in built.verdict.errors)


def failure(built: Built, remedy: str = "") -> RelucliError:
    """Why the last network that a method tried was not proved."""
    verdict, claim = built.verdict, built.claim
    bound = verdict.error_bound
    if bound is None or not any(e.rounding > claim.outputs[0].eps / 4 for e in verdict.errors):
        return Undecided(verdict.reason, error_bound=bound)
    wider = "--dtype float64, or " if built.network.dtype == "float32" else ""
    return Unmet(
        f"rounding in {built.network.dtype} leaves the {claim.method} network no room; "
        f"try {remedy}{wider}--eps {4 * bound / claim.reach:.0e}"
    )
