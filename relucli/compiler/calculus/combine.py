"""Sums and stacks of networks, with the claim that follows from those of the terms."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, zip_longest
from typing import TypeVar

import numpy as np

from relucli.compiler.calculus.operands import (
    Operand,
    matching,
    output_range,
    placed,
    relabelled,
    reordered,
)
from relucli.compiler.layout.carry import pack
from relucli.compiler.layout.rules import Place, Term, add, compose
from relucli.compiler.theorem import Theorem
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.hints import Block, Hints
from relucli.core.claim.parse import output_names
from relucli.core.expression.node import Expr, linear
from relucli.core.network import Layer, Network, weights_between
from relucli.errors import BadInput, Unmet
from relucli.progress import announce

Item = TypeVar("Item")
MOST_STORED = 50_000_000  # weights in a file's dense layers, zeros included


@dataclass(frozen=True, eq=False)
class Combined:
    """A network of the calculus, not yet proved. Its claim has no tolerances yet."""

    network: Network
    claim: Claim
    theorem: Theorem
    respelled: Claim | None = None  # the same function, in a form that may be easier to prove


@dataclass(frozen=True)
class Shape:
    layout: str  # "stacked", which is grouped where it would be too wide, or "chained"
    max_width: int | None
    dtype: str


def widest_dtype(networks: Iterable[Network]) -> str:
    return max((each.dtype for each in networks), key=lambda name: np.dtype(name).itemsize)


def summed(
    operands: Sequence[Operand], weights: Sequence[Expr], layout: str, max_width: int | None
) -> Combined:
    first = operands[0]
    for each in operands:
        if each.network.outputs != first.network.outputs:
            raise BadInput(
                f"{first.name} has {first.network.outputs} output(s) and {each.name} has "
                f"{each.network.outputs}, so they cannot be added; `relucli stack` joins outputs"
            )
    names = [output.name for output in first.claim.outputs]
    terms = [_weighted(each, weight, names) for each, weight in zip(operands, weights, strict=True)]
    return _joined(
        terms,
        [0] * len(terms),
        names,
        "sum",
        Shape(layout, max_width, widest_dtype(each.network for each in operands)),
    )


def stacked(operands: Sequence[Operand], layout: str, max_width: int | None) -> Combined:
    firsts = list(accumulate((each.network.outputs for each in operands[:-1]), initial=0))
    names = [output.name for each in operands for output in each.claim.outputs]
    if max(Counter(names).values(), default=0) > 1:
        names = list(output_names(len(names), operands[0].claim.domain.names))
    return _joined(
        operands,
        firsts,
        names,
        "stack",
        Shape(layout, max_width, widest_dtype(each.network for each in operands)),
    )


def _weighted(operand: Operand, weight: Expr, names: Sequence[str]) -> Operand:
    """weight·operand, with its outputs in the order of the names if it has the same ones."""
    if order := matching(names, [output.name for output in operand.claim.outputs]):
        operand = reordered(operand, order)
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


def _joined(
    operands: Sequence[Operand],
    firsts: Sequence[int],
    names: Sequence[str],
    verb: str,
    shape: Shape,
) -> Combined:
    """Each operand's outputs are added to those of the whole, from its first row on."""
    networks, domain = [each.network for each in operands], operands[0].claim.domain
    outputs = firsts[-1] + networks[-1].outputs
    carried = len(domain.names) + outputs
    layout, groups = _groups(networks, carried, outputs, shape)
    _require_storable(networks, groups)
    terms = []
    for k, (operand, first) in enumerate(zip(operands, firsts, strict=True)):
        announce(f"operand {k + 1:,} of {len(operands):,}")
        rows = slice(first, first + operand.network.outputs)
        terms.append(Term(operand.network, rows, *output_range(operand.network, operand.claim)))
    network, places = add(terms, groups, domain.outer)
    if shape.max_width is not None and network.width > shape.max_width:
        needed = min(
            max(each.width for each in networks) + carried, _stacked_width(networks, outputs)
        )
        raise Unmet(
            f"the widest operand and the values carried beside it do not fit --max-width "
            f"{shape.max_width}; "
            f"try --max-width {network.width if layout == 'chained' else needed}"
        )
    claim = replace(_claim(operands, terms, places, names), method=f"{verb} ({layout})")
    widths = [sum(networks[k].width or networks[k].outputs for k in group) for group in groups]
    theorem = Theorem(
        width=max(widths) + (0 if layout == "stacked" else carried),
        depth=sum(max(networks[k].depth for k in group) for group in groups),
        error=_added_bounds(operands, terms, outputs) if claim.outputs else None,
    )
    return Combined(network.astype(shape.dtype), claim, theorem)


