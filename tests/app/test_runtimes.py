"""LiteRT and OpenVINO through the command line and the service, and without their extras."""

import json
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb

from tests.solver.litert.jobs import Job
from tests.test_pass_pages import code_blocks
from tests.tflite_models import Model, classifier, run


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_service_gives_the_same_tflite_model(cli, server, tmp_path):
    job = Job(tmp_path, classifier)
    arguments = "quantize", job.model, "--samples", job.samples, "-o", job.output
    assert cli(*arguments).status == 0
    assert server.result(server.submit(job.model, job.samples)) == job.output.read_bytes()
    assert "No violations of the rules of litert." in cli("check", job.output).out
    assert cli("tradeoff", job.model, "--samples", job.samples).status == 0
    truncated = server.finish(server.submit(job.model.read_bytes()[:9000], job.samples))
    assert "truncated" in json.dumps(truncated["error"])


def test_a_model_that_crashes_litert_gets_an_error(cli, tmp_path):
    g = (model := Model()).graph("serving_default")
    options = fb.DepthwiseConv2DOptionsT(0, 1, 1, 1)
    g.output(g.op("depthwise_conv_2d", g.input(1, 4, 4, 8), g.normal(1, 3, 3, 8), options=options))
    loading = "import sys; from ai_edge_litert.interpreter import Interpreter as I; "
    assert (
        python(
            loading + "m = I(sys.argv[1]); m.allocate_tensors(); m.invoke()", model.save(tmp_path)
        ).returncode
        < 0
    )
    done = cli("quantize", "model.tflite", "-o", "out.tflite")
    assert (done.status, "crashes LiteRT" in done.err) == (2, True)


def test_scales_that_litert_aborts_on_get_an_error(cli, tmp_path):
    def clamped(g):
        x, options = (
            g.binary("mul", g.input(1, 64), 1e6),
            fb.AddOptionsT(fb.ActivationFunctionType.RELU6),
        )
        g.output(g.op("add", x, 1.0, options=options))

    job = Job(tmp_path, clamped)
    flags = "--samples", job.samples, "--target", "litert-16x8"
    done = cli("quantize", job.model, "-o", job.output, *flags)
    assert (done.status, "LiteRT aborts" in done.err) == (2, True)


@pytest.mark.parametrize(("package", "extra"), [("ai_edge_litert", "litert"), ("openvino",) * 2])
def test_a_missing_extra_is_named(package, extra, reference, tmp_path):
    model = reference.model if extra == "openvino" else Job(tmp_path, classifier).model
    code = f"import sys; sys.modules['{package}'] = None; from quantsat.app.cli import main; "
    output = tmp_path / f"out{model.suffix}"
    done = python(code + "sys.exit(main())", "quantize", model, "-o", output, "--target", extra)
    assert (done.returncode, f"quantsat[{extra}]" in done.stderr) == (2, True)


def test_openvino_never_reports_its_use():
    code = "import sys; from quantsat.solver.backends.openvino import runtime; runtime.release(); "
    code += "print([n for n, m in sys.modules.items() if m and n.startswith('openvino_tele')])"
    assert python(code).stdout == "[]\n"


@pytest.mark.slow
@pytest.mark.parametrize("target", ["litert", "openvino"])
def test_a_profile_serves_a_speed_budget(cli, target, reference, tmp_path):
    job = Job(tmp_path, classifier) if target == "litert" else reference
    assert cli("profile", "--target", target).status == 0
    flags = "--target", target, "--profile", "profile.json", "--min-speedup", 0.1
    output = f"out{job.model.suffix}"
    assert cli("quantize", job.model, "--samples", job.samples, "-o", output, *flags).status == 0
    assert json.loads((tmp_path / "profile.json").read_text())["timings"]


@pytest.mark.slow
def test_the_page_on_litert_runs(cli, tmp_path):
    job = Job(tmp_path, classifier)
    for line in "".join(code_blocks("litert.md", "sh")).splitlines():
        assert cli(*line.split()[1:]).status == 0, line
    exec("".join(code_blocks("litert.md", "python")), found := {})
    (expected,) = run(job.model, [{"x": np.load(job.samples)["x"][0]}])
    assert np.abs(found["scores"] - expected[0]).max() < 0.2 * expected.std()
