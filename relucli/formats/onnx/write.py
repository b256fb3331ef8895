"""Writing a network as a Gemm and Relu chain, the layout that the most tools read."""

import onnx
from onnx import helper, numpy_helper

from relucli.core.claim.claim import Model
from relucli.core.claim.codec import encode
from relucli.core.network import Network
from relucli.errors import Unmet
from relucli.formats.onnx.strict import CLAIM_KEY, OPSET

PRODUCER = "relucli"
DERIVATION_KEY = "relucli.derivation"
IR_VERSION = 7
MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit

_TYPES = {"float32": onnx.TensorProto.FLOAT, "float64": onnx.TensorProto.DOUBLE}


def serialize(model: Model, derivation: str = "") -> bytes:
    """A file with input "x" [N, inputs], output "y" [N, outputs], the claim in metadata."""
    claim = encode(model.claim) if model.claim else ""
    _require_room(model.network, len(claim) + len(derivation))
    proto = onnx.ModelProto(ir_version=IR_VERSION, producer_name=PRODUCER)
    proto.opset_import.append(helper.make_opsetid("", OPSET))
    _fill(proto.graph, model.network)
    metadata = {CLAIM_KEY: claim, DERIVATION_KEY: derivation}
    helper.set_model_props(proto, {key: text for key, text in metadata.items() if text})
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


def _fill(graph: onnx.GraphProto, network: Network) -> None:
    element = _TYPES[network.dtype]
    graph.name = PRODUCER
    graph.input.append(helper.make_tensor_value_info("x", element, ["N", network.inputs]))
    graph.output.append(helper.make_tensor_value_info("y", element, ["N", network.outputs]))
    value = "x"
    for index, layer in enumerate(network.layers):
        hidden = index < network.depth
        weight, bias, summed = f"weight{index}", f"bias{index}", f"z{index}" if hidden else "y"
        for name, numbers in ((weight, layer.weight), (bias, layer.bias)):
            graph.initializer.append(numpy_helper.from_array(numbers.astype(network.dtype), name))
        # OMLT needs node names, and every attribute written out.
        graph.node.append(
            helper.make_node(
                "Gemm",
                [value, weight, bias],
                [summed],
                f"gemm{index}",
                alpha=1.0,
                beta=1.0,
                transB=1,
            )
        )
        if hidden:
            value = f"a{index}"
            graph.node.append(helper.make_node("Relu", [summed], [value], f"relu{index}"))
