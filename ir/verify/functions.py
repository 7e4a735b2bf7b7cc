"""Rules for functions, calls, returns and branches."""

from quantsat.ir.attributes import as_ints
from quantsat.ir.core import CALLS, FUNCTIONS, RETURNS, Block, Operation
from quantsat.ir.dialects.control_flow import TERMINATORS, first_passed
from quantsat.ir.dialects.functions import body, function_name, signature
from quantsat.ir.dialects.segments import SEGMENT_SIZES
from quantsat.ir.types import FunctionType
from quantsat.ir.verify.rules import ANY, BOOLEAN, INTEGER, Kind, Rule, expect_types, op_rule

_FUNCTION_LIKE = FUNCTIONS | {"util.initializer"}
_FUNCTION = Kind("a function", lambda type: isinstance(type, FunctionType))
# Only a known terminator of these dialects can end a function's block. Any unknown op might.
_COMPUTING = frozenset(
    {"arith", "bufferization", "fxpmath", "hal", "math", "memref", "quant", "stablehlo", "tensor"}
)


def check_reference(op: Operation, function: Operation) -> None:
    """Check a call or a `func.constant` against the function that it names."""
    type = signature(function)
    if op.name in CALLS:
        expect_types(op, "operands", op.operands, type.inputs)
        expect_types(op, "results", op.results, type.results)
    else:
        expect_types(op, "results", op.results, [type])


def _function(op: Operation) -> None:
    name, type = function_name(op), signature(op)
    if len(op.regions) > 1:
        raise op.error(f"@{name} has more than one region")
    if blocks := body(op):
        expect_types(op, f"@{name} to have arguments", blocks[0].arguments, type.inputs)
    for block in blocks:
        if not _is_terminated(block):
            raise (block.last or op).error(f"leaves a block of @{name} without a terminator")
        if block.last and block.last.name in RETURNS:
            expect_types(block.last, "operands", block.last.operands, type.results)


def _is_terminated(block: Block) -> bool:
    if (last := block.last) is None or last.name in CALLS:
        return False
    return last.name in TERMINATORS or last.name.partition(".")[0] not in _COMPUTING


def _return(op: Operation) -> None:
    # IREE also ends other regions with `util.return`, and adds to their kinds over time.
    if op.parent is None or (op.name == "func.return" and op.parent.name not in _FUNCTION_LIKE):
        raise op.error("must stand directly in a function")


def _indirect_call(op: Operation) -> None:
    callee, *arguments = op.operands
    assert isinstance(callee.type, FunctionType)
    expect_types(op, "arguments", arguments, callee.type.inputs)
    expect_types(op, "results", op.results, callee.type.results)


def _branch(op: Operation) -> None:
    sizes = [len(successor.arguments) for successor in op.successors]
    if op.name == "cf.switch":
        expected = 1 + len(op.read("case_values", as_ints, list[int]()))
        segments = {
            SEGMENT_SIZES: [1, *sizes[:1], sum(sizes[1:])],
            "case_operand_segments": sizes[1:],
        }
    else:
        expected, segments = 1 + first_passed(op), {SEGMENT_SIZES: [1, *sizes]}
    if len(sizes) != expected:
        raise op.error(f"has {len(sizes)} successors, but needs {expected}")
    types = [argument.type for successor in op.successors for argument in successor.arguments]
    expect_types(op, "to pass values", op.operands[first_passed(op) :], types)
    for name, numbers in segments.items():
        if op.read(name, as_ints, numbers) != numbers:
            raise op.error(f"needs {numbers} as '{name}', to fit its successors")


RULES: dict[str, Rule] = {
    **dict.fromkeys(FUNCTIONS, op_rule([], [], _function)),
    **dict.fromkeys(RETURNS, op_rule([], [], _return, more_operands=ANY)),
    "func.constant": op_rule([], [_FUNCTION]),
    "func.call_indirect": op_rule(
        [_FUNCTION], [], _indirect_call, more_operands=ANY, more_results=ANY
    ),
    "cf.br": op_rule([], [], _branch, more_operands=ANY),
    "cf.cond_br": op_rule([BOOLEAN], [], _branch, more_operands=ANY),
    "cf.switch": op_rule([INTEGER], [], _branch, more_operands=ANY),
}
