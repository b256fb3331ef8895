"""A classifier as scikit-learn exports it, cut down to the graph of its probabilities."""

from relucli.formats.onnx.messages import messages

_FLOATS = (messages.TensorProto.FLOAT, messages.TensorProto.DOUBLE)


def keep_probabilities(graph: messages.GraphProto) -> None:
    """Drop the label that ArgMax picks, which jumps, and the ZipMap that names the columns."""
    if not any(node.op_type == "ArgMax" for node in graph.node):
        return
    unzipped = {
        node.output[0]: node.input[0]
        for node in graph.node
        if (node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap") and node.input and node.output
    }
    outputs = [
        messages.ValueInfoProto(name=unzipped[each.name]) if each.name in unzipped else each
        for each in graph.output
        if each.name in unzipped or each.type.tensor_type.elem_type in _FLOATS
    ]
    if not outputs:
        return
    needed = {each.name for each in outputs}
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(graph.node[index].input)
    del graph.output[:]
    graph.output.extend(outputs)
