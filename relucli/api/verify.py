"""`verify`: prove a file's claim, or one that the user makes about it, from the weights."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.api.columns import Column, Columns
from relucli.api.describe import Report, describe_network, describe_verdict
from relucli.api.observe import observe
from relucli.api.subject import input_names_of, output_names_of, required_domain
from relucli.api.table_target import read_table_for_model
from relucli.api.targets import read_expressions
from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    Number,
    domain_entries,
    domain_for_inputs,
    input_names,
    make_claim,
    moves_a_name,
    name_list,
    natural_order,
    tolerance,
)
from relucli.errors import BadInput
from relucli.formats.files import STANDARD, Source, is_source, name_of
from relucli.formats.onnx.foreign.chain import other_activations
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.formats.tables.read import TableSource, table_name
from relucli.kernel import bracket, prove_or_refute

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".dat")


def verify(
    model: Source,
    *,
    against: TableSource | Sequence[str] | None = None,
    x: Column | None = None,
    y: Columns = (),
    domain: DomainLike = None,
    eps: Number | None = None,
) -> Report:
    """The report's `status` is "proved", "refuted" (with a `witness`) or "undecided".

    `against` is a model, a table with the columns `x` and `y`, or an expression for each output;
    without it the file's own claim is checked. With it and no `eps`, the largest error is
    bracketed, and the status is "bounded".
    """
    limit = None if eps is None else tolerance(eps)
    file = read_file(model)
    network = file.model().network
    references = [] if against is None else _as_list(against)
    is_single, picks_columns = len(references) == 1, x is not None or bool(y)
    if picks_columns and not is_single:
        raise BadInput("--x and --y pick the columns of a table; name one with --against")
    other = None
    if is_single and (picks_columns or _is_table(references[0])):
        claim = _table_claim(file, references[0], x, y, domain)
    elif references:
        other = read_file(references[0]) if is_single and _is_model(references[0]) else None
        claim = _asked_claim(Model(network, file.claim), other or references, domain)
    else:
        claim = _stored_claim(file, domain)
    file.check_on(claim.domain)
    if limit is not None:
        claim = claim.with_eps(limit)

    reference, found = None, {}
    if other and network.inputs == 1 and not other_activations(other.graph):
        reference = other.exact_model().network
    if references and limit is None:
        found["error_lower_bound"], claim, verdict = bracket(network, claim, reference)
    else:
        verdict = prove_or_refute(network, claim, reference)

    found["observed_error"] = observe(file.run, network, claim, verdict, verdict.witness)
    report = describe_verdict(claim, verdict) | describe_network(network) | found
    return _without_tolerance(report) if references and limit is None else report


def _without_tolerance(report: Report) -> Report:
    """A bracket meets no tolerance of the user's, so it is not called proved."""
    for each in (report, *report["targets"]):
        for key in ("eps", "rel_eps", "error_ratio"):
            each.pop(key, None)
    return report | ({"status": "bounded"} if report["status"] == "proved" else {})


def _as_list(against: TableSource | Sequence[str]) -> list[Any]:
    return list(against) if isinstance(against, list | tuple) else [against]


def _is_table(reference: object) -> bool:
    is_array = isinstance(reference, np.ndarray) and reference.ndim == 2
    is_frame = hasattr(reference, "columns")
    return is_array or is_frame or name_of(reference).lower().endswith(TABLE_ENDINGS)


def _is_model(reference: Source) -> bool:
    if not isinstance(reference, str):
        return is_source(reference)
    names_a_file = os.path.isfile(reference) and not reference.isidentifier()
    return reference == STANDARD or reference.lower().endswith(".onnx") or names_a_file


def _stored_claim(file: ModelFile, domain: DomainLike) -> Claim:
    claim = file.claim
    if claim is None or not claim.outputs or claim.estimated:
        cause = "its error is only estimated" if claim and claim.estimated else "it stores no claim"
        raise BadInput(
            f"{file.name}: {cause}, so there is nothing to prove; "
            "say what it should compute with --against EXPR --domain LO:HI"
        )
    if domain is None:
        return claim
    return replace(claim, domain=required_domain(file, domain), clamp=False)


def _table_claim(
    file: ModelFile, table: TableSource, x: Column | None, y: Columns, domain: DomainLike
) -> Claim:
    """On the table's range by default, so that no row goes unchecked."""
    inputs, outputs = input_names_of(file), output_names_of(file)
    if len(inputs) != 1:
        raise BadInput(f"a table is a function of one input, but the model has {len(inputs)}")
    target = read_table_for_model(table, inputs[0], outputs, x, y)
    if len(target.expressions) != len(outputs):
        raise BadInput(
            f"the model has {len(outputs)} output(s), but {table_name(table)} gives "
            f"{len(target.expressions)}; pick the columns with --x and --y"
        )
    return make_claim(target.expressions, target.domain_for(domain), names=target.names)


def _asked_claim(model: Model, reference: ModelFile | list[Any], domain: DomainLike) -> Claim:
    network = model.network
    if isinstance(reference, ModelFile):
        if reference.graph.inputs != network.inputs:
            raise BadInput(
                f"--against {reference.name} has {reference.graph.inputs} input(s), "
                f"but the model has {network.inputs}"
            )
        box = _domain(model, frozenset(), domain)
        reference.check_on(box)
        targets = reference.graph.expressions(box.names)
    else:
        declared = list(domain_entries(domain)[0])
        if model.claim and len(declared) != network.inputs:
            declared = list(model.claim.domain.names)
        target = read_expressions(reference, declared)
        targets = list(target.expressions)
        box = _domain(model, target.variables, domain)
    if len(targets) != network.outputs:
        raise BadInput(
            f"the model has {network.outputs} output(s), but --against gives {len(targets)}; "
            "repeat --against for each output"
        )
    hints = model.claim.hints if model.claim and model.claim.domain.names == box.names else None
    return replace(make_claim(targets, box), hints=hints)


def _domain(model: Model, variables: frozenset[str], domain: DomainLike) -> Domain:
    """The inputs are named by the file, or by --domain in order, or by the expression."""
    stored, count = model.claim and model.claim.domain, model.network.inputs
    named = list(domain_entries(domain)[0])
    if stored and variables <= set(stored.names):
        names: Sequence[str] = stored.names
    elif len(named) == count:
        names = named
    else:
        names = natural_order(variables) if len(variables) == count else input_names(count)
        if stored and moves_a_name(names, stored.names):
            names = stored.names
    if domain is not None:
        box = domain_for_inputs(domain, names)
    elif stored:
        box = Domain(tuple(names), stored.spans)
    else:
        raise BadInput("the model stores no domain; give one, as in --domain -1:1")
    if unknown := natural_order(variables - set(box.names)):
        raise BadInput(
            f"--against uses {unknown[0]}, but the model's inputs are {name_list(box.names)}; "
            f"name each input in order, as in --domain {unknown[0]}=-1:1"
        )
    return box
