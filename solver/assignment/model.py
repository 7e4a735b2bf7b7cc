"""The CP-SAT model: a Boolean for each option and each pair, and the constraints between them.

It is written as CP-SAT's own message. The `cp_model` wrapper would load pandas, which takes longer
than most solves.
"""

from dataclasses import dataclass

from ortools.sat.python import cp_model_helper as sat

from quantsat.solver.assignment.digits import add_limit
from quantsat.solver.assignment.integers import IntegerRow
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import Space
from quantsat.solver.assignment.variables import Variables

_OBJECTIVE_BITS = 40


@dataclass(frozen=True)
class Model:
    proto: sat.CpModelProto
    variables: Variables
    objective: IntegerRow
    shift: int
    """The low bits of the objective that CP-SAT does not see."""


def build_model(space: Space, objective: Row, digits: int) -> Model:
    """Sums are compared in so many `digits`. With one, they are rounded down."""
    proto = sat.CpModelProto()
    variables = Variables(proto, space, objective)
    _no_forbidden_pair(proto, variables)
    _one_option_for_each_choice(proto, variables)
    _pairs_agree_with_options(proto, variables)
    for budget in space.rows:
        add_limit(proto, variables.sum_of(budget), digits)
    total = variables.sum_of(objective)
    return Model(proto, variables, total, _minimize(proto, total, digits))


def _no_forbidden_pair(proto: sat.CpModelProto, variables: Variables) -> None:
    proto.constraints.add().bool_and.literals.extend([~each for each in variables.excluded])


def _one_option_for_each_choice(proto: sat.CpModelProto, variables: Variables) -> None:
    for options in variables.options_by_choice():
        proto.constraints.add().exactly_one.literals.extend(options)


def _pairs_agree_with_options(proto: sat.CpModelProto, variables: Variables) -> None:
    """An option is picked exactly when one of its pairs is: the tightest linear form."""
    for option, pairs in variables.pairs_by_option():
        proto.constraints.add().exactly_one.literals.extend([~option, *pairs])


def _minimize(proto: sat.CpModelProto, total: IntegerRow, digits: int) -> int:
    bits = min(_OBJECTIVE_BITS, 60 - len(total.weights).bit_length())
    shift = max(total.slack.bit_length() - bits, 0)
    weights, slack = total.digit(shift)
    if digits > 1 or slack < 0:
        add_limit(proto, total, digits)
    if weights and slack >= 0:
        proto.objective.vars.extend(total.variables)
        proto.objective.coeffs.extend(weights)
        proto.objective.domain.extend([0, slack])
        proto.objective.offset = max(min(total.offset >> shift, 2**100), -(2**100))
    return shift
