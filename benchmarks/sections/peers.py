"""HAL canonicalization beside iree-opt and xdsl-opt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from benchmarks.inputs import hal
from benchmarks.measure import TOOLS, Usage, medians, run_tool, timed
from benchmarks.plan import Plan, SkipError
from benchmarks.service import Service, running_service
from benchmarks.tables import duration, header, ratio, row
from benchmarks.tasks import TASKS, WARM_UP_OPS, Case, shaped

HAL = TASKS["hal-canonicalize"]
ARITHMETIC = replace(HAL, inputs=shaped(hal.arithmetic), sizes=(100, 10_000))

CAP_SECONDS = 20  # iree-opt is quadratic on deep chains.
ENOUGH_SECONDS = 40
PAUSE_SECONDS = 0.2  # The service tidies up after it has answered.


def peers(plan: Plan) -> None:
    """HAL canonicalization from start to finish. A request is to a running service, and the other
    times include starting the program. A ratio is the peer's time over quantsat's.
    """
    _beside_iree(plan)
    if not (TOOLS / "xdsl-opt").exists():
        raise SkipError("the table for xdsl-opt needs `pip install -e '.[benchmark]'`")
    _beside_xdsl(plan)


def _beside_iree(plan: Plan) -> None:
    header("Shape", "Ops", "iree-opt", "Request", "Ratio", "quantsat opt", "Ratio")
    with running_service() as service:
        with plan.case(HAL, "wide", WARM_UP_OPS) as case:
            _iree_opt(case)
            _request(case, service)
            case.cli()
        for shape, ops in plan.inputs_of(HAL):
            with plan.case(HAL, shape, ops) as case:
                runs = partial(_iree_opt, case), partial(_request, case, service), case.cli
                usages = medians(runs, plan.repeats, ENOUGH_SECONDS, PAUSE_SECONDS)
            _compare(shape, ops, usages)


def _beside_xdsl(plan: Plan) -> None:
    header("Shape (arith only)", "Ops", "xdsl-opt", "quantsat opt", "Ratio")
    with plan.case(ARITHMETIC, "wide", WARM_UP_OPS) as case:
        _xdsl_opt(case)
    for shape, ops in plan.inputs_of(ARITHMETIC):
        if ops > max(ARITHMETIC.sizes):
            continue
        with plan.case(ARITHMETIC, shape, ops) as case:
            usages = medians([partial(_xdsl_opt, case), case.cli], plan.repeats, ENOUGH_SECONDS)
        _compare(shape, ops, usages)


def _compare(shape: str, ops: int, usages: Sequence[Usage]) -> None:
    peer, *own = (usage.seconds for usage in usages)
    over = "over " if peer == CAP_SECONDS else ""
    cells = [cell for seconds in own for cell in (duration(seconds), over + ratio(peer, seconds))]
    row(shape, ops, over + duration(peer), *cells)


def _request(case: Case, service: Service) -> Usage:
    """Memory is not watched here, as that would take time from the service."""
    seconds, _ = timed(partial(service.post, *case.request))
    return Usage(seconds, 0)


def _iree_opt(case: Case) -> Usage:
    flags = "--canonicalize", "-o", case.output
    return run_tool("iree-opt", case.source, *flags, cap_seconds=CAP_SECONDS)


def _xdsl_opt(case: Case) -> Usage:
    return run_tool("xdsl-opt", case.source, "-p", "canonicalize", "-o", case.output)
