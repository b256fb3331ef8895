"""`inspect`: what a file holds and claims. It proves ranges and slopes, but never the error."""

from contextlib import suppress

import numpy as np

from relucli.api.derivation import stored_derivation
from relucli.api.describe import Report, describe_claim, describe_domain, describe_network
from relucli.api.subject import domain_of, input_names_of, output_names_of, without_damaged_claim
from relucli.arrays import Floats
from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DomainLike
from relucli.errors import Undecided
from relucli.formats.files import Source
from relucli.formats.onnx.foreign.chain import other_activations
from relucli.formats.onnx.foreign.graph import Dense, Graph
from relucli.formats.onnx.foreign.ranges import graph_ranges
from relucli.formats.onnx.read import read_file
from relucli.guess.slopes import affordable_pieces, corners, slopes
from relucli.kernel import lipschitz_bound, neuron_ranges
from relucli.progress import announce

SLOPES_SAMPLED = 4096


def inspect(model: Source, *, domain: DomainLike = None) -> Report:
    """Sizes, the stored claim and, on `domain` or the stored one, ranges and slopes.

    The stored error bound is reported as `claimed_error`; `verify` proves it.
    """
    notes: list[str] = []
    file = without_damaged_claim(read_file(model), notes)
    box, names = domain_of(file, domain), output_names_of(file)
    report = {
        "inputs": list(input_names_of(file)),
        **_describe_stored_claim(file.claim, box),
        "outputs": list(names),
    }
    if stored := stored_derivation(file, notes):
        report |= stored.facts
    if others := other_activations(file.graph):
        report |= _describe_graph(file.graph) | {"activations": others}
        report |= _output_range(names, *graph_ranges(file.graph, box)) if box else {}
        notes.append("not a ReLU network: `relucli convert` makes one of it, with a proof")
    else:
        relu_model = file.exact_model()
        report |= describe_network(relu_model.network) | {"dtype": file.graph.dtype}
        report["layers"] = [layer.size for layer in relu_model.network.hidden]
        report |= _on_domain(relu_model, box, names) if box else {}
        if not file.plain:
            notes.append("figures are for the file's steps fused into one affine map a layer")
    if not box:
        notes.append("give --domain LO:HI for ranges")
    return report | {"producer": file.producer[:80]} | ({"note": "; ".join(notes)} if notes else {})


def _describe_stored_claim(claim: Claim | None, box: Domain | None) -> Report:
    report = describe_claim(claim) if claim else {}
    if claim and claim.estimated:
        report["estimated"] = True
    elif claim and claim.outputs and claim.error_bound is not None:
        report["claimed_error"] = claim.error_bound
    if claim and box != claim.domain:
        report["claimed_domain"] = report["domain"]
    return report | (describe_domain(box) if box else {})


def _describe_graph(graph: Graph) -> Report:
    layers = [stage.layer for stage in graph.stages if isinstance(stage, Dense)]
    params = sum(np.count_nonzero(each.weight) + np.count_nonzero(each.bias) for each in layers)
    sizes = [layer.size for layer in layers]
    return {"dtype": graph.dtype, "dense_layers": sizes, "params": int(params)}


def _output_range(names: tuple[str, ...], low: Floats, high: Floats) -> Report:
    return {"output_range": dict(zip(names, np.c_[low, high].tolist(), strict=True))}


@np.errstate(all="ignore")
def _on_domain(model: Model, box: Domain, names: tuple[str, ...]) -> Report:
    announce("bounding the neurons")
    network, ranges = model.network, neuron_ranges(model, box)
    report = {"unstable": ranges.unstable, **_output_range(names, ranges.low[-1], ranges.high[-1])}
    announce("bounding the slopes")
    rows = box.sample(max(1, min(SLOPES_SAMPLED, affordable_pieces(network) // network.inputs)))
    if network.inputs == 1:
        report["linear_pieces"] = None  # too many to list
        with suppress(Undecided):
            report["linear_pieces"] = len(corners(network, *box.nearest[:, 0])) - 1
    return report | {
        "lipschitz_bound": lipschitz_bound(network, box, ranges),
        "observed_slope": float(np.abs(slopes(network, rows)).sum(axis=1).max()),
    }
