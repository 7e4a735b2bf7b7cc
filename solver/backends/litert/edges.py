"""Integer inputs and outputs, for devices that have no floats to convert from."""

from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects import tfl
from quantsat.ir.errors import InputError
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import is_float


def drop_conversions(function: Operation, program: Program) -> None:
    """Callers then quantize the inputs and dequantize the outputs, by their tensors' own scales."""
    block, end = tfl.block_of(function), tfl.terminator(function)
    for name, input in zip(program.input_names, block.arguments, strict=True):
        if is_float(input) and input.users:
            _take_integers(name, input)
    for position, name in enumerate(program.output_names):
        if is_float(output := end.operands[position]):
            cast = output.producer
            if not (cast and cast.name == "tfl.dequantize" and _is_quantized(cast.operands[0])):
                raise _in_float(f"the output '{name}'")
            end.set_operand(position, cast.operands[0])
            if not output.users:
                cast.erase()


def _take_integers(name: str, input: Value) -> None:
    """Other conversions of the input stay, and rescale it."""
    if any(user.name != "tfl.quantize" for user in input.users):
        raise _in_float(f"the input '{name}'")
    cast = next(iter(input.users))
    input.type = cast.result.type
    cast.result.replace_uses(input)
    cast.erase()


def _is_quantized(value: Value) -> bool:
    return isinstance(element_type(value.type), QuantizedType)


def _in_float(edge: str) -> InputError:
    return InputError(f"{edge} belongs to an op that stays float", "integer_io")
