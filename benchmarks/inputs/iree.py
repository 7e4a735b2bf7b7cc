"""Real output of IREE's compiler."""

import subprocess
from functools import cache
from pathlib import Path

from iree.compiler.tools.binaries import find_tool

from quantsat.ir.formats import mlir

STABLEHLO = Path(__file__).parents[2] / "tests/ir/programs/layers.mlir"


def output(ops: int, stage: str) -> str:
    """What IREE makes of a small model, in as many modules as it takes."""
    text = _compiled(stage)
    copies = max(1, round(ops / sum(1 for _ in mlir.read(text).walk())))
    return "".join(text.replace("layers.mlir", f"{copy}.mlir") for copy in range(copies))


@cache
def _compiled(stage: str) -> str:
    if stage == "stablehlo":
        return mlir.write(mlir.read(STABLEHLO.read_text()))
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    flags += [f"--compile-to={stage}", "--mlir-print-op-generic", "--mlir-print-debuginfo"]
    command = [find_tool("iree-compile"), STABLEHLO.name, *flags]
    text = subprocess.check_output(command, cwd=STABLEHLO.parent, text=True)
    return mlir.write(mlir.read(text))  # With no aliases, copies can stand side by side.
