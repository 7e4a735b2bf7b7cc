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


@dataclass
class Workgroups:
    """The operands of a `flow.dispatch.workgroups`."""

    workload: list[Value]
    arguments: list[Value]
    argument_dims: list[Value]
    result_dims: list[Value]
    tied: list[int]
    """For each result, the position of the argument whose storage it takes over, or -1."""


def workgroups(op: Operation) -> Workgroups:
    workload, arguments, argument_dims, result_dims = operand_groups(op, 4)
    tied = op.read("tied_operands", as_ints, list[int]()) or [-1] * len(op.results)
    if len(tied) != len(op.results) or not all(-1 <= each < len(arguments) for each in tied):
        raise op.error("needs an argument's position or -1 in 'tied_operands' for each result")
    return Workgroups(workload, arguments, argument_dims, result_dims, tied)
