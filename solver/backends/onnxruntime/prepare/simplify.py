"""Clean-ups that keep a float ONNX model's results and make each weight a plain constant."""

from contextlib import suppress

from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import inline_functions
from quantsat.ir.formats.onnx.model import update_signature
from quantsat.solver.backends.onnxruntime.prepare.affine import simplify_layers
from quantsat.solver.backends.onnxruntime.prepare.cleanup import bypass_copies, remove_dead_ops
from quantsat.solver.backends.onnxruntime.prepare.duplicates import merge_equal_weights
from quantsat.solver.backends.onnxruntime.prepare.expressions import fold_expressions
from quantsat.solver.read.resources import drop_unused_resources


def prepare(module: Module, *, keeps_weights: bool = False) -> None:
    """Change the module in place, at every depth. Quantized parts and custom ops stay.

    One that `keeps_weights` has nothing folded into them, so they stay equal to another graph's.
    """
    with suppress(InputError):  # A function that stays a call still runs, in float.
        inline_functions(module)
    bypass_copies(module)
    remove_dead_ops(module)
    fold_expressions(module)
    remove_dead_ops(module)
    if not keeps_weights:
        simplify_layers(module)
    # Last, since nothing can be folded into a weight that is shared.
    merge_equal_weights(module)
    remove_dead_ops(module)
    drop_unused_resources(module, set(module.resources))
    update_signature(module)
