"""A limit on a sum that is too wide for CP-SAT's 64 bits, as long addition."""

from ortools.sat.python import cp_model_helper as sat

from quantsat.solver.assignment.integers import IntegerRow
from quantsat.solver.assignment.variables import new_variable

# CP-SAT reasons exactly in 64 bits, so the larger the weights, the weaker the bounds that it finds.
_DIGIT_BITS = 30


def add_limit(proto: sat.CpModelProto, row: IntegerRow, digits: int) -> None:
    """Each digit's sum may carry into the digit above it."""
    shift = max(row.slack.bit_length() - _DIGIT_BITS, 0)
    weights, slack = row.digit(shift)
    linear = _at_most(proto, row.variables, weights, slack)
    for _ in range(digits - 1):
        bits = min(shift, _DIGIT_BITS)
        shift -= bits
        carry = new_variable(proto, len(row.variables))
        linear.vars.append(carry)
        linear.coeffs.append(1)
        weights, slack = row.digit(shift, bits)
        linear = _at_most(proto, [*row.variables, carry], [*weights, -(1 << bits)], slack)


def _at_most(
    proto: sat.CpModelProto, variables: list[int], weights: list[int], most: int
) -> sat.LinearConstraintProto:
    linear: sat.LinearConstraintProto = proto.constraints.add().linear
    linear.vars.extend(variables)
    linear.coeffs.extend(weights)
    linear.domain.extend([-(2**62), most])
    return linear
