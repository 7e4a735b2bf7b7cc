"""Patterns for a tensor that is exported and imported again, or the other way round."""

from quantsat.ir.attributes import as_type
from quantsat.ir.core import Operation, Value
from quantsat.ir.dialects.segments import SEGMENT_SIZES, operand_groups
from quantsat.ir.passes.hal.effects import consumes, waits
from quantsat.ir.passes.hal.rewriter import HalRewriter, producer
from quantsat.ir.rewrite import Patterns

PATTERNS = Patterns[HalRewriter]()


@PATTERNS.rewrites("hal.tensor.import")
def import_of_export(op: Operation, rewriter: HalRewriter) -> bool:
    export = producer(op.operands[0], "hal.tensor.export")
    return export is not None and _cancel(export, op, _obstacle(op, export), rewriter)


@PATTERNS.rewrites("hal.tensor.export")
def export_of_import(op: Operation, rewriter: HalRewriter) -> bool:
    import_ = producer(op.operands[0], "hal.tensor.import")
    return import_ is not None and _cancel(import_, op, _obstacle(import_, op), rewriter)


def _cancel(first: Operation, second: Operation, obstacle: str, rewriter: HalRewriter) -> bool:
    original = first.operands[0]
    if original.type != second.result.type:
        return rewriter.decline(second, f"it turns {original.type} into {second.result.type}")
    if obstacle:
        return rewriter.decline(second, obstacle)
    return rewriter.replace(second, [original])


def _obstacle(import_: Operation, export: Operation) -> str:
    """Why the pair is more than a plain cast, or nothing if it is just that."""
    if waits(import_) or waits(export):
        return "there is a fence to wait on"
    if consumes(import_):
        return "the import takes ownership of the buffer"
    if import_.attribute("affinity") != export.attribute("affinity"):
        return "the import and the export have different affinities"
    imported = import_.read("target_encoding", as_type, import_.result.type)
    if imported != export.read("source_encoding", as_type, export.operands[0].type):
        return "the import and the export have different encodings"
    imported_dims, exported_dims = _dims(import_), _dims(export)
    if imported_dims is None or exported_dims is None:
        return "there is an offset or a storage buffer"
    # Equal constants are shared, so equal dims are the same values.
    return "" if imported_dims == exported_dims else "the dynamic dims may differ"


def _dims(op: Operation) -> list[Value] | None:
    """The dynamic dims, or None if the op has further operands."""
    if op.attribute(SEGMENT_SIZES) is None:
        return op.operands[1:]
    groups = operand_groups(op)
    return None if any(groups[2:]) else op.operands[1:]
