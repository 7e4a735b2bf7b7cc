"""The one solver behind cost tables, IR and ONNX models. It knows nothing of IR.

Read `model` first: it states a `problem` in CP-SAT's terms, for `cpsat` to solve. `answer` is the
way in. It turns the problem's `columns` into a `table`, and has the `presolve` hand CP-SAT only
the options that can matter. Then `check` confirms the pick, or `conflict` says why there is none.
"""

from typing import TYPE_CHECKING

from quantsat.solver.assignment.problem import (
    Assignment,
    Choice,
    Held,
    Link,
    Match,
    Option,
    Pair,
    Peak,
    PeakOverTime,
    Problem,
    Restriction,
    TimedProblem,
)

if TYPE_CHECKING:
    from quantsat.solver.assignment.columns import Columns

__all__ = [
    "Assignment",
    "Choice",
    "Held",
    "Link",
    "Match",
    "Option",
    "Pair",
    "Peak",
    "PeakOverTime",
    "Problem",
    "Restriction",
    "TimedProblem",
    "solve",
]


def solve(problem: "Problem | Columns", *, explain: bool = True) -> Assignment:
    """Pick an option for every choice, or raise `ConflictError` or `WorkLimitError`.

    Without `explain`, a conflict lists all the demands and is not narrowed down.
    """
    # Describing a problem should not load numpy and OR-Tools.
    from quantsat.solver.assignment.answer import answer
    from quantsat.solver.assignment.columns import Columns

    return answer(Columns.of(problem), explain=explain)
