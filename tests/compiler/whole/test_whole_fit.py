"""Fits of the whole network: against mpmath and onnxruntime, the blocks, and each other."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import relucli
from benchmarks.several_inputs import PUBLISHED
from relucli.compiler.curve.tuning import PRUNING_EFFORTS
from relucli.compiler.draft import Draft
from relucli.compiler.size import Objective
from relucli.compiler.whole import contest, fitter, forecast, search, surgery
from relucli.compiler.whole.descent import Descent
from relucli.compiler.whole.export import as_network
from relucli.compiler.whole.fit import fit_whole
from relucli.compiler.whole.samples import Samples
from relucli.compiler.whole.trainable import random_start
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.runtime import run
from relucli.kernel import prove
from relucli.progress import listening
from tests.reference import true_function

COSINE = {"domain": ["x=0.5:2", "y=-1:1"], "eps": 0.03}
TEXT = "x/sqrt(x^2+y^2)"


def claim_for(text, domain, eps):
    target = parse(text)
    return make_claim([target], make_domain(domain, target.variables), str(eps))


def errors(result, text):
    """output − target, and the target, at random inputs and corners."""
    domain = result.model.claim.domain
    rows, (lo, hi) = domain.sample(60, seed=3), domain.inner
    rows[:8] = np.where(rows[:8] > (lo + hi) / 2, hi, lo)
    truth = np.array([float(true_function(text)(**domain.columns(row))) for row in rows])
    return run(result.data, rows)[:, 0] - truth, truth


@pytest.fixture(scope="module")
def blocks():
    return relucli.build(TEXT, **COSINE, effort="quick")


@pytest.fixture(scope="module")
def fitted():
    return relucli.build(TEXT, **COSINE)


def test_a_fit_takes_under_half_the_neurons_of_the_blocks(blocks, fitted):
    assert (blocks.report["method"], fitted.report["method"]) == ("blocks", "whole")
    assert fitted.report["neurons"] <= 0.5 * blocks.report["neurons"]
    assert fitted.report["dtype"] == "float32" and fitted.report["blocks"] > 1
    assert np.abs(errors(fitted, TEXT)[0]).max() <= fitted.report["error_bound"] <= 0.03
    assert relucli.verify(fitted.data)["status"] == "proved"


def test_a_damaged_fit_is_not_proved(fitted):
    *hidden, last = fitted.model.network.layers
    damaged = Network((*hidden, Layer(1.1 * last.weight, last.bias)), "float32")
    assert not prove(damaged, fitted.model.claim).proved


def test_neurons_have_ranges_near_one(fitted):
    rows = fitted.model.claim.domain.sample(2000)
    for layer in fitted.model.network.hidden:
        rows = np.maximum(layer(rows), 0)
        assert np.all((rows.max(0) > 0.25) & (rows.max(0) < 4))


def test_the_bytes_do_not_depend_on_blas_threads_and_progress_shows_the_size(fitted):
    heard = []
    with listening(heard.append), threadpool_limits(2):
        assert relucli.build(TEXT, **COSINE).data == fitted.data
    sizes = [int(line.split()[-1]) for line in heard if "best so far" in line]
    assert sizes == sorted(sizes, reverse=True) and sizes[-1] == fitted.report["neurons"]


@pytest.mark.parametrize(("text", "eps"), [("x*y/(x+y)", 0.02), ("exp(x)*sin(3*x)", 0.01)])
def test_more_effort_is_never_larger(text, eps, monkeypatch):
    shorter = replace(PRUNING_EFFORTS["thorough", "neurons"], prune_steps=1000)
    monkeypatch.setitem(PRUNING_EFFORTS, ("thorough", "neurons"), shorter)
    quick, normal, thorough = (
        relucli.build(text, domain="1:2", eps=eps, effort=effort).report["neurons"]
        for effort in ("quick", "normal", "thorough")
    )
    assert quick > normal >= thorough


@pytest.mark.parametrize(("measure", "most"), [("unstable", 5), ("params", 40), ("depth", 1)])
def test_each_measure_is_served(measure, most):
    result = relucli.build(TEXT, **COSINE, minimize=measure)
    assert result.report["method"] == "whole" and result.report[measure] <= most
    assert np.abs(errors(result, TEXT)[0]).max() <= 0.03


@pytest.mark.parametrize(
    "options",
    [
        {"max_width": 3},
        {"max_depth": 1},  # which the blocks cannot meet
        {"max_weight": 1},
        {"clamp": True},
        {"norm": "l2"},
        {"dtype": "float64"},
    ],
    ids=str,
)
@pytest.mark.usefixtures("brief_fits")
def test_each_limit_is_served(options, blocks):
    result = relucli.build(TEXT, **COSINE, **options)
    report = result.report
    assert report["method"] == "whole" and report["neurons"] < blocks.report["neurons"]
    assert result.model.network.max_weight <= options.get("max_weight", np.inf)
    assert all(report[key] <= options.get(f"max_{key}", 99) for key in ("width", "depth"))
    assert relucli.verify(result.data)["status"] == "proved"


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
@pytest.mark.usefixtures("brief_fits")
def test_a_relative_error_on_one_side(side, sign):
    result = relucli.build("a*b/(a+b)", domain="1:3", rel_eps=0.05, side=side)
    found, truth = errors(result, "a*b/(a+b)")
    assert result.report["method"] == "whole"
    assert np.all((sign * found >= 0) & (sign * found <= 0.05 * truth))


@pytest.mark.usefixtures("brief_fits")
def test_float64_is_taken_where_float32_rounds_too_much():
    text = "(a-1e6)*(b-1e6)/(a+b-2e6)"
    result = relucli.build(text, domain="1000001:1000004", eps=0.05)
    assert (result.report["method"], result.report["dtype"]) == ("whole", "float64")
    assert np.abs(errors(result, text)[0]).max() <= 0.05


def test_a_fine_tolerance_refits_the_blocks(monkeypatch):
    monkeypatch.setattr(forecast, "fewest_neurons", lambda samples: np.inf)  # no fresh start
    request = {"domain": "0.2:3", "eps": 0.005}
    quick = relucli.build("log(1+x*y)", **request, effort="quick").report
    result = relucli.build("log(1+x*y)", **request)
    assert result.report["method"] == "whole" and result.report["neurons"] < quick["neurons"]
    assert np.abs(errors(result, "log(1+x*y)")[0]).max() <= 0.005


def test_a_peak_between_the_samples_is_fed_back_from_the_proof(monkeypatch):
    """With a search for peaks that sees nothing but the proof's witnesses."""
    watched, watch = [], fitter.Fitter.watch

    def recording(self, rows, fit):
        watched.append(rows)
        return watch(self, rows, fit)

    def blind(self, fit, aim, polish=fitter.Fitter.polish):
        return polish(self, fit, aim) if watched else replace(fit, error=fit.norm)

    monkeypatch.setattr(fitter.Fitter, "watch", recording)
    monkeypatch.setattr(fitter.Fitter, "polish", blind)
    monkeypatch.setattr(fitter.Fitter, "audit", lambda self, fit: fit.error)
    built = fit_whole(claim_for(TEXT, COSINE["domain"], 0.01))
    assert watched and built.verdict.proved


