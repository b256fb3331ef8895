"""The proof for Fourier sums and the Riesz basis on [0,1]ᵈ, in L² or uniformly.

The proof by blocks bounds the distance from the file to the function that its hints spell out. That
function and the target are then compared direction by direction. In L², ridges of distinct
directions are orthogonal once their means are removed, since the values of k·x mod 1 and l·x mod 1
are independent and uniform on the cube.
"""

from collections import defaultdict
from dataclasses import replace
from fractions import Fraction

from flint import acb, arb

from relucli.core.arithmetic.arb_tools import precise, round_down, round_up, to_ball
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.hints import T, block_value
from relucli.core.expression.node import Expr, const, linear, substitute
from relucli.core.network import Network
from relucli.errors import Undecided
from relucli.kernel.blocks.prove import DETAILS, bound_blocks, prove_blocks
from relucli.kernel.blocks.steps import BoundedSteps, bound_steps
from relucli.kernel.fourier.distance import Ridge, rms_to_function, root
from relucli.kernel.fourier.waves import UNIT, Direction, Mixture, Wave
from relucli.kernel.one_input.prove import slack_for
from relucli.kernel.verdict import ErrorBound, Verdict, judge
from relucli.progress import announce

ZERO = const(0)


def has_waves(claim: Claim) -> bool:
    """Whether a claim with hints is one for `prove_fourier`."""
    if any(span != UNIT for span in claim.domain.spans):
        return False
    mixtures = [Mixture.of(target, claim.domain.names) for target in claim.targets]
    if claim.norm == "l2" or any(each.sums for each in mixtures):
        return True
    return not claim.rel_eps and any(wave.is_riesz for each in mixtures for _, wave in each.waves)


def prove_fourier(network: Network, claim: Claim) -> Verdict:
    """Raises Undecided on useless hints. A lower bound refutes an L² claim, with no witness."""
    hints = claim.hints
    assert hints is not None and all(span == UNIT for span in claim.domain.spans)
    bounds = bound_blocks(network, claim.domain, hints)  # first, as it checks the hints' form
    if any(not target.variables <= set(claim.domain.names) for target in claim.targets):
        raise Undecided("a target has a variable that is not an input")
    program = bound_steps(tuple(block.step for block in hints.blocks), claim.domain)
    meanings = _meanings(program)
    gaps = [
        _gap(claim, program, meanings, spelled, output)
        for spelled, output in zip(hints.outputs, claim.outputs, strict=True)
    ]
    known = [gap for gap in gaps if gap is not None]
    if len(known) < len(gaps):
        return prove_blocks(network, claim)
    for detail in range(DETAILS):
        bounds = bound_blocks(network, claim.domain, hints, detail) if detail else bounds
        pairs = list(zip(known, bounds.errors, strict=True))
        verdict = judge(claim, [_total_error(*pair, claim.norm) for pair in pairs], bounds.ranges)
        halved = [
            _total_error(gap, ErrorBound(e.low / 2, e.high / 2), claim.norm) for gap, e in pairs
        ]
        if verdict.proved or not judge(claim, halved, None).proved:
            break
    for output, (gap, error) in zip(claim.outputs, pairs, strict=True):
        least = round_down(gap - error.size)
        if claim.norm == "l2" and least > output.eps:
            reason = f"the RMS error of {output.name} is at least {least * 0.999:.4g}"
            return replace(verdict, status="refuted", reason=reason)
    return verdict


@precise()
def _total_error(gap: arb, error: ErrorBound, norm: str) -> ErrorBound:
    if norm == "l2":
        bound = round_up(gap + error.size)
        return ErrorBound(-bound, bound, error.rounding)
    return ErrorBound(round_down(gap + error.low), round_up(gap + error.high), error.rounding)


def _meanings(program: BoundedSteps) -> dict[Expr, Expr]:
    """Each block's true value as an expression of the inputs, unless it rests on a limit.

    Substituting is no way to take one: t·(1/sin t) at t = 0 would become 0.
    """
    meanings: dict[Expr, Expr] = {}
    names = set(program.domain.names)
    for index, step in enumerate(program.steps):
        (argument,) = substitute([step.argument], meanings)
        if index not in program.by_limit and argument.variables <= names:
            (meanings[block_value(index)],) = substitute([step.function], {T: argument})
    return meanings


@precise()
def _gap(
    claim: Claim, program: BoundedSteps, meanings: dict[Expr, Expr], spelled: Expr, output: Output
) -> arb | None:
    """A ball around the L² norm of spelled − target, or around all its values; None if unknown."""
    names, eps = claim.domain.names, float(output.eps)
    ours, theirs = Mixture.of(spelled, names, meanings), Mixture.of(output.target, names)
    constant, waves = ours.constant - theirs.constant, _wave_difference(ours, theirs)
    offset = _rest_difference(program, ours.rest, theirs.rest)
    if offset is not None:
        ridges = _ridges(waves, ours, theirs)
        constant += offset + sum(weight * Fraction(f.mean) for weight, f in ours.sums)
        constant -= sum(weight * Fraction(f.mean) for weight, f in theirs.sums)
        if claim.norm == "l2":
            return _rms(ridges, to_ball(constant))
        slack = slack_for(eps / max(len(ridges), 1))
        return sum((ridge.extent(slack) for ridge in ridges), to_ball(constant))
    if claim.norm == "l2" and len(names) == 1 and not ours.sums:
        sums = linear((weight, f.node(names)) for weight, f in theirs.sums)
        f = theirs.rest + sums - substitute([ours.rest], meanings)[0] - constant
        return rms_to_function(waves, f, eps) if f.variables <= set(names) else None
    return None


def _rest_difference(program: BoundedSteps, ours: Expr, theirs: Expr) -> Fraction | None:
    """What the terms that are neither waves nor Fourier sums differ by, if it is a constant."""
    if ours == theirs == ZERO:
        return Fraction(0)
    differences = program.differences([ours], [theirs])
    return differences[0] if differences else None


def _wave_difference(ours: Mixture, theirs: Mixture) -> list[tuple[Fraction, Wave]]:
    weights: dict[Wave, Fraction] = defaultdict(Fraction)
    for sign, mixture in ((1, ours), (-1, theirs)):
        for weight, wave in mixture.waves:
            weights[wave] += sign * weight
    return [(weight, wave) for wave, weight in weights.items() if weight]


def _ridges(waves: list[tuple[Fraction, Wave]], ours: Mixture, theirs: Mixture) -> list[Ridge]:
    ridges: dict[Direction, Ridge] = defaultdict(Ridge)
    for weight, wave in waves:
        ridges[wave.direction].waves.append((weight, wave))
    for weight, f in [*theirs.sums, *((-weight, f) for weight, f in ours.sums)]:
        for ray in f.rays:
            harmonics = ridges[tuple(ray.direction.tolist())].harmonics
            for n, c in ray.terms:
                harmonics[n] = harmonics.get(n, acb(0)) + to_ball(weight) * c
    return list(ridges.values())


def _rms(ridges: list[Ridge], mean: arb) -> arb:
    variance = arb(0)
    for index, ridge in enumerate(ridges):
        announce(f"integrating direction {index + 1:,} of {len(ridges):,}")
        own_mean, own_variance = ridge.moments()
        mean, variance = mean + own_mean, variance + own_variance
    return root(mean * mean + variance)
