"""Whether a program of steps computes the targets: the algebraic half of the proof by blocks.

Both sides become polynomials by the trusted `rules`, and their difference must cancel exactly. That
holds wherever both sides have values as they are written, so the targets must be shown to.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, T, block_value
from relucli.core.expression.node import Expr, bottom_up, walk
from relucli.core.expression.piecewise import restricted_argument, stairs_of, with_levels
from relucli.errors import BadInput
from relucli.kernel.blocks.cases import cases_of, on_domain
from relucli.kernel.blocks.facts import DomainFacts, facts_of
from relucli.kernel.blocks.limits import has_value
from relucli.kernel.blocks.polynomials import Unprovable, linear_sum
from relucli.kernel.blocks.products import Products
from relucli.kernel.blocks.rules import Translator


def same_function(steps: Sequence[Step], outputs: Sequence[Expr], targets: Sequence[Expr]) -> bool:
    """True only if each target has a value, and equals its output, wherever all steps have values
    as they are written, with no limit taken and nothing clipped.

    >>> from relucli.core.expression.node import var
    >>> x, y = var("x"), var("y")
    >>> squares = [Step(T**2, x + y), Step(T**2, x - y)]
    >>> same_function(squares, [(block_value(0) - block_value(1)) / 4], [x * y])
    True
    """
    return constant_differences(steps, outputs, targets) == [0] * len(targets)


def constant_differences(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: Collection[int] = (),
    domain: Domain | None = None,
    allow_limits: bool = False,
) -> list[Fraction] | None:
    """output − target for each, if all are proved to be rational constants.

    The steps in `checked` must have values, as they are written, wherever the targets have theirs.
    With a `domain`, it is proved only there. With `allow_limits` too, a part of it that has no
    interior may be left out, as for x·y/y.
    """
    for translator in _translators(steps, targets, domain, allow_limits):
        with suppress(Unprovable, BadInput, RecursionError):
            differences, not_shown = _compare(steps, outputs, targets, checked, translator)
            if all(domain and has_value(node, domain, allow_limits) for node in not_shown):
                return differences
    if not (domain and stairs_of(targets)):
        return None
    plainer = [on_domain(target, domain) for target in targets]
    if plainer != list(targets):
        return constant_differences(steps, outputs, plainer, checked, domain)
    with suppress(Unprovable, BadInput, RecursionError):
        return _by_cases(steps, outputs, targets, checked, domain)
    return None


def _by_cases(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: Collection[int],
    domain: Domain,
) -> list[Fraction]:
    """The differences must be the same whichever way the targets' conditions go."""
    facts, found = facts_of(targets, domain, allow_limits=False), None
    for levels, fixed in cases_of(targets, steps):
        translator = Translator(False, replace(facts, fixed=fixed | facts.fixed))
        for step, level in levels.items():
            translator.assume(step, level)
        differences, not_shown = _compare(steps, outputs, targets, checked, translator)
        in_case = (with_levels(node, levels.get) for node in not_shown)
        if found not in (None, differences) or not all(_has_values(n, domain) for n in in_case):
            raise Unprovable
        found = differences
    assert found is not None
    return found


def _has_values(expr: Expr, domain: Domain) -> bool:
    return all(
        has_value(node, domain, False)
        for node in walk([expr])
        if restricted_argument(node) is not None
    )


def _translators(
    steps: Sequence[Step], targets: Sequence[Expr], domain: Domain | None, allow_limits: bool
) -> Iterator[Translator]:
    """The cheapest first. Most programs spell their targets, and need no facts of the domain."""
    # Random fingerprints for |a| never vanish by chance, but tied ones find a folded square.
    has_abs = any(node.op == "abs" for node in walk(step.function for step in steps))
    ties = (False, True) if has_abs else (False,)
    yield from (Translator(each, None) for each in ties)
    facts = facts_of(targets, domain, allow_limits) if domain else DomainFacts({}, frozenset(), {})
    yield from (Translator(each, facts) for each in ties)


def _compare(
    steps: Sequence[Step],
    outputs: Sequence[Expr],
    targets: Sequence[Expr],
    checked: Collection[int],
    translator: Translator,
) -> tuple[list[Fraction], list[Expr]]:
    """The differences, and the nodes of the targets that no step shows to have a value."""
    # The targets go first, so that theirs are the spellings that the steps are brought to.
    products = Products(steps, skip_readings=True)
    wanted = [translator.value(target) for target in targets]
    needed, shown = translator.take_conditions(), set()
    for index, (step, argument) in enumerate(zip(steps, products.arguments, strict=True)):
        translator.offer(step.reading)
        [value] = bottom_up([step.function], translator.visit, {T: translator.value(argument)})
        translator.known[block_value(index)] = value
        conditions = translator.take_conditions()
        if index in checked and not conditions <= needed:
            raise Unprovable
        shown |= conditions
    found = (translator.value(products.factor(output)) for output in outputs)
    pairs = zip(found, wanted, strict=False)
    rests = [translator.ring.simplify(linear_sum([(1, a), (-1, b)])) for a, b in pairs]
    if len(outputs) != len(targets) or any(rest.keys() - {()} for rest in rests):
        raise Unprovable
    left = (c for c in needed - shown if not (c[0] == "power" and ("log", c[1]) in shown))
    return [rest.get((), Fraction(0)) for rest in rests], [*{translator.sources[c] for c in left}]
