"""What must be the same in two runs: all but the figures that each measures afresh."""

import json
import re

MEASURED = {"speedup", "load_seconds", "memory_bytes", "float_memory_bytes"}


def settled_report(report):
    """Of a report, or of the path of one."""
    fields = report if isinstance(report, dict) else json.loads(report.read_text())
    return {name: value for name, value in fields.items() if name not in MEASURED}


def settled_run(run):
    return run._replace(out=re.sub(r"(?m)^(Speedup|Memory) .*", r"\1", run.out))
