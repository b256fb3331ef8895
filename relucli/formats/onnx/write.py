"""Writing a network as a Gemm and Relu chain, the layout that the most tools read."""

import numpy as np

from relucli.core.claim.claim import Model
from relucli.core.claim.codec import encode
from relucli.core.network import Network
from relucli.errors import Unmet
from relucli.formats.onnx.messages import messages
from relucli.formats.onnx.strict import CLAIM_KEY, GEMM_ATTRIBUTES, OPSET

PRODUCER = "relucli"
DERIVATION_KEY = "relucli.derivation"
IR_VERSION = 7
MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit

_TYPES = {"float32": messages.TensorProto.FLOAT, "float64": messages.TensorProto.DOUBLE}


def serialize(model: Model, derivation: str = "") -> bytes:
    """A file with input "x" [N, inputs], output "y" [N, outputs], the claim in metadata."""
    claim = encode(model.claim) if model.claim else ""
    _require_room(model.network, len(claim) + len(derivation))
    proto = messages.ModelProto(ir_version=IR_VERSION, producer_name=PRODUCER)
    proto.opset_import.add(domain="", version=OPSET)
    _fill(proto.graph, model.network)
    for key, text in ((CLAIM_KEY, claim), (DERIVATION_KEY, derivation)):
        if text:
            proto.metadata_props.add(key=key, value=text)
    return proto.SerializeToString(deterministic=True)


def _require_room(network: Network, claim_bytes: int) -> None:
    itemsize = 4 if network.dtype == "float32" else 8
    names = 256  # generous, for one layer's nodes
    size = sum((layer.weight.size + layer.size) * itemsize + names for layer in network.layers)
    if size + claim_bytes + names > MAX_FILE_BYTES:
        raise Unmet(
            f"the network takes {(size + claim_bytes) / 1e9:.1f} GB, and an ONNX file holds 2.1; "
            "loosen --eps, or narrow the layers with --max-width"
        )


def _fill(graph: messages.GraphProto, network: Network) -> None:
    element, little_endian = _TYPES[network.dtype], np.dtype(network.dtype).newbyteorder("<")
    graph.name = PRODUCER
    for ports, name, width in (
        (graph.input, "x", network.inputs),
        (graph.output, "y", network.outputs),
    ):
        port = ports.add(name=name).type.tensor_type
        port.elem_type = element
        port.shape.dim.add(dim_param="N")
        port.shape.dim.add(dim_value=width)
    value = "x"
    for index, layer in enumerate(network.layers):
        hidden = index < network.depth
        weight, bias, summed = f"weight{index}", f"bias{index}", f"z{index}" if hidden else "y"
        for name, numbers in ((weight, layer.weight), (bias, layer.bias)):
            data = numbers.astype(little_endian).tobytes()
            graph.initializer.add(name=name, dims=numbers.shape, data_type=element, raw_data=data)
        # OMLT needs node names, and every attribute written out.
        graph.node.add(
            op_type="Gemm",
            input=[value, weight, bias],
            output=[summed],
            name=f"gemm{index}",
            attribute=GEMM_ATTRIBUTES,
        )
        if hidden:
            value = f"a{index}"
            graph.node.add(op_type="Relu", input=[summed], output=[value], name=f"relu{index}")
