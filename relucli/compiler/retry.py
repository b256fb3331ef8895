"""What a failed proof says about the next attempt. Errors here are shares of the tolerance."""

from dataclasses import replace

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.draft import Built
from relucli.compiler.method import Attempt, Method
from relucli.core.claim.claim import Claim
from relucli.errors import RelucliError, Shortfall, Undecided
from relucli.guess.floats import target_values
from relucli.kernel import UNIT_ROUNDOFF, Verdict

MOST_ROUNDING = 0.9  # past this a finer network cannot help, as it rounds no less
MUCH_ROUNDING = 0.25  # from here on, a failure is put down to the dtype
MARGINS = (0.995, 0.98, 0.92, 0.72, 0.5)  # on the share that should just do, after each failure
DEEPEST_CUT = 16  # by which one failure may divide the share
SAMPLES = 64


def next_attempt(attempt: Attempt, built: Built, reads_suspects: bool) -> Attempt | None:
    """An attempt whose proof should succeed, or None if no smaller share would mend this draft.

    What the proof found beyond the draft's own estimate is rounding, which stays, or else it is
    slack in the proof, which shrinks with the draft's error.
    """
    verdict, draft = built.verdict, built.draft
    if not (verdict and verdict.errors and draft):
        return None
    found, rounding = _shares(built.claim, verdict)
    used = attempt.share if draft.used is None else draft.used
    if reads_suspects:  # a feature between the samples is mended by sampling it
        found = np.where(found > 1.25 * (used + rounding), 1.0, found)
        used = np.where(found == 1.0, attempt.share, used)
    fixed = np.clip(found - used, 0, rounding)
    has_failed = (found > 1) | np.all(found <= 1)  # the latter if it is on the wrong side
    if not (np.all(fixed < MOST_ROUNDING) and np.any(has_failed & (used > 0))):
        return None
    fitting = used * (1 - fixed) / np.maximum(found - fixed, 1e-300)
    margin = MARGINS[min(attempt.failures, len(MARGINS) - 1)]
    share = margin * np.minimum(np.maximum(fitting, used / DEEPEST_CUT), attempt.share)
    suspects = [rows for rows in (attempt.suspects, verdict.suspects) if rows.size]
    return replace(
        attempt,
        share=np.where(has_failed & (used > 0), share, attempt.share),
        failures=attempt.failures + 1,
        suspects=np.concatenate(suspects) if suspects else attempt.suspects,
    )


def failure_of(unproved: list[Built], method: Method) -> RelucliError:
    """Why none of a method's drafts was proved, judged by the one with the least bound."""
    verdicts = [(built.verdict, built) for built in unproved if built.verdict]
    verdict, built = min(verdicts, key=lambda each: each[0].error_bound or np.inf)
    if (bound := verdict.error_bound) is None:
        return Undecided(verdict.reason)
    if shortfall := method.explain(bound):
        return shortfall
    found, rounding = _shares(built.claim, verdict)
    if np.all(rounding <= MUCH_ROUNDING):
        return Undecided(verdict.reason, error_bound=bound)
    return Shortfall.of_rounding(built.network.dtype, float(found.max()))


@np.errstate(all="ignore")
def _shares(claim: Claim, verdict: Verdict) -> tuple[Floats, Floats]:
    """Each output's proved error, centred in the claim's band, and the rounding in it."""
    found, rounding = [], []
    for output, error in zip(claim.outputs, verdict.errors, strict=True):
        size = np.float64(error.size)
        allowed = size / error.ratio if error.ratio else np.float64(output.eps)
        centred = size if claim.side == "both" or error.ratio else error.high - error.low
        found.append(centred / allowed)
        rounding.append(error.rounding / (claim.reach * allowed))
    return np.nan_to_num(found, nan=np.inf, posinf=np.inf), np.nan_to_num(rounding, nan=np.inf)


@np.errstate(all="ignore")
def _values(claim: Claim) -> Floats:
    """|target| at a few inputs."""
    return np.nan_to_num(np.abs(target_values(claim, claim.domain.sample(SAMPLES))), posinf=0)


def largest_value(claim: Claim) -> float:
    return float(_values(claim).max())


@np.errstate(all="ignore")
def _sizes(claim: Claim) -> Floats:
    """|target| / tolerance, at a few inputs."""
    sizes = _values(claim)
    allowed = [float(output.eps) for output in claim.outputs] + float(claim.rel_eps) * sizes
    return np.nan_to_num(sizes / allowed)


def largest_size(claim: Claim) -> float:
    """About the largest |target|, in tolerances."""
    return float(_sizes(claim).max())


def least_rounding(claim: Claim, dtype: str) -> float:
    """What rounding the outputs alone takes of the tolerance, judged at a few inputs."""
    size = largest_size(claim) if claim.norm == "max" else float(np.median(_sizes(claim)))
    return UNIT_ROUNDOFF[dtype] * size


def is_beyond_float32(claim: Claim) -> bool:
    return least_rounding(claim, "float32") > 1
