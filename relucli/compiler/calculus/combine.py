"""Sums and stacks of networks, with the claim that follows from those of the terms."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import accumulate, zip_longest
from typing import TypeVar

import numpy as np

from relucli.compiler.calculus.operands import (
    Operand,
    matching,
    output_range,
    place_blocks,
    relabel_hints,
    reorder_outputs,
)
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.derivation.rules import combine, filling
from relucli.compiler.draft import Draft
from relucli.compiler.layout.rules import NetworkTerm, Place, add, compose, pack
from relucli.compiler.request import Combination, Request
from relucli.compiler.size import MOST_COMBINED_WEIGHTS
from relucli.compiler.theorem import Theorem
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.hints import Block, Hints
from relucli.core.claim.parse import output_names
from relucli.core.expression.node import Expr, linear
from relucli.core.network import Layer, Network, weights_between
from relucli.errors import BadInput, Shortfall
from relucli.progress import announce

Item = TypeVar("Item")


def widest_dtype(networks: Iterable[Network]) -> str:
    return max((each.dtype for each in networks), key=lambda name: np.dtype(name).itemsize)


def sum_request(
    operands: Sequence[Operand],
    derivations: Sequence[Derivation],
    weights: Sequence[Expr],
    layout: str,
) -> Request:
    first = operands[0]
    for each in operands:
        if each.network.outputs != first.network.outputs:
            raise BadInput(
                f"{first.name} has {first.network.outputs} output(s) and {each.name} has "
                f"{each.network.outputs}, so they cannot be added; `relucli stack` joins outputs"
            )
    names = [output.name for output in first.claim.outputs]
    terms = [_multiply(each, weight, names) for each, weight in zip(operands, weights, strict=True)]
    return _join(terms, derivations, [0] * len(terms), names, "sum", layout, _dtype_of(operands))


def stack_request(
    operands: Sequence[Operand], derivations: Sequence[Derivation], layout: str
) -> Request:
    firsts = list(accumulate((each.network.outputs for each in operands[:-1]), initial=0))
    names = [output.name for each in operands for output in each.claim.outputs]
    if max(Counter(names).values(), default=0) > 1:
        names = list(output_names(len(names), operands[0].claim.domain.names))
    return _join(operands, derivations, firsts, names, "stack", layout, _dtype_of(operands))


def _dtype_of(operands: Sequence[Operand]) -> str:
    return widest_dtype(each.network for each in operands)


def _multiply(operand: Operand, weight: Expr, names: Sequence[str]) -> Operand:
    """weight·operand, with its outputs in the order of the names if it has the same ones."""
    if order := matching(names, [output.name for output in operand.claim.outputs]):
        operand = reorder_outputs(operand, order)
    claim, hints, count = operand.claim, operand.claim.hints, operand.network.outputs
    number = float(weight.value) if weight.op == "const" else float_bounds(weight)[0]
    claim = replace(
        claim,
        outputs=tuple(replace(each, target=weight * each.target) for each in claim.outputs),
        hints=hints and replace(hints, outputs=tuple(weight * each for each in hints.outputs)),
        error_bound=claim.error_bound and abs(number) * claim.error_bound,
    )
    scaling = Network((Layer(number * np.eye(count), np.zeros(count)),))
    return Operand(operand.name, compose(operand.network, scaling), claim)


def _join(
    operands: Sequence[Operand],
    derivations: Sequence[Derivation],
    firsts: Sequence[int],
    names: Sequence[str],
    verb: str,
    layout: str,
    dtype: str,
) -> Request:
    """Each operand's outputs are added to those of the whole, from its first row on.

    The layout "stacked" becomes "grouped" where it would be too wide.
    """
    networks, domain = [each.network for each in operands], operands[0].claim.domain
    outputs = firsts[-1] + networks[-1].outputs
    carried = len(domain.names) + outputs
    rows = [
        slice(first, first + each.outputs) for each, first in zip(networks, firsts, strict=True)
    ]
    claim = _claim(operands, rows, names)

    @cache
    def term(k: int) -> NetworkTerm:
        announce(f"operand {k + 1:,} of {len(operands):,}")
        return NetworkTerm(networks[k], rows[k], *output_range(networks[k], operands[k].claim))

    def lay_out(max_width: int | None) -> list[Draft]:
        name, groups = group_terms(networks, carried, outputs, layout, max_width)
        require_storable_sum(networks, groups)
        terms = [term(k) for k in range(len(operands))]
        network, places = add(terms, groups, domain.outer)
        if max_width is not None and network.width > max_width:
            raise Shortfall("the widest operand and the values carried beside it are too wide")
        sizes = [Theorem(each.width or each.outputs, each.depth) for each in networks]
        error = _added_bounds(operands, terms, outputs) if claim.outputs else None
        theorem = replace(sum_rule(sizes, name, groups, carried), error=error)
        own = [each.claim.hints for each in operands]
        hints = merge_hints(own, terms, places, outputs) if claim.outputs else None
        # An operand's weight is already in its bound.
        bounds = [each.claim.error_bound for each in operands]
        parts = list(map(place_derivation, derivations, places, bounds))
        derivation = filling(network, combine(verb, parts))
        return [Draft(network, f"{verb} ({name})", hints, theorem.facts(), derivation=derivation)]

    return Request(claim, kind=Combination(lay_out, dtype, len(operands)))


def sum_rule(
    terms: Sequence[Theorem], layout: str, groups: Sequence[Sequence[int]], carried: int
) -> Theorem:
    """Within a group the widths add, and from group to group the depths do."""
    width = max(sum(terms[k].width for k in group) for group in groups)
    depth = sum(max(terms[k].depth for k in group) for group in groups)
    return Theorem(width + (0 if layout == "stacked" else carried), depth)


def place_derivation(derivation: Derivation, place: Place, error: float | None) -> Derivation:
    """A term's derivation in the whole, to whose error it adds this much."""
    moved = derivation.moved(place[0][0] if place else 0, [start for _, start in place])
    return replace(moved, contribution=error)


