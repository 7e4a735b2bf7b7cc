"""The one solver behind cost tables, IR and ONNX models. It knows nothing of IR.

`answer` is the way in. A `problem` becomes the arrays of a `table`. A `search` narrows those to a
`space`, bounds each option by a `relaxation`, and has `cpsat` decide among the most promising. Then
`check` confirms the pick, or `conflict` explains why there is none.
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
