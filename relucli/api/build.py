"""`build`: from a target, a domain and a tolerance to a proved file."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from relucli.api.result import Result, finish
from relucli.api.targets import read_target
from relucli.compiler.driver import compile_request
from relucli.compiler.request import Kind, Request
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    Number,
    domain_for_inputs,
    make_claim,
    make_domain,
    name_list,
)
from relucli.errors import BadInput
from relucli.formats.files import Place, Source, require_writable
from relucli.options import Options


def build(
    *target: Source,
    domain: DomainLike = None,
    eps: Number | Mapping[str, Number] | None = None,
    rel_eps: Number | None = None,
    side: str | None = None,
    clamp: bool | None = None,
    norm: str | None = None,
    method: str | None = None,
    minimize: str | None = None,
    max_width: int | None = None,
    max_depth: int | None = None,
    max_weight: float | None = None,
    dtype: str | None = None,
    neurons: int | None = None,
    seed: int | None = None,
    s: float | None = None,
    theorem: bool | None = None,
    a: Number | None = None,
    coeffs: str | Sequence[Number] | None = None,
    n: int | None = None,
    kind: str | None = None,
    k: str | Sequence[int] | None = None,
    expr: str | None = None,
    x: str | None = None,
    y: str | Sequence[str] | None = None,
    output: Place | None = None,
) -> Result:
    """Compile a function into a proved network. The arguments are those of `relucli build`.

    A file is written only if `output` names one. Raises BadInput, Unmet or Undecided.

    >>> build("max(x, -2*x)", domain="-1:2").report["unstable"]
    1
    """
    given = {key: value for key, value in locals().items() if key not in ("target", "output")}
    if output is not None:
        require_writable(output)
    request = read_request(target, given)
    if request.options.method == "sample":
        from relucli.api.sample import build_sampled

        return build_sampled(request.claim, request.options, output)
    built = compile_request(request)
    return finish(built.network, built.claim, built.verdict, built.facts, output)


def read_request(target: Sequence[Source], given: dict[str, Any]) -> Request:
    """What `build` is asked for. Options that are None, or an empty tuple, were not given."""
    present = {key: value for key, value in given.items() if value is not None}
    request = read_target(target, {k: v for k, v in present.items() if type(v) is not tuple or v})
    options = Options(**{f.name: request[f.name] for f in fields(Options) if f.name in request})
    if options.method != "sample" and (unused := {"neurons", "seed"} & set(request)):
        raise BadInput(f"--{min(unused)} goes with --method sample; other methods size by --eps")
    targets = request["targets"]
    names = list(targets) if isinstance(targets, Mapping) else None
    targets = list(targets.values()) if names else targets
    if "extent" in request:
        domain = _within(request["domain"], request["extent"])
    else:
        # A variable that cancels is still an input: the file must take the rows that were meant.
        variables = set(request.get("variables", ())).union(*(t.variables for t in targets))
        domain = make_domain(
            request.get("domain"), variables, request.get("default_domain", "-1:1")
        )
    promise = {key: request[key] for key in ("norm", "side", "rel_eps", "clamp") if key in request}
    claim = make_claim(targets, domain, request.get("eps"), names=names, **promise)
    return Request(claim, options, request.get("target_kind", Kind()))


def _within(asked: DomainLike, extent: Domain) -> Domain:
    """The domain of a target whose file fixes its inputs and how far they reach."""
    domain = asked if isinstance(asked, Domain) else domain_for_inputs(asked, extent.names)
    if domain.names != extent.names:
        names = name_list(extent.names)
        raise BadInput(f"--domain must name the target's inputs ({names}), or none of them")
    for name, span, reach in zip(domain.names, domain.spans, extent.spans, strict=True):
        (lo, hi), (least, most) = span.inner, reach.outer
        if lo < least or hi > most:
            raise BadInput(f"--domain: the target is given only for {name} in {least!r}:{most!r}")
    return domain
