"""The CP-SAT model of a space. Every answer comes from here, and only this module imports CP-SAT.

The model is written as CP-SAT's own message. Its `cp_model` wrapper would load pandas, which takes
longer than most solves.
"""

import math
from dataclasses import dataclass

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from quantsat.solver.assignment.integers import CONSTANT, IntegerRow, integer_row
from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.rows import Row
from quantsat.solver.assignment.space import Space
from quantsat.solver.assignment.work import Work

# CP-SAT reasons exactly in 64 bits, so the larger the weights, the weaker the bounds that it finds.
_DIGIT_BITS = 30
_OBJECTIVE_BITS = 40


@dataclass(frozen=True)
class Outcome:
    picked: Indices | None
    """The entry of each factor in the best pick found."""
    bound: float
    """No pick within the objective's limit has a smaller total. Infinite if there is none."""


def decide(space: Space, objective: Row, gap: float, work: Work) -> Outcome:
    """Minimize the objective, within its limit, to a relative gap.

    Rows are rounded down to their leading digit, which loses no pick. If the pick found breaks a
    real row, the model is built again with another digit, until it is exact.
    """
    digits = 1
    while True:
        outcome = _Model(space, objective, digits).solve(gap, work)
        picked = outcome.picked
        if picked is None or all(r.total(picked) <= r.limit for r in [objective, *space.rows]):
            return outcome
        digits += 1


