"""How time and memory grow with the input."""

from benchmarks.inputs import programs
from benchmarks.measure import medians
from benchmarks.plan import Plan
from benchmarks.tables import duration, header, mebibytes, ratio, row
from benchmarks.tasks import Task

ENOUGH_SECONDS = 10


def scaling(plan: Plan) -> None:
    """A Python call from file to file, at its largest size and at a tenth of that: processor time,
    and the resident memory that the call adds. `parse` reads MLIR and writes JSON, and `print` does
    the reverse. The ONNX tasks have JSON on their other side.
    """
    header("Task", "Shape", "Ops", "Time", "Growth", "Memory", "Growth")
    for task in plan.chosen_tasks():
        ops = max(plan.sizes_of(task))
        for shape in plan.shapes_of(task):
            with plan.case(task, shape, ops // 10) as tenth, plan.case(task, shape, ops) as whole:
                small, large = medians([tenth.work, whole.work], plan.repeats, ENOUGH_SECONDS)
            row(
                task.name,
                shape,
                f"{tenth.ops:,} to {whole.ops:,}",
                f"{duration(small.seconds)} to {duration(large.seconds)}",
                ratio(large.seconds, small.seconds),
                f"{mebibytes(small.peak_bytes)} to {mebibytes(large.peak_bytes)}",
                ratio(large.peak_bytes, small.peak_bytes),
            )


def reshapes(plan: Plan) -> None:
    """index-maps on stacked reshapes, where a naive expression doubles at each step."""
    header("Reshapes", "Time")
    task = Task("index-maps", {"stack": programs.reshapes})
    for count in plan.sizes or (30, 300):
        with plan.case(task, "stack", count) as case:
            (usage,) = medians([case.python], plan.repeats, ENOUGH_SECONDS)
        row(count, duration(usage.seconds))
