"""A target as the user gave it, before the command's own options are applied."""

from dataclasses import dataclass, field

from relucli.compiler.request import Kind
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    domain_entries,
    domain_for_inputs,
    is_list_of_ranges,
    make_domain,
    name_list,
    natural_order,
    ranges_by_name,
)
from relucli.core.expression.node import Expr
from relucli.errors import BadInput
from relucli.options import ClaimOptions, Options


@dataclass(frozen=True)
class Target:
    """What every reader of a target returns: an expression for each output, and what it implies."""

    expressions: tuple[Expr, ...]
    names: tuple[str, ...] | None = None  # of the outputs, if it has names for them
    # A variable that cancels is still an input: the file must take the rows that were meant.
    typed_variables: frozenset[str] = frozenset()
    parameters: tuple[str, ...] = ()  # of a Python function: the first inputs, in order
    domain: Domain | None = None  # if the target fixes its inputs and their order
    has_values_outside: bool = True  # if not, --domain may only narrow `domain`
    default_range: str = "-1:1"  # for each variable, if there is no `domain`
    kind: Kind = field(default_factory=Kind)
    claim_options: ClaimOptions = field(default_factory=ClaimOptions)
    options: Options = field(default_factory=Options)

    @property
    def variables(self) -> frozenset[str]:
        return self.typed_variables.union(*(each.variables for each in self.expressions))

    def domain_for(self, asked: DomainLike) -> Domain:
        """The domain to build on, given --domain."""
        if self.parameters:
            others = natural_order(self.variables - set(self.parameters))
            return _in_order([*self.parameters, *others], asked, self.default_range)
        if self.domain is None:
            return make_domain(asked, self.variables, self.default_range)
        if asked is None:
            return self.domain
        if self.has_values_outside:
            return _with_ranges(self.domain, asked)
        return _part_of(self.domain, asked)


def _in_order(names: list[str], asked: DomainLike, default_range: str) -> Domain:
    asked = ranges_by_name(asked, names) if is_list_of_ranges(asked) else asked
    ranges = make_domain(asked, names, default_range)
    return _with_ranges(Domain(tuple(names), ranges.spans[: len(names)]), ranges)


def _with_ranges(domain: Domain, asked: DomainLike) -> Domain:
    named, unnamed = domain_entries(asked, domain.names)
    if unknown := [name for name in named if name not in domain.names]:
        raise BadInput(
            f"--domain names {unknown[0]}, but the target's inputs are {name_list(domain.names)}"
        )
    pairs = zip(domain.names, domain.spans, strict=True)
    return Domain(domain.names, tuple(named.get(name) or unnamed or span for name, span in pairs))


def _part_of(extent: Domain, asked: DomainLike) -> Domain:
    domain = domain_for_inputs(asked, extent.names)
    if domain.names != extent.names:
        names = name_list(extent.names)
        raise BadInput(f"--domain must name the target's inputs ({names}), or none of them")
    for name, span, whole in zip(domain.names, domain.spans, extent.spans, strict=True):
        (lo, hi), (least, most) = span.inner, whole.outer
        if lo < least or hi > most:
            raise BadInput(f"--domain: the target is given only for {name} in {least!r}:{most!r}")
    return domain
