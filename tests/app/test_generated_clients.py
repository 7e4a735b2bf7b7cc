"""Clients that OpenAPI Generator makes from openapi.yaml each run a pass and a whole job."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from quantsat.ir.formats import mlir
from quantsat.ir.formats.json import write
from tests.app.servers import ROOT, Server

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("clients")


def generate(generator, folder, *flags):
    command = [sys.executable, "-c", "import openapi_generator_cli as g; g.cli()", "generate"]
    command += ["-i", ROOT / "openapi.yaml", "-g", generator, "-o", folder, *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def python(folder):
    generate("python", folder)
    return [sys.executable, shutil.copy(PROGRAMS / "client.py", folder)]


def typescript(folder):
    generate("typescript-fetch", folder)
    shutil.copy(PROGRAMS / "client.ts", folder)
    install = ["npm", "install", "--prefix", ".", "typescript@5.9.3", "@types/node@20"]
    subprocess.run([*install, "--no-audit", "--no-fund"], cwd=folder, check=True)
    flags = ["--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs"]
    subprocess.run(["node_modules/.bin/tsc", *flags, "client.ts"], cwd=folder, check=True)
    return ["node", folder / "client.js"]


def go(folder):
    generate("go", folder / "client", "--additional-properties=withGoMod=false")
    shutil.copy(PROGRAMS / "client.go", folder)
    (folder / "go.mod").write_text("module example\n\ngo 1.23\n")
    offline = os.environ | {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", "program", "."], cwd=folder, check=True, env=offline)
    return [folder / "program"]


@pytest.mark.parametrize("build", [python, typescript, go])
def test_a_generated_client_runs_a_pass_and_a_job(build, tmp_path, cli, reference):
    program, matmul = build(tmp_path / "code"), ROOT / "examples/matmul.mlir"
    with Server(tmp_path / "home", tokens="secret") as server:
        command = [*program, server.url, "secret", reference.model, reference.samples, "out.onnx"]
        printed = subprocess.check_output(command, input=matmul.read_text(), text=True, timeout=300)
    text, size_ratio = printed.rstrip().rsplit("\n", 1)
    expected = cli("opt", matmul, "--pass", "infer-quantized-types", "--to", "json").out
    assert json.loads(write(mlir.read(text))) == json.loads(expected)  # Go sorts the attributes
    assert float(size_ratio) == reference.report.size_ratio
    assert Path("out.onnx").read_bytes() == reference.quantized