def group_terms(
    networks: Sequence[Network], carried: int, outputs: int, layout: str, max_width: int | None
) -> tuple[str, list[list[int]]]:
    if layout == "chained":
        return "chained", [[k] for k in range(len(networks))]
    if max_width is None or _stacked_width(networks, outputs) <= max_width:
        return "stacked", [list(range(len(networks)))]
    widths, depths = [each.width for each in networks], [each.depth for each in networks]
    return "grouped", pack(widths, depths, max_width - carried)


def _layer_sizes(networks: Sequence[Network]) -> list[int]:
    """Of the networks side by side, without what is carried."""
    sizes = ([layer.size for layer in each.hidden] for each in networks)
    return [sum(layer) for layer in zip_longest(*sizes, fillvalue=0)]


def _stacked_width(networks: Sequence[Network], outputs: int) -> int:
    """At most. A network that has ended takes a neuron for each output, which others may share."""
    ended = np.zeros(max(each.depth for each in networks) + 1, dtype=int)
    narrow = ended.copy()
    for each in networks:
        last = each.hidden[-1].size if each.depth else each.outputs
        (narrow if last < each.outputs else ended)[each.depth] += min(last, each.outputs)
    carried = np.cumsum(narrow) + np.minimum(np.cumsum(ended), outputs)
    return int(np.max(_layer_sizes(networks) + carried[:-1], initial=0))


def require_storable_sum(networks: Sequence[Network], groups: Sequence[Sequence[int]]) -> None:
    sizes = [size for group in groups for size in _layer_sizes([networks[k] for k in group])]
    stored = weights_between(sizes)
    if stored > MOST_COMBINED_WEIGHTS:
        cap = max(64, 2 * max(each.width for each in networks))
        raise BadInput(
            f"side by side these networks take {stored:,} weights, most of them zeros, and the "
            f"limit is {MOST_COMBINED_WEIGHTS:,}; try --max-width {cap}"
        )


def _claim(operands: Sequence[Operand], rows: Sequence[slice], names: Sequence[str]) -> Claim:
    claims = [each.claim for each in operands]
    domain = claims[0].domain
    if not all(claim.outputs for claim in claims):
        return Claim(domain)
    parts = _by_row([claim.outputs for claim in claims], rows, len(names))
    outputs = tuple(
        Output(name, linear((1, o.target) for o in own), Fraction(0))
        for name, own in zip(names, parts, strict=True)
    )
    return Claim(
        domain,
        outputs,
        norm="l2" if any(claim.norm == "l2" for claim in claims) else "max",
        estimated=any(claim.estimated for claim in claims),
    )


def _by_row(
    items: Sequence[Sequence[Item]], places: Sequence[slice], count: int
) -> list[list[Item]]:
    """From an item for each output of each term, those that go to each output of the whole."""
    rows: list[list[Item]] = [[] for _ in range(count)]
    for own, place in zip(items, places, strict=True):
        for row, item in zip(rows[place], own, strict=True):
            row.append(item)
    return rows


def merge_hints(
    hints: Sequence[Hints | None], terms: Sequence[NetworkTerm], places: Sequence[Place], count: int
) -> Hints | None:
    blocks: list[Block] = []
    values = []
    for own, place in zip(hints, places, strict=True):
        if own is None:
            return None
        moved = relabel_hints(own, {}, {}, len(blocks))
        blocks += place_blocks(moved.blocks, place)
        values.append(moved.outputs)
    outputs = (
        linear((1, value) for value in row)
        for row in _by_row(values, [term.rows for term in terms], count)
    )
    return Hints(tuple(blocks), tuple(outputs))


def _added_bounds(
    operands: Sequence[Operand], terms: Sequence[NetworkTerm], count: int
) -> float | None:
    """The triangle inequality on the bounds that the operands state."""
    total = np.zeros(count)
    for operand, term in zip(operands, terms, strict=True):
        if operand.claim.error_bound is None:
            return None
        total[term.rows] += operand.claim.error_bound
    return float(total.max())
