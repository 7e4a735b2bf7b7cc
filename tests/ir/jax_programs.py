"""Small programs as JAX exports them, with IREE to say what they compute."""

from functools import cache
from pathlib import Path

import numpy as np
from iree import runtime

from quantsat.ir.dialects.functions import function_name
from quantsat.ir.formats import mlir
from quantsat.ir.types import F32
from tests.iree import compile_

FOLDER = Path(__file__).parent / "programs/jax"
NAMES = ["convnet", "lookup", "scan", "transformer"]


def exported(name):
    return (FOLDER / f"{name}.mlir").read_text()


@cache
def at_input_stage(name):
    """With calls inlined, and `linalg`, `tensor` and `scf` in the place of StableHLO."""
    flags = "--compile-to=input", "--mlir-print-op-generic"
    return compile_(exported(name), "llvm-cpu", *flags).decode()


def parameters(module):
    (main,) = [each for each in module.functions() if function_name(each) == "main"]
    return main.regions[0].blocks[0].arguments


def random_like(value, random):
    """Integers are small, as they serve as indices."""
    if value.type.element == F32:
        return random.standard_normal(value.type.shape, np.float32)
    return random.integers(0, 7, value.type.shape, np.int32)


@cache
def compiled(name):
    """The program as a function of arrays, and arguments for it."""
    text, random = exported(name), np.random.default_rng(0)
    main = runtime.load_vm_flatbuffer(compile_(text, "llvm-cpu"), driver="local-sync").main

    def call(*arguments):
        results = main(*arguments)
        return [np.array(r.to_host()) for r in (results if type(results) is tuple else [results])]

    return call, [random_like(each, random) for each in parameters(mlir.read(text))]
