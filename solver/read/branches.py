"""Side branches: small float computations that take over a part of an op's work.

They are not the user's ops, so no pin or tie matches them, and their constants stay as they are.
"""

from quantsat.ir.attributes import int_attribute
from quantsat.ir.core import Operation

_ATTRIBUTE = "quantsat.branch"  # A name with a dot is not written to ONNX.


def mark_as_branch(op: Operation) -> None:
    op.attributes[_ATTRIBUTE] = int_attribute(1)


def is_branch(op: Operation) -> bool:
    return _ATTRIBUTE in op.attributes
