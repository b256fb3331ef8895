"""From what a user asks for to a claim, with every mistake named."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any, cast

from flint import arb

from relucli.core.arithmetic.arb_tools import precise
from relucli.core.arithmetic.balls import bounds_over, float_bounds
from relucli.core.arithmetic.bounds import Undefined, hull
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import Expr, bottom_up, const, rebuild, walk
from relucli.core.expression.parse import constant
from relucli.core.expression.piecewise import lost_terms, requiring
from relucli.core.expression.shorthand import CONSTANTS
from relucli.core.expression.tokens import tokens
from relucli.errors import BadInput
from relucli.options import NORMS, SIDES, require_choice
from relucli.options import Number as Number

DomainLike = Domain | str | Sequence[Any] | Mapping[str, Any] | None
DEFAULT_EPS = Fraction(1, 1000)
NAMES_SHOWN = 8
SMALLEST, LARGEST = 1e-100, 1e100  # of a tolerance, and of a domain's length and ends


def exact(value: Number | Expr, option: str, declared: Collection[str] = ()) -> Expr:
    """A constant expression, or a message that names the option.

    The `declared` names, of inputs, hide the constants that are spelled the same.
    """
    try:
        if isinstance(value, str) and (hidden := {name for name in CONSTANTS if name in declared}):
            for name in sorted(hidden & {token.text for token in tokens(value)}):
                other = "exp(1)" if name == "e" else "acos(-1)"
                raise BadInput(f"{name} is declared as a name; for the constant, write {other}")
        number = value if isinstance(value, Expr) else constant(value)
        if number.variables:
            raise BadInput("it must be a constant")
        float_bounds(number)
    except BadInput as error:
        raise BadInput(f"{option} {value!r} is not a number: {error}") from None
    return number


def tolerance(value: Number, option: str = "--eps", *, may_be_zero: bool = False) -> Fraction:
    """A tolerance as typed; an irrational one is rounded down."""
    number = exact(value, option)
    size = number.value if number.op == "const" else Fraction(float_bounds(number)[0])
    # The limits as they are typed: the float 1e-100 is a little above that decimal.
    least, most = Fraction(str(SMALLEST)), Fraction(str(LARGEST))
    if not (least <= size <= most or (may_be_zero and size == 0)):
        raise BadInput(
            f"{option} must be positive, from {SMALLEST} to {LARGEST}, not {value}; "
            f"try {option} 1e-3"
        )
    return size


def make_interval(ends: Any, option: str = "--domain", declared: Collection[str] = ()) -> Interval:
    """From "lo:hi" or a pair. Equal ends fix an input."""
    if isinstance(ends, Interval):
        return ends
    parts = ends.split(":") if isinstance(ends, str) else ends
    pair = list(parts) if isinstance(parts, Iterable) and not isinstance(parts, bytes | set) else []
    if len(pair) != 2:
        raise BadInput(f"{option} {ends!r} is not a range; write LOW:HIGH, such as -1:1 or x=0:pi")
    span = Interval(exact(pair[0], option, declared), exact(pair[1], option, declared))
    lo, hi = span.inner
    if not (lo < hi or span.is_point):
        raise BadInput(f"{option} {ends!r} is empty; write LOW:HIGH, lower first")
    if not ((hi - lo >= SMALLEST or span.is_point) and max(-lo, hi) <= LARGEST):
        raise BadInput(
            f"{option} {ends!r} is too short or too far out; "
            f"keep its length above {SMALLEST} and its ends within {LARGEST}"
        )
    return span


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted so that x2 comes before x10."""

    def key(name: str) -> list[Any]:
        parts = re.split(r"([0-9]+)", name)
        return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)]

    return sorted(names, key=key)


def name_list(names: Sequence[str]) -> str:
    """For a message, which must stay short however many there are."""
    return ", ".join(names[:NAMES_SHOWN]) + (", ..." if len(names) > NAMES_SHOWN else "")


