"""How dispatch regions take values from outside, and how they load tensors from handles."""

from dataclasses import dataclass

from quantsat.ir.attributes import as_ints
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import operand_groups

LEGACY_REGION = "iree.dispatch_region"
WORKGROUPS = "flow.dispatch.workgroups"
REGION = "flow.dispatch.region"

# IREE moved the handle and its ops from `flow` to `iree_tensor_ext`.
_HANDLE_DIALECTS = ("iree_tensor_ext", "flow")
LOADS = frozenset(f"{dialect}.dispatch.tensor.load" for dialect in _HANDLE_DIALECTS)
STORES = frozenset(f"{dialect}.dispatch.tensor.store" for dialect in _HANDLE_DIALECTS)

DYNAMIC = -(1 << 63)
"""In a list of static offsets, sizes or strides: the next dynamic operand."""


@dataclass
class Workgroups:
    """The operands of a `flow.dispatch.workgroups`."""

    workload: list[Value]
    arguments: list[Value]
    argument_dims: list[Value]
    result_dims: list[Value]
    tied: list[int]
    """For each result, the position of the argument whose storage it takes over, or -1."""


@dataclass
class Window:
    """The part of a tensor that an op reads or writes. An entry is a number or a value."""

    offsets: list[int | Value]
    sizes: list[int | Value]
    strides: list[int | Value]


def workgroups(op: Operation) -> Workgroups:
    workload, arguments, argument_dims, result_dims = operand_groups(op, 4)
    tied = op.read("tied_operands", as_ints, list[int]()) or [-1] * len(op.results)
    if len(tied) != len(op.results) or not all(-1 <= each < len(arguments) for each in tied):
        raise op.error("needs an argument's position or -1 in 'tied_operands' for each result")
    return Workgroups(workload, arguments, argument_dims, result_dims, tied)


def window(op: Operation) -> Window:
    """An op's window, whose dynamic entries are its last operands. Empty means the whole."""
    lists = [
        op.read(f"static_{name}", as_ints, list[int]()) for name in ("offsets", "sizes", "strides")
    ]
    count = sum(numbers.count(DYNAMIC) for numbers in lists)
    if len({len(numbers) for numbers in lists}) != 1 or count >= len(op.operands):
        raise op.error("needs an offset, a size and a stride for each dimension")
    dynamic = iter(op.operands[len(op.operands) - count :])
    offsets, sizes, strides = (
        [next(dynamic) if number == DYNAMIC else number for number in numbers] for numbers in lists
    )
    return Window(offsets, sizes, strides)
