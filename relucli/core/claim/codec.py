"""A claim as JSON text, of format 1 or 2. docs/promise.md describes it.

All expressions share one list of nodes, [op, arguments, value], in which arguments are indices of
earlier nodes. Rationals are "p/q" strings, and arrays are little-endian bytes in base 64.
"""

import base64
import json
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from relucli.core.claim.claim import Claim, Output
from relucli.core.claim.domain import Domain
from relucli.core.claim.hints import Block, Hints, Step
from relucli.core.claim.parse import make_interval
from relucli.core.expression.fourier import FourierSum
from relucli.core.expression.functions import FUNCTIONS
from relucli.core.expression.node import PI, Expr, apply, const, linear, rebuild, var, walk
from relucli.core.expression.polyline import Polyline
from relucli.errors import BadInput
from relucli.options import NORMS, SIDES, require_choice

FORMAT = 2  # the newest; it is written only if format 1 cannot hold the claim
_FORMAT_1_FUNCTIONS = frozenset(
    """sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh erf erfc sigmoid softplus silu gelu gelu_tanh mish abs relu elu triangle
    softplus_cut min max""".split()  # noqa: SIM905
)
DATA_KINDS: dict[str, Callable[..., Any]] = {"polyline": Polyline, "fourier": FourierSum}


def encode(claim: Claim) -> str:
    roots = [end for span in claim.domain.spans for end in (span.lo, span.hi)] + claim.targets
    if hints := claim.hints:
        roots += hints.outputs
        for step in (block.step for block in hints.blocks):
            roots += filter(None, (step.function, step.argument, step.reading))
    index = {node: i for i, node in enumerate(walk(roots))}
    inputs = zip(claim.domain.names, claim.domain.spans, strict=True)
    record = {
        "format": _oldest_format(index, hints),
        "inputs": [{"name": name, "lo": index[s.lo], "hi": index[s.hi]} for name, s in inputs],
        "outputs": [
            {"name": output.name, "target": index[output.target], "eps": str(output.eps)}
            for output in claim.outputs
        ],
        "norm": claim.norm,
        "side": claim.side,
        "rel_eps": str(claim.rel_eps),
        "clamp": claim.clamp,
        "method": claim.method,
        "error_bound": claim.error_bound,
        "estimated": claim.estimated,
        "nodes": [[node.op, [index[a] for a in node.args], _value_record(node)] for node in index],
        "hints": hints and _hints_record(hints, index),
    }
    return json.dumps(record, separators=(",", ":"))


def _oldest_format(nodes: Iterable[Expr], hints: Hints | None) -> int:
    functions = {node.op for node in nodes} & FUNCTIONS.keys()
    is_joint = hints and any(block.step.is_joint for block in hints.blocks)
    return 1 if functions <= _FORMAT_1_FUNCTIONS and not is_joint else 2


def _value_record(node: Expr) -> Any:
    if node.op == "sum":
        return [str(number) for number in node.value]
    if node.op in DATA_KINDS:
        return {name: _array_record(array) for name, array in node.value.arrays.items()}
    return None if node.value is None else str(node.value)


def _array_record(array: Any) -> dict[str, Any]:
    kind = "<f8" if array.dtype.kind == "f" else "<i8"
    data = base64.b64encode(array.astype(kind).tobytes()).decode()
    return {"type": kind, "shape": array.shape, "data": data}


def _hints_record(hints: Hints, index: dict[Expr, int]) -> dict[str, Any]:
    blocks = [
        {
            "function": index[block.step.function],
            "argument": index[block.step.argument],
            "reading": block.step.reading and index[block.step.reading],
            "first_layer": int(block.first_layer),
            "neurons": [[int(i) for i in layer] for layer in block.neurons],
            "taps": [[float(tap) for tap in layer] for layer in block.taps],
            "offset": float(block.offset),
            "slope": float(block.slope),
            **({"joint_tolerance": float(block.tolerance)} if block.step.is_joint else {}),
        }
        for block in hints.blocks
    ]
    return {"blocks": blocks, "outputs": [index[output] for output in hints.outputs]}


