"""Any graph of affine steps and ReLUs as a stack of layers, with a bound on what that changes.

Call the inputs, the ReLUs' outputs and the constant 1 *atoms*. With the affine steps as one sparse
matrix S, every value v = S·v is a form over the atoms. For the sizes |a| of the atoms in a run,

    size  = |S|·size                                   bounds |v|
    noise = |S|·noise + γ·|S|·(size + noise) + flush   bounds |computed v − form·a|

where γ covers a step's roundings, in the file's dtype and in our own float64, and `flush` is
(2n + Σ|w| + Σ|operands|) smallest normals, for underflow. An atom that a later layer reads is
carried there without rounding: a ReLU's output as itself, an input x as ReLU(x) − ReLU(−x).

The layers' weights stay in float64, whatever the file's dtype: rounded to float32, the weight and
the bias of (x − mean)/scale would no longer cancel at the mean.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from relucli.arrays import Floats, Ints
from relucli.core.fused import SAFETY, Fused
from relucli.core.network import Layer, Network
from relucli.errors import BadInput
from relucli.formats.onnx.foreign.chain import is_relu
from relucli.formats.onnx.foreign.graph import Dense, Graph, Stage, holds_ids, ids_of

MAX_LAYER_WEIGHTS = 1 << 27
LEAST_WEIGHT = 2.0**-900  # far enough above underflow that γ times it is a normal number

Matrix: TypeAlias = sparse.csr_array


@dataclass(frozen=True)
class AffineForms:
    """A row for each value, over the atoms; the last column is the constant."""

    value: Matrix
    noise: Matrix
    peak: Matrix  # sums size + noise over the steps that lead to the value


def fuse(graph: Graph, dtype: str) -> Network:
    """Fused layers whose noise covers the graph's exact function, and any run of it in `dtype`."""
    forms = _forms(graph, dtype)
    level, summed = _levels(graph)
    depth = int(level[graph.output_ids].max())
    relus = np.flatnonzero((summed >= 0) & (level <= depth))
    own = [relus[level[relus] == index] for index in range(1, depth + 1)]
    computed = [*(summed[ids] for ids in own), graph.output_ids]
    last_read = np.zeros(graph.values + 1, dtype=int)
    for index, ids in enumerate(computed):
        last_read[forms.peak[ids].indices] = index

    layers = []
    held = np.arange(graph.inputs), np.ones(graph.inputs)  # each neuron's atom and its sign
    for index, ids in enumerate(computed):
        carried = np.flatnonzero(last_read[held[0]] > index)
        signs = np.ones(len(carried))
        if index == 0:
            carried, signs = np.tile(carried, 2), np.concatenate([signs, -signs])
        layers.append(_layer(forms, ids, held, carried, signs, dtype))
        if index < depth:
            held = (
                np.concatenate([own[index], held[0][carried]]),
                np.concatenate([np.ones(len(ids)), held[1][carried] * signs]),
            )
    return Network(tuple(layers), dtype)


def _layer(
    forms: AffineForms,
    ids: Ints,
    held: tuple[Ints, Floats],
    carried: Ints,
    signs: Floats,
    dtype: str,
) -> Fused:
    atoms, atom_signs = held
    if (len(ids) + len(carried)) * len(atoms) > MAX_LAYER_WEIGHTS:
        raise BadInput(f"as a stack of layers, one would have over {MAX_LAYER_WEIGHTS:,} weights")
    copies = np.zeros((len(carried), len(atoms)))
    copies[np.arange(len(carried)), carried] = signs

    def over_neurons(rows: Matrix, factors: Floats | float, below: Floats) -> Layer:
        weight = np.vstack([rows[:, atoms].toarray() * factors, below])
        return Layer(weight, np.append(rows[:, [-1]].toarray(), np.zeros(len(below))))

    value = over_neurons(forms.value[ids], atom_signs, copies)
    noise = over_neurons(forms.noise[ids], SAFETY, 0 * copies)
    peak = over_neurons(forms.peak[ids].max(axis=0).reshape(1, -1).tocsr(), 1, copies[:0])
    return Fused(
        value.weight,
        value.bias,
        Layer(noise.weight, noise.bias * SAFETY),
        peak,
        float(np.finfo(dtype).max),
    )


