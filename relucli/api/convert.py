"""`convert`: from any feed-forward model to a proved ReLU network."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from relucli.api.build import make_request
from relucli.api.observe import rows_to_run
from relucli.api.result import Result, store
from relucli.api.subject import required_domain
from relucli.compiler.driver import compile_request
from relucli.compiler.request import Kind, ReluModel
from relucli.compiler.target import Target
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import DomainLike
from relucli.errors import BadInput
from relucli.formats.files import Place, Source, writes
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.options import CONVERT_SETTINGS, Number, given_keywords, option_name


@writes("onnx")
def convert(
    model: Source,
    *,
    domain: DomainLike = None,
    eps: Number | Mapping[str, Number] | None = None,
    output: Place | None = None,
    **options: Any,
) -> Result:
    """Compile the exact function of an ONNX model. The arguments are those of `relucli convert`.

    A file is written only if `output` names one. Raises BadInput, Unmet or Undecided.
    """
    given = given_keywords(options | {"eps": eps}, CONVERT_SETTINGS)
    for name, value in given.items():  # before a large model is read
        CONVERT_SETTINGS[name].read(option_name(name), value)
    original = read_file(model)
    box = required_domain(original, domain)
    target = Target(
        tuple(original.graph.expressions(box.names)), domain=box, kind=_kind_of(original)
    )
    built = compile_request(make_request(target, None, given))

    # The original's own rounding is in this figure, so the proved bound does not cover it.
    rows = rows_to_run(built.network, built.claim)
    gaps = np.abs(run(serialize(Model(built.network)), rows) - original.run(rows))
    facts = built.facts | {"observed_against_original": float(np.nanmax(gaps, initial=0))}
    return store(replace(built, facts=facts), output)


def _kind_of(original: ModelFile) -> Kind:
    try:
        return ReluModel(original.exact_model().network)
    except BadInput:  # it has other activations, or its steps cannot be fused
        return Kind()
