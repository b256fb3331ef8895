"""Derivations: their sizes follow from the calculus, and their parts are those of the weights."""

import json
from fractions import Fraction
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest

import relucli
from relucli.compiler.blocks.assemble import assemble
from relucli.compiler.blocks.program import Program
from relucli.compiler.layout.folds import TRIANGLE, zigzag
from relucli.core.claim.claim import Claim, Model, Output
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Step, block_value
from relucli.core.expression.interval import Interval
from relucli.core.expression.node import var
from relucli.formats.onnx.write import DERIVATION_KEY, serialize
from relucli.options import Options
from tests.networks import random_network

RELEASED = Path(__file__).parents[1] / "released"
SERIES = Path(__file__).parents[2] / "samples" / "fourier_rough.csv"
build = relucli.build


@cache
def cosine():
    return build("cos", a=3, eps=1e-3)


@cache
def wave():
    return build("sin(9*x)", eps=0.03)


@cache
def product():
    return build("x*sin(y)", eps=1e-2, effort="quick")


def foreign(*sizes):
    return serialize(Model(random_network(np.random.default_rng(0), sizes)))


def rows():
    return "".join(f"{x},{abs(x - 3)},{max(x, 6)}\n" for x in range(12)).encode()


def size_by_the_calculus(node):
    """(width, depth) by the table in docs/calculus.md, from the leaves up."""
    parts, wires = node["parts"], node.get("wires")
    if not parts:
        return max(node["layers"], default=0), len(node["layers"])
    sizes = [size_by_the_calculus(part) for part in parts]
    assert sizes == [(part["width"], part["depth"]) for part in parts]
    depths = [depth for _, depth in sizes]
    starts = [part["first_layer"] - node["first_layer"] for part in parts]
    layout = "chained" if node["rule"] == "compose" else node.get("layout", "grouped")
    if layout == "stacked":
        depth = max(depths)
    elif layout == "chained":
        depth = sum(depths)
    else:
        depth = max(start + own for start, own in zip(starts, depths, strict=True))
    if node["rule"] == "compose":
        assert all(start == sum(depths[:k]) for k, start in enumerate(starts) if depths[k]), (
            "a composition runs in the order of its parts"
        )
    layers = np.array(wires, int)
    assert len(layers) == depth
    for part, start in zip(parts, starts, strict=True):
        layers[start : start + part["depth"]] += np.array(part["layers"], int)
    assert layers.tolist() == node["layers"] and layers.sum() == node["neurons"]
    width, widths = int(layers.max(initial=0)), [width for width, _ in sizes]
    most = max(widths) if layout == "chained" else sum(widths)
    assert max(widths) <= width <= most + max(wires, default=0)
    return width, depth


def nodes_of(node):
    return [node, *(each for part in node["parts"] for each in nodes_of(part))]


def checked(source):
    """The root, once its sizes have been recomputed and found to be the file's."""
    root, file = relucli.explain(source)["derivation"], relucli.inspect(source)
    assert size_by_the_calculus(root) == (root["width"], root["depth"])
    sizes = ("width", "depth", "neurons", "layers")
    assert [root[size] for size in sizes] == [file[size] for size in sizes]
    for node in nodes_of(root):
        if shares := [part["share"] for part in node["parts"] if "share" in part]:
            assert sum(shares) == pytest.approx(node["share"])
    return root


def assert_terms_are_apart(result):
    """No neuron of one term of a sum or stack reads a neuron of another."""
    for node in result.derivation.walk():
        if node.rule in ("sum", "stack"):
            terms = [np.full(layer.size, -1) for layer in result.model.network.hidden]
            for k, part in enumerate(node.parts):
                for layer, own in enumerate(part.all_neurons(), part.first):
                    terms[layer][list(own)] = k
            for (read, own), layer in zip(
                pairwise(terms), result.model.network.hidden[1:], strict=True
            ):
                heads, tails = np.nonzero(layer.weight)
                pairs = np.c_[own[heads], read[tails]]
                assert not np.diff(pairs[pairs.min(axis=1) >= 0]).any()


