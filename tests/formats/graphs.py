"""ONNX files written node by node, and onnxruntime's own answer for them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from relucli.formats.onnx.runtime import onnxruntime

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples" / "models"


def public_model(name):
    """Other people's files are not distributed with the project."""
    path = ROOT.parent / "shared" / "models" / "public" / name
    if not path.exists():
        pytest.skip(f"{name} is not here")
    return path


class Builder:
    """g.Gemm(value, weight, transB=1) adds a node, with arrays as initializers."""

    def __init__(self, shape=("N", 2), dtype="float32", opset=20):
        self.dtype, self.opset = np.dtype(dtype), opset
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes, self.weights, self.inputs = [], [], []
        self.random = np.random.default_rng(0)
        self.x = self.input("x", shape)

    def input(self, name, shape):
        self.inputs.append(helper.make_tensor_value_info(name, self.element, shape))
        return name

    def normal(self, *shape):
        return self.random.standard_normal(shape)

    def constant(self, value):
        array = np.asarray(value)
        name = f"w{len(self.weights)}"
        typed = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.weights.append(numpy_helper.from_array(typed, name))
        return name

    def __getattr__(self, operator):
        def add(*operands, outputs=1, **attributes):
            name = f"n{len(self.nodes)}"
            reads = [each if isinstance(each, str) else self.constant(each) for each in operands]
            writes = [f"{name}:{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(operator, reads, writes, name, **attributes))
            return writes[0] if outputs == 1 else writes

        return add

    def dense(self, value, inputs, outputs):
        return self.Gemm(value, self.normal(outputs, inputs), self.normal(outputs), transB=1)

    def proto(self, *outputs):
        declared = [helper.make_tensor_value_info(name, self.element, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "g", self.inputs, declared, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def file(self, *outputs):
        return self.proto(*outputs).SerializeToString()


def reference(source, rows):
    """One row at a time, repeated to fill a fixed batch; no code of ours is involved."""
    data = source if isinstance(source, bytes) else onnx.load(source).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(data, options)
    [port] = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    dtype = "float32" if port.type == "tensor(float)" else "float64"
    copies = int(np.prod(shape)) // rows.shape[1]
    runs = (session.run(None, {port.name: np.resize(row, shape).astype(dtype)}) for row in rows)
    return np.array([np.hstack([y.reshape(copies, -1)[0] for y in run]) for run in runs], float)
