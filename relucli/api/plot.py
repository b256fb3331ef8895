"""`plot`: a picture of a model, of its error inside the proved band, and of its layers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from relucli.api.derivation import derivation_of
from relucli.api.subject import output_names_of, required_domain
from relucli.arrays import Floats, subdivide
from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DomainLike
from relucli.errors import BadInput, Undecided
from relucli.formats.files import Place, Source, write_atomic, writes
from relucli.formats.onnx.foreign.chain import other_activations
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.formats.plots.colouring import by_part, by_stability
from relucli.formats.plots.layers import Layers
from relucli.formats.plots.model import Band, RmsBound, Shown, plot_model
from relucli.formats.plots.picture import picture_format
from relucli.formats.plots.typeset import equation, network_class, title_of, tolerance_text
from relucli.formats.tables.types import Header
from relucli.guess.break_points import break_points
from relucli.guess.floats import evaluate
from relucli.guess.slopes import affordable_pieces
from relucli.kernel import Verdict, neuron_ranges, prove
from relucli.options import require_choice
from relucli.progress import announce

COLOURINGS = ("part", "stability")
MOST_OUTPUTS = 6
MOST_PIECES_DRAWN = 100_000


@writes("png", "svg", "pdf")
def plot(
    model: Source,
    *,
    domain: DomainLike = None,
    y: str | Sequence[str] = (),
    colour: str = "part",
    format: str | None = None,
    output: Place | None = None,
) -> bytes:
    """The picture, as "png", "svg" or "pdf"; by default `output`'s ending tells.

    `y` picks outputs, by name or by number from 1. `colour` tells the neurons apart by their
    "part" in the derivation, or by their "stability" on the domain.
    """
    format = picture_format(output, format)
    require_choice("--colour", colour, COLOURINGS)
    file = read_file(model)
    box = required_domain(file, domain)
    chosen = _pick_outputs(file, [y] if isinstance(y, str | int) else y or ())
    relu_model = None if other_activations(file.graph) else file.model()
    announce("proving the band")
    verdict = _verdict(file.claim, relu_model, box)
    announce("drawing")
    layers = None
    if relu_model and relu_model.network.depth:
        if colour == "part":
            colouring = by_part(derivation_of(file, relu_model))
        else:
            colouring = by_stability(neuron_ranges(relu_model, box))
        layers = Layers(relu_model.network, colouring)
    outputs = [_output_to_show(file, index, box, verdict) for index in chosen]
    sizes = [network_class(relu_model.network)] if relu_model else []
    title, claim = "".join(sizes), file.claim
    if claim and claim.outputs and len(chosen) == 1:
        only, outputs = claim.outputs[chosen[0]], [replace(outputs[0], title="")]
        title = title_of(equation(only), *sizes, tolerance_text(claim, only))
    peaks = _points_of_peak_error(relu_model, box)
    with np.errstate(all="ignore"):
        picture = plot_model(outputs, box, layers, title, peaks, format)
    if output is not None:
        write_atomic(output, picture.decode() if format == "svg" else picture)
    return picture


def _pick_outputs(file: ModelFile, asked: Sequence[str]) -> list[int]:
    names = output_names_of(file)
    header = Header(len(names), names)
    chosen = [header.find(name, "--y") for name in asked] or list(range(len(names)))
    if len(chosen) > MOST_OUTPUTS:
        raise BadInput(
            f"a picture shows at most {MOST_OUTPUTS} outputs, not {len(chosen)}; "
            "pick some, as in --y 1 --y 2"
        )
    return chosen


def _verdict(claim: Claim | None, model: Model | None, box: Domain) -> Verdict | None:
    """A proof of the stored claim, if that covers the box."""
    if not (claim and model and claim.outputs) or claim.estimated:
        return None
    (lo, hi), (least, most) = box.inner, claim.domain.outer
    if (lo < least).any() or (hi > most).any():
        return None
    return prove(model.network, claim if model.claim else replace(claim, hints=None))


def _output_to_show(file: ModelFile, index: int, box: Domain, verdict: Verdict | None) -> Shown:
    name, claim = output_names_of(file)[index], file.claim

    def network(rows: Floats) -> Floats:
        return file.run(rows)[:, index].astype(float)

    if not (claim and claim.outputs):
        return Shown(name, "", network)
    output = claim.outputs[index]

    def target(rows: Floats) -> Floats:
        return evaluate([output.target], box.columns(rows))[0]

    title = title_of(equation(output), tolerance_text(claim, output))
    shown = Shown(name, title, network, target)
    if verdict and claim.norm == "max":
        return replace(shown, band=_band(claim, index, verdict))
    if verdict and box == claim.domain:  # a mean over the domain does not bound one over a part
        proved = verdict.certificate
        size = proved.errors[index].size if proved else float(output.eps)
        return replace(shown, rms=RmsBound(size, bool(proved)))
    return shown


def _band(claim: Claim, index: int, verdict: Verdict) -> Band:
    eps, rel = float(claim.outputs[index].eps), float(claim.rel_eps)
    if not verdict.certificate:
        return Band("tolerance, NOT proved", *claim.band, eps, rel)
    if rel:
        return Band("proved band", *claim.band, eps, rel)
    error = verdict.certificate.errors[index]
    return Band("proved band", error.low, error.high)


def _points_of_peak_error(model: Model | None, box: Domain) -> Floats:
    """The ends and middles of a one-input network's pieces, where its error peaks."""
    if model and model.network.inputs == 1:
        most = min(MOST_PIECES_DRAWN, affordable_pieces(model.network))
        with suppress(Undecided):
            lo, hi = box.spans[0].inner
            return subdivide(break_points(model.network.hidden, lo, hi, most), 4)
        return box.sample(most)[:, 0]
    return np.empty(0)
