"""`export`: a network in the formats of solvers and other programs, each an entry of `FORMATS`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from relucli.api.describe import describe_claim, describe_domain
from relucli.api.subject import domain_of, input_names_of, output_names_of, required_domain
from relucli.api.term import prove_band, ranges_on, require_inside, term_of
from relucli.core.claim.claim import Model
from relucli.core.claim.domain import Domain
from relucli.core.claim.parse import DomainLike
from relucli.core.fused import fusing_gap
from relucli.errors import BadInput, Undecided
from relucli.formats.exports.c import DEFAULT_NAME, to_c
from relucli.formats.exports.caption import Caption
from relucli.formats.exports.json import to_json
from relucli.formats.exports.lp import to_lp
from relucli.formats.exports.matrices import to_latex, to_plain_text
from relucli.formats.exports.npz import to_npz
from relucli.formats.files import Place, Source, is_path, write_atomic, writes
from relucli.formats.milp.encode import encode
from relucli.formats.onnx.read import ModelFile, read_file
from relucli.guess.slopes import corners
from relucli.options import Number, require_choice, require_flag

MOST_WRITTEN_WEIGHTS = 20_000_000  # in a text that holds them all, zeros included
MOST_TYPESET_WIDTH, MOST_TYPESET_DEPTH = 64, 500


@dataclass(frozen=True)
class Export:
    """What was asked for."""

    file: ModelFile
    domain: Domain | None  # the one given, or else the file's
    eps: Number | None
    band: bool
    name: str | None
    onnx_name: str


class Format(NamedTuple):
    write: Callable[[Export], str | bytes]
    endings: tuple[str, ...]
    options: tuple[str, ...] = ()  # those that only some formats take


def _lp(asked: Export) -> str:
    file, box = asked.file, required_domain(asked.file, asked.domain)
    if asked.band:
        require_inside(file, box, "so there is no band")
    term = term_of(file, box, asked.eps, prove_band(file) if asked.band else None)
    gap = fusing_gap(term.network, box.outer, term.ranges.high).max()
    return to_lp(encode(term, "--eps "), gap)


def _json(asked: Export) -> str:
    file, box = asked.file, asked.domain
    model, claim = _writable(file, "JSON"), file.claim
    network = model.network
    about = describe_domain(box) if box else {"inputs": list(input_names_of(file))}
    about |= {"outputs": list(output_names_of(file)), "folded": not file.plain}
    about["dtype"] = file.graph.dtype
    ranges = ranges_on(model, box) if box else None
    if box and ranges and not file.plain:
        about["fusing_gap"] = fusing_gap(network, box.outer, ranges.high).tolist()
    if claim and claim.outputs:
        stated = {"estimated": claim.estimated, "claimed_error": claim.error_bound}
        about["claim"] = describe_claim(claim) | stated
    bends = None
    if box and network.inputs == 1:
        with suppress(Undecided):
            bends = corners(network, *box.nearest[:, 0])
    return to_json(network, ranges, bends, about)


def _text(asked: Export) -> str:
    return to_plain_text(_writable(asked.file, "text").network, _caption(asked))


def _latex(asked: Export) -> str:
    network = asked.file.exact_model().network
    widest = max(network.inputs, network.width, network.outputs)
    if widest > MOST_TYPESET_WIDTH or network.depth > MOST_TYPESET_DEPTH:
        raise BadInput(
            f"{asked.file.name} has width {widest:,} and depth {network.depth:,}, and LaTeX is "
            f"written up to {MOST_TYPESET_WIDTH} and {MOST_TYPESET_DEPTH}; try --format text"
        )
    return to_latex(network, _caption(asked))


def _c(asked: Export) -> str:
    name = DEFAULT_NAME if asked.name is None else asked.name
    return to_c(asked.file.exact_model().network, _caption(asked), name)


def _npz(asked: Export) -> bytes:
    model, box = asked.file.exact_model(), asked.domain
    return to_npz(model.network, _caption(asked), box, ranges_on(model, box) if box else None)


def _caption(asked: Export) -> Caption:
    """A claim is about the file's own arithmetic, which fused layers do not have."""
    file = asked.file
    claim, names = file.claim if file.plain else None, (input_names_of(file), output_names_of(file))
    return Caption(*names, claim, is_fused=not file.plain, onnx_name=asked.onnx_name)


def _writable(file: ModelFile, format: str) -> Model:
    model = file.exact_model()
    if (weights := model.network.dense_weights) > MOST_WRITTEN_WEIGHTS:
        raise BadInput(
            f"{file.name} has {weights:,} weights, and {format} is written for up to "
            f"{MOST_WRITTEN_WEIGHTS:,}; try --format npz, or lp, which leaves out the zeros"
        )
    return model


FORMATS = {
    "json": Format(_json, (".json",)),
    "lp": Format(_lp, (".lp",), ("--eps", "--band")),
    "text": Format(_text, (".txt",)),
    "latex": Format(_latex, (".tex",)),
    "c": Format(_c, (".c",), ("--name",)),
    "npz": Format(_npz, (".npz",)),
}


@writes(*FORMATS)
def export(
    model: Source,
    *,
    format: str | None = None,
    domain: DomainLike = None,
    extrapolate: bool = False,
    band: bool = False,
    eps: Number | None = None,
    name: str | None = None,
    output: Place | None = None,
) -> str | bytes:
    """The content of the export. By default `output`'s ending tells the `format`.

    A `domain` wider than the file's raises BadInput, unless `extrapolate` is set.
    """
    format = str(format).lower() if format else _format_of(output)
    require_choice("--format", format, tuple(FORMATS))
    require_flag("--extrapolate", extrapolate)
    require_flag("--band", band)
    chosen = FORMATS[format]
    given = {"--eps": eps is not None, "--band": band, "--name": name is not None}
    for option, is_given in given.items():
        if is_given and option not in chosen.options:
            takers = " or ".join(name for name, each in FORMATS.items() if option in each.options)
            raise BadInput(f"{option} is for --format {takers}, not {format}")
    file = read_file(model)
    box = domain_of(file, domain)
    if box and not extrapolate:
        require_inside(file, box, "add --extrapolate to export it anyway")
    onnx_name = PurePath(model).name if is_path(model) else "MODEL.onnx"
    content = chosen.write(Export(file, box, eps, band, name, onnx_name))
    if output is not None:
        write_atomic(output, content)
    return content


def _format_of(output: Place | None) -> str:
    ending = PurePath(output or "").suffix.lower()
    for name, each in FORMATS.items():
        if ending in each.endings:
            return name
    raise BadInput(f"say what to write with --format: one of {', '.join(FORMATS)}")
