"""What the verbs that look at a file share: the names of its columns, and its domain."""

from dataclasses import replace

from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    inputs_of,
    model_domain,
    output_names,
)
from relucli.errors import BadInput
from relucli.formats.onnx.read import ModelFile


def without_damaged_claim(file: ModelFile, notes: list[str]) -> ModelFile:
    """For the verbs that can do without the claim. A note says why it is left out."""
    try:
        _ = file.claim
    except BadInput as error:
        notes.append(f"the stored claim is ignored ({error})")
        return replace(file, stored_claims=[])
    return file


def input_names_of(file: ModelFile) -> tuple[str, ...]:
    return inputs_of(file.claim, file.graph.inputs)


def output_names_of(file: ModelFile) -> tuple[str, ...]:
    if file.claim and file.claim.outputs:
        return tuple(output.name for output in file.claim.outputs)
    return output_names(file.graph.outputs, input_names_of(file))


def domain_of(file: ModelFile, asked: DomainLike) -> Domain | None:
    """The domain that was asked for, or else the stored one. Stored names are kept."""
    if domain := model_domain(file.claim, file.graph.inputs, asked):
        file.check_on(domain)
    return domain


def required_domain(file: ModelFile, asked: DomainLike) -> Domain:
    if domain := domain_of(file, asked):
        return domain
    raise BadInput(f"{file.name} stores no domain; give one, as in --domain -1:1")
