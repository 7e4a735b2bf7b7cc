"""Quantizes FOLDER/model.onnx by a peer's recipe, into FOLDER/RECIPE.onnx."""

import argparse
import os
import sys
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from benchmarks.public.running import feeds_in

# By name, so that a peer's time has no other peer's imports in it.
RECIPES = {
    "ort-minmax": "ort_recipes:minmax",
    "ort-int4": "ort_recipes:int4",
    "ort-dynamic": "ort_recipes:dynamic",
    "ort-blockwise-int4": "ort_recipes:blockwise_int4",
    "nncf": "nncf_recipes:plain",
    "nncf-accuracy-control": "nncf_recipes:accuracy_control",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.public.peers", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipe", choices=RECIPES)
    options = parser.parse_args()
    os.environ["CI"] = "true"  # NNCF reports its use through OpenVINO's library.
    # PyTorch is here only to export models. A peer that finds it would lose seconds importing it.
    sys.modules["torch"] = None  # type: ignore[assignment]
    folder, quantize = options.folder, resolve_name(f"benchmarks.public.{RECIPES[options.recipe]}")
    # Results are reused, so half of one must not be left under its name.
    with TemporaryDirectory(dir=folder) as scratch:
        output = Path(scratch, f"{options.recipe}.onnx")
        quantize(folder / "model.onnx", feeds_in(folder / "calibration.npz"), output)
        output.replace(folder / output.name)


if __name__ == "__main__":
    main()
