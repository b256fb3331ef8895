"""Files that declare a newer version of ONNX than onnxruntime accepts.

`onnx.helper.make_model` declares the newest opset, which onnxruntime often does not have yet. An
opset only selects a definition for each operator, so an older one that selects the same definitions
gives the same function. The copy is only for running; relucli reads the file as it is declared.
"""

from relucli.formats.onnx.load import LEAST_OPSET, STANDARD_DOMAINS
from relucli.formats.onnx.messages import messages
from relucli.formats.onnx.runtime import COMMON_IR_VERSION

# Definitions that mean the same as the one before, wherever that one is valid.
ONLY_EXTENDED = {("Gemm", 29)}  # to operands that are not matrices


def with_oldest_versions(proto: messages.ModelProto) -> messages.ModelProto:
    """A copy with the oldest opsets that mean the same. Versions that onnx does not know stay."""
    import onnx  # slow to import, and seldom needed

    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    older = messages.ModelProto()
    older.CopyFrom(proto)
    if proto.ir_version <= onnx.IR_VERSION:  # later ones add only types and fields that we refuse
        older.ir_version = min(proto.ir_version, COMMON_IR_VERSION)
    for opset in older.opset_import:
        domain = _domain(opset.domain)
        if opset.version <= newest.get(domain, 0):
            used = {node.op_type for node in proto.graph.node if _domain(node.domain) == domain}
            needed = (_defined_since(operator, opset.version, domain) for operator in used)
            opset.version = max([1 if domain else LEAST_OPSET, *needed])
    return older


def _domain(name: str) -> str:
    return "" if name in STANDARD_DOMAINS else name


def _defined_since(operator: str, opset: int, domain: str) -> int:
    from onnx import defs

    if not defs.has(operator, opset, domain):
        return opset
    since = int(defs.get_schema(operator, opset, domain).since_version)
    is_extension = (operator, since) in ONLY_EXTENDED
    return _defined_since(operator, since - 1, domain) if is_extension else since
