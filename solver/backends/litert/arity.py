"""How many operands the ops have that quantization looks into.

LiteRT checks that only for some ops, and for others reads past the end of the list.
"""

from quantsat.ir.core import Module
from quantsat.ir.dialects import tfl

_OPERANDS = {
    1: "abs average_pool_2d dequantize gelu hard_swish leaky_relu logistic max_pool_2d neg "
    "quantize relu relu6 relu_0_to_1 relu_n1_to_1 rsqrt softmax sqrt square tanh",
    2: "add batch_matmul div embedding_lookup gather maximum mean minimum mul pad prelu "
    "squared_difference sub transpose",
    3: "select select_v2",
}
_WITH_ONE_OPTIONAL = {
    1: "reshape",
    2: "conv_2d depthwise_conv_2d fully_connected padv2",
    3: "transpose_conv",
}
_LIMITS = {
    f"tfl.{name}": (least, least + optional)
    for optional, table in enumerate([_OPERANDS, _WITH_ONE_OPTIONAL])
    for least, names in table.items()
    for name in names.split()
}


def check_arity(module: Module) -> None:
    for op in module.walk():
        if limits := _LIMITS.get(op.name):
            least, most = limits
            is_whole = all(tfl.operand(op, position) for position in range(least))
            if not is_whole or len(op.operands) > most or len(op.results) != 1:
                raise op.error(f"needs {least} operands and one result, so the model is damaged")
