"""Every task through every interface."""

from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.measure import Usage, medians
from benchmarks.plan import Plan
from benchmarks.service import Service, running_service
from benchmarks.tables import duration, header, mebibytes, row
from benchmarks.tasks import WARM_UP_OPS, Case

ENOUGH_SECONDS = 2


def interfaces(plan: Plan) -> None:
    """Time, and the peak memory of the process that does the work. HTTP is to a running service,
    the CLI includes starting up, and Python leaves out imports. Slow rows are run only once.
    """
    header("Task", "Shape", "Ops", *plan.interfaces)
    with running_service() as service:
        for task in plan.chosen_tasks():
            shapes = plan.shapes_of(task)
            offered = [name for name in plan.interfaces if name in task.interfaces]
            if not (shapes and offered):
                continue
            with plan.case(task, shapes[0], WARM_UP_OPS) as case:
                _cells(case, service, [name for name in offered if name != "python"], repeats=1)
            for shape, ops in plan.inputs_of(task):
                with plan.case(task, shape, ops) as case:
                    cells = _cells(case, service, offered, plan.repeats)
                row(task.name, shape, ops, *(cells.get(name, "n/a") for name in plan.interfaces))


def _cells(case: Case, service: Service, names: Sequence[str], repeats: int) -> dict[str, str]:
    runs: dict[str, Callable[[], Usage]]
    runs = {"http": partial(case.http, service), "cli": case.cli, "python": case.python}
    usages = medians([runs[name] for name in names], repeats, ENOUGH_SECONDS)
    return {
        name: f"{duration(usage.seconds)}, {mebibytes(usage.peak_bytes)}"
        for name, usage in zip(names, usages, strict=True)
    }
