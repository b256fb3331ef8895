"""`build`: from a target, a domain and a tolerance to a proved file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from relucli.api.kinds import kind_parameters
from relucli.api.result import Result, store
from relucli.api.targets import read_target
from relucli.api.tolerance import default_tolerances
from relucli.compiler.driver import compile_request
from relucli.compiler.request import Request
from relucli.compiler.target import Target
from relucli.core.claim.claim import Claim
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DomainLike, make_claim
from relucli.errors import BadInput
from relucli.formats.files import Place, Source, writes
from relucli.options import BUILD_SETTINGS, ClaimOptions, Number, given_keywords


@writes("onnx")
def build(
    *target: Any,
    domain: DomainLike = None,
    eps: Number | Mapping[str, Number] | None = None,
    output: Place | None = None,
    **options: Any,
) -> Result:
    """Compile a function into a proved network. The keywords are the options of `relucli build`.

    A target is text, a Python function, a sympy expression, or a dict of named ones.
    A file is written only if `output` names one. Raises BadInput, Unmet or Undecided.

    >>> build("max(x, -2*x)", domain="-1:2", minimize="unstable").report["unstable"]
    1
    """
    return build_request(read_request(target, domain, options | {"eps": eps}), output)


def build_request(request: Request, output: Place | None = None) -> Result:
    if request.options.method == "sample":
        from relucli.api.sample import build_by_sampling

        result = build_by_sampling(request.claim, request.options, output)
    else:
        result = store(compile_request(request), output)
    return replace(result, report={**result.report, **request.kind.facts})


def build_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, all of which must be options of a build or of a kind of target."""
    return given_keywords(keywords, [*BUILD_SETTINGS, *kind_parameters()])


def read_request(
    words: Sequence[Source], domain: DomainLike, keywords: Mapping[str, Any]
) -> Request:
    given = build_keywords(keywords)
    return make_request(read_target(words, given, domain), domain, given)


def make_request(target: Target, domain: DomainLike, given: Mapping[str, Any]) -> Request:
    """The options that were `given` override those that the target implies."""
    options = target.options.overridden_by(given)
    claim_options = target.claim_options.overridden_by(given)
    if options.method != "sample":
        if options.neurons:
            raise BadInput("--neurons goes with --method sample; other methods size by --eps")
        if (options.seed or "seed" in given) and not target.kind.reads_seed:
            raise BadInput(
                "--seed goes with --method sample, or sets the signs of a series that "
                "`build sobolev` makes; nothing here is random"
            )
    overrides_spec = "neurons" in given and "eps" not in given
    if options.neurons and claim_options.eps is not None and not overrides_spec:
        raise BadInput("--neurons and --eps both set the size of a sampled network; give one")
    if options.fixes_network and options.method != "textbook":
        raise BadInput("--steps and --degree go with --method textbook; others size by --eps")
    claim = _claim(target, target.domain_for(domain), claim_options)
    asked = (
        claim_options.eps.values()
        if isinstance(claim_options.eps, Mapping)
        else [claim_options.eps]
    )
    has_tolerance = claim.rel_eps or any(eps is not None for eps in asked)
    return Request(claim, options, target.kind, options.fixes_network and not has_tolerance)


def _claim(target: Target, domain: Domain, claim_options: ClaimOptions) -> Claim:
    claim = make_claim(
        target.expressions,
        domain,
        claim_options.eps,
        names=target.names,
        norm=claim_options.norm,
        side=claim_options.side,
        rel_eps=claim_options.rel_eps,
        clamp=claim_options.clamp,
    )
    own = {} if claim_options.eps is None else claim_options.eps
    if claim.rel_eps or not isinstance(own, Mapping):
        return claim
    unset = [output for output in claim.outputs if own.get(output.name) is None]
    found = default_tolerances([output.target for output in unset], domain) if unset else []
    defaults = {output.name: eps for output, eps in zip(unset, found, strict=True)}
    return claim.with_eps([defaults.get(output.name, output.eps) for output in claim.outputs])