class _Model:
    def __init__(self, space: Space, objective: Row, digits: int) -> None:
        self._space = space
        self._proto = sat.CpModelProto()
        self._add_variables(objective)
        self._one_option_for_each_choice()
        self._pairs_agree_with_options()
        for row in space.rows:
            self._within_limit(self._integer_row(row), digits)
        self._objective = self._integer_row(objective)
        self._minimize(self._objective, digits)

    def _add_variables(self, objective: Row) -> None:
        """One for each option of an open choice, and each pair of a link between open choices."""
        layout, alive = self._space.layout, self._space.alive
        self._open = layout.counts(alive)[: layout.choices] > 1
        links = self._open[layout.first] & self._open[layout.second]
        self._links = links & self._space.binding_links(objective)
        own = np.concatenate([self._open, self._links])
        self._entries = np.flatnonzero(alive & own[layout.factor_of])
        self._factors = layout.factor_of[self._entries]
        self._variable = np.full(layout.entries, CONSTANT)
        self._variable[self._entries] = [self._new_variable(1) for _ in self._entries]

        # Where one end of a link is settled, a pair is picked exactly when its other option is.
        borrowed = ~links[layout.factor_of[layout.options :] - layout.choices]
        self._variable[layout.options :][borrowed] = np.maximum(
            self._variable[layout.first_option[borrowed]],
            self._variable[layout.second_option[borrowed]],
        )
        forbidden = (layout.spanned_by(alive[: layout.options]) & ~alive)[layout.options :]
        excluded = self._variable[layout.options :][borrowed & forbidden]
        self._proto.constraints.add().bool_and.literals.extend((~excluded).tolist())

    def _new_variable(self, most: int) -> int:
        self._proto.variables.add().domain.extend([0, most])
        return len(self._proto.variables) - 1

    def _exactly_one(self, literals: list[int]) -> None:
        self._proto.constraints.add().exactly_one.literals.extend(literals)

    def _variables_of(self, factor: int) -> range:
        return range(*np.searchsorted(self._factors, [factor, factor + 1]))

    def _one_option_for_each_choice(self) -> None:
        for choice in np.flatnonzero(self._open).tolist():
            self._exactly_one(list(self._variables_of(choice)))

    def _pairs_agree_with_options(self) -> None:
        """An option is picked exactly when one of its pairs is: the tightest linear form."""
        layout = self._space.layout
        for link in np.flatnonzero(self._links).tolist():
            pairs = self._variables_of(layout.choices + link)
            at = self._entries[pairs.start : pairs.stop] - layout.options
            ends = (layout.first, layout.first_option), (layout.second, layout.second_option)
            for choices, options in ends:
                literals = {option: [~option] for option in self._variables_of(choices[link])}
                for pair, option in zip(pairs, self._variable[options[at]].tolist(), strict=True):
                    literals[option].append(pair)
                for group in literals.values():
                    self._exactly_one(group)

    def _integer_row(self, row: Row) -> IntegerRow:
        live = np.flatnonzero(self._space.alive[row.entries] & (row.values != 0))
        return integer_row(row, live, self._variable[row.entries[live]], self._factors)

    def _within_limit(self, row: IntegerRow, digits: int) -> None:
        """Long addition: each digit's sum may carry into the digit above it."""
        shift = max(row.slack.bit_length() - _DIGIT_BITS, 0)
        weights, slack = row.digit(shift)
        linear = self._at_most(row.variables, weights, slack)
        for _ in range(digits - 1):
            bits = min(shift, _DIGIT_BITS)
            shift -= bits
            carry = self._new_variable(len(row.variables))
            linear.vars.append(carry)
            linear.coeffs.append(1)
            weights, slack = row.digit(shift, bits)
            linear = self._at_most([*row.variables, carry], [*weights, -(1 << bits)], slack)

    def _at_most(
        self, variables: list[int], weights: list[int], most: int
    ) -> sat.LinearConstraintProto:
        linear: sat.LinearConstraintProto = self._proto.constraints.add().linear
        linear.vars.extend(variables)
        linear.coeffs.extend(weights)
        linear.domain.extend([-(2**62), most])
        return linear

    def _minimize(self, row: IntegerRow, digits: int) -> None:
        bits = min(_OBJECTIVE_BITS, 60 - len(row.weights).bit_length())
        self._shift = max(row.slack.bit_length() - bits, 0)
        weights, slack = row.digit(self._shift)
        if digits > 1 or slack < 0:
            self._within_limit(row, digits)
        if weights and slack >= 0:
            objective = self._proto.objective
            objective.vars.extend(row.variables)
            objective.coeffs.extend(weights)
            objective.domain.extend([0, slack])
            objective.offset = max(min(row.offset >> self._shift, 2**100), -(2**100))

    def solve(self, gap: float, work: Work) -> Outcome:
        parameters = sat.SatParameters()
        parameters.num_workers = 1
        parameters.catch_sigint_signal = False
        parameters.max_deterministic_time = max(work.left, 0)
        parameters.relative_gap_limit = gap
        parameters.absolute_gap_limit = 0
        # A core's linear relaxation is tight, so the time is best spent there.
        parameters.linearization_level = 2
        parameters.add_lp_constraints_lazily = False
        parameters.cp_model_probing_level = 0
        # With weights this large, presolve in OR-Tools 9.15 sometimes discards the optimum.
        parameters.cp_model_presolve = False
        solver = sat.SolveWrapper()
        solver.set_parameters(parameters)
        response = solver.solve(self._proto)  # type: ignore[no-untyped-call]
        work.spend(response.deterministic_time)
        work.spend_on_elements(100_000 + 20 * len(self._variable) + 2000 * len(self._entries))

        match response.status:
            case sat.CpSolverStatus.INFEASIBLE:
                return Outcome(None, math.inf)
            case sat.CpSolverStatus.UNKNOWN:
                return Outcome(None, -math.inf)
            case sat.CpSolverStatus.MODEL_INVALID:
                raise AssertionError(sat.CpSatHelper.validate_model(self._proto))
        row = self._objective
        least = row.offset + (max(response.inner_objective_lower_bound, 0) << self._shift)
        return Outcome(self._picked(list(response.solution)), float(least * row.unit))

    def _picked(self, solution: list[int]) -> Indices:
        layout = self._space.layout
        true = np.array([*solution, 1], dtype=np.bool_)[self._variable[: layout.options]]
        options = np.flatnonzero(true & self._space.alive[: layout.options])
        return layout.entries_of(options - layout.starts[: layout.choices])