def _levels(graph: Graph) -> tuple[Ints, Ints]:
    """The most ReLUs on a path to each value; and the id that each ReLU reads, −1 for the rest."""
    level, summed = np.zeros(graph.values, dtype=int), np.full(graph.values, -1)
    for stage in graph.stages:
        if isinstance(stage, Dense):
            level[ids_of(stage)] = level[stage.sources].max()
            continue
        level[ids_of(stage)] = np.max([level[ids] for ids in stage.reads], axis=0) + is_relu(stage)
        if is_relu(stage):
            summed[ids_of(stage)] = stage.reads[0]
    return level, summed


@np.errstate(over="ignore")
def _forms(graph: Graph, dtype: str) -> AffineForms:
    terms, roundings, longest = _steps(graph)
    count = terms.shape[0]
    atoms = sparse.diags_array((roundings == 0).astype(float), format="csr")
    gamma = sum(_gamma(roundings, each) for each in (dtype, "float64"))
    # Terms on the same value, as in 2v − v, are added up only after their sizes are taken.
    steps, sizes, operands = (
        sparse.csr_array((weights, terms.coords), shape=terms.shape)
        for weights in (terms.data, np.abs(terms.data), np.ones(terms.nnz))
    )
    tiny = 2 * float(np.finfo(dtype).tiny)
    growth = sparse.diags_array(gamma) @ sizes + tiny * operands
    flush = sparse.csr_array(
        (tiny * (2 * roundings + sizes.sum(axis=1)), (np.arange(count), np.full(count, count - 1)))
    )
    value, size, noise, peak = atoms, atoms, 0 * atoms, atoms
    depends = atoms > 0
    for _ in range(longest):  # each pass settles one more step after the atoms
        noise = sizes @ noise + growth @ (size + noise) + flush
        value, size = atoms + steps @ value, atoms + sizes @ size
        peak = size + noise + operands @ peak
        depends = depends + (sizes > 0) @ depends
    if not all(np.isfinite(form.data * SAFETY).all() for form in (noise, peak)):
        raise BadInput("its weights overflow when they are multiplied out")
    # γ does not cover an underflow in the products above. Among the constants, `flush` does.
    if (size >= LEAST_WEIGHT)[:, :-1].count_nonzero() < depends[:, :-1].count_nonzero():
        raise BadInput("its weights underflow when they are multiplied out")
    return AffineForms(value.tocsr(), noise.tocsr(), peak.tocsr())


def _gamma(roundings: Floats, dtype: str) -> Floats:
    share = roundings * float(np.finfo(dtype).eps) / 2
    return np.where(share < 0.5, share / (1 - np.minimum(share, 0.5)), np.inf)


def _steps(graph: Graph) -> tuple[sparse.coo_array, Floats, int]:
    """S, the roundings in each of its rows, and the longest run of affine stages."""
    one = graph.values
    roundings, run = np.zeros(one + 1), np.zeros(one + 1, dtype=int)
    none: Ints = np.empty(0, dtype=int)
    entries: list[tuple[Floats, Ints, Ints]] = [(np.empty(0), none, none)]
    for stage in graph.stages:
        if not is_relu(stage):
            weights, rows, columns = _entries(stage, one)
            entries.append((weights, rows + stage.start, columns))
            # A factor such as 1/c is rounded here, and a runtime may also divide so.
            factors = 1 + (1 if isinstance(stage, Dense) else stage.factor_roundings)
            roundings[ids_of(stage)] = np.bincount(rows, weights != 0, stage.size) + factors
            run[ids_of(stage)] = run[np.concatenate(stage.reads)].max() + 1
    weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return (
        sparse.coo_array((weights, (rows, columns)), shape=(one + 1, one + 1)),
        roundings,
        int(run.max()),
    )


def _entries(stage: Stage, one: int) -> tuple[Floats, Ints, Ints]:
    """The terms of a stage: weights, rows within it, and the ids that they multiply.

    A value with a weight of 0 is kept: it must not overflow either, since 0·inf is NaN.
    """
    if isinstance(stage, Dense):
        weights = np.column_stack([stage.layer.weight, stage.layer.bias])
        ids = np.broadcast_to(np.append(stage.sources, one), weights.shape)
    else:
        terms = stage.affine_terms() or []
        weights = np.column_stack([f if holds_ids(arg) else f * arg for f, arg in terms])
        ids = np.column_stack(
            [arg if holds_ids(arg) else np.full(len(arg), one) for _, arg in terms]
        )
    rows, places = np.nonzero((weights != 0) | (ids != one))
    return weights[rows, places], rows, ids[rows, places]
