"""A request for a Fourier sum on [0,1]ᵈ: its series, its theorem, and what can be proved of it."""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from relucli.compiler.fourier.riesz import RieszSum, Spectrum
from relucli.compiler.fourier.riesz_theorem import RieszTheorem, norms
from relucli.compiler.fourier.series import Series, exact_series, left_of, series_of
from relucli.compiler.request import Request, Sobolev
from relucli.core.claim.claim import Claim
from relucli.core.claim.parse import LARGEST
from relucli.core.expression.node import const
from relucli.errors import BadInput, Shortfall
from relucli.kernel import UNIT, Mixture
from relucli.options import Options

TERMWISE = ("riesz", "barron")
MOST_SERIES_ERROR = 0.9  # of the tolerance


class FourierProblem:
    """What the Fourier methods share. A target that is no Fourier sum gets its terms by FFT."""

    def __init__(self, request: Request) -> None:
        _require_supported(request.claim)
        self.request, options = request, request.options
        self.riesz_sum = _as_riesz_sum(request.claim) if options.s is None else None
        if not self.riesz_sum:
            _require_cube(request.claim)
        self.options = options if self.riesz_sum else _resolve_options(request)

    @property
    def is_formula_of_one_input(self) -> bool:
        claim = self.request.claim
        return len(claim.domain.names) == 1 and exact_series(claim.targets[0], claim.domain) is None

    @cached_property
    def theorem(self) -> RieszTheorem | None:
        if (s := self.options.s) is None:
            return None
        f = _series(self.request.claim).f
        name = "barron" if self.options.method == "barron" else "sobolev"
        return RieszTheorem(name, s, norms(f, s), f.inputs)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The theorem's, for the claim's tolerance."""
        assert self.theorem
        return self.theorem.figures(self.eps)

    def theorem_facts(self) -> dict[str, Any]:
        """Without --theorem, the theorem stands beside a network that was found in another way."""
        if not self.theorem or self.options.theorem:
            return {}
        return {"theorem": self.figures | {"for_comparison": True}}

    @cached_property
    def claim(self) -> Claim:
        """With --theorem, the request's eps is in units of the theorem's norm of the function."""
        claim = self.request.claim
        if not (self.options.theorem and self.theorem and self.theorem.norm):
            return claim
        if (eps := float(claim.outputs[0].eps) * self.theorem.norm) > LARGEST:
            raise BadInput(f"at --s {self.theorem.s:g} the function's norm is too large; try less")
        return claim.with_eps(Fraction(f"{eps:.13g}"))

    @property
    def eps(self) -> float:
        return self.claim.reach * float(self.claim.outputs[0].eps)

    @cached_property
    def series(self) -> Series:
        return _series(self.claim)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.series.f)

    @property
    def budget(self) -> float:
        """What the series leaves of the tolerance."""
        distance = self.series.distance or 0.0
        if distance > MOST_SERIES_ERROR * self.eps:
            raise Shortfall(
                f"the FFT's series is still {distance:.3g} from the function, which is rough or "
                "not periodic",
                excess=2 * distance / self.eps,
                aside="build the expression without fourier",
            )
        return left_of(self.eps, distance, self.claim.norm)

    @cached_property
    def provable(self) -> Claim:
        """The claim; or, where no proof links the FFT to its function, a claim on the FFT."""
        claim, series = self.claim, self.series
        if series.distance is None or len(claim.domain.names) == 1:
            return claim
        if claim.side != "both":
            raise BadInput(
                "--side needs a proof, and an FFT in several variables is only estimated"
            )
        eps = Fraction(left_of(float(claim.outputs[0].eps), series.distance, claim.norm))
        output = replace(claim.outputs[0], target=series.f.node(claim.domain.names), eps=eps)
        return replace(claim, outputs=(output,))


def _series(claim: Claim) -> Series:
    eps = claim.reach * float(claim.outputs[0].eps)
    return series_of(claim.targets[0], claim.domain, eps, claim.norm)


def _require_supported(claim: Claim) -> None:
    if len(claim.outputs) != 1:
        raise BadInput("the Fourier methods build one output; build each, and join them with stack")
    if not claim.outputs[0].eps:
        raise BadInput("the Fourier methods need an absolute tolerance; try --eps 1e-3")


def _require_cube(claim: Claim) -> None:
    if any(span != UNIT for span in claim.domain.spans):
        raise BadInput(
            "Fourier sums are built on 0:1 in every input; use --domain 0:1, "
            "and compose the network with an affine map to reach another box"
        )


def _resolve_options(request: Request) -> Options:
    claim, options = request.claim, request.options
    if isinstance(request.kind, Sobolev) and claim.norm != "l2" and not options.theorem:
        options = replace(options, s=None)  # it has chosen the function, and no theorem applies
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