# The method that is reported, leaves that the derivation must have, and the request.
CASES = [
    ("conic", "fold hinges squarer", cosine),
    ("conic", "hinges squarer gate", lambda: build("tanh(3*x)", eps=1e-4, effort="quick")),
    ("conic", "squarer", lambda: build("exp(x)", eps=1e-4, max_width=5, effort="quick")),
    ("folds", "fold hinges", wave),
    ("cascade", "hat", lambda: build("exp(x)", eps=1e-3, method="cascade")),
    ("shallow", "hinges", lambda: build("exp(x)", eps=1e-2, method="shallow")),
    ("shallow", "affine", lambda: build("2*x + 1")),
    ("shallow", "hinges", lambda: build("table", rows(), eps=0.1, method="shallow")),
    (
        "folds",
        "clamp fold amplifier",
        lambda: build("sin(9*x)", eps=0.03, clamp=True, max_weight=1, side="above", effort="quick"),
    ),
    ("blocks", "hinges squarer", product),
    ("blocks", "squarer", lambda: build("x*y*exp(z) + x*w", eps=0.02, effort="quick")),
    ("blocks", "squarer", lambda: build("x*y + z*w", eps=1e-2, max_width=7, effort="quick")),
    ("blocks", "fold", lambda: build("cos(9*x)+2", "exp(x)", eps=0, rel_eps=2e-3, effort="quick")),
    (
        "blocks",
        "carry",
        lambda: build(
            "max(abs(x),y) + exp(abs(x)+z) + max(y*y,z)", eps=0.02, max_width=6, effort="quick"
        ),
    ),
    ("blocks", "squarer", lambda: build("x*y*sin(z) + sin(z)*abs(w)", eps=0.02, effort="quick")),
    ("whole", "", lambda: build("sqrt(1 + x^2 + y^2)", eps=0.05)),
    ("textbook", "fold hat squarer", lambda: build("cos", a=20, eps=1e-2, method="textbook")),
    ("textbook", "squarer", lambda: build("x*y*z", eps=1e-2, method="textbook")),
    ("textbook", "hat", lambda: build("x - x^2", domain="0:1", steps=3)),
    ("textbook", "fold hat squarer", lambda: build("cos", a=9, degree=4, steps=2)),
    ("textbook", "affine fold squarer", lambda: build("x^3 + x*y + z + cos(9*y)", steps=2)),
    ("textbook", "squarer", lambda: build("x*y + y*z + x*z + z^2", steps=2, max_width=12)),
    ("sawtooth", "hat", lambda: build("hat")),
    ("sawtooth", "hat", lambda: build("sawtooth", n=3)),
    ("adaptive", "hinges fold gate", lambda: build("sin(x)", eps=1e-2, method="adaptive")),
    ("riesz", "basis", lambda: build("fourier", SERIES, eps=0.1, method="riesz")),
    ("riesz", "basis", lambda: build("riesz", k="1500")),
    ("barron", "basis", lambda: build("fourier", SERIES, eps=0.1, method="barron", max_width=8)),
    ("directions", "fold hinges", lambda: build("sobolev", s=0.75, d=2, radius=3, eps=0.03)),
    ("copy", "network", lambda: relucli.convert(foreign(3, 48, 48, 1), domain="-1:1", eps=1e-6)),
    (
        "sample",
        "hinges amplifier",
        lambda: build("5*cos(3*x)", method="sample", neurons=20, max_weight=1),
    ),
    ("fit", "hinges", lambda: relucli.fit(rows(), max_norm=100, validation=0)),
    ("prune", "hinges", lambda: relucli.prune(foreign(2, 12, 1), domain="-1:1", neurons=4)),
    ("compose", "clamp squarer", lambda: relucli.compose(wave(), cosine(), wave())),
    ("compose", "network squarer", lambda: relucli.compose(product(), foreign(1, 3, 2, 2))),
    ("sum (stacked)", "fold affine", lambda: relucli.sum(wave(), build("x"), cosine())),
    ("sum (chained)", "fold", lambda: relucli.sum(wave(), build("x"), cosine(), layout="chained")),
    (
        "sum (grouped)",
        "fold",
        lambda: relucli.sum(*[wave()] * 5, max_width=2 * wave().report["width"] + 2),
    ),
    (
        "stack (stacked)",
        "squarer",
        lambda: relucli.stack(product(), relucli.stack(wave(), cosine())),
    ),
    ("stack (chained)", "squarer", lambda: relucli.stack(wave(), cosine(), layout="chained")),
]


@pytest.mark.parametrize(("method", "leaves", "make"), CASES, ids=[case[0] for case in CASES])
def test_every_node_has_the_size_that_the_calculus_gives(method, leaves, make):
    result = make()
    assert result.report["method"] == method
    assert "note" not in relucli.explain(result)
    found = {node["rule"] for node in nodes_of(checked(result)) if not node["parts"]}
    assert found >= set(leaves.split())
    assert_terms_are_apart(result)
    if result.model.claim.outputs:
        assert all(node.function for node in result.derivation.walk())


def outline(node):
    return node["rule"], node["function"], node["layers"], [*map(outline, node["parts"])]


@pytest.mark.parametrize("verb", [relucli.compose, relucli.sum, relucli.stack])
def test_a_combination_keeps_its_operands_whether_files_or_results(verb):
    result = verb(cosine(), wave())
    parts = [part for part in checked(result)["parts"] if part["rule"] != "clamp"]
    assert [*map(outline, parts)] == [outline(checked(each)) for each in (cosine(), wave())]
    assert bytes(verb(bytes(cosine()), bytes(wave()))) == bytes(result)


def test_shares_follow_the_weights_of_a_sum_and_the_slopes_of_a_composition():
    terms = checked(relucli.sum(cosine(), cosine(), weights=[1, -3]))["parts"]
    assert [term["share"] for term in terms] == pytest.approx([0.25, 0.75], rel=0.02)
    inner, *_, outer = checked(relucli.compose(cosine(), cosine()))["parts"]
    assert inner["share"] / outer["share"] == pytest.approx(3, rel=0.1)