def decode(text: str) -> Claim:
    """The claim, checked for its form only."""
    try:
        record = json.loads(text)
        version = _require_type(record["format"], int)
        if version <= FORMAT:
            return _claim(record)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as e:
        cause = f"no entry {e}" if isinstance(e, KeyError) else repr(str(e))[1:-1][:200]
        raise BadInput(f"the model's stored claim is damaged ({cause}); build it again") from None
    raise BadInput(f"the model's claim has format {version}, newer than {FORMAT}; upgrade relucli")


def _require_type(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _rational(text: str) -> Fraction:
    return Fraction(*(int(part) for part in text.split("/")))


def _claim(record: dict[str, Any]) -> Claim:
    nodes: dict[int, Expr] = {}
    for op, args, value in record["nodes"]:
        nodes[len(nodes)] = _node(op, [nodes[i] for i in args], value)
    names = tuple(_require_type(each["name"], str) for each in record["inputs"])
    spans = (make_interval((nodes[s["lo"]], nodes[s["hi"]]), "range") for s in record["inputs"])
    outputs = tuple(
        Output(_require_type(each["name"], str), nodes[each["target"]], _rational(each["eps"]))
        for each in record["outputs"]
    )
    if not names or len(set(names)) < len(names) or any(name.startswith("#") for name in names):
        raise ValueError("its inputs need distinct names")
    if any(not output.target.variables <= set(names) for output in outputs):
        raise ValueError("a target has a variable that is not an input")
    rel_eps, bound = _rational(record["rel_eps"]), record["error_bound"]
    if not 0 <= rel_eps < 1 or not all(float(output.eps) >= 0 for output in outputs):
        raise ValueError("a tolerance is out of range")
    require_choice("norm", record["norm"], NORMS)
    require_choice("side", record["side"], SIDES)
    if record["norm"] == "l2" and (rel_eps or record["side"] != "both" or record["clamp"]):
        raise ValueError("an l2 claim has no side, relative tolerance or clamp")
    return Claim(
        Domain(names, tuple(spans)),
        outputs,
        norm=record["norm"],
        side=record["side"],
        rel_eps=rel_eps,
        clamp=_require_type(record["clamp"], bool),
        hints=None if record["hints"] is None else _hints(record["hints"], nodes),
        method=_require_type(record["method"], str),
        error_bound=None if bound is None else float(bound),
        estimated=_require_type(record["estimated"], bool),
    )


def _node(op: str, args: list[Expr], value: Any) -> Expr:
    if op == "sum":
        return linear(zip(map(_rational, value[1:]), args, strict=True), _rational(value[0]))
    if op in DATA_KINDS:
        data = DATA_KINDS[op](**{name: _array(**array) for name, array in value.items()})
        node, arity = apply(data, *args), data.arity
    elif op == "const":
        node, arity = const(_rational(value)), 0
    elif op == "var":
        node, arity = var(_require_type(value, str)), 0
    elif op == "pi":
        node, arity = PI, 0
    else:
        node, arity = Expr(op, args), 2 if op in ("mul", "div", "pow") else FUNCTIONS[op].arity
    if len(args) != arity:
        raise ValueError(f"{op} takes {arity} argument(s)")
    return rebuild(node, args)


def _array(type: str, shape: list[int], data: str) -> Any:
    require_choice("an array's type", type, ("<f8", "<i8"))
    return np.frombuffer(base64.b64decode(data, validate=True), type).reshape(shape)


def _hints(record: dict[str, Any], nodes: dict[int, Expr]) -> Hints:
    blocks = tuple(
        Block(
            Step(
                nodes[block["function"]],
                nodes[block["argument"]],
                None if block["reading"] is None else nodes[block["reading"]],
                "joint_tolerance" in block,
            ),
            _require_type(block["first_layer"], int),
            tuple(tuple(_require_type(i, int) for i in layer) for layer in block["neurons"]),
            tuple(tuple(map(float, layer)) for layer in block["taps"]),
            float(block["offset"]),
            float(block["slope"]),
            float(block.get("joint_tolerance", 0)),
        )
        for block in record["blocks"]
    )
    return Hints(blocks, tuple(nodes[i] for i in record["outputs"]))
