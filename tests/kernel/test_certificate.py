"""Only the kernel makes a certificate, and a proved file holds what its certificate does."""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import onnx
import pytest

import relucli
from relucli.api.describe import describe_verdict
from relucli.core.claim.claim import Model
from relucli.core.claim.parse import make_claim, make_domain
from relucli.core.expression.parse import parse
from relucli.core.network import Layer, Network
from relucli.errors import Undecided
from relucli.formats.onnx.strict import read_chain, require_certified
from relucli.formats.onnx.write import serialize
from relucli.kernel import Certificate, ErrorBound, Verdict, enclose, prove
from tests.networks import nudged, random_network

CLAIM = make_claim([parse("abs(x)")], make_domain("-1:1", ["x"])).with_eps(1e-3)


def absolute_value():
    return Network((Layer([[1.0], [-1.0]], [0.0, 0.0]), Layer([[1.0, 1.0]], [0.0])))


@pytest.fixture(scope="module")
def certificate():
    return prove(absolute_value(), CLAIM).certificate


def test_a_certificate_cannot_be_made_or_edited(certificate):
    with pytest.raises(TypeError):
        Certificate(certificate.network, CLAIM, certificate.errors, None)
    with pytest.raises(TypeError):
        replace(certificate, claim=CLAIM.with_eps(1e-30))
    with pytest.raises(FrozenInstanceError):
        certificate.errors = ()
    enclosure = enclose(CLAIM.targets[0], CLAIM.domain.spans[0], 1e-3)
    for array in (certificate.network.layers[0].weight, certificate.ranges.low[0], enclosure.error):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_a_certificate_does_not_follow_the_arrays_that_it_was_given():
    network = absolute_value()
    certificate = prove(network, CLAIM).certificate
    network.layers[1].bias[0] = 5
    assert certificate.network.layers[1].bias[0] == 0
    assert prove(network, CLAIM).certificate is None


def test_a_report_says_proved_only_what_a_certificate_does(certificate):
    forged = Verdict("proved", (ErrorBound(0, 0),))
    assert describe_verdict(CLAIM, forged)["status"] == "undecided"
    report = describe_verdict(CLAIM.with_eps(1e-30), replace(forged, certificate=certificate))
    assert (report["eps"], report["error_bound"]) == (1e-3, certificate.error_bound)


def test_only_the_certified_bytes_pass(certificate):
    network, claim = certificate.network, replace(CLAIM, error_bound=certificate.error_bound)
    require_certified(serialize(Model(network, claim)), certificate)
    others = [
        Model(nudged(network, 1, 1e-300), claim),
        Model(network.astype("float32"), claim),
        Model(network),
        Model(network, CLAIM),
        Model(network, claim.with_eps(1e-4)),
        Model(network, replace(claim, side="above")),
        Model(network, replace(claim, clamp=True)),
        Model(network, replace(claim, domain=make_domain("-2:1", ["x"]))),
        Model(network, replace(claim, error_bound=certificate.error_bound / 2)),
    ]
    for other in others:
        with pytest.raises(Undecided, match="does not hold"):
            require_certified(serialize(other), certificate)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("sizes", [[2, 1], [3, 4, 4, 2]])
def test_the_strict_reader_gives_the_weights_back(dtype, sizes):
    network = random_network(np.random.default_rng(0), sizes, dtype)
    read = read_chain(onnx.load_from_string(serialize(Model(network))))
    assert read.dtype == dtype
    for mine, theirs in zip(read.layers, network.layers, strict=True):
        assert np.array_equal(mine.weight, theirs.weight) and np.array_equal(mine.bias, theirs.bias)


CHANGES = {
    "alpha": lambda m: setattr(m.graph.node[0].attribute[0], "f", 2),
    "no transB": lambda m: m.graph.node[2].attribute.pop(),
    "activation": lambda m: setattr(m.graph.node[1], "op_type", "Tanh"),
    "domain": lambda m: setattr(m.graph.node[1], "domain", "other"),
    "skipped ReLU": lambda m: m.graph.node[2].input.__setitem__(0, "z0"),
    "computed weight": lambda m: m.graph.node[2].input.__setitem__(1, "z0"),
    "no bias": lambda m: m.graph.node[0].input.pop(),
    "inner output": lambda m: setattr(m.graph.output[0], "name", "z0"),
    "two outputs": lambda m: m.graph.output.append(m.graph.output[0]),
    "two inputs": lambda m: m.graph.input.append(m.graph.input[0]),
    "repeated name": lambda m: m.graph.initializer.append(m.graph.initializer[0]),
    "column of biases": lambda m: m.graph.initializer[1].dims.append(1),
    "other type": lambda m: setattr(m.graph.initializer[0], "data_type", onnx.TensorProto.INT64),
    "numbers twice": lambda m: m.graph.initializer[0].double_data.append(1),
    "external": lambda m: setattr(m.graph.initializer[0], "data_location", 1),
    "short": lambda m: setattr(m.graph.initializer[0], "raw_data", b"1234"),
    "opset": lambda m: setattr(m.opset_import[0], "version", 6),
    "function": lambda m: m.functions.add(name="Relu"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_strict_reader_declines_every_other_layout(change):
    proto = onnx.load_from_string(
        serialize(Model(random_network(np.random.default_rng(0), [3] * 3)))
    )
    CHANGES[change](proto)
    assert read_chain(proto) is None


def test_verify_does_not_trust_the_general_reader_for_our_files(monkeypatch):
    damaged = serialize(Model(nudged(absolute_value(), 1, 0.5), CLAIM))
    monkeypatch.setattr("relucli.formats.onnx.read.plain_network", lambda _: absolute_value())
    assert relucli.verify(damaged)["status"] == "refuted"


@pytest.mark.filterwarnings("error")
def test_a_damaged_weight_in_our_own_layout_gets_a_message_and_nothing_else():
    data = serialize(Model(absolute_value().astype("float32"), CLAIM))
    axes, signalling_nan = (onnx.load_from_string(data) for _ in range(2))
    axes.graph.initializer[0].dims.extend([1] * 70)
    signalling_nan.graph.initializer[0].raw_data = np.full(2, 0x7F800001, "<u4").tobytes()
    for proto, cause in ((axes, "is damaged"), (signalling_nan, "NaN or infinite")):
        with pytest.raises(relucli.BadInput, match=cause):
            relucli.inspect(proto.SerializeToString())
