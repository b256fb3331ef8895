"""The methods for Fourier sums on [0,1]ᵈ: riesz, barron, and by directions."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from relucli.compiler.built import Attempt, Built
from relucli.compiler.fourier.choices import TERMWISE, Methods, Plan
from relucli.compiler.fourier.riesz import RieszSum, Spectrum
from relucli.compiler.fourier.riesz_theorem import Theorem, norms
from relucli.compiler.fourier.series import Series, exact_series, left_of, series_of
from relucli.compiler.fourier.terms import terms_program
from relucli.compiler.settle import inner_options, settle
from relucli.compiler.waviness import is_too_wavy
from relucli.core.claim.claim import Claim
from relucli.core.expression.node import const
from relucli.errors import BadInput, Undecided, Unmet
from relucli.kernel.fourier.waves import UNIT, Mixture
from relucli.options import Options

TRIES = 4
LEAST_SHARE = 0.05  # of the tolerance; if rounding leaves less, the dtype is too coarse


def compile_fourier(claim: Claim, options: Options) -> Attempt:
    """For one target on the unit cube. One that is not a Fourier sum gets its terms by FFT."""
    _require_supported(claim)
    if options.s is None and not options.theorem and (exact := _as_riesz_sum(claim)):
        plan = Plan(terms_program(exact, claim.domain), "riesz")
        return lambda dtype: _proved(lambda _: plan, claim, options, dtype, tries=1)
    options = _resolved(claim, options)
    claim, theorem = _with_theorem(claim, options)
    facts = {"theorem": theorem.figures(float(claim.outputs[0].eps))} if theorem else {}
    is_expression = exact_series(claim.targets[0], claim.domain) is None
    if is_expression and len(claim.domain.names) == 1 and options.method not in TERMWISE:
        attempt = _one_direction(claim, options)
    else:
        attempt = _by_series(claim, options, theorem if options.theorem else None)

    def with_facts(dtype: str) -> Built:
        built = attempt(dtype)
        return replace(built, facts=built.facts | facts)

    return with_facts


def _series(claim: Claim) -> Series:
    eps = claim.reach * float(claim.outputs[0].eps)
    return series_of(claim.targets[0], claim.domain, eps, claim.norm)


def _with_theorem(claim: Claim, options: Options) -> tuple[Claim, Theorem | None]:
    """With --theorem, eps is in units of the theorem's norm of the function."""
    if options.s is None:
        return claim, None
    f = _series(claim).f
    name = "barron" if options.method == "barron" else "sobolev"
    theorem = Theorem(name, options.s, norms(Spectrum.of(f), options.s), f.inputs)
    if options.theorem and theorem.norm:
        claim = claim.with_eps(Fraction(f"{claim.outputs[0].eps * theorem.norm:.13g}"))
    return claim, theorem


def _one_direction(claim: Claim, options: Options) -> Attempt:
    """The block for the only direction is fitted to the expression itself, periodic or not."""
    from relucli.compiler.blocks.method import compile_multi
    from relucli.compiler.curve.method import compile_one_input

    return (compile_multi if is_too_wavy(claim) else compile_one_input)(claim, options)


def _by_series(claim: Claim, options: Options, theorem: Theorem | None) -> Attempt:
    series = _series(claim)
    methods = Methods(series, claim, inner_options(claim, options), theorem)
    provable = _provable(claim, series)

    def attempt(dtype: str) -> Built:
        plan_for = partial(methods.plan, dtype=dtype)
        built = _proved(plan_for, provable, options, dtype, 1 if methods.is_final(dtype) else TRIES)
        return built if provable is claim else _estimated(built, claim, series)

    return attempt


def _require_supported(claim: Claim) -> None:
    if len(claim.outputs) != 1:
        raise BadInput("the Fourier methods build one output; build each, and join them with stack")
    if not claim.outputs[0].eps:
        raise BadInput("the Fourier methods need an absolute tolerance; try --eps 1e-3")
    if any(span != UNIT for span in claim.domain.spans):
        raise BadInput(
            "Fourier sums and the Riesz basis are built on 0:1 in every input; use --domain 0:1, "
            "and compose the network with an affine map to reach another box"
        )


