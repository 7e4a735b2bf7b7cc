"""What the samples cannot speak for. Such tensors take only formats that hold whatever comes."""

from quantsat.ir.core import Module, Value
from quantsat.ir.formats import onnx
from quantsat.solver.measure.part import values_read
from quantsat.solver.samples.feeds import Samples


def after_silent_inputs(module: Module, samples: Samples) -> dict[Value, str]:
    """Each value that depends on an input that is zero in every sample, with that input's name."""
    block, names = onnx.main_block(module), onnx.input_names(module)
    found = {block.arguments[names.index(name)]: name for name in samples.silent_inputs}
    for op in block if found else ():
        name = next((found[value] for value in values_read(op) if value in found), None)
        if name is not None and op.name not in ("onnx.Shape", "onnx.Size"):
            found.update((result, name) for each in op.walk() for result in each.results)
    return found
