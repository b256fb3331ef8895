"""Damaged files through `verify`, with every verdict checked by onnxruntime and mpmath.

Most claims get a tolerance just below or just above the error that is seen, so that a bound that
is wrong by a hundredth shows as a false verdict. python -m benchmarks.soundness COUNT tries fewer.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import relucli
from benchmarks.harness import Table, in_parallel
from relucli.core.claim.claim import Model
from relucli.core.claim.hints import T
from relucli.core.claim.parse import make_domain
from relucli.core.expression.node import var
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.formats.onnx.write import serialize
from tests.networks import exact_run, onnx_run, shuffled_run
from tests.reference import exact, true_function

FILES = 5000
TWO_WAVES = "k1,k2,cos,sin\n1,1,1,0\n0,1,0,0.5\n"
# (proof, targets, the ends of every input, tolerance, other options)
ORIGINALS = [
    ("one input", ("tanh(2*x)",), (-2, 2), 0.02, {}),
    ("one input", ("x^2",), (0, 1), 1e-3, {"dtype": "float64"}),
    ("one input", ("sin(3*x)/x",), (-1, 1), 0.03, {}),
    ("one input", ("sqrt(abs(x-0.3))",), (0, 1), 0.05, {"side": "below"}),
    ("one input", ("exp(x)",), (0, 2), 0, {"rel_eps": 0.02}),
    ("blocks", ("x*y",), (-1, 1), 0.03, {}),
    ("blocks", ("x*sin(y)", "max(x,y)"), (-1, 1), 0.1, {"dtype": "float64"}),
    ("blocks", ("y*sin(3*x)/x",), (-1, 1), 0.3, {}),
    ("blocks", ("sin(3*max(x,y))/max(x,y)", "abs(x-y)"), (-1, 1), 0.2, {}),
    ("blocks", ("sqrt(max(x,y,0.7)-0.7)",), (0, 1), 0.1, {}),
    ("blocks", ("x/y",), (1, 2), 0, {"rel_eps": 0.05}),
    ("joint blocks", ("x*y/(1+x^2+y^2)", "sin(x)*exp(y)/4"), (-1, 1), 0.03, {"then": "exp(u*v)"}),
    ("joint blocks", ("x*y/(2+y)",), (0, 1), 0.01, {"then": "sin(5*u)", "dtype": "float64"}),
    ("joint blocks", ("exp(x*y)*cos(x+y)",), (-1, 1), 0.06, {"plus": "abs(x-y)+x^2"}),
    ("boxes", ("x*y",), (0, 1), 0.05, {}),
    ("boxes", ("max(x,y)^2", "x-y"), (-1, 1), 0.1, {"dtype": "float64"}),
    ("boxes", ("tanh(x+2*y)",), (-1, 1), 0.1, {"side": "above"}),
    ("Fourier", ("cos(2*pi*x)+0.5*sin(6*pi*x)",), (0, 1), 0.1, {}),
    ("Fourier", ("cos(2*pi*(x+y))+0.5*sin(2*pi*y)",), (0, 1), 0.1, {"table": TWO_WAVES}),
]
MOST_BOXES = 2**10  # in place of the product's budget, which an undecided file would use up
TOLERANCE_FACTORS = (0.5, 0.9, 0.99, 1.05, 1.3, 2, 4)  # of the error that is seen
SUMMATION_ORDERS = 200
QUADRATURE_ERROR = 0.005  # relative, of a root mean square on the grid


@dataclass(frozen=True)
class Case:
    network: Network
    claim: object
    texts: tuple  # the claim's targets, for mpmath
    ends: tuple
    spike: float | None = None  # a value of the first input at which the network has one


@cache
def original(index):
    proof, texts, ends, eps, options = ORIGINALS[index]
    if "table" in options:
        with TemporaryDirectory() as folder:
            Path(folder, "waves.csv").write_text(options["table"])
            model = relucli.build("fourier", Path(folder, "waves.csv"), eps=eps).model
    elif proof == "Fourier":
        model = relucli.build("fourier", expr=texts[0], eps=eps).model
    elif proof == "joint blocks":
        model, texts = _combined(texts, "{}:{}".format(*ends), eps, **options)
    else:  # quick effort keeps to the blocks
        domain = "{}:{}".format(*ends)
        model = relucli.build(*texts, domain=domain, eps=eps, effort="quick", **options).model
    claim = replace(model.claim, hints=None) if proof == "boxes" else model.claim
    return Case(model.network, claim, texts, ends)


def _combined(texts, domain, eps, then=None, plus=None, dtype="float32"):
    """A fitted network, followed by a function of its outputs u and v, or added to another."""
    first = relucli.build(*texts, domain=domain, eps=eps, dtype=dtype)
    if plus:
        result = relucli.sum(first, relucli.build(plus, domain=domain, eps=eps, effort="quick"))
        text = f"{texts[0]}+{plus}"
    else:
        result = relucli.compose(first, relucli.build(then, domain="-0.7:0.7", eps=eps))
        text = then.replace("u", f"({texts[0]})").replace("v", f"({texts[-1]})")
    assert any(block.step.is_joint for block in result.model.claim.hints.blocks)
    return result.model, (text,)


def damage_weights(rng, case):
    layers = [Layer(layer.weight.copy(), layer.bias.copy()) for layer in case.network.layers]
    depth, kind = rng.integers(len(layers)), rng.integers(6)
    numbers = layers[depth].bias if rng.random() < 0.4 else layers[depth].weight.reshape(-1)
    at = rng.integers(numbers.size)
    if kind < 3:
        numbers[at] += rng.normal() * 10.0 ** rng.integers(-4, 0)
    elif kind == 3:
        numbers[at] *= rng.choice([0, -1, 2, 1.01])
    elif kind == 4 and depth:  # the same function, but for underflow and overflow
        reach = 130 if case.network.dtype == "float32" else 1000
        scale, neuron = 2.0 ** rng.integers(-reach, reach), rng.integers(layers[depth - 1].size)
        layers[depth - 1].weight[neuron] *= scale
        layers[depth - 1].bias[neuron] *= scale
        layers[depth].weight[:, neuron] /= scale
    elif len(layers) > 1 and case.claim.norm == "max":  # quadrature would miss a spike
        return _with_spike(rng, case)
    return replace(case, network=Network(tuple(layers), case.network.dtype))


def _with_spike(rng, case):
    """Three more neurons make a narrow hat in the first input, and the next layer reads it."""
    first, second, *rest = case.network.layers
    place = round(rng.uniform(*case.ends) * 255) / 256 + 2.0**-11
    width, height = 2.0 ** -rng.integers(6, 14), rng.normal() / 4
    rows = np.zeros((3, case.network.inputs))
    rows[:, 0] = 1
    columns = np.zeros((second.size, 3))
    columns[rng.integers(second.size)] = np.array([1, -2, 1]) * height / width
    layers = (
        Layer(np.r_[first.weight, rows], np.r_[first.bias, -place + width * np.array([1, 0, -1])]),
        Layer(np.c_[second.weight, columns], second.bias),
        *rest,
    )
    spike = place if case.ends[0] <= place <= case.ends[1] else None
    return replace(case, network=Network(layers, case.network.dtype), spike=spike)


def damage_hints(rng, case):
    hints = case.claim.hints
    blocks, k = list(hints.blocks), rng.integers(len(hints.blocks))
    block, step = blocks[k], blocks[k].step
    changes = [
        {"first_layer": block.first_layer + 1},
        {"neurons": tuple(layer[::-1] for layer in block.neurons)},
        {"neurons": block.neurons[:-1], "taps": block.taps[:-1]},
        {"taps": tuple(tuple(t * rng.uniform(0.97, 1.03) for t in each) for each in block.taps)},
        {"offset": block.offset + rng.normal() / 20},
        {"slope": block.slope + rng.normal() / 20},
        {"step": replace(step, function=step.function + T / 16)},
        {"step": replace(step, function=step.function * T / T)},
        {"step": replace(step, argument=step.argument * Fraction(15, 16))},
        {"step": replace(step, reading=(step.reading or step.argument) / 2)},
    ]
    if any(each.step.is_joint for each in blocks):
        changes += [
            {"step": replace(step, is_joint=not step.is_joint)},
            {"step": replace(step, argument=step.argument + var("x") / 16)},
            {"tolerance": block.tolerance * rng.choice([-1, 0, 0.5, 8])},
        ]
    blocks[k] = replace(block, **changes[rng.integers(len(changes))])
    outputs = hints.outputs[::-1] if rng.random() < 0.1 else hints.outputs
    hints = replace(hints, blocks=tuple(blocks), outputs=outputs)
    return replace(case, claim=replace(case.claim, hints=hints))


def damage_claim(rng, case):
    claim, kind = case.claim, rng.integers(6)
    if kind == 0 and claim.norm == "max":
        return replace(case, claim=replace(claim, side=str(rng.choice(["above", "below", "both"]))))
    if kind == 1 and claim.norm == "max":
        ends = case.ends[0], case.ends[1] + 0.125
        domain = make_domain("{}:{}".format(*ends), claim.domain.names)
        return replace(case, claim=replace(claim, domain=domain), ends=ends)
    # The last has no value on part of the domain.
    change = ["+0.02", "+0.02", "+x/16", "+relu(x-0.75)/4", "+0.02", "*relu(x-0.5)/relu(x-0.5)"][
        kind
    ]
    text = f"({case.texts[0]}){change}"
    old = claim.outputs[0]
    target = parse(f"f{change}", {"f": old.target, "x": var(claim.domain.names[0])})
    outputs = (replace(old, target=target), *claim.outputs[1:])
    return replace(case, claim=replace(claim, outputs=outputs), texts=(text, *case.texts[1:]))


@cache
def grid(inputs, ends, norm):
    """A grid that reaches the ends and misses x = 0, or nodes for a root mean square."""
    if norm == "l2":  # a Fibonacci lattice, of prime size: any short k·x takes 1597 values
        return (np.outer(np.arange(1597), [1, 987][:inputs]) % 1597 + 0.5) / 1597
    axis = np.linspace(*ends, 1024 if inputs == 1 else 32)
    return np.stack(np.meshgrid(*[axis] * inputs), axis=-1).reshape(-1, inputs)


def true_value(text, row):
    """By mpmath; None where the target has no value."""
    try:
        return _true_function(text)(**dict(zip("xy", row, strict=False)))
    except ZeroDivisionError:
        return None


_true_function = cache(true_function)


def true_values(texts, rows):
    return np.array([[true_value(text, row) for text in texts] for row in rows], float)


@cache
def true_values_on_grid(texts, *shape):
    return true_values(texts, grid(*shape))


def errors_seen(case):
    """(output − target, target) by onnxruntime, on the grid and along a spike. NaN for no value."""
    shape = case.network.inputs, case.ends, case.claim.norm
    rows, truth = grid(*shape), true_values_on_grid(case.texts, *shape)
    if case.spike is not None:
        along = rows[:: len(rows) // 8].copy()
        along[:, 0] = case.spike
        rows, truth = np.r_[rows, along], np.r_[truth, true_values(case.texts, along)]
    return onnx_run(serialize(Model(case.network)), rows) - truth, truth


def with_tolerance_near(rng, case, errors, truth):
    claim, factor = case.claim, rng.choice(TOLERANCE_FACTORS)
    sizes = _rms(errors) if claim.norm == "l2" else np.abs(errors).max(0)
    if not np.all(sizes < 100):
        return case
    if claim.rel_eps:
        share = np.clip(np.abs(errors / truth).max() * factor, 1e-4, 0.5)
        return replace(case, claim=replace(claim, rel_eps=Fraction(share)))
    # Only the worst output is made false, and an exact one keeps a tolerance above its rounding.
    tolerances = np.maximum(sizes * np.where(sizes == sizes.max(), factor, 2), 1e-3)
    return replace(case, claim=claim.with_eps(tolerances.tolist()))


def _rms(errors):
    return np.sqrt(np.mean(errors**2, axis=0))


def breaks(claim, eps, error, target):
    allowed, (bottom, top) = eps + float(claim.rel_eps) * abs(target), claim.band
    return ~np.asarray((bottom * allowed <= error) & (error <= top * allowed))


def is_false(case, report, errors, truth):
    claim, eps = case.claim, np.array([float(each.eps) for each in case.claim.outputs])
    if claim.norm == "l2":
        least, most = _rms(errors) * (1 - QUADRATURE_ERROR), _rms(errors) * (1 + QUADRATURE_ERROR)
        if report["status"] == "proved":
            return not np.all(least <= np.minimum(eps, report["error_bound"]))
        return np.all(most <= eps)
    if report["status"] == "proved":
        beyond_bound = np.abs(errors).max() > report["error_bound"] + 1e-15
        return beyond_bound or breaks(claim, eps, errors, truth).any()
    row = report["witness"]
    if not all(case.ends[0] <= x <= case.ends[1] for x in row):
        return True
    runs = [onnx_run(serialize(Model(case.network)), np.array([row]))[0].tolist()]
    if not np.isfinite(runs).all():
        return False
    runs.append(exact_run(case.network, row)[-1])
    # The promise covers every order of summation, and a witness may rest on any of them.
    rng = np.random.default_rng(0)
    others = (shuffled_run(rng, case.network, row) for _ in range(SUMMATION_ORDERS))
    targets = [true_value(text, row) for text in case.texts]
    return None in targets or not any(
        breaks(claim, tolerance, exact(value) - target, target)
        for run in chain(runs, others)
        for value, target, tolerance in zip(run, targets, eps.tolist(), strict=True)
    )


@np.errstate(all="ignore")
def trial(seed):
    """(proof, status, whether the verdict is false)."""
    rng, index = np.random.default_rng(seed), seed % len(ORIGINALS)
    case = original(index)
    damages = [damage_weights, damage_weights, damage_claim]
    damages += [damage_hints] * bool(case.claim.hints)
    damage = damages[rng.integers(len(damages))]
    case = damage(rng, case)
    if damage is damage_hints and rng.random() < 0.5:
        case = damage_weights(rng, case)
    errors, truth = errors_seen(case)
    if rng.random() < 0.85:
        case = with_tolerance_near(rng, case, errors, truth)
    try:
        with patch("relucli.kernel.boxes.prove.MOST_BOXES", MOST_BOXES):
            report = relucli.verify(serialize(Model(case.network, case.claim)))
    except relucli.BadInput:
        report = {"status": "bad input"}
    wrong = report["status"] in ("proved", "refuted") and is_false(case, report, errors, truth)
    return ORIGINALS[index][0], report["status"], bool(wrong)


def verdicts(files=FILES):
    statuses = ["proved", "refuted", "undecided", "bad input"]
    counts, false_seeds = defaultdict(Counter), []
    for seed, (proof, status, wrong) in enumerate(in_parallel(trial, range(files))):
        counts[proof].update([status, "files", *["false"] * wrong])
        false_seeds += [seed] * wrong
    columns = ["files", *statuses, "false"]
    return Table(
        "Verdicts on damaged files",
        ["proof", *columns],
        [[proof, *(count[column] for column in columns)] for proof, count in counts.items()],
        "Weights, hints or the claim are damaged, and most tolerances are then set between half "
        "and four times the error that is seen. Each `proved` is checked on about 1,000 inputs, "
        "and each witness in exact and float runs, by onnxruntime and mpmath. Branch and bound "
        f"stops after {MOST_BOXES:,} boxes."
        + (f" FALSE VERDICTS at the seeds {false_seeds}." if false_seeds else ""),
    )


def run():
    return [verdicts()]


if __name__ == "__main__":
    print(verdicts(*map(int, sys.argv[1:])))
