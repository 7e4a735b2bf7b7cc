"""The one solver behind cost tables, IR and ONNX models. It knows nothing of IR.

Read `model` first: it states a `problem` in CP-SAT's terms, for `cpsat` to solve. `answer` is the
way in. It turns the problem into the arrays of a `table`, and has the `presolve` hand CP-SAT only
the options that can matter. Then `check` confirms the pick, or `conflict` says why there is none.
"""

from quantsat.solver.assignment.problem import (
    Assignment,
    Choice,
    Link,
    Match,
    Option,
    Pair,
    Peak,
    Problem,
    Restriction,
)

__all__ = [
    "Assignment",
    "Choice",
    "Link",
    "Match",
    "Option",
    "Pair",
    "Peak",
    "Problem",
    "Restriction",
    "solve",
]


def solve(problem: Problem, *, explain: bool = True) -> Assignment:
    """Pick an option for every choice, or raise `ConflictError` or `WorkLimitError`.

    Without `explain`, a conflict lists all the demands and is not narrowed down.
    """
    # Describing a problem should not load numpy and OR-Tools.
    from quantsat.solver.assignment.answer import answer

    return answer(problem, explain=explain)
