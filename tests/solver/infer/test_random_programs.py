import pytest

from quantsat.ir.formats import json, mlir
from tests.iree import iree_opt
from tests.solver.infer.programs import Inferred, target_file
from tests.solver.infer.random_programs import RandomProgram


@pytest.mark.parametrize("remove_statistics", [True, False])
@pytest.mark.parametrize("fold_constants", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_results_stay_close(seed, fold_constants, remove_statistics):
    program = RandomProgram(seed, steps=10)
    options = {"fold_constants": fold_constants, "remove_statistics": remove_statistics}
    for objective, tolerance in ("balanced", 0.15), ("fidelity", 0.002):
        done = Inferred(program.text, objective=objective, **options)
        assert done.report.types
        assert done.error(program.input) < tolerance * program.largest


@pytest.mark.parametrize("seed", range(20, 40))
def test_results_stay_close_where_formats_mix_freely(seed, tmp_path):
    program = RandomProgram(seed, steps=10)
    free = target_file(tmp_path, extends="fxpmath", float_ops="allowed", conversions="allowed")
    for options in {"target": free, "min_sqnr": 40}, {"target": "litert-16x8"}:
        done = Inferred(program.text, remove_statistics=seed % 2, **options)
        assert done.error(program.input) < 0.1 * program.largest


@pytest.mark.parametrize("seed", range(4))
def test_iree_accepts_the_result_and_it_is_repeatable(seed):
    text = RandomProgram(seed, steps=25).text
    first, second = (Inferred(text, fold_constants=seed % 2) for _ in range(2))
    assert json.write(first.module) == json.write(second.module)
    assert "!quant.uniform" in iree_opt(mlir.write(first.module))