def _groups(
    networks: Sequence[Network], carried: int, outputs: int, shape: Shape
) -> tuple[str, list[list[int]]]:
    if shape.layout == "chained":
        return "chained", [[k] for k in range(len(networks))]
    if shape.max_width is None or _stacked_width(networks, outputs) <= shape.max_width:
        return "stacked", [list(range(len(networks)))]
    widths, depths = [each.width for each in networks], [each.depth for each in networks]
    return "grouped", pack(widths, depths, shape.max_width - carried)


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


def _require_storable(networks: Sequence[Network], groups: Sequence[Sequence[int]]) -> None:
    sizes = [size for group in groups for size in _layer_sizes([networks[k] for k in group])]
    stored = weights_between(sizes)
    if stored > MOST_STORED:
        cap = max(64, 2 * max(each.width for each in networks))
        raise BadInput(
            f"side by side these networks take {stored:,} weights, most of them zeros, and the "
            f"limit is {MOST_STORED:,}; try --max-width {cap}"
        )


def _claim(
    operands: Sequence[Operand],
    terms: Sequence[Term],
    places: Sequence[Place],
    names: Sequence[str],
) -> Claim:
    claims = [each.claim for each in operands]
    domain = claims[0].domain
    if not all(claim.outputs for claim in claims):
        return Claim(domain)
    parts = _by_row([claim.outputs for claim in claims], terms, len(names))
    outputs = tuple(
        Output(name, linear((1, o.target) for o in own), Fraction(0))
        for name, own in zip(names, parts, strict=True)
    )
    return Claim(
        domain,
        outputs,
        norm="l2" if any(claim.norm == "l2" for claim in claims) else "max",
        hints=_merged([claim.hints for claim in claims], terms, places, len(names)),
        estimated=any(claim.estimated for claim in claims),
    )


def _by_row(items: Sequence[Sequence[Item]], terms: Sequence[Term], count: int) -> list[list[Item]]:
    """From an item for each output of each term, those that go to each output of the whole."""
    rows: list[list[Item]] = [[] for _ in range(count)]
    for own, term in zip(items, terms, strict=True):
        for row, item in zip(rows[term.rows], own, strict=True):
            row.append(item)
    return rows


def _merged(
    hints: Sequence[Hints | None], terms: Sequence[Term], places: Sequence[Place], count: int
) -> Hints | None:
    blocks: list[Block] = []
    values = []
    for own, place in zip(hints, places, strict=True):
        if own is None:
            return None
        moved = relabelled(own, {}, {}, len(blocks))
        blocks += placed(moved.blocks, place)
        values.append(moved.outputs)
    outputs = (linear((1, value) for value in row) for row in _by_row(values, terms, count))
    return Hints(tuple(blocks), tuple(outputs))


def _added_bounds(operands: Sequence[Operand], terms: Sequence[Term], count: int) -> float | None:
    """The triangle inequality on the bounds that the operands state."""
    total = np.zeros(count)
    for operand, term in zip(operands, terms, strict=True):
        if operand.claim.error_bound is None:
            return None
        total[term.rows] += operand.claim.error_bound
    return float(total.max())
