from quantsat.ir.formats import mlir
from quantsat.ir.passes.hal import PASS
from quantsat.ir.verify import verify
from tests.ir.passes.hal.shorthand import build, outline


def canonicalize(module, **options):
    """Run the pass, and check what holds for every run."""
    before = mlir.write(module)
    report = PASS.run(module, PASS.options(**options))
    verify(module)
    after = mlir.write(module)
    assert report.changed == (after != before)
    assert not PASS.run(module, PASS.options(**options)).changed
    assert mlir.write(module) == after
    return report


def becomes(before, after, **options):
    module = build(before)
    report = canonicalize(module, **options)
    assert report.changed
    assert outline(module) == outline(build(after)), mlir.write(module)
    return report


def stays(body, reason=None, **options):
    report = canonicalize(build(body), **options)
    assert not report.changed
    assert [reason in each.reason for each in report.skipped] == ([True] if reason else [])
