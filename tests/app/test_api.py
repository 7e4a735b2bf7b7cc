import pytest

import quantsat
from tests.app.servers import ROOT


def test_every_exported_name_exists():
    assert all(getattr(quantsat, name).__name__ == name for name in quantsat.__all__)
    assert not hasattr(quantsat, "files")


def test_a_pass_edits_its_module_and_takes_paths_as_options(tmp_path):
    (tmp_path / "own.yaml").write_text("name: own\nextends: fxpmath\n")
    module = quantsat.load(ROOT / "examples/matmul.mlir")
    report = quantsat.run_pass(module, "infer-quantized-types", target=tmp_path / "own.yaml")
    assert report.target == "own"
    assert "quant.qcast" in [op.name for op in module.walk()]


def test_an_unknown_option_stops_a_pipeline_before_it_starts():
    module = quantsat.load(ROOT / "examples/matmul.mlir")
    with pytest.raises(quantsat.InputError, match="devise_id"):
        quantsat.run_pipeline(
            module, ["infer-quantized-types", ("hal-canonicalize", {"devise_id": ""})]
        )
    assert "quant.qcast" not in [op.name for op in module.walk()]


def test_progress_is_reported_in_order(reference, tmp_path):
    fractions = []
    quantsat.quantize(
        reference.model,
        tmp_path / "out.onnx",
        samples=reference.samples,
        progress=lambda step, fraction: fractions.append(fraction),
    )
    assert len(fractions) > 2
    assert [0, *fractions, 1] == sorted([0, *fractions, 1])
