"""The registry of passes. Routes, flags, pipeline steps and Python calls all follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from quantsat.ir.collector import collector_paused
from quantsat.ir.core import Module
from quantsat.ir.errors import InputError
from quantsat.ir.passes.contract import Options, OptionsT, Pass, PassReport
from quantsat.ir.verify import verify

# Each module exports one `PASS`, and is imported only when its pass is asked for.
PASSES = {
    "infer-quantized-types": "quantsat.solver.infer",
    "hal-canonicalize": "quantsat.ir.passes.hal",
    "memref-calling-convention": "quantsat.ir.passes.memref",
    "index-maps": "quantsat.ir.passes.index_maps",
    "rematerialize-constants": "quantsat.ir.passes.constants",
}


def find_pass(name: str) -> Pass[Any, Any]:
    if name not in PASSES:
        raise InputError(f"there is no pass '{name}'; the passes are {', '.join(PASSES)}")
    found: Pass[Any, Any] = import_module(PASSES[name]).PASS
    return found


def checked_options(kind: type[OptionsT], given: Mapping[str, object]) -> OptionsT:
    if not given:
        return kind()
    from quantsat.app.inputs import validate  # Most runs give no option, and are spared pydantic.

    return validate(kind, given)


@dataclass(frozen=True)
class Step:
    """A pass with its options."""

    name: str
    options: Options

    @classmethod
    def of(cls, name: str, options: Mapping[str, object]) -> "Step":
        return cls(name, checked_options(find_pass(name).options, options))


@collector_paused()
def run_steps(module: Module, steps: Sequence[Step]) -> list[PassReport]:
    """Verify the module, then let each pass edit it in turn."""
    verify(module)
    return [find_pass(step.name).run(module, step.options) for step in steps]
