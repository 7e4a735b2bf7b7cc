"""How time and memory grow with the input."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs import programs
from benchmarks.inputs.stacks import Stack
from benchmarks.measure import medians
from benchmarks.plan import Plan
from benchmarks.quantizers import IREE, LITERT, ONNX_RUNTIME, OPENVINO, Runtime, quantize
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


def tenfold(plan: Plan) -> None:
    """A cold run with no options on a residual perceptron of 20 layers, 256 wide, with 128 samples,
    and how many times as long it takes with ten times of each.
    """
    usual = Stack(layers=20, width=256, samples=128)
    larger = usual._replace(layers=200), usual._replace(samples=1280), usual._replace(width=816)

    def seconds(runtime: Runtime, stack: Stack) -> float:
        with TemporaryDirectory(dir=plan.scratch) as name:
            stack.write(Path(name), runtime.format)
            flags = "--target", runtime.target
            return quantize(
                plan, Path(name), *flags, home=name, format=runtime.format
            ).usage.seconds

    header("Target", "Time", "Ops", "Samples", "Weights")
    for runtime in ONNX_RUNTIME, OPENVINO, LITERT, IREE:
        first = seconds(runtime, usual)
        row(runtime.target, duration(first), *(ratio(seconds(runtime, e), first) for e in larger))


def reshapes(plan: Plan) -> None:
    """index-maps on stacked reshapes, where a naive expression doubles at each step."""
    header("Reshapes", "Time")
    task = Task("index-maps", {"stack": programs.reshapes})
    for count in plan.sizes or (30, 300):
        with plan.case(task, "stack", count) as case:
            (usage,) = medians([case.python], plan.repeats, ENOUGH_SECONDS)
        row(count, duration(usage.seconds))
