"""The cases that the onnx package holds for each operator, with the outputs that it expects."""

import importlib
import pkgutil
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as node_cases

from relucli.errors import BadInput
from relucli.formats.onnx.foreign.operators import OPERATORS
from relucli.formats.onnx.foreign.trace import trace
from relucli.formats.onnx.run import as_rows

# These have no case of a float function that is read; other tests cover them.
WITHOUT_CASES = {"Cast", "Constant", "Shape", "Greater", "Where", "Conv"}
WITHOUT_CASES |= {name for name in OPERATORS if name.startswith("ai.onnx.ml.")}
FAIR_REFUSALS = (
    "is empty",
    "training mode",
    "constant matrix",
    "joins constants",
    "NaN or infinite",
)


@pytest.fixture(scope="module")
def cases():
    """Importing a module of cases registers them. All of the modules would take a minute."""
    wanted = {name.lower() for name in OPERATORS} | {"batchnorm"}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(node_cases.__path__):
            if module.name.replace("_", "") in wanted:
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    return [case for case in node_cases._NodeTestCases if in_floats(case)]


def in_floats(case):
    [(inputs, outputs)] = case.data_sets
    arrays = [
        numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each
        for each in (*inputs[:1], *outputs)
    ]
    return len(case.model.graph.node) == 1 and all(
        getattr(each, "dtype", None) in (np.float32, np.float64) and np.isfinite(each).all()
        for each in arrays
    )


def as_array(tensor):
    is_proto = isinstance(tensor, onnx.TensorProto)
    return numpy_helper.to_array(tensor) if is_proto else np.asarray(tensor)


def with_weights(case, varying):
    """The case's model and its inputs. Those past the first `varying` are made constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs = [as_array(each) for each in case.data_sets[0][0]]
    for declared, value in list(zip(model.graph.input, inputs, strict=True))[varying:]:
        model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
    return model, inputs[:varying]


def added_to_zeros(case):
    """The case on constants alone, with its first output added to an input of zeros."""
    model, _ = with_weights(case, 0)
    graph, zeros = model.graph, np.zeros_like(as_array(case.data_sets[0][1][0]))
    element = helper.np_dtype_to_tensor_dtype(zeros.dtype)
    graph.input.append(helper.make_tensor_value_info("zeros", element, zeros.shape))
    graph.node.append(helper.make_node("Add", ["zeros", graph.output[0].name], ["total"]))
    graph.output[0].name = "total"
    del graph.output[1:]
    return model, [zeros]


@pytest.mark.parametrize("operator", sorted(set(OPERATORS) - WITHOUT_CASES))
def test_operator(cases, operator):
    read = 0
    for case in (each for each in cases if each.model.graph.node[0].op_type == operator):
        for model, [given] in (with_weights(case, 1), added_to_zeros(case)):
            if not given.size:
                continue
            try:
                traced = trace(model)
            except BadInput as refusal:
                assert any(cause in str(refusal) for cause in FAIR_REFUSALS), case.name
                continue
            [port] = traced.inputs.values()
            outputs = zip(case.data_sets[0][1], traced.outputs, strict=False)
            expected = np.hstack([as_rows(as_array(y), at, traced.batch) for y, at in outputs])
            found = traced.graph(as_rows(given, port, traced.batch))
            assert np.allclose(found, expected, rtol=1e-3, atol=1e-5), case.name
            read += 1
    assert read
