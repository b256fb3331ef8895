"""The proof for a network of one input: its trace against an enclosure of the target."""

import math
from dataclasses import dataclass, replace

import numpy as np

from relucli.arrays import Floats, subdivide
from relucli.core.claim.claim import Claim, Output
from relucli.core.expression.interval import Interval
from relucli.core.expression.piecewise import stairs_of
from relucli.core.network import Network
from relucli.guess.floats import function_of
from relucli.guess.grading import graded_nodes
from relucli.kernel.one_input.enclosure import Enclosure, enclose
from relucli.kernel.one_input.trace import Trace, trace
from relucli.kernel.rounding import above, below, dot_up, up
from relucli.kernel.verdict import ErrorBound, Verdict, band_excess, judge, least_allowed

DETAILS = 3
SUSPECTS = 16
# An RMS or a relative bound is only as tight as its cells are small.
CELLS_FOR_RMS, CELLS_FOR_RATIO = 2**14, 2**12


def slack_for(tolerance: float) -> float:
    """How closely a target is enclosed. A power of two, so that like requests share enclosures."""
    return 2.0 ** (math.frexp(tolerance)[1] - 11) if tolerance else 0.0


@dataclass(frozen=True, eq=False)
class Profile:
    """low <= output − f <= high and least <= |f| on each cell between the nodes x, in every run."""

    x: Floats
    low: Floats
    high: Floats
    least: Floats
    rounding: Floats

    @property
    def size(self) -> Floats:
        return np.maximum(-self.low, self.high)

    @property
    def uniform(self) -> ErrorBound:
        return ErrorBound(float(self.low.min()), float(self.high.max()), float(self.rounding.max()))

    def rms(self, span: Interval) -> ErrorBound:
        """The root mean square over the span."""
        share = np.diff(self.x) / below(span.inner[1], span.inner[0])
        bound, rounding = (
            float(up(np.sqrt(dot_up(share, up(each**2))))) for each in (self.size, self.rounding)
        )
        return ErrorBound(-bound, bound, rounding)

    def least_rms(self, span: Interval) -> float:
        """A lower bound on it. The factor is far more than the rounding of the sum."""
        share = np.diff(np.clip(self.x, *span.inner)) / (span.outer[1] - span.outer[0])
        sizes = np.clip(np.nan_to_num(np.maximum(self.low, -self.high)), 0, 1e150)  # no overflow
        return float(0.999 * np.sqrt(share @ sizes**2))


@np.errstate(all="ignore")
def profile(traced: Trace, enclosure: Enclosure, output: int = 0) -> Profile:
    """The trace must run over `span.outer` of the enclosure."""
    y, stray = traced.y[:, output], traced.stray[:, output]
    if np.isfinite(y).all():
        low, high, least = enclosure.gap(traced.x, y)
    else:
        low, high, least = np.outer([-np.inf, np.inf, 0], np.ones_like(stray))
    low, high = below(low, stray), above(high, stray)
    return Profile(traced.x, low, high, least, traced.rounding[:, output])


@np.errstate(all="ignore")
def prove_one_input(network: Network, claim: Claim) -> Verdict:
    """Proved, or undecided with the inputs at which the bound is worst, or refuted by its RMS."""
    (span,) = claim.domain.spans
    cells = CELLS_FOR_RMS if claim.norm == "l2" else CELLS_FOR_RATIO if claim.rel_eps else 0
    nodes = [
        graded_nodes(function_of(each.target), *span.inner, float(each.eps), float(claim.rel_eps))
        for each in (claim.outputs if claim.rel_eps else ())
    ]
    nodes += [  # a cell is charged its largest error, so none should reach across a jump
        enclose(each.target, span, slack_for(float(each.eps))).jumps[:, :2].ravel()
        for each in claim.outputs
        if claim.norm == "l2" and stairs_of([each.target])
    ]
    for detail in range(DETAILS):
        traced = trace(
            network, *span.outer, network.dtype, cells=cells * 8**detail, nodes=nodes, detail=detail
        )
        checks = [_Check(traced, claim, index, detail) for index in range(network.outputs)]
        verdict = judge(claim, [check.error for check in checks], traced.ranges)
        if verdict.proved:
            return verdict
        if any(check.is_beyond_detail for check in checks):
            break
    for check, output in zip(checks, claim.outputs, strict=True):
        if claim.norm == "l2" and (least := check.profile.least_rms(span)) > output.eps:
            reason = f"the RMS error of {output.name} is at least {least * 0.999:.4g}"
            verdict = replace(verdict, status="refuted", reason=reason)
    suspects = np.concatenate([check.suspects() for check in checks])
    return verdict.with_suspects(np.clip(suspects, *span.inner)[:, None])


