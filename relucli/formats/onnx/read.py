"""Reading ONNX files: any feed-forward graph as its exact function, and ReLU models as networks."""

from dataclasses import dataclass
from functools import cached_property

from relucli.core.claim.claim import Claim, Model
from relucli.core.claim.codec import decode
from relucli.core.claim.domain import Domain
from relucli.core.network import Network
from relucli.errors import BadInput, about
from relucli.formats.files import Source, name_of
from relucli.formats.onnx.foreign.chain import other_activations, plain_network
from relucli.formats.onnx.foreign.classifiers import keep_probabilities
from relucli.formats.onnx.foreign.graph import Graph
from relucli.formats.onnx.foreign.trace import trace
from relucli.formats.onnx.load import load, read_source
from relucli.formats.onnx.run import Runner, check_reading
from relucli.formats.onnx.strict import read_chain, stored_claims
from relucli.formats.onnx.write import DERIVATION_KEY


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A file whose reading agrees with onnxruntime."""

    name: str
    graph: Graph
    run: Runner  # the file itself, in onnxruntime
    producer: str
    stored_claims: list[str]
    chain: Network | None  # as the strict reader sees it, if it has the layout that we write
    stored_derivation: str | None

    @cached_property
    def claim(self) -> Claim | None:
        if not self.stored_claims:
            return None
        with about(self.name):
            if len(self.stored_claims) > 1:
                raise BadInput("it stores more than one claim")
            claim = decode(self.stored_claims[0])
            inputs, outputs = len(claim.domain.names), len(claim.outputs)
            if inputs != self.graph.inputs or outputs not in (0, self.graph.outputs):
                raise BadInput(
                    f"its claim is for {inputs} inputs and {outputs} outputs, "
                    f"but it has {self.graph.inputs} and {self.graph.outputs}"
                )
        return claim

    @cached_property
    def plain(self) -> Network | None:
        """The network with exactly the file's function and arithmetic, if it is that plain."""
        return self.chain or plain_network(self.graph)

    def model(self) -> Model:
        """The ReLU network for proofs about the file: its exact function, and any float run.

        A file that takes several steps for one affine map, or skips layers, gets `Fused` layers.
        """
        return self._model(self.graph.dtype)

    def exact_model(self) -> Model:
        """The ReLU network for the file's exact function, with no allowance for its float runs.

        If it is fused, it is so in float64, and `fusing_gap` bounds what that changes.
        """
        return self._model("float64")

    def _model(self, fused_dtype: str) -> Model:
        if self.plain:
            return Model(self.plain, self.claim)
        with about(self.name):
            if others := other_activations(self.graph):
                raise BadInput(
                    f"it uses {', '.join(others)}, so it is not a ReLU network; "
                    "`relucli convert` makes one of it"
                )
            from relucli.formats.onnx.foreign.fusing import fuse  # imports scipy

            return Model(fuse(self.graph, fused_dtype))

    def check_on(self, domain: Domain) -> None:
        """Compare the reading with the file itself once more, where it will be used."""
        if self.chain is None:
            with about(self.name):
                check_reading(self.graph, self.run, domain.nearest)


def read_file(source: Source, name: str = "") -> ModelFile:
    name, data = name or name_of(source), read_source(source)
    with about(name):
        proto = load(data, source)
        del data
        keep_probabilities(proto.graph)
        chain = read_chain(proto)  # first, so that its temporary copies do not add to the peak
        traced = trace(proto)
        runner = Runner(proto, traced)
        check_reading(traced.graph, runner)
    producer = f"{proto.producer_name!s} {proto.producer_version!s}".strip()
    derivation = next((p.value for p in proto.metadata_props if p.key == DERIVATION_KEY), None)
    claims = stored_claims(proto)
    return ModelFile(name, traced.graph, runner, producer, claims, chain, derivation)


def read_model(source: Source) -> Model:
    """A ReLU file's exact function as a network, and its claim."""
    return read_file(source).exact_model()
