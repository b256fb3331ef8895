"""Proved ranges of a graph's outputs: its stages, as the kernel's back-substitution takes them."""

from collections.abc import Iterator

import numpy as np

from relucli.arrays import Floats, Ints
from relucli.core.claim.domain import Domain
from relucli.core.expression.node import const, substitute, var
from relucli.formats.onnx.foreign.graph import SLOTS, A, Dense, Elementwise, Graph, holds_ids
from relucli.kernel import Activation, Linear, value_ranges


def graph_ranges(graph: Graph, domain: Domain) -> tuple[Floats, Floats]:
    """Bounds on each output of the exact function; NaN unless it is proved to have a real value."""
    stages: list[Linear | Activation] = []
    functions: dict[bytes, Activation] = {}  # those of one value and no constants, by their ids
    for stage in graph.stages:
        ids = np.arange(stage.start, stage.start + stage.size)
        if isinstance(stage, Dense):
            stages.append(Linear(ids, stage.sources, stage.layer))
            continue
        for part in _activations(stage, ids):
            stages.append(part := _composition(part, functions))
            if len(part.reads) == 1 and not part.constants:
                functions[_key(part.ids)] = part
    return value_ranges(_in_use(stages, graph), domain.outer, graph.output_ids)


def _key(ids: Ints) -> bytes:
    return ids.astype(np.int64).tobytes()


def _activations(stage: Elementwise, ids: Ints) -> Iterator[Activation]:
    """A constant that all entries share goes into the formula.

    So does every exponent, since only a whole number there allows a negative base.
    """
    args = {slot.value: arg for slot, arg in zip(SLOTS, stage.args, strict=False)}
    groups = [np.arange(stage.size)]
    if stage.formula.op == "pow" and not holds_ids(exponents := stage.args[-1]):
        groups = [np.flatnonzero(exponents == each) for each in np.unique(exponents)]
    for group in groups:
        reads = {name: arg[group] for name, arg in args.items() if holds_ids(arg)}
        numbers = {
            name: arg[group].astype(float) for name, arg in args.items() if name not in reads
        }
        shared = {var(name): const(c[0]) for name, c in numbers.items() if (c == c[0]).all()}
        constants = {name: (c, c) for name, c in numbers.items() if var(name) not in shared}
        yield Activation(ids[group], substitute([stage.formula], shared)[0], reads, constants)


def _composition(outer: Activation, functions: dict[bytes, Activation]) -> Activation:
    """One function of one value, if the arguments are. So x·sigmoid(x) is bounded as a whole."""
    inner, sources = {}, {}
    for name, ids in outer.reads.items():
        inner[var(name)] = A
        if known := functions.get(_key(ids)):
            [(variable, ids)] = known.reads.items()
            [inner[var(name)]] = substitute([known.formula], {var(variable): A})
        sources[_key(ids)] = ids
    if len(sources) != 1 or outer.constants:
        return outer
    [formula], [ids] = substitute([outer.formula], inner), sources.values()
    return Activation(outer.ids, formula, {A.value: ids}, {})


def _in_use(stages: list[Linear | Activation], graph: Graph) -> list[Linear | Activation]:
    is_read, kept = np.zeros(graph.values, bool), []
    is_read[graph.output_ids] = True
    for stage in reversed(stages):
        if is_read[stage.ids].any():
            kept.append(stage)
            for ids in [stage.sources] if isinstance(stage, Linear) else stage.reads.values():
                is_read[ids] = True
    return kept[::-1]
