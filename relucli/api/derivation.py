"""The derivation of a network that a verb made, and of one in a file."""

from dataclasses import replace
from typing import TYPE_CHECKING

from relucli.compiler.derivation.formulas import target_text
from relucli.compiler.derivation.hinted import derivation_or_default, with_clamp_named
from relucli.compiler.derivation.node import Derivation, shorten
from relucli.core.claim.claim import Model
from relucli.errors import BadInput
from relucli.formats.derivation import StoredDerivation, decode_derivation, storable

if TYPE_CHECKING:  # a build does without the reader of other tools' graphs
    from relucli.formats.onnx.read import ModelFile

MOST_TARGETS_NAMED = 8


def root_for(model: Model, derivation: Derivation | None) -> Derivation:
    """The derivation, or what the hints give, with the claim's target and bound at its root."""
    claim = model.claim
    root = derivation_or_default(derivation, model.network, claim.hints if claim else None)
    if claim and claim.clamp:
        root = with_clamp_named(root, model.network)
    if not (claim and claim.outputs):
        return storable(root)
    texts = [target_text(target) for target in claim.targets[:MOST_TARGETS_NAMED]]
    texts += ["..."] * (len(claim.outputs) > MOST_TARGETS_NAMED)
    function = shorten(f"({', '.join(texts)})") if len(texts) > 1 else texts[0]
    return storable(replace(root, function=function, error=claim.error_bound))


def stored_derivation(file: "ModelFile", notes: list[str]) -> StoredDerivation | None:
    """None if there is none. One that cannot be used gives None too, and a note."""
    if file.stored_derivation is None:
        return None
    try:
        if not file.plain:
            raise BadInput("it does not fit the file's layers")
        return decode_derivation(file.stored_derivation, file.plain)
    except BadInput as error:
        notes.append(f"the stored derivation is ignored ({error})")
        return None


def derivation_of(file: "ModelFile", model: Model) -> Derivation:
    """Of a file that is read as this model."""
    stored = stored_derivation(file, [])
    return stored.root if stored else root_for(model, None)