@pytest.mark.parametrize("text", ["y*sin(x)/x", "x*y + z*w + u*v + s", "x*y"])
def test_no_fit_is_tried_where_it_cannot_be_proved_or_cannot_win(text, monkeypatch):
    monkeypatch.setattr(fitter.Fitter, "start", None)
    monkeypatch.setattr(fitter.Fitter, "polish", None)
    assert relucli.build(text, eps=0.002).report["method"] == "blocks"


def test_published_networks_are_beaten():
    ratios = [relucli.build(*f, domain=d, eps=e).report["neurons"] / n for f, d, e, n in PUBLISHED]
    assert max(ratios) < 1 and np.prod(ratios) ** (1 / len(ratios)) <= 0.195


def test_selection_beats_climbing_from_the_best_start(monkeypatch):
    samples = Samples(claim_for("w^2*sin(d)/(1+sin(d)^2)", ["w=-3:3", "d=-3:3"], 0.05))

    def merit(seed, most_selected):
        monkeypatch.setattr(search, "MOST_SELECTED", most_selected)
        objective = Objective("neurons")
        worker = fitter.Fitter(samples, objective, 1.0, seed)
        climber = search.FitSearch(worker, objective, 1.0, keep=None)
        fit = climber.start((3,) * 6, 200)
        assert fit.net.neurons > most_selected
        while fit.net.neurons < 21:
            fit = climber._exchange(fit, min(fit.net.neurons + 2, 21), 0.3)
        return search._merit(fit)

    assert np.prod([merit(seed, 18) / merit(seed, 0) for seed in (1, 2)]) < 0.9


