"""index-maps: for each tensor, which elements does one work item need?"""

from collections import Counter

from quantsat.ir.attributes import as_string
from quantsat.ir.core import Module, Operation
from quantsat.ir.dialects.functions import body, function_name
from quantsat.ir.naming import name_values
from quantsat.ir.passes.contract import Pass, Skipped
from quantsat.ir.passes.index_maps.analysis import Analysis
from quantsat.ir.passes.index_maps.report import IndexMapsOptions, IndexMapsReport, dump


def analyze(module: Module, options: IndexMapsOptions) -> IndexMapsReport:
    name_values(module)  # The report refers to values by id.
    report, functions = IndexMapsReport(), module.functions()
    namesakes = Counter(function_name(function) for function in functions if body(function))
    for function in functions:
        name = function_name(function)
        if body(function):
            label = name if namesakes[name] == 1 else _qualified_name(function)
            Analysis(function, label, options, report).run()
        else:
            report.skipped.append(Skipped(location=function.place, reason=f"@{name} has no body"))
    report.dump = dump(report)
    return report


def _qualified_name(op: Operation) -> str:
    outer = _qualified_name(op.parent) if op.parent else ""
    return "::".join(filter(None, [outer, op.read("sym_name", as_string, "")]))


PASS = Pass(
    "Find which elements of each tensor one work item needs.",
    IndexMapsOptions,
    IndexMapsReport,
    analyze,
)
