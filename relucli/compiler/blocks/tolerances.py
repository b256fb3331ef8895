"""How much error the blocks may cause in each output, before and after a proof has been tried."""

import numpy as np

from relucli.arrays import Floats
from relucli.compiler.blocks.program import Program
from relucli.core.claim.claim import Claim
from relucli.errors import Unmet
from relucli.kernel.blocks.prove import least_sizes
from relucli.kernel.verdict import Verdict

PROOF_SHARE = 0.003  # of the tolerance, for the slack of the enclosures
MOST_ROUNDING = 0.9  # of the tolerance; past it the dtype is given up


def allowance(claim: Claim, program: Program) -> Floats:
    """The centred error of each output. A relative tolerance counts with a lower bound of |f|."""
    tolerances = np.array([float(output.eps) for output in claim.outputs])
    if claim.rel_eps:
        least = least_sizes(program.steps, program.outputs, claim)
        tolerances += float(claim.rel_eps) * np.array(least)
    return tolerances * claim.reach * (1 - PROOF_SHARE)


def tightened(
    claim: Claim, verdict: Verdict, total: Floats, counted: Floats, attempt: int, dtype: str
) -> Floats:
    """A budget under which the proof should succeed, now that it failed with errors `counted`.

    What the proof found beyond those is rounding, which stays, or shrinks with the blocks' errors.
    """
    centred = claim.side != "both"
    found = np.array([(e.high - e.low) / 2 if centred else e.size for e in verdict.errors])
    rounding = np.array([error.rounding for error in verdict.errors])
    fixed = np.clip(found - counted, 0, rounding)
    if not np.all(fixed < MOST_ROUNDING * total):
        raise beyond_dtype(claim, dtype, float(np.max(np.nan_to_num(found / total, nan=1e9))))
    caution = 0.995 ** (4**attempt) if attempt < 4 else 0.5
    fitted = (total - fixed) * counted / np.maximum(found - fixed, 1e-300) * caution
    failed = (found > total) | np.all(found <= total)
    return np.where(failed & (counted > 0), np.maximum(fitted, counted / 16), total)


def beyond_dtype(claim: Claim, dtype: str, excess: float) -> Unmet:
    """`excess` is how many tolerances the best network found is off by."""
    option, eps = "--eps", max(float(output.eps) for output in claim.outputs)
    if claim.rel_eps and not eps:
        option, eps = "--rel-eps", float(claim.rel_eps)
    looser = f"{option} {10.0 ** np.ceil(np.log10(eps * max(excess, 1) * 4)):.0e}"
    advice = f"--dtype float64, or {looser}" if dtype == "float32" else looser
    return Unmet(f"rounding in {dtype} leaves no room within the tolerance; try {advice}")
