"""`convert`: from any feed-forward model to a proved ReLU network."""

from collections.abc import Mapping

import numpy as np

from relucli.api.observe import telling_rows
from relucli.api.result import Result, finish
from relucli.api.subject import required_domain
from relucli.compiler.driver import compile_request
from relucli.compiler.request import Request
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import DomainLike, Number, make_claim
from relucli.formats.files import Place, Source, require_writable
from relucli.formats.onnx.read import read_file
from relucli.formats.onnx.runtime import run
from relucli.formats.onnx.write import serialize
from relucli.options import SEARCH_METHODS, Options, require_choice


def convert(
    model: Source,
    *,
    domain: DomainLike = None,
    eps: Number | Mapping[str, Number] | None = None,
    rel_eps: Number | None = None,
    side: str = "both",
    clamp: bool = False,
    method: str = "auto",
    minimize: str = "neurons",
    max_width: int | None = None,
    max_depth: int | None = None,
    max_weight: float | None = None,
    dtype: str = "auto",
    output: Place | None = None,
) -> Result:
    """Compile the exact function of an ONNX model. The arguments are those of `relucli convert`.

    A file is written only if `output` names one. Raises BadInput, Unmet or Undecided.
    """
    require_choice("--method", method, SEARCH_METHODS)
    options = Options(method, minimize, dtype, max_width, max_depth, max_weight)
    if output is not None:
        require_writable(output)
    original = read_file(model)
    box = required_domain(original, domain)
    targets = original.graph.expressions(box.names)
    claim = make_claim(targets, box, eps, side=side, rel_eps=rel_eps, clamp=clamp)
    built = compile_request(Request(claim, options))

    # The original's own rounding is in this figure, so the proved bound does not cover it.
    rows = telling_rows(built.network, built.claim)
    gaps = np.abs(run(serialize(Model(built.network)), rows) - original.run(rows))
    facts = built.facts | {"observed_against_original": float(np.nanmax(gaps, initial=0))}
    return finish(built.network, built.claim, built.verdict, facts, output)
