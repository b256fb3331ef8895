"""What `export` and `embed` share: a file's network on a box, with proved bounds."""

import numpy as np

from relucli.api.subject import output_names_of
from relucli.core.claim.claim import Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import tolerance
from relucli.core.network import Network
from relucli.errors import BadInput, Undecided
from relucli.formats.milp.term import Allowance, MilpTerm
from relucli.formats.onnx.read import ModelFile
from relucli.kernel import Certificate, Ranges, neuron_ranges, prove
from relucli.options import Number
from relucli.progress import announce

UNCLAIMED_SHARE = 1e-3  # of an output's range: what a solver may be off by, if no claim says


def require_inside(file: ModelFile, box: Domain, advice: str) -> None:
    """Refuse a box that reaches where the file's claim promises nothing."""
    if file.claim is None or file.claim.clamp:
        return
    domain = file.claim.domain
    (lo, hi), (first, last) = box.inner, domain.outer
    for index in np.flatnonzero((lo < first) | (hi > last)):
        asked, stored = (each.nearest[:, index].tolist() for each in (box, domain))
        raise BadInput(
            f"{domain.names[index]} in {asked} reaches outside the domain {stored}, "
            f"where nothing is promised; {advice}"
        )


def ranges_on(model: Model, box: Domain) -> Ranges:
    announce("bounding the neurons")
    ranges = neuron_ranges(model, box)
    if not np.isfinite(np.concatenate([*ranges.low, *ranges.high])).all():
        raise Undecided("the neurons' bounds are too large to use; narrow the inputs' bounds")
    return ranges


def prove_band(file: ModelFile) -> Certificate:
    """The file's own claim, proved again from its weights."""
    claim = file.claim
    if claim is None or not claim.outputs or claim.estimated or claim.norm != "max":
        cause = "it stores no claim"
        if claim and claim.outputs:
            cause = "its error is only estimated" if claim.estimated else "its claim is in L²"
        raise BadInput(
            f"{file.name}: {cause}, and the band needs a proved bound at every input; "
            "leave the band out, or make the network with `build` or `convert` in the max norm"
        )
    verdict = prove(file.exact_model().network, claim, thorough=True)
    if verdict.certificate:
        return verdict.certificate
    failure = Undecided if verdict.status == "undecided" else BadInput
    raise failure(
        f"{file.name}: its claim is {verdict.status}, so it has no band: {verdict.reason}"
    )


def term_of(file: ModelFile, box: Domain, eps: Number | None, band: Certificate | None) -> MilpTerm:
    model = file.exact_model()
    ranges, allowed = ranges_on(model, box), _allowance(file, model.network, box, eps)
    return MilpTerm(model.network, box, ranges, output_names_of(file), allowed, band)


def _allowance(file: ModelFile, network: Network, box: Domain, eps: Number | None) -> Allowance:
    if eps is not None:
        return Allowance(np.full(network.outputs, float(tolerance(eps))))
    if (claim := file.claim) and claim.outputs:
        return Allowance(
            np.array([float(each.eps) for each in claim.outputs]), float(claim.rel_eps)
        )
    rows, last = np.r_[box.sample(256), box.inner], network.layers[-1]
    for layer in network.hidden:
        rows = np.maximum(layer(rows), 0)
    spread = np.ptp(last(rows), axis=0)
    terms = np.abs(last.weight) @ np.abs(rows).max(axis=0) + np.abs(last.bias)
    # On a box that is nearly a point, the spread is only rounding.
    is_constant = spread <= 2.0**-40 * terms
    return Allowance(UNCLAIMED_SHARE * np.where(is_constant, terms + (terms == 0), spread))
