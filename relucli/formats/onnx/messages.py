"""ONNX's protobuf messages, without the rest of the onnx package.

`import onnx` takes longer than a whole build of one input, mostly to register number formats of 8
bits and fewer with numpy. Writing our layout and reading it back needs only the module that protoc
generated, which imports nothing but protobuf, so that module is run on its own. Protobuf keeps one
class for each message, so these are the very classes that `onnx` has, if it is imported too.
"""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

GENERATED = "onnx.onnx_ml_pb2"


def _generated_module() -> ModuleType:
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec(GENERATED, package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(f"No module named {GENERATED!r}")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as messages
else:
    messages = _generated_module()

__all__ = ["messages"]