def test_a_product_is_a_sum_of_two_squarers_behind_its_factor():
    root = checked(product())
    factor, squares = root["parts"]
    assert (root["rule"], root["function"]) == ("compose", "x*sin(y)")
    assert (factor["function"], squares["rule"]) == ("#1 = sin(y)", "sum")
    assert [part["rule"] for part in squares["parts"]] == ["squarer", "squarer"]
    assert root["error"] >= product().report["error_bound"]


def test_steps_that_overlap_and_read_each_other_are_a_program():
    x, y, unit = var("x"), var("y"), Interval.between(0, 1)
    first, second = block_value(0), block_value(1)
    arguments = [(x, 3), (y, 1), (second, 3), ((first + second) / 2, 1)]
    steps = tuple(Step(TRIANGLE, 2 ** (depth - 1) * each) for each, depth in arguments)
    program = Program(steps, (block_value(2) + block_value(3),))
    domain, blocks = Domain(("x", "y"), (unit, unit)), [zigzag((2,) * n) for _, n in arguments]
    network, hints = assemble(program, blocks, domain, Options(max_depth=4))
    output = Output("f", x, Fraction(1))
    root = checked(serialize(Model(network, Claim(domain, (output,), hints=hints))))
    assert (root["rule"], root["depth"], len(root["parts"])) == ("program", 4, 4)


def test_nesting_has_a_limit():
    result = line = relucli.sum(foreign(1, 1, 1), domain="-1:1")
    for _ in range(70):
        result = relucli.sum(result, line)
    assert "note" not in relucli.explain(result) and checked(result)["neurons"] == 71


@pytest.mark.parametrize("path", sorted(RELEASED.glob("0.1.0/*.onnx")), ids=lambda path: path.stem)
def test_a_file_without_one_shows_what_its_hints_give(path):
    root = checked(path)
    assert bool(root["parts"]) == (path.stem in ("blocks", "fourier"))
    assert ("clamp" in [part["rule"] for part in root["parts"]]) == (path.stem == "blocks")
    assert "no derivation" in relucli.explain(path)["note"]


def test_another_tools_model_is_one_part():
    root = checked(foreign(2, 5, 3, 1))
    assert (root["rule"], root["layers"], root["parts"]) == ("network", [5, 3], [])


def test_inspect_shows_the_stored_theorem_and_construction():
    textbook = build("x^2", eps=1e-2, method="textbook")
    assert relucli.inspect(textbook)["theorem"] == textbook.report["theorem"]
    assert relucli.inspect(cosine())["construction"] == cosine().report["construction"]


def with_derivation(change):
    proto = onnx.ModelProto.FromString(bytes(cosine()))
    (entry,) = [each for each in proto.metadata_props if each.key == DERIVATION_KEY]
    entry.value = change(entry.value)
    return proto.SerializeToString()


def with_field(place, value):
    def change(text):
        stored = json.loads(text)
        stored["root"][-1][0][place] = value
        return json.dumps(stored)

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"version": 2}', "version 2"),
        (lambda text: text.replace('"construction"', '"theorem"'), "damaged"),
        (with_field(0, "sum"), "damaged"),
        (with_field(1, 10**9), "does not fit"),
        (with_field(2, [[0, 10**12]]), "does not fit"),
        (with_field(2, [[1, 1]]), "does not fit"),
        (with_field(2, [[0.0, 1]]), "damaged"),
        (with_field(5, float("nan")), "damaged"),
    ],
)
def test_a_derivation_that_cannot_be_read_stops_no_command(change, cause):
    data = with_derivation(change)
    assert relucli.verify(data)["status"] == "proved"
    assert cause in relucli.inspect(data)["note"] and cause in relucli.explain(data)["note"]
    assert checked(data)["rule"] == "network"
    assert relucli.sum(data, wave()).report["status"] == "proved"


def test_a_files_text_stays_text(cli):
    data = with_derivation(with_field(0, "\x1b[2J$\\frac$"))
    Path("model.onnx").write_bytes(data)
    assert "\\x1b[2J" in cli("explain", "model.onnx").stdout
    assert cli("plot", "model.onnx", "-o", "model.svg").exit_code == 0


def test_long_runs_are_summarised_and_stored_briefly(cli):
    result = build("fourier", SERIES, eps=0.03, method="barron", output="sum.onnx")
    terms, lines = result.report["terms"], cli("explain", "sum.onnx").stdout.splitlines()
    assert terms > 30 and len(lines) < 10 and f"{terms - 3} × basis" in lines[4]
    assert len(cli("explain", "sum.onnx", "--all").stdout.splitlines()) == terms + 3
    assert cli("explain", "sum.onnx", "--json").report == relucli.explain(result)
    assert len(onnx.load("sum.onnx").metadata_props[1].value) < 128 * terms
