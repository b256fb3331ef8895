"""`compose`, `sum` and `stack`: networks put together by the rules of Υ^{W,L}."""

from collections.abc import Sequence
from dataclasses import replace

from relucli.api.derivation import derivation_of
from relucli.api.result import Result, store
from relucli.compiler.calculus.combine import stack_request, sum_request
from relucli.compiler.calculus.composition import composition_request
from relucli.compiler.calculus.operands import on_common_domain
from relucli.compiler.derivation.node import Derivation
from relucli.compiler.driver import compile_request
from relucli.compiler.request import Request
from relucli.core.arithmetic.balls import float_bounds
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import LARGEST, SMALLEST, DomainLike, exact, tolerance
from relucli.core.expression.node import Expr, const
from relucli.errors import BadInput, Unmet
from relucli.formats.files import STANDARD, Place, Source, is_path, name_of, writes
from relucli.formats.onnx.read import read_file
from relucli.options import LAYOUTS, Number, Options, comma_list, require_choice, require_count
from relucli.progress import announce


@writes("onnx")
def compose(
    *models: Source,
    domain: DomainLike = None,
    eps: Number | None = None,
    output: Place | None = None,
) -> Result:
    """The models one after another, in the order in which data flows. `domain` is the first one's.

    >>> from relucli import build
    >>> hat = build("sawtooth", n=1)
    >>> twice = compose(hat, hat).report
    >>> twice["status"], twice["width"], twice["depth"]
    ('proved', 2, 2)
    """
    (first, *later), derivations = _read(models, eps)
    (start,) = on_common_domain([first], domain)
    return _compile(composition_request(start, later, derivations), eps, output)


@writes("onnx")
def sum(
    *models: Source,
    weights: str | Sequence[Number] | None = None,
    layout: str | None = None,
    max_width: int | None = None,
    by_position: bool = False,
    domain: DomainLike = None,
    eps: Number | None = None,
    output: Place | None = None,
) -> Result:
    """Σ weights[k]·models[k], on the intersection of their domains."""
    layout = _layout(layout, max_width)
    named, derivations = _read(models, eps)
    operands = on_common_domain(named, domain, by_position)
    factors = _weights(weights, len(models), operands[0].claim.domain.names)
    return _compile(sum_request(operands, derivations, factors, layout), eps, output, max_width)


@writes("onnx")
def stack(
    *models: Source,
    layout: str | None = None,
    max_width: int | None = None,
    by_position: bool = False,
    domain: DomainLike = None,
    eps: Number | None = None,
    output: Place | None = None,
) -> Result:
    """One network with the outputs of all the models, on the intersection of their domains."""
    layout = _layout(layout, max_width)
    named, derivations = _read(models, eps)
    operands = on_common_domain(named, domain, by_position)
    return _compile(stack_request(operands, derivations, layout), eps, output, max_width)


def _layout(layout: str | None, max_width: int | None) -> str:
    if max_width is not None:
        require_count("--max-width", max_width, 1)
    require_choice("--layout", layout or LAYOUTS[0], LAYOUTS)
    return layout or LAYOUTS[0]


def _weights(
    weights: str | Sequence[Number] | None, count: int, inputs: Sequence[str]
) -> list[Expr]:
    if weights is None:
        return [const(1)] * count
    items = comma_list(weights)
    if len(items) != count:
        raise BadInput(
            f"--weights has {len(items)} number(s) for {count} model(s); give one for each"
        )
    numbers = [exact(item, "--weights", inputs) for item in items]
    if not all(abs(float_bounds(number)[0]) <= LARGEST for number in numbers):
        raise BadInput(f"--weights must be no larger than {LARGEST:.0e}")
    return numbers


def _read(
    sources: Sequence[Source], eps: Number | None
) -> tuple[list[tuple[str, Model]], list[Derivation]]:
    """The named models and their derivations, once the rest of the request is known to be good."""
    if not sources:
        raise BadInput("name at least one model; - is standard input")
    if [source for source in sources if isinstance(source, str)].count(STANDARD) > 1:
        raise BadInput("standard input can hold only one of the models; name files for the others")
    if eps is not None:
        tolerance(eps)
    models, derivations = [], []
    for k, source in enumerate(sources, 1):
        announce(f"reading model {k:,} of {len(sources):,}")
        name = name_of(source) if is_path(source) or source == STANDARD else f"model {k}"
        if isinstance(source, Result):
            model, derivation = source.model, source.derivation
        else:
            model = (file := read_file(source)).exact_model()
            derivation = derivation_of(file, model)
        models.append((name, model))
        derivations.append(derivation)
    return models, derivations


def _compile(
    request: Request, eps: Number | None, output: Place | None, max_width: int | None = None
) -> Result:
    asked = None if eps is None else tolerance(eps)
    if asked is not None and not request.claim.outputs:
        raise BadInput(
            "the result has no target for --eps to bound, since an operand claims nothing or "
            "an L² claim is composed; leave it out, and use `relucli verify --against`"
        )
    claim, options = request.claim.with_eps(asked or 0), Options(max_width=max_width)
    built = compile_request(Request(claim, options, request.kind, finds_tolerance=asked is None))
    if built.claim.estimated and built.claim.outputs:
        measured = store(built).report["observed_error"]
        if asked is not None and not measured <= asked:
            raise Unmet(f"the result's measured error is {measured:.3g}; try a larger --eps")
        built = replace(built, claim=built.claim.with_eps(asked or max(measured, SMALLEST)))
    return store(built, output)
