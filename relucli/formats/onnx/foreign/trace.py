"""Following an ONNX graph node by node, to find its function and the layout of its tensors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relucli.errors import BadInput
from relucli.formats.onnx.foreign.graph import Graph
from relucli.formats.onnx.foreign.node import Comparison, Node
from relucli.formats.onnx.foreign.operators import BUILD_SHAPES, FLOAT_TYPES, OPERATORS, type_name
from relucli.formats.onnx.foreign.tensors import (
    BatchSize,
    MixesRows,
    Symbolic,
    Unreadable,
    UsesBatchSize,
    holds_batch_size,
)
from relucli.formats.onnx.foreign.tracer import Tracer
from relucli.formats.onnx.load import STANDARD_DOMAINS
from relucli.formats.onnx.messages import messages
from relucli.formats.onnx.strict import raw_floats

NODES_NAMED = 5


@dataclass(frozen=True, eq=False)
class TracedFile:
    graph: Graph
    inputs: dict[str, Symbolic]  # by their names in the file
    outputs: list[Symbolic]
    batch: int | None  # how many rows a run takes; None for any number
    need_flattening: list[int]  # Gemm nodes whose input has too many axes for onnxruntime


def trace(proto: messages.ModelProto) -> TracedFile:
    _require_known_operators(proto.graph)
    constants = _initializers(proto.graph)
    # Old files list their weights as inputs too.
    inputs = [each for each in proto.graph.input if each.name not in constants]
    if not inputs:
        raise BadInput("it has no input")
    shapes = [_declared_shape(each) for each in inputs]
    if any(None in shape for shape in shapes):
        if not all(None in shape for shape in shapes):
            raise BadInput("only some of its inputs have a batch axis")
        return _follow(proto, constants, inputs, [shape.index(None) for shape in shapes], None)
    leading = {shape[0] if len(shape) > 1 else 1 for shape in shapes}
    if len(leading) == 1 and (batch := leading.pop()) != 1:
        try:
            return _follow(proto, constants, inputs, [0] * len(inputs), batch)
        except BadInput as error:
            if not isinstance(error.__cause__, MixesRows):
                raise
    return _follow(proto, constants, inputs, [None] * len(inputs), 1)


def _follow(
    proto: messages.ModelProto,
    constants: dict[str, Any],
    inputs: list[messages.ValueInfoProto],
    batch_axes: list[Any],
    batch: int | None,
) -> TracedFile:
    tracer, tensors, need_flattening = Tracer(batch or BatchSize()), dict(constants), []
    opset = next(each.version for each in proto.opset_import if each.domain in STANDARD_DOMAINS)
    place = ""
    try:
        for declared, batch_axis in zip(inputs, batch_axes, strict=True):
            place, dtype = f"input {declared.name!r}", declared.type.tensor_type.elem_type
            sizes = enumerate(_declared_shape(declared))
            shape = [1 if axis == batch_axis else size or 1 for axis, size in sizes]
            _define(tensors, declared.name, tracer.new_input(shape, FLOAT_TYPES[dtype], batch_axis))
        for index, node in enumerate(proto.graph.node):
            place = _describe(node, index)
            if _apply(node, opset, tracer, tensors).needs_matrix:
                need_flattening.append(index)
        place = "the output"
        outputs = [_lookup(tensors, each.name) for each in proto.graph.output]
        if not all(isinstance(output, Symbolic) and output.ids.size for output in outputs):
            raise Unreadable("is empty, or does not depend on the input")
        graph = tracer.finish(outputs)
    except Unreadable as error:
        raise BadInput(f"{place} {error}") from error
    except (ValueError, IndexError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise BadInput(f"{place} has operands or attributes that do not fit: {error}") from error
    if tracer.spares_the_batch_axis:
        single = _follow(proto, constants, inputs, [None] * len(inputs), 1)
        if not single.graph.is_same_as(graph):
            raise BadInput("a Squeeze with no axes makes it treat a batch of one row differently")
    named = {each.name: tensors[each.name] for each in inputs}
    return TracedFile(graph, named, outputs, batch, need_flattening)


def _apply(proto: messages.NodeProto, opset: int, tracer: Tracer, tensors: dict[str, Any]) -> Node:
    operands = [_lookup(tensors, name) if name else None for name in proto.input]
    if proto.op_type != "Where" and any(isinstance(each, Comparison) for each in operands):
        raise Unreadable("reads a comparison, which makes the function jump")
    if proto.op_type not in BUILD_SHAPES and any(map(holds_batch_size, operands)):
        raise UsesBatchSize
    attributes: dict[str, Any] = {}
    for attribute in proto.attribute:
        _define(attributes, attribute.name, _value(attribute))
    node = Node(tracer, proto.op_type, opset, operands, attributes, len(proto.output))
    with np.errstate(all="ignore"):
        result = OPERATORS[_full_name(proto)](node)
    for name, tensor in zip(
        proto.output, result if isinstance(result, list) else [result], strict=False
    ):
        if name:
            _define(tensors, name, tensor)
    return node


def _define(table: dict[str, Any], name: str, value: Any) -> None:
    if name in table:
        raise Unreadable(f"defines {name!r} a second time")
    table[name] = value


def _lookup(tensors: dict[str, Any], name: str) -> Any:
    if name not in tensors:
        raise Unreadable(f"reads {name!r}, which no earlier node defines")
    return tensors[name]


def _full_name(node: messages.NodeProto) -> str:
    return node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def _describe(node: messages.NodeProto, index: int) -> str:
    return f"{repr(_full_name(node))[1:-1]} (node {node.name or index!r})"


def _require_known_operators(proto: messages.GraphProto) -> None:
    unknown: dict[tuple[str, str], str] = {}
    for index, node in enumerate(proto.node):
        if _full_name(node) not in OPERATORS:
            unknown.setdefault((node.domain, node.op_type), _describe(node, index))
    if unknown:
        raise BadInput(
            f"relucli cannot read the operator {', '.join(list(unknown.values())[:NODES_NAMED])}; "
            "it reads dense layers, elementwise functions, sums and reshapes",
            operators=sorted({operator for _, operator in unknown}),
        )


def _initializers(proto: messages.GraphProto) -> dict[str, Any]:
    constants = {}
    for tensor in proto.initializer:
        if tensor.name in constants:
            raise BadInput(f"it has two weights named {tensor.name!r}")
        try:
            constants[tensor.name] = _array(tensor)
        except (ValueError, TypeError, KeyError) as error:
            raise BadInput(f"the weight {tensor.name!r} is damaged: {error}") from None
    return constants


def _value(attribute: messages.AttributeProto) -> Any:
    """Most files have only plain numbers here, and are read without the slow import of onnx."""
    if attribute.type in (attribute.FLOAT, attribute.INT) and not attribute.ref_attr_name:
        return attribute.f if attribute.type == attribute.FLOAT else attribute.i
    from onnx.helper import get_attribute_value

    value = get_attribute_value(attribute)
    return _array(value) if isinstance(value, messages.TensorProto) else value


def _array(tensor: messages.TensorProto) -> np.ndarray:
    """Likewise, most weights are raw floats."""
    is_float = tensor.data_type in FLOAT_TYPES and not tensor.HasField("segment")
    if is_float and (numbers := raw_floats(tensor, tensor.data_type)) is not None:
        return numbers
    from onnx.numpy_helper import to_array

    return to_array(tensor)


def _declared_shape(value: messages.ValueInfoProto) -> tuple[int | None, ...]:
    """The sizes of an input's axes; None for the batch axis, if that may have any length."""
    tensor = value.type.tensor_type
    if tensor.elem_type not in FLOAT_TYPES:
        raise BadInput(
            f"input {value.name!r} is {type_name(tensor.elem_type)}; export the model in float32"
        )
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    if not tensor.HasField("shape") or shape.count(None) > 1:
        raise BadInput(f"input {value.name!r} has no fixed size; only its batch axis may vary")
    return shape
