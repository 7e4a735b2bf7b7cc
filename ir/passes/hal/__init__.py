"""hal-canonicalize: folds IREE's HAL ops to a fixed point."""

from dataclasses import dataclass, field

from quantsat.ir.core import Module
from quantsat.ir.passes.contract import Options, Pass, PassReport, Skipped
from quantsat.ir.passes.hal import (
    arithmetic,
    bindings,
    buffers,
    casts,
    executables,
    fences,
    switches,
    tensors,
)
from quantsat.ir.passes.hal.rewriter import HalRewriter
from quantsat.ir.rewrite import Patterns

_GROUPS = arithmetic, bindings, buffers, casts, executables, fences, switches, tensors
PATTERNS = sum((group.PATTERNS for group in _GROUPS), Patterns[HalRewriter]())


@dataclass(frozen=True, kw_only=True)
class HalOptions(Options):
    device_id: str | None = None
    """The id of the device that will run the program. It decides each `hal.device.match.id`."""


@dataclass(kw_only=True)
class HalReport(PassReport):
    rewrites: dict[str, int] = field(default_factory=dict)
    """How often each pattern applied."""


def canonicalize(module: Module, options: HalOptions) -> HalReport:
    rewriter = HalRewriter(options.device_id)
    rewriter.run(module, PATTERNS)
    return HalReport(
        changed=bool(rewriter.applied),
        rewrites=dict(sorted(rewriter.applied.items())),
        skipped=[Skipped(location=op.place, reason=reason) for op, reason in rewriter.declined()],
    )


PASS = Pass("Fold HAL ops, constants and device switches.", HalOptions, HalReport, canonicalize)
