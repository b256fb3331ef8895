"""What the verbs that look at a file share: the names of its columns, and its domain."""

from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import (
    DomainLike,
    domain_for_inputs,
    input_names,
    name_list,
    output_names,
)
from relucli.errors import BadInput
from relucli.formats.onnx.read import ModelFile


def input_names_of(file: ModelFile) -> tuple[str, ...]:
    return file.claim.domain.names if file.claim else input_names(file.graph.inputs)


def output_names_of(file: ModelFile) -> tuple[str, ...]:
    if file.claim and file.claim.outputs:
        return tuple(output.name for output in file.claim.outputs)
    return output_names(file.graph.outputs, input_names_of(file))


def domain_of(file: ModelFile, asked: DomainLike) -> Domain | None:
    """The domain that was asked for, or else the stored one. Stored names are kept."""
    if asked is None:
        return file.claim.domain if file.claim else None
    names = input_names_of(file)
    domain = domain_for_inputs(asked, names)
    if file.claim and domain.names != names:
        raise BadInput(f"--domain must name the file's inputs ({name_list(names)}), or none")
    return domain


def required_domain(file: ModelFile, asked: DomainLike) -> Domain:
    if domain := domain_of(file, asked):
        return domain
    raise BadInput(f"{file.name} stores no domain; give one, as in --domain -1:1")
