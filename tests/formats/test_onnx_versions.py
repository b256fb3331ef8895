"""Files that declare the newest opset, as `make_model` does by default."""

import numpy as np
import onnx
import pytest
from onnx import helper

import relucli
from relucli.errors import BadInput
from relucli.formats.onnx.foreign.trace import trace
from relucli.formats.onnx.versions import with_oldest_versions
from tests.formats.graphs import Builder, reference

NEWEST = onnx.defs.onnx_opset_version()


def two_layers(activation):
    g = Builder()
    return g.proto(g.dense(getattr(g, activation)(g.dense(g.x, 2, 3)), 3, 1))


def test_every_verb_takes_a_model_with_the_default_versions():
    old, rows = two_layers("Relu"), np.random.default_rng(0).uniform(-1, 1, (50, 2))
    new = helper.make_model(old.graph)
    expected = reference(old.SerializeToString(), rows)
    assert relucli.eval(new, rows) == pytest.approx(expected, abs=1e-6)
    assert relucli.inspect(new)["neurons"] == 3
    assert relucli.verify(new, against=old, domain="-1:1", eps=1e-3)["status"] == "proved"
    assert relucli.prune(new, neurons=2, domain="-1:1").report["neurons"] <= 2
    smooth = two_layers("Tanh")
    copy = relucli.convert(helper.make_model(smooth.graph), domain="-1:1", eps=0.2, effort="quick")
    assert copy(rows) == pytest.approx(reference(smooth.SerializeToString(), rows), abs=0.2)


def test_the_older_opset_keeps_each_operators_definition():
    for activation, opset in (("Tanh", 13), ("Relu", 14), ("Gelu", 20)):
        assert with_oldest_versions(two_layers(activation)).opset_import[0].version == opset


@pytest.mark.parametrize(("opset", "ir_version"), [(NEWEST + 9, 9), (20, onnx.IR_VERSION + 9)])
def test_a_version_that_nothing_here_knows_is_refused_with_a_remedy(opset, ir_version):
    graph = two_layers("Relu").graph
    opsets = [helper.make_opsetid("", opset)]
    with pytest.raises(BadInput, match=r"make_opsetid\('', 21\)\], ir_version=10"):
        relucli.inspect(helper.make_model(graph, opset_imports=opsets, ir_version=ir_version))
    opsets = [helper.make_opsetid("", 21)]
    assert relucli.inspect(helper.make_model(graph, opset_imports=opsets, ir_version=10))["neurons"]


def test_gemm_keeps_its_leading_axes_from_opset_29_on():
    for opset, shape in ((20, (1, 3)), (29, (1, 1, 3))):
        g = Builder(shape=(1, 1, 2), opset=opset)
        (output,) = trace(g.proto(g.dense(g.x, 2, 3))).outputs
        assert tuple(output.shape) == shape