def domain_entries(
    domain: DomainLike, inputs: Iterable[str] = ()
) -> tuple[dict[str, Interval], Interval | None]:
    """The named ranges in their order, and the one without a name."""
    named: dict[str, Interval] = {}
    unnamed = None
    inputs = list(inputs)
    if is_list_of_ranges(domain):  # it goes by position, so it names nothing by itself
        domain = ranges_by_name(domain, inputs) if inputs else None
    entries = _entries(domain)
    declared = {*inputs, *(name for name, _ in entries if name)}
    for name, ends in entries:
        if name is None and unnamed is None:
            unnamed = make_interval(ends, "--domain", declared)
        elif name is None:
            raise BadInput("--domain is given twice without a name; name them, as in x=-1:1")
        elif not (isinstance(name, str) and name.isidentifier()):
            raise BadInput(f"--domain: {name!r} is not a variable's name; write it as x=-1:1")
        elif name in named:
            raise BadInput(f"--domain gives {name} twice; keep one")
        else:
            named[name] = make_interval(ends, f"--domain {name}", declared)
    return named, unnamed


def is_list_of_ranges(domain: DomainLike) -> bool:
    """As [(0, 1), (-1, "pi")] is, and an array with a row for each input."""
    is_list = isinstance(domain, list | tuple) or getattr(domain, "ndim", 0) == 2
    return is_list and any(_is_pair(each) for each in cast(Iterable[Any], domain))


def _is_pair(item: object) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) == 1


def ranges_by_name(ranges: Any, inputs: Sequence[str]) -> dict[str, Any]:
    if len(ranges) != len(inputs):
        raise BadInput(
            f"the domain lists {len(ranges)} range(s) for {len(inputs)} input(s) "
            f"({name_list(inputs)}); give one for each, in that order"
        )
    return dict(zip(inputs, ranges, strict=True))


def _entries(domain: DomainLike) -> list[tuple[str | None, Any]]:
    if isinstance(domain, Domain):
        return list(zip(domain.names, domain.spans, strict=True))
    if isinstance(domain, Mapping):
        return list(domain.items())
    if isinstance(domain, bytes | set) or not isinstance(domain, Iterable | None):
        return [(None, domain)]
    items = [] if domain is None else [domain] if isinstance(domain, str) else list(domain)
    if not all(isinstance(item, str) for item in items) or (
        len(items) == 2 and not any(":" in item or "=" in item for item in items)
    ):
        return [(None, items)]
    parts = (item.rpartition("=") for item in items)
    return [(name.strip() if sign else None, ends) for name, sign, ends in parts]


def make_domain(domain: DomainLike, variables: Iterable[str], default: str = "-1:1") -> Domain:
    """Named inputs come first, as given; an unnamed range covers the rest, in natural order."""
    if isinstance(domain, Domain) and set(variables := list(variables)) <= set(domain.names):
        return domain
    used = set(variables)
    if is_list_of_ranges(domain):
        domain = ranges_by_name(domain, natural_order(used) or ["x"])
    spans, unnamed = domain_entries(domain)
    rest = natural_order(used - set(spans))
    _require_ranges(rest, [name for name in spans if name not in used], bool(spans and not unnamed))
    shared = unnamed or make_interval(default)
    spans |= dict.fromkeys(rest or ([] if spans else ["x"]), shared)
    return Domain(tuple(spans), tuple(spans.values()))


def _require_ranges(unlisted: Sequence[str], unused: Sequence[str], all_named: bool) -> None:
    """A name that the target does not use, beside one that has no range, is likely a slip."""
    lowered = {name.casefold(): name for name in unlisted}
    slips = [(name, lowered[name.casefold()]) for name in unused if name.casefold() in lowered]
    if all_named and unlisted and unused and not slips:
        slips = [(unused[0], (difflib.get_close_matches(unused[0], unlisted, 1) or unlisted)[0])]
    for typed, meant in slips:
        raise BadInput(
            f"--domain names {typed}, which the target does not use, and gives no range for "
            f"{meant}; did you mean {meant} for {typed}?"
        )
    if all_named and unlisted:
        raise BadInput(
            f"--domain gives no range for {name_list(unlisted)}; add --domain {unlisted[0]}=-1:1"
        )


def input_names(count: int) -> tuple[str, ...]:
    """What we call the inputs of a model that does not name them."""
    return ("x",) if count == 1 else tuple(f"x{i + 1}" for i in range(count))


def inputs_of(claim: Claim | None, count: int) -> tuple[str, ...]:
    """The names of a model's inputs: its claim's, if it has one."""
    return claim.domain.names if claim else input_names(count)


