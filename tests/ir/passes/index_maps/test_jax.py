"""On what JAX exports, changing an element that the maps leave out changes no output."""

from functools import cache

import numpy as np
import pytest

from quantsat.ir.formats import mlir
from quantsat.ir.passes.index_maps import PASS
from quantsat.ir.verify import verify
from tests.ir import jax_programs
from tests.ir.passes.index_maps.checks import reached
from tests.ir.shorthand import apply


@cache
def influences(name):
    """Each output element with an argument element that changes it, as IREE finds by trying."""
    call, arguments = jax_programs.compiled(name)
    usual, found = call(*arguments), set()
    for position, argument in enumerate(arguments):
        for element in np.ndindex(argument.shape):
            for number in (-50, 50) if argument.dtype.kind == "f" else (0, 3):
                changed = [each.copy() for each in arguments]
                changed[position][element] = number
                for output, (old, new) in enumerate(zip(usual, call(*changed), strict=True)):
                    points = map(tuple, np.argwhere(old != new).tolist())
                    found |= {(output, point, position, element) for point in points}
    return found


@pytest.mark.parametrize("stage", [jax_programs.exported, jax_programs.at_input_stage])
@pytest.mark.parametrize("name", jax_programs.NAMES)
def test_the_maps_hold_all_that_matters(name, stage):
    verify(module := mlir.read(stage(name)))
    report, (call, arguments) = apply(PASS, module), jax_programs.compiled(name)
    results = call(*arguments)
    claimed = {
        (output, point, position, element)
        for output, result in enumerate(results)
        for point in np.ndindex(result.shape)
        for position, value in enumerate(jax_programs.parameters(module))
        for element in reached(report, value.id, point, function="main", domain=result.shape)
    }
    assert set() < influences(name) <= claimed
    inexact = [each.reason for each in report.skipped if "any element" in each.reason]
    assert len(inexact) == (name == "scan")
    everything = sum(each.size for each in results) * sum(each.size for each in arguments)
    assert inexact or len(claimed) < 0.9 * everything