@pytest.mark.parametrize(("rival_neurons", "is_tried"), [(30, False), (300, True)])
def test_a_long_proof_is_accepted_only_for_a_clear_win(monkeypatch, rival_neurons, is_tried):
    budget, tried = contest.BUDGETS["normal"], []
    monkeypatch.setattr(forecast, "proof_boxes", lambda samples: 2 * budget.boxes)
    monkeypatch.setattr(forecast, "usual_neurons", lambda samples: 25)
    for name in "_from_scratch", "_from_rival":
        monkeypatch.setattr(contest.Contest, name, lambda *given: tried.append(given))
    hidden = Layer(np.ones((rival_neurons, 2)), np.zeros(rival_neurons))
    rival = Draft(Network((hidden, Layer(np.ones((1, rival_neurons)), np.zeros(1)))), "blocks")
    samples = Samples(claim_for("x*y", "-1:1", 0.01))
    contest.Contest(samples, Objective("neurons"), budget, rival).run(np.inf, lambda share: None)
    assert bool(tried) == is_tried


def test_a_fit_keeps_to_the_directions_that_the_target_depends_on():
    samples = Samples(claim_for("exp(a)/(exp(a)+exp(b)+exp(c))", "-3:3", 0.02))
    assert samples.project.weight.shape == (2, 3)
    assert np.abs(samples.project.weight @ np.ones(3)).max() < 1e-6


def test_the_forecast_follows_the_curvature():
    # Two axes, each with a curvature of 2 / 0.02 tolerances.
    assert Samples(claim_for("x^2 - y^2", "-1:1", 0.02)).pieces == pytest.approx(20)
    assert not forecast.is_enclosed_by_boxes(claim_for("y*sin(x)/x", "-1:1", 0.02))


@pytest.mark.parametrize("skips", [False, True])
def test_edits_and_the_export_keep_the_function(skips):
    samples, rng = Samples(claim_for(TEXT, COSINE["domain"], 0.01)), np.random.default_rng(0)
    rows = samples.claim.domain.sample(300)
    points = samples.at_inputs(rows)
    net = random_start([2, 5, 4, 3, 1], skips, points.inputs, rng)
    expected = samples.restore(net.values(points.inputs)[net.outputs].T.astype(float))
    edited = [net.normalise(points.inputs), net.with_skips(points.inputs)]
    for each in edited if skips else [*edited, net.deepen()]:
        assert np.allclose(as_network(each, samples, points.inputs)(rows), expected, atol=1e-5)

    # The half of a split neuron is what its layer misses least.
    wider = surgery.widen(net, 1, [9, 9, 9], points, rng)
    again = surgery.prune(wider, 1, points, rng)
    assert (wider.neurons, again.neurons) == (13, 12)
    assert np.abs(as_network(again, samples, points.inputs)(rows) - expected).max() < 2e-3


def test_a_layer_that_only_passes_values_on_is_dropped():
    samples, rng = Samples(claim_for(TEXT, COSINE["domain"], 0.01)), np.random.default_rng(0)
    worker = fitter.Fitter(samples, Objective("neurons"), gentleness=1, seed=0)
    net = worker.start([5, 2], skips=False).net
    assert surgery.prune(net.deepen(), 2, worker.few, rng).widths == (5, 2)


def test_the_descent_recovers_a_network_from_nearby():
    samples, rng = Samples(claim_for(TEXT, COSINE["domain"], 0.01)), np.random.default_rng(1)
    points = samples.spread(1000)
    net = random_start([2, 5, 3, 1], False, points.inputs, rng)
    points.centre[:] = net.values(points.inputs)[net.outputs]
    noise = 0.02 * rng.standard_normal(net.weights.shape, np.float32) * net.free
    descent = Descent(net.with_weights(net.weights + noise), points, rng)
    before = descent.norm(2)
    for _ in range(25):
        descent.step(2, softness=0)
    assert descent.norm(2) < before / 100
