"""The reader of the one layout that relucli writes: a chain of Gemm and Relu nodes.

Every file that is called proved is read here, if it is ours, so that neither the writer nor the
reader of other people's graphs has to be trusted for it. Whatever differs in any way is declined.
"""

import math
from dataclasses import replace

import numpy as np

from relucli.core.claim.codec import decode
from relucli.core.network import Layer, Network
from relucli.errors import Undecided
from relucli.formats.onnx.messages import messages
from relucli.kernel import Certificate

CLAIM_KEY = "relucli.claim"
OPSET = 13
_DTYPES = {int(messages.TensorProto.FLOAT): "float32", int(messages.TensorProto.DOUBLE): "float64"}
# With these attributes, and no others, a Gemm computes a·weightᵀ + bias.
GEMM_ATTRIBUTES = [
    messages.AttributeProto(name="alpha", f=1.0, type=messages.AttributeProto.FLOAT),
    messages.AttributeProto(name="beta", f=1.0, type=messages.AttributeProto.FLOAT),
    messages.AttributeProto(name="transB", i=1, type=messages.AttributeProto.INT),
]


def read_chain(proto: messages.ModelProto) -> Network | None:
    """The network with exactly the file's function and arithmetic; None for any other layout."""
    graph, opsets = proto.graph, [(each.domain, each.version) for each in proto.opset_import]
    if opsets != [("", OPSET)] or proto.functions or graph.sparse_initializer:
        return None
    if len(graph.input) != 1 or len(graph.output) != 1 or len(graph.node) % 2 == 0:
        return None
    value, port = graph.input[0].name, graph.input[0].type.tensor_type
    names = [value, *(each.name for each in graph.initializer)]
    names += [name for node in graph.node for name in node.output]
    if port.elem_type not in _DTYPES or len(port.shape.dim) != 2 or len({*names}) < len(names):
        return None
    tensors = {each.name: raw_floats(each, port.elem_type) for each in graph.initializer}
    layers, width = [], port.shape.dim[1].dim_value
    for index, node in enumerate(graph.node):
        form = node.op_type, len(node.input), list(node.attribute)
        expected = ("Relu", 1, []) if index % 2 else ("Gemm", 3, GEMM_ATTRIBUTES)
        if form != expected or node.domain or node.input[0] != value or len(node.output) != 1:
            return None
        if node.op_type == "Gemm":
            weight, bias = map(tensors.get, node.input[1:])
            if weight is None or bias is None:
                return None
            if (weight.shape, bias.ndim) != ((bias.size, width), 1):
                return None
            layers.append(Layer(weight, bias))
            width = bias.size
        value = node.output[0]
    is_last = value == graph.output[0].name
    return Network(tuple(layers), _DTYPES[port.elem_type]) if is_last else None


def raw_floats(tensor: messages.TensorProto, element: int) -> np.ndarray | None:
    """A finite vector or matrix of the graph's own type, stored as raw bytes and no other way."""
    dtype, data = np.dtype(_DTYPES[element]).newbyteorder("<"), tensor.raw_data
    elsewhere = tensor.data_location or tensor.float_data or tensor.double_data
    if tensor.data_type != element or elsewhere or min(tensor.dims, default=0) < 1:
        return None
    if len(tensor.dims) > 2 or len(data) != dtype.itemsize * math.prod(tensor.dims):
        return None
    numbers = np.frombuffer(data, dtype).reshape(tensor.dims)
    return numbers if np.isfinite(numbers).all() else None


def stored_claims(proto: messages.ModelProto) -> list[str]:
    return [each.value for each in proto.metadata_props if each.key == CLAIM_KEY]


def require_certified(data: bytes, certificate: Certificate) -> None:
    """Read a file back, and raise unless it holds the certificate's network and claim."""
    proto, proved = messages.ModelProto.FromString(data), certificate.network
    network, claims = read_chain(proto), [decode(text) for text in stored_claims(proto)]
    same_network = (
        network is not None
        and (network.dtype, network.depth) == (proved.dtype, proved.depth)
        and all(
            np.array_equal(read.weight, own.weight) and np.array_equal(read.bias, own.bias)
            for read, own in zip(network.layers, proved.layers, strict=True)
        )
    )
    bound = claims[0].error_bound if len(claims) == 1 else None
    same_claim = (
        bound is not None
        and bound >= certificate.error_bound
        and claims[0] == replace(certificate.claim, error_bound=bound, method=claims[0].method)
    )
    if not (same_network and same_claim):
        raise Undecided(
            f"the file does not hold the {'claim' if same_network else 'network'} that was proved. "
            "That is a fault in relucli; please report it"
        )
