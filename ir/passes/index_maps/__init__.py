"""index-maps: for each tensor, which elements does one work item need?"""

from collections import Counter

from quantsat.ir.attributes import as_string
from quantsat.ir.core import CALLS, Module, Operation
from quantsat.ir.dialects.control_flow import postorder
from quantsat.ir.dialects.functions import Symbols, body, function_name
from quantsat.ir.naming import name_values
from quantsat.ir.passes.contract import Pass, Skipped
from quantsat.ir.passes.index_maps.analysis import Analysis
from quantsat.ir.passes.index_maps.calls import Summary
from quantsat.ir.passes.index_maps.report import IndexMapsOptions, IndexMapsReport, dump
from quantsat.ir.passes.index_maps.symbols import Definition, SymbolTable


def analyze(module: Module, options: IndexMapsOptions) -> IndexMapsReport:
    name_values(module)  # The report refers to values by id.
    callees = _callees(module)
    called = {callee for of_function in callees.values() for callee in of_function.values()}
    namesakes = Counter(function_name(function) for function in callees if body(function))
    parts = {function: IndexMapsReport() for function in callees}
    summaries: dict[Operation, Summary | None] = {}
    definitions: list[Definition] = []
    # Callees come first, so only a call that closes a cycle finds no summary.
    for function in postorder(callees, lambda caller: callees[caller].values()):
        name, part = function_name(function), parts[function]
        if not body(function):
            part.skipped.append(Skipped(location=function.place, reason=f"@{name} has no body"))
            continue
        symbols = SymbolTable(name if namesakes[name] == 1 else _qualified(function), definitions)
        known = {call: summaries.get(callee) for call, callee in callees[function].items()}
        analysis = Analysis(function, symbols, known, options, part)
        summaries[function] = analysis.run(is_called=function in called)
    report = IndexMapsReport(symbols=[each.symbol for each in definitions])
    for part in parts.values():
        report.values += part.values
        report.steps += part.steps
        report.skipped += part.skipped
    report.dump = dump(report)
    return report


def _callees(module: Module) -> dict[Operation, dict[Operation, Operation]]:
    """For each function, its calls with their callees."""
    symbols = Symbols()
    return {
        function: {op: symbols.callee(op) for op in function.walk() if op.name in CALLS}
        for function in module.functions()
    }


def _qualified(op: Operation) -> str:
    outer = _qualified(op.parent) if op.parent else ""
    return "::".join(filter(None, [outer, op.read("sym_name", as_string, "")]))


PASS = Pass(
    "Find which elements of each tensor one work item needs.",
    IndexMapsOptions,
    IndexMapsReport,
    analyze,
)
