"""No verdict rests on relucli.guess: each helper that the kernel calls returns nonsense here."""

import ast
import importlib
import inspect
import pkgutil
from contextlib import suppress
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import relucli
import relucli.kernel
from relucli.compiler.calculus.joint_hints import one_joint_block
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.node import PI, Expr, const
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.kernel import (
    Activation,
    Linear,
    lipschitz_bound,
    neuron_ranges,
    prove_or_refute,
    value_ranges,
)
from tests.networks import nudged
from tests.programs import assembled, program

KERNEL = [
    importlib.import_module(each.name)
    for each in pkgutil.walk_packages(relucli.kernel.__path__, "relucli.kernel.")
]
HELPERS = {
    f"{node.module}.{alias.name}": getattr(importlib.import_module(node.module), alias.name)
    for module in KERNEL
    for node in ast.walk(ast.parse(inspect.getsource(module)))
    if isinstance(node, ast.ImportFrom) and node.module.startswith("relucli.guess")
    for alias in node.names
}
ARRAYS = {
    "zeros": np.zeros_like,
    "huge": lambda values: 1e30 * (values + 1),
    "NaN": lambda values: np.full_like(values, np.nan),
    "reversed": lambda values: 0.9 * np.flip(values),
    "without ends": lambda values: values[1:-1],
}
PLACES = dict(zip(ARRAYS, [const(0), const(10**30), None, PI / 4, const(-1)], strict=True))
NO_VERDICT = relucli.RelucliError, ValueError, IndexError, OverflowError


