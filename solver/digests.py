"""Digests that name cached results by all that decides them."""

import hashlib
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from quantsat import ir, solver

# Libraries whose releases may change a result's bytes.
_NUMERICAL_PACKAGES = ("iree-base-compiler", "numpy", "onnx", "onnxruntime", "ortools", "scipy")


@cache
def code_digest() -> str:
    """Stands for all that decides a result but its inputs: code, built-in targets, libraries."""
    installed = (each for name in _NUMERICAL_PACKAGES for each in distributions(name=name))
    digest = hashlib.sha256(" ".join(each.version for each in installed).encode())
    for package in ir, solver:
        for file in sorted(Path(package.__path__[0]).rglob("*")):
            if file.suffix in (".py", ".yaml"):
                digest.update(file.read_bytes())
    return digest.hexdigest()
