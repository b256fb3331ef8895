"""`export`: a network with proved bounds on its neurons, for solvers and other programs."""

from contextlib import suppress
from pathlib import PurePath

import numpy as np

from relucli.api.describe import describe_claim, describe_domain
from relucli.api.subject import domain_of, input_names_of, output_names_of, required_domain
from relucli.core.claim.claim import Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DomainLike
from relucli.errors import BadInput, Undecided
from relucli.formats.exports.json import to_json
from relucli.formats.exports.lp import to_lp
from relucli.formats.files import Place, Source, require_writable, write_atomic
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.guess.slopes import corners
from relucli.kernel import Ranges, neuron_ranges
from relucli.options import require_choice
from relucli.progress import announce

FORMATS = ("json", "lp")
MAX_JSON_WEIGHTS = 20_000_000  # zeros included
SOLVER_INFINITY = 1e15  # HiGHS refuses coefficients from here on


def export(
    model: Source,
    *,
    format: str | None = None,
    domain: DomainLike = None,
    output: Place | None = None,
) -> str:
    """The text of the export. `format` is "json" or "lp"; by default `output`'s ending tells."""
    format = format or PurePath(output or "").suffix.lower().removeprefix(".")
    if not format:
        raise BadInput("say what to write: --format json or --format lp")
    require_choice("--format", format, FORMATS)
    if output is not None:
        require_writable(output, binary=False)
    file = read_file(model)
    text = _json(file, domain) if format == "json" else _lp(file, domain)
    if output is not None:
        write_atomic(output, text)
    return text


def _ranges(model: Model, box: Domain, limit: float = np.inf) -> Ranges:
    announce("bounding the neurons")
    ranges = neuron_ranges(model, box)
    if not np.abs(np.concatenate([*ranges.low, *ranges.high])).max() < limit:
        raise Undecided("the neurons' bounds are too large to use; give a smaller --domain")
    return ranges


def _lp(file: ModelFile, domain: DomainLike) -> str:
    model, box = file.model(fold=True), required_domain(file, domain)
    return to_lp(model.network, _ranges(model, box, SOLVER_INFINITY), box, output_names_of(file))


def _json(file: ModelFile, domain: DomainLike) -> str:
    model, box = file.model(fold=True), domain_of(file, domain)
    network, claim = model.network, file.claim
    if (weights := network.dense_weights) > MAX_JSON_WEIGHTS:
        raise BadInput(
            f"{file.name} has {weights:,} weights, and JSON is written for up to "
            f"{MAX_JSON_WEIGHTS:,}; --format lp leaves out the zeros"
        )
    about = describe_domain(box) if box else {"inputs": list(input_names_of(file))}
    about |= {"outputs": list(output_names_of(file)), "folded": not file.plain}
    if claim and claim.outputs:
        stated = {"estimated": claim.estimated, "claimed_error": claim.error_bound}
        about["claim"] = describe_claim(claim) | stated
    bends = None
    if box and network.inputs == 1:
        with suppress(Undecided):
            bends = corners(network, *box.nearest[:, 0])
    return to_json(network, _ranges(model, box) if box else None, bends, about)
