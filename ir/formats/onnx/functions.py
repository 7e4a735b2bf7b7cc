"""Local functions, which a module carries unread until they are inlined."""

from onnx import checker, inliner, shape_inference

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import model
from quantsat.ir.formats.onnx.exporter import Skeleton
from quantsat.ir.formats.onnx.importer import import_model
from quantsat.ir.formats.onnx.inference import infer_types

_ERRORS = (checker.ValidationError, shape_inference.InferenceError, RuntimeError, ValueError)


def inline_functions(module: Module) -> None:
    """Replace each call by the function's body. If there are any, all ops and values are new."""
    if model.main_function(module).attribute(model.FUNCTIONS) is None:
        return
    skeleton = Skeleton(module, all_types=True)
    try:
        proto = inliner.inline_local_functions(skeleton.proto, convert_version=True)
    except _ERRORS as error:
        raise InputError(f"the model's local functions cannot be inlined: {error}") from None
    inlined = import_model(proto, skeleton.memory.__getitem__)
    module.body, module.resources = inlined.body, inlined.resources
    infer_types(module)
