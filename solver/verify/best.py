"""The best valid model for a goal, or the conflict that there is in the user's terms."""

from collections.abc import Mapping
from itertools import count

from quantsat.solver.analysis import Analysis
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.kernels import reads_weights_only, rule_out
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.running import RunError
from quantsat.solver.metrics.bounds import BROKEN
from quantsat.solver.options import Demands
from quantsat.solver.progress import Progress
from quantsat.solver.solve.conflicts import conflict_error
from quantsat.solver.solve.goal import Goal
from quantsat.solver.solve.planner import Plan, Planner
from quantsat.solver.solve.resources import RESOURCES, Cost
from quantsat.solver.verify.blame import Blame
from quantsat.solver.verify.candidates import Candidate, Verifier
from quantsat.solver.verify.repricing import Repricing
from quantsat.solver.verify.search import Search


def best_model(
    analysis: Analysis,
    planner: Planner,
    verifier: Verifier,
    goal: Goal,
    demands: Demands,
    progress: Progress,
) -> tuple[Candidate, list[str]]:
    """With it come notes on what had to be given up."""
    rounds = count()

    def verify(plan: Plan, most_bytes: float) -> Candidate:
        # The number of rounds is not known, so each covers a share of what is left.
        progress("verify", 1 - 0.15 * 0.6 ** next(rounds))
        return verifier.verify(plan, most_bytes)

    def search() -> Candidate:
        blame = Blame(planner, verifier.noise_with)
        reprice = Repricing(planner, analysis.evidence, verifier.noise_with)
        search = Search(planner, verify, blame, reprice)
        try:
            chosen = search.run(goal)
        except ConflictError as error:
            raise _in_the_user_s_terms(error, search.extremes, analysis, goal, demands) from None
        if chosen.verdict.noise >= BROKEN:
            message = "even the most faithful model within the budgets gives NaN or infinity"
            budgets = [RESOURCES[c].option for c in goal.limits if c not in ("loaded", "noise")]
            raise ConflictError(message, budgets + [each.scale.option for each in goal.fidelity])
        chosen.result.require_valid()
        return chosen

    try:
        return search(), []
    except RunError as error:
        if analysis.graph.target.float_ops != "allowed":
            raise
        _keep_to_weights(analysis.graph)
        planner.forget_kernels()
        return search(), [f"Only weights were quantized. With integer kernels, {error.message}"]


def _in_the_user_s_terms(
    error: ConflictError,
    extremes: Mapping[Cost, Candidate],
    analysis: Analysis,
    goal: Goal,
    demands: Demands,
) -> ConflictError:
    nearest: dict[str, float] = {
        budget: getattr(each.costs, budget)
        for budget, each in extremes.items()
        if budget != "noise"
    }
    if analysis.unmeasured:
        remark = f"The SQNR is only estimated, since {analysis.unmeasured}"
        return conflict_error(demands, goal, error.conflict, nearest, remark)
    verdict = extremes["noise"].verdict if "noise" in extremes else None
    missed = {
        each: verdict.worst(each).high
        for each in goal.fidelity
        if verdict and verdict.excess(each) > 1
    }
    remark = "Fidelity must be met with a margin, so that it holds on new inputs too"
    return conflict_error(demands, goal, error.conflict, nearest, remark, missed)


def _keep_to_weights(graph: ConstraintGraph) -> None:
    """Give up the integer kernels, one of which the runtime turned out not to accept."""
    refusal = "the runtime refused this model's integer kernels"
    rule_out(
        graph,
        lambda site, k: None if site.is_constant or reads_weights_only(graph, site, k) else refusal,
    )