class _Check:
    """One output of a trace against its target."""

    def __init__(self, traced: Trace, claim: Claim, index: int, detail: int) -> None:
        self.claim, self.span = claim, claim.domain.spans[0]
        self.x, self.y = traced.x, traced.y[:, index]
        output = claim.outputs[index]
        self.eps, self.rel = float(output.eps), float(claim.rel_eps)
        slack = slack_for(self._scale_of_error(output)) / 4**detail
        self.enclosure = enclose(output.target, self.span, slack, slack_for(self.rel) / 4**detail)
        self.profile = profile(traced, self.enclosure, index)
        self.allowed = least_allowed(self.eps, self.rel, self.profile.least)

    def _scale_of_error(self, output: Output) -> float:
        """eps, or less where the network is far better than that, so that the bound shows it."""
        if self.rel:
            return self.eps
        x = subdivide(self.x[:4096], 3)
        seen = np.abs(np.interp(x, self.x, self.y) - function_of(output.target)(x)).max()
        scale = max(4 * seen, 1e-9 * np.abs(self.y).max(), 1e-15 * min(self.eps, 1))
        return float(scale) if 0 < scale < self.eps and len(self.x) <= 4096 else self.eps

    @property
    def error(self) -> ErrorBound:
        if self.claim.norm == "l2":
            return self.profile.rms(self.span)
        bound = self.profile.uniform
        if not self.rel:
            return bound
        ratio = float(up(self.profile.size / self.allowed).max())
        return ErrorBound(bound.low, bound.high, bound.rounding, ratio)

    def _excess(self, low: Floats, high: Floats, allowed: Floats) -> Floats:
        return np.nan_to_num(band_excess(self.claim, low, high, allowed), nan=np.inf)

    @property
    def is_beyond_detail(self) -> bool:
        """Whether more detail would be wasted: most of the rounding bound cannot be the cause."""
        found = self.profile
        if self.claim.norm == "l2":
            return not self.error.size < 2 * self.eps
        gain = found.rounding * 0.9 + (0.25 if self.rel else 0.004) * self.allowed
        return bool(self._excess(found.low + gain, found.high - gain, self.allowed).max() > 0)

    def suspects(self) -> Floats:
        """Zoom in on the worst place of each of the worst cells. Led by bounds, it finds spikes."""
        found = self.profile
        excess = self._excess(found.low, found.high, self.allowed)
        worst = np.argsort(-excess, kind="stable")[:SUSPECTS]
        worst = np.sort(worst[excess[worst] > 0])
        left, right = self.x[worst], self.x[worst + 1]
        for _ in range(4 if len(worst) and np.isfinite(self.y).all() else 0):
            grid = np.clip(np.linspace(left, right, 65), left, right).T
            x = np.unique(grid)
            if len(x) < 2:
                break
            low, high, least = self.enclosure.gap(x, np.interp(x, self.x, self.y))
            excess = self._excess(low, high, self.eps + self.rel * least)
            cell = np.minimum(np.searchsorted(x, grid[:, :-1]), len(x) - 2)
            rows, best = np.arange(len(grid)), excess[cell].argmax(1)
            left, right = grid[rows, best], grid[rows, best + 1]
        return np.r_[left, right]
