"""Which methods take a request. Each is imported only where it is needed."""

from collections.abc import Callable

from relucli.compiler.method import Method
from relucli.compiler.request import Combination, Periodic, ReluModel, Request, Sawtooth
from relucli.compiler.waviness import is_too_wavy
from relucli.errors import BadInput


def methods_for(request: Request) -> list[Method]:
    """Those of the first route that has any. They run in turn, and the smallest network wins."""
    if (request.options.s is not None or request.options.theorem) and not _is_fourier(request):
        raise BadInput("--s and --theorem go with `build sobolev` and `build fourier`")
    return next(methods for route in ROUTES if (methods := route(request)))


def _is_fourier(request: Request) -> bool:
    return isinstance(request.kind, Periodic) or request.options.method in ("riesz", "barron")


def _calculus(request: Request) -> list[Method]:
    if not isinstance(request.kind, Combination):
        return []
    from relucli.compiler.calculus.method import CalculusMethod

    return [CalculusMethod(request, request.kind)]


def _papers(request: Request) -> list[Method]:
    method = request.options.method
    if isinstance(request.kind, Sawtooth) and method in ("auto", "textbook"):
        from relucli.compiler.papers.sawtooth import SawtoothMethod

        return [SawtoothMethod(request, request.kind.hats)]
    if method == "textbook":
        from relucli.compiler.papers.textbook import TextbookMethod

        return [TextbookMethod(request)]
    if method == "adaptive":
        from relucli.compiler.papers.adaptive import AdaptiveMethod

        return [AdaptiveMethod(request)]
    return []


def _fourier(request: Request) -> list[Method]:
    if not _is_fourier(request):
        return []
    from relucli.compiler.fourier.method import BasisMethod, DirectionsMethod, TermsMethod
    from relucli.compiler.fourier.problem import TERMWISE, FourierProblem

    problem = FourierProblem(request)
    if problem.riesz_sum:
        return [BasisMethod(request, problem.riesz_sum)]
    methods: list[Method]
    if problem.options.method in TERMWISE:
        methods = [TermsMethod(problem, problem.options.method)]
    elif problem.is_formula_of_one_input:  # it is fitted directly, periodic or not
        methods = _one_input(request)
    elif problem.options.method == "auto" and request.claim.norm == "l2":
        methods = [DirectionsMethod(problem), TermsMethod(problem, "barron")]
    else:
        methods = [DirectionsMethod(problem)]
    for method in methods:
        method.facts |= problem.theorem_facts()
    return methods


def _relu_model(request: Request) -> list[Method]:
    if not isinstance(request.kind, ReluModel):
        return []
    from relucli.compiler.copy import CopyMethod, is_worth_copying

    network = request.kind.network
    return [CopyMethod(request, network)] if is_worth_copying(network, request) else []


def _one_input(request: Request) -> list[Method]:
    claim = request.claim
    if len(claim.domain.names) > 1:
        return []
    if is_too_wavy(claim):  # the blocks fold a wave exactly, with no list of its pieces
        from relucli.compiler.blocks.method import BlocksMethod

        blocks = BlocksMethod(request)
        if len(claim.outputs) > 1 or blocks.saves_pieces:
            return [blocks]
    if len(claim.outputs) == 1:
        from relucli.compiler.curve.method import CurveMethod

        return [CurveMethod(request)]
    from relucli.compiler.blocks.columns import CommonKnotsMethod, SideBySideMethod
    from relucli.compiler.blocks.method import BlocksMethod

    is_uniform = not claim.rel_eps and claim.norm == "max"
    return [(BlocksMethod if is_uniform else SideBySideMethod)(request), CommonKnotsMethod(request)]


def _several_inputs(request: Request) -> list[Method]:
    from relucli.compiler.blocks.method import BlocksMethod

    blocks = BlocksMethod(request)
    if request.options.effort == "quick" or request.options.method != "auto":
        return [blocks]
    from relucli.compiler.ridges.method import RidgesMethod
    from relucli.compiler.whole.method import WholeMethod

    ridges, whole = RidgesMethod(request), WholeMethod(request, blocks.coarser_network)
    methods: list[Method] = [blocks, ridges, whole]
    for first in ridges, WholeMethod(request):
        if first.is_far_below(blocks.estimate):  # then it will spare the blocks their search
            first.facts |= blocks.target_facts()
            methods = [first, blocks, whole]
    if len(request.claim.domain.names) > 3:  # with fewer, its one part would be the whole
        from relucli.compiler.joint.method import JointMethod

        methods.append(JointMethod(request))
    return methods


# A route gives the methods for a request that is its own, and otherwise none.
ROUTES: tuple[Callable[[Request], list[Method]], ...] = (
    _calculus,
    _papers,
    _fourier,
    _relu_model,
    _one_input,
    _several_inputs,
)