def _resolved(claim: Claim, options: Options) -> Options:
    if options.theorem and options.s is None:
        raise BadInput("--theorem needs the smoothness; add it, as in --s 0.5")
    if options.theorem and options.method == "auto":
        options = replace(options, method="riesz")
    if options.method in ("textbook", "adaptive") or (
        options.theorem and options.method not in TERMWISE
    ):
        raise BadInput(f"--method {options.method} does not apply here; try riesz, barron or auto")
    if claim.norm != "l2" and (options.method in TERMWISE or options.s is not None):
        raise BadInput(
            "riesz, barron, --s and --theorem bound only the L² error; "
            "use --norm l2, or leave them out for a uniform bound"
        )
    return options


def _as_riesz_sum(claim: Claim) -> RieszSum | None:
    """The target, if it is a combination of basis functions."""
    mixture = Mixture.of(claim.targets[0], claim.domain.names)
    if mixture.sums or mixture.rest != const(0) or not all(w.is_riesz for _, w in mixture.waves):
        return None
    k = np.zeros((len(mixture.waves) + 1, len(claim.domain.names)), dtype=np.int64)
    coefficients = np.zeros((2, len(k)))
    coefficients[0, -1] = mixture.constant + sum(weight for weight, _ in mixture.waves) / 2
    for row, (weight, wave) in enumerate(mixture.waves):
        sine, sign = wave.riesz
        k[row] = [wave.multiple * entry for entry in wave.direction]
        coefficients[int(sine), row] = sign * weight / 2
    return RieszSum(k, *coefficients)


def _provable(claim: Claim, series: Series) -> Claim:
    """The claim; or, where no proof links the FFT to its function, a claim on the FFT."""
    if series.distance is None or len(claim.domain.names) == 1:
        return claim
    if claim.side != "both":
        raise BadInput("--side needs a proof, and an FFT in several variables is only estimated")
    eps = left_of(float(claim.outputs[0].eps), series.distance, claim.norm)
    output = replace(claim.outputs[0], target=series.f.node(claim.domain.names), eps=Fraction(eps))
    return replace(claim, outputs=(output,))


def _estimated(built: Built, claim: Claim, series: Series) -> Built:
    stored = replace(built.claim, outputs=claim.outputs, estimated=True)
    facts = {"bound_to_series": built.verdict.error_bound, "series_error": series.distance}
    return replace(built, claim=stored, facts=built.facts | facts)


def _proved(
    plan_for: Callable[[float], Plan], claim: Claim, options: Options, dtype: str, tries: int
) -> Built:
    """Plan for a share of the tolerance, and lower it by what the proof finds to be missing."""
    eps, share = claim.reach * float(claim.outputs[0].eps), 1.0
    for tried in range(tries):
        plan = plan_for(share)
        network, hints, layout = plan.program.laid_out(inner_options(claim, options))
        hinted = replace(claim, hints=hints, method=plan.method)
        built = settle(network, hinted, options, dtype, plan.facts | layout)
        if built.verdict.proved:
            return built
        if not built.verdict.errors:
            break
        (error,) = built.verdict.errors
        reached = error.size if claim.side == "both" else (error.high - error.low) / 2
        room = 1 - 1.1 * error.rounding / eps
        overshoot = max(1, (reached - error.rounding) / (share * eps))
        share = 0.998 * 0.97**tried * min(share, room / overshoot)
        if not share > LEAST_SHARE or tries == 1:
            wider = "--dtype float64 or " if dtype == "float32" else ""
            raise Unmet(
                f"in {dtype} the proved error is {reached:.3g}, of which rounding takes "
                f"{error.rounding:.3g}; try {wider}--eps {2 * reached / claim.reach:.1e}"
            )
    raise Undecided(built.verdict.reason)
