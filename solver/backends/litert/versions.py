"""The version that each op declares, by which an older runtime or a delegate can refuse it."""

from quantsat.ir.attributes import as_bool, as_int, int_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.dialects import tfl
from quantsat.ir.interfaces.tfl import CONV, DENSE
from quantsat.ir.types import FloatType, QuantizedType, element_type

# The first version with signed 8 bits, and the first with 16. Other ops have had both from 1.
_VERSIONS = {
    (1, 2): "leaky_relu quantize",
    (2, 2): "arg_max arg_min depth_to_space equal exp greater greater_equal l2_normalization less "
    "less_equal log log_softmax mirror_pad not_equal select space_to_depth split_v "
    "squared_difference strided_slice sum",
    (2, 3): "abs add average_pool_2d batch_matmul concatenation dequantize gelu logistic "
    "max_pool_2d mean pad padv2 reduce_max reduce_min relu relu6 rsqrt softmax tanh",
    (2, 4): "gather maximum minimum mul pack resize_bilinear resize_nearest_neighbor slice split "
    "unpack",
    (2, 5): "sub transpose",
    (3, 4): "conv_2d",
    (3, 5): "depthwise_conv_2d",
    (4, 7): "fully_connected",
}
_BY_OP = {f"tfl.{name}": pair for pair, names in _VERSIONS.items() for name in names.split()}


def raise_versions(module: Module) -> None:
    for op in module.walk():
        if op.operands and op.results and (needed := _needed(op)) > op.read(tfl.VERSION, as_int, 1):
            op.set_attribute(tfl.VERSION, int_attribute(needed))


def _needed(op: Operation) -> int:
    first, second, *_ = (element_type(value.type) for value in (*op.operands, *op.results))
    weights = second if isinstance(second, QuantizedType) else None
    match op.name, first:
        case "tfl.dequantize", FloatType():
            return 3
        case "tfl.dequantize", QuantizedType(axis=int()):
            return 5
        case "tfl.embedding_lookup", _ if weights:
            return 4
        case name, FloatType() if weights and name in (CONV, DENSE):
            return 5 if name == CONV else 12
        case "tfl.fully_connected", _ if weights and weights.storage.width == 4:
            return 10
    typed = (each for each in (first, second) if isinstance(each, QuantizedType) and each.signed)
    widest = max((each.storage.width for each in typed), default=0)
    needed = _BY_OP.get(op.name, (1, 1))[widest > 8] if widest else 1
    if op.name == DENSE and len(op.operands) == 2:
        return max(needed, 6)
    return (
        max(needed, 5) if op.name == DENSE and op.read("keep_num_dims", as_bool, False) else needed
    )