def nonsense(value, kind):
    if isinstance(value, np.ndarray):
        return ARRAYS[kind](value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return 1
    if isinstance(value, float):
        return float(ARRAYS[kind](np.full(3, value))[0])
    if isinstance(value, list | tuple):
        return type(value)(nonsense(each, kind) for each in value)
    if value is None or isinstance(value, Expr):
        return PLACES[kind]
    if callable(value):
        return lambda *args, **named: nonsense(value(*args, **named), kind)
    assert type(value).__module__.startswith("relucli.guess"), f"add nonsense for {type(value)}"
    methods = inspect.getmembers(value, inspect.ismethod)
    return SimpleNamespace(**{name: nonsense(method, kind) for name, method in methods})


def claim_of(target, domain, names, eps):
    return make_claim([parse(target)], make_domain(domain, names)).with_eps(eps)


def built(*args, **options):
    model = relucli.build(*args, dtype="float64", effort="quick", **options).model
    return model.network, model.claim


def joint(network, claim):
    return network, replace(claim, hints=one_joint_block(network, claim, [0.015]))


@cache
def cases():
    """(network, claim, whether it is true). Each tier has a true claim and false ones."""
    hinges = Layer([[1.0, -0.7], [0.0, 0.7], [0.0, -0.7]], [0.0] * 3)
    larger = Network((hinges, Layer([[1.0, 1.0, -1.0]], [0.0])))
    steps = program("sin(t) @ y", "t^2 @ x+v0", "t^2 @ x-v0", "sin(t)/t @ x")
    square = {"x": (-1, 1), "y": (-1, 1)}
    true = [
        built("exp(x)", domain="0:1", eps=1e-2),
        built("sin(x)/x", domain="-1:2", eps=1e-2),
        built("x^2", domain="0:1", eps=1e-2, norm="l2"),
        assembled(steps, ["(v1-v2)/4+v3"], ["x*sin(y)+sin(x)/x"], square, 0.04),
        (larger, claim_of("max(x,0.7*y)+x*y/100", "-1:1", ["x", "y"], 0.02)),
        built("x*(1-x)", domain="0:1", eps=1e-2, norm="l2", method="barron"),
        built("fourier", relucli.FourierSum([[1, 1]], [1], [0.5]), eps=0.1),
        joint(larger, claim_of("max(x,0.7*y)+x*y/100", "-1:1", ["x", "y"], 0.02)),
    ]
    false = [(nudged(n, -1, 2.5 * float(c.outputs[0].eps)), c) for n, c in true]
    false += [(n, c.with_eps(c.outputs[0].eps / 20)) for n, c in true]
    root, relative = built("sqrt(x)", domain="1e-6:1", rel_eps=0.05)
    true.append((root, relative))
    false.append((nudged(root, -1, 2e-4), relative))  # it fails only where the root is small
    # These fail only at a narrow hat, and beside a 0/0.
    hat = Network((Layer([[1.0]] * 3, [-0.3, -0.301, -0.302]), Layer([[1.0, -2.0, 1.0]], [0.0])))
    one = Network((Layer([[0.0]], [1.0]),))
    false += [
        (hat, claim_of("0*x", "0:1", ["x"], 5e-4)),
        (one, claim_of("1 + sin(1000*x)/(1000*x)", "-1:1", ["x"], 0.9)),
    ]
    return [(*case, True) for case in true] + [(*case, False) for case in false]


def assert_ranges_and_slope_hold(network, claim):
    x = np.linspace(*claim.domain.inner, 1000)
    y, ranges = network(x), neuron_ranges(Model(network, claim))
    assert not (y.min() < ranges.low[-1] or y.max() > ranges.high[-1])
    slope = np.abs(np.diff(y, axis=0) / np.diff(x, axis=0)).max()
    assert lipschitz_bound(network, claim.domain, ranges) >= slope * (1 - 1e-9)


@cache
def one_block():
    return assembled(program("sin(t) @ x"), ["v0"], ["sin(x)"], {"x": (-1, 1)}, 0.04)


def assert_the_range_of_a_layered_program_holds():
    ids, x = np.arange(3), np.linspace(0.2, 2, 1000)
    stages = [
        Activation(ids[1:2], parse("tanh(x)"), {"x": ids[:1]}, {}),
        Linear(ids[2:], ids[:2], Layer([[-0.5, 1.0]], [0.0])),
    ]
    y, (low, high) = np.tanh(x) - x / 2, value_ranges(stages, x[[0, -1], None], ids[2:])
    assert not (y.min() < low or y.max() > high)


def forget():
    for module in KERNEL:
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


@pytest.fixture(autouse=True)
def fresh_caches_and_a_small_budget(monkeypatch):
    cases(), one_block()
    monkeypatch.setattr("relucli.kernel.boxes.prove.MOST_BOXES", 500)
    monkeypatch.setattr("relucli.kernel.one_input.refine.WORK_BUDGET", 1000)
    forget()
    yield
    forget()


def watch(monkeypatch, name, change):
    """Pass the helper's results through `change`, wherever the kernel may find it."""
    helper = HELPERS[name]
    for module in [*KERNEL, inspect.getmodule(helper)]:
        for attribute, value in vars(module).items():
            if value is helper:
                monkeypatch.setattr(module, attribute, lambda *a, **k: change(helper(*a, **k)))


@cache
def cases_by_helper():
    """With honest helpers, exactly the true claims are proved. Also finds which cases use each."""
    found, used = {name: [] for name in HELPERS}, set()
    with pytest.MonkeyPatch.context() as patch:
        for name in HELPERS:
            watch(patch, name, lambda result, name=name: used.add(name) or result)
        for network, claim, is_true in cases():
            forget()
            used.clear()
            assert prove_or_refute(network, claim).proved == is_true
            for name in used:
                found[name].append((network, claim, is_true))
    forget()
    return found


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("name", HELPERS)
def test_no_false_verdict_comes_of_a_wrong_guess(name, kind, monkeypatch):
    relevant, calls = cases_by_helper()[name], []
    watch(monkeypatch, name, lambda result: calls.append(name) or nonsense(result, kind))
    for network, claim, is_true in relevant:
        with suppress(*NO_VERDICT):
            assert prove_or_refute(network, claim).status != ("refuted" if is_true else "proved")
    with suppress(*NO_VERDICT):
        assert_ranges_and_slope_hold(*cases()[0][:2])
    if not calls:  # no proof above uses it, so it serves the ranges
        with suppress(*NO_VERDICT):
            assert_ranges_and_slope_hold(*one_block())
        with suppress(*NO_VERDICT):
            assert_the_range_of_a_layered_program_holds()
    assert calls, "add a case in which the kernel calls this helper"