def output_names(count: int, inputs: Sequence[str]) -> tuple[str, ...]:
    """What we call outputs that have no names: y, or y1, y2, ..., unless an input is called so."""
    for stem in chain("yf", ("out" + "_" * n for n in range(len(inputs)))):
        names = (stem,) if count == 1 else tuple(f"{stem}{i + 1}" for i in range(count))
        if set(inputs).isdisjoint((stem, *names)):
            break
    return names


def domain_for_inputs(domain: DomainLike, names: Sequence[str]) -> Domain:
    """A domain for a model whose inputs are called `names`.

    Ranges with those names may come in any order. Other names rename the inputs, in order.
    """
    spans, unnamed = domain_entries(domain, names)
    if set(spans) <= set(names) and (unnamed or len(spans) == len(names)):
        return Domain(tuple(names), tuple(spans.get(name) or unnamed for name in names))  # type: ignore[misc]
    if len(spans) == len(names) and unnamed is None:
        return Domain(tuple(spans), tuple(spans.values()))
    raise BadInput(
        f"--domain must cover the model's {len(names)} input(s) ({name_list(names)}); "
        f"give one range for all, as in --domain -1:1, "
        f"or one for each, as in --domain {names[0]}=-1:1"
    )


def moves_a_name(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether pairing the two lists by position would pass a name to another column."""
    return any(a != b and a in others for a, b in zip(names, others, strict=False))


def model_domain(claim: Claim | None, inputs: int, asked: DomainLike) -> Domain | None:
    """Where a model is taken: as asked, or else as its claim says. Stored names are kept."""
    if asked is None:
        return claim.domain if claim else None
    names = inputs_of(claim, inputs)
    domain = domain_for_inputs(asked, names)
    if claim and domain.names != names:
        raise BadInput(f"--domain must name the file's inputs ({name_list(names)}), or none")
    return domain


@precise()
def _without_zeroth_powers(target: Expr, domain: Domain) -> Expr:
    """The parser keeps a cancelled term a as a⁰ − 1. These go if intervals show their values."""
    powers = [node for node in walk([target]) if node.op == "pow" and node.args[1] == const(0)]
    if not (powers and target.variables <= set(domain.names)):
        return target
    spans = zip(domain.names, domain.spans, strict=True)
    try:
        bounds_over(powers, {name: hull(*map(arb, span.outer)) for name, span in spans})
    except Undefined:
        return target
    nodes: list[Expr] = []

    def visit(node: Expr, args: Sequence[Expr]) -> Expr:
        nodes.append(rebuild(node, args))
        return nodes[-1]

    [plain] = bottom_up([target], visit, dict.fromkeys(powers, const(1)))
    return requiring(plain, lost_terms(plain, nodes))  # more may cancel without them


def make_claim(
    targets: Sequence[Expr],
    domain: Domain,
    eps: Number | Mapping[str, Number] | None = None,
    *,
    names: Sequence[str] | None = None,
    norm: str = "max",
    side: str = "both",
    rel_eps: Number | None = None,
    clamp: bool = False,
) -> Claim:
    """`eps` is one tolerance, or one for each named output."""
    require_choice("--norm", norm, NORMS)
    require_choice("--side", side, SIDES)
    rel = Fraction(0) if rel_eps is None else tolerance(rel_eps, "--rel-eps")
    if rel >= 1:
        raise BadInput(f"--rel-eps must be below 1, not {rel_eps}; for one percent write 0.01")
    if norm == "l2" and (rel or side != "both" or clamp):
        option = "--rel-eps" if rel else "--clamp" if clamp else "--side"
        raise BadInput(f"{option} bounds the error at every point; use it with --norm max, not l2")
    if names is None:
        names = output_names(len(targets), domain.names)
    given = eps if isinstance(eps, Mapping) else dict.fromkeys(names, eps)
    if unknown := [name for name in given if name not in names]:
        raise BadInput(f"--eps names {unknown[0]!r}, but the outputs are {', '.join(names)}")

    def eps_of(name: str) -> Fraction:
        if (value := given.get(name)) is None:
            return Fraction(0) if rel else DEFAULT_EPS
        return tolerance(value, may_be_zero=bool(rel))

    pairs = zip(names, (_without_zeroth_powers(each, domain) for each in targets), strict=True)
    outputs = tuple(Output(name, target, eps_of(name)) for name, target in pairs)
    return Claim(domain, outputs, norm, side, rel, bool(clamp))
