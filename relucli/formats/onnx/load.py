"""From a source to a parsed ONNX model that holds all of its weights."""

import os
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from relucli.errors import BadInput
from relucli.formats.files import Place, Source, is_path, read_bytes, require_not_output
from relucli.formats.onnx.messages import messages
from relucli.formats.onnx.write import MAX_FILE_BYTES, PRODUCER

STANDARD_DOMAINS = ("", "ai.onnx")
LEAST_OPSET = 7  # before it, broadcasting meant something else


def parse(data: bytes) -> messages.ModelProto:
    if not data:
        raise BadInput("it is empty, not an ONNX model")
    if data.startswith(b"version https://git-lfs"):
        raise BadInput("it is a Git LFS pointer, not the model; run `git lfs pull`")
    if data.startswith(b"PK\x03\x04"):
        raise BadInput("it is a zip archive or a checkpoint, not ONNX; export the model to ONNX")
    try:
        proto = messages.ModelProto.FromString(data)
    except DecodeError:
        raise BadInput("it is not an ONNX model, or it is truncated") from None
    if not proto.graph.output or not _opsets(proto):
        raise BadInput("it has no outputs or no opset: it is not an ONNX model, or it is truncated")
    return proto


def load(data: bytes, source: Source) -> messages.ModelProto:
    proto = parse(data)
    if (opset := min(_opsets(proto))) < LEAST_OPSET:
        raise BadInput(
            f"it uses opset {opset}; raise it to {LEAST_OPSET} with onnx.version_converter"
        )
    if any(function.domain in STANDARD_DOMAINS for function in proto.functions):
        raise BadInput("it defines standard operators of its own; inline them with onnx.inliner")
    if proto.graph.sparse_initializer:
        raise BadInput("it has sparse weights; store them as ordinary initializers")
    for tensor in _tensors(proto.graph):
        if tensor.data_location == messages.TensorProto.EXTERNAL:
            _embed(tensor, source)
    return proto


def read_source(source: Source) -> bytes:
    return read_bytes(source, MAX_FILE_BYTES)


def written_by_relucli(path: Place) -> bool:
    try:
        return os.path.isfile(path) and parse(read_source(path)).producer_name == PRODUCER
    except BadInput:
        return False


def _opsets(proto: messages.ModelProto) -> list[int]:
    return [each.version for each in proto.opset_import if each.domain in STANDARD_DOMAINS]


def _tensors(graph: messages.GraphProto) -> Iterator[messages.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def _embed(tensor: messages.TensorProto, source: Source) -> None:
    from onnx import checker, external_data_helper

    location = next((each.value for each in tensor.external_data if each.key == "location"), "")
    if not is_path(source):
        raise BadInput(f"its weights are in the separate file {location!r}; give the model's path")
    folder = os.path.dirname(os.path.abspath(source))
    if not os.path.lexists(os.path.join(folder, location)):
        raise BadInput(
            f"its weights are in {location!r}, which is missing; put that file beside it"
        )
    require_not_output(os.path.join(folder, location))
    try:
        external_data_helper.load_external_data_for_tensor(tensor, folder)
    except (checker.ValidationError, OSError, ValueError) as error:
        raise BadInput(f"its weights in {location!r} cannot be read: {error}") from None
    tensor.data_location = messages.TensorProto.DEFAULT
    del tensor.external_data[:]
