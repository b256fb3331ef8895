"""The stored form of a derivation. No proof reads it, so a reader may always do without it.

It is JSON: {"version": 1, "root": node, "theorem": {...}, "construction": "..."}, where a node is
[rule, first layer, own neurons, function, detail, error, contribution, parts]. The own neurons have
a list for each layer: the start and the length of each run of consecutive indices.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from relucli.compiler.derivation.node import COMBINATIONS, Derivation
from relucli.core.network import Network
from relucli.decimals import rounded_up
from relucli.errors import BadInput

VERSION = 1
STORED_FACTS = ("theorem", "construction")  # of a build's report
DIGITS = 3
MOST_LEVELS = 64


@dataclass(frozen=True)
class StoredDerivation:
    root: Derivation
    facts: Mapping[str, Any]


def storable(node: Derivation, levels: int = MOST_LEVELS) -> Derivation:
    """With short, finite figures; and what is nested too deeply becomes a leaf."""
    if node.parts and levels == 1:
        node = replace(node, rule="network", own=node.all_neurons(), parts=())
    parts = tuple(storable(part, levels - 1) for part in node.parts)
    error, contribution = _short(node.error), _short(node.contribution)
    return replace(node, parts=parts, error=error, contribution=contribution)


def _short(figure: float | None) -> float | None:
    return None if figure is None or not figure < 1e300 else rounded_up(float(figure), DIGITS)


def encode_derivation(root: Derivation, facts: Mapping[str, Any]) -> str:
    """For a root that is `storable`."""
    kept = {key: facts[key] for key in STORED_FACTS if facts.get(key)}
    stored = {"version": VERSION, **kept, "root": _encode_node(root)}
    return json.dumps(stored, separators=(",", ":"))


def _encode_node(node: Derivation) -> list[Any]:
    own, parts = [_runs(each) for each in node.own], [_encode_node(each) for each in node.parts]
    figures = node.error, node.contribution
    return [node.rule, node.first, own, node.function, node.detail, *figures, parts]


def _runs(indices: Sequence[int]) -> list[int]:
    """
    >>> _runs([3, 4, 5, 9])
    [3, 3, 9, 1]
    """
    runs: list[int] = []
    for index in indices:
        if runs and index == runs[-2] + runs[-1]:
            runs[-1] += 1
        else:
            runs += [int(index), 1]
    return runs


def decode_derivation(text: str, network: Network) -> StoredDerivation:
    """Raises BadInput if it is damaged, is of a later version, or is not this network's."""
    try:
        stored = json.loads(text)
        if _require_type(stored["version"], int) > VERSION:
            raise BadInput(f"it has version {stored['version']}; a newer relucli reads that")
        root = _NodeReader(network.neurons).read(stored["root"], MOST_LEVELS)
        facts = {key: stored[key] for key in STORED_FACTS if key in stored}
        _require_type(facts.get("construction", ""), str)
        for value in _require_type(facts.get("theorem", {}), dict).values():
            _require_type(value, str, bool, int, float, type(None))
    except BadInput:
        raise
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise BadInput("it is damaged") from None
    if not root.fits(network):
        raise BadInput("it does not fit the file's layers")
    return StoredDerivation(root, facts)


class _NodeReader:
    """It lists no more neurons than the network has, whatever the runs say."""

    def __init__(self, neurons: int) -> None:
        self.left = neurons

    def read(self, stored: Any, levels: int) -> Derivation:
        rule, first, own, function, detail, error, contribution, parts = _require_type(stored, list)
        if not levels or bool(_require_type(parts, list)) != (
            _require_type(rule, str) in COMBINATIONS
        ):
            raise ValueError(rule)
        return Derivation(
            rule,
            _require_type(first, int),
            tuple(self._indices(runs) for runs in _require_type(own, list)),
            tuple(self.read(part, levels - 1) for part in parts),
            _require_type(function, str),
            _require_type(detail, str),
            _figure(error),
            _figure(contribution),
        )

    def _indices(self, runs: Any) -> tuple[int, ...]:
        indices: list[int] = []
        for start, length in zip(_require_type(runs, list)[::2], runs[1::2], strict=True):
            self.left -= max(length, 0)
            if self.left < 0:
                raise BadInput("it does not fit the file's layers")
            indices += range(start, start + length)
        return tuple(indices)


def _figure(value: Any) -> float | None:
    if value is not None and not 0 <= float(_require_type(value, int, float)) < math.inf:
        raise ValueError(value)
    return value


def _require_type(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(types)
    return value
