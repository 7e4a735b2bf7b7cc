"""Takes a function of memrefs through MLIR's own lowering to machine code, and calls it."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np

from quantsat.ir.dialects.functions import function_name, signature
from quantsat.ir.formats import mlir
from quantsat.ir.tensors import numpy_dtype

# A scan's loop yields a new tensor in each round, with or without the pass.
BUFFERIZE = "--one-shot-bufferize=allow-return-allocs-from-loops"
TO_LLVM = """--convert-linalg-to-loops --expand-strided-metadata --lower-affine
    --convert-scf-to-cf --llvm-request-c-wrappers --convert-math-to-llvm --convert-math-to-libm
    --convert-to-llvm --reconcile-unrealized-casts"""


def _pipe(text, *command):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def load(module, name, folder):
    """The function, which takes and gives arrays. Its results must have a known rank."""
    (type,) = [signature(each) for each in module.functions() if function_name(each) == name]
    lowered = _pipe(mlir.write(module), "mlir-opt", BUFFERIZE, *TO_LLVM.split())
    code = _pipe(lowered, "mlir-translate", "--mlir-to-llvmir")
    _pipe(code, "llc", "--filetype=obj", "--relocation-model=pic", "-o", folder / "f.o")
    tools = Path(shutil.which("mlir-opt")).parents[1]
    runtime = min(tools.glob("lib/libmlir_c_runner_utils.so*"))
    flags = "-shared", "-Wl,-Bsymbolic", f"-Wl,-rpath,{runtime.parent}", "-o", folder / "f.so"
    _pipe("", "cc", *flags, folder / "f.o", runtime, "-lm")
    function = ctypes.CDLL(str(folder / "f.so"))[f"_mlir_ciface_{name}"]

    def call(*arrays):
        sizes = [3 + 2 * len(result.shape) for result in type.results]
        descriptors = [np.zeros(sum(sizes), np.int64), *map(_descriptor, arrays)]
        function(*(ctypes.c_void_p(each.ctypes.data) for each in descriptors))
        parts = np.split(descriptors[0], np.cumsum(sizes)[:-1])
        return list(map(_array, parts, type.results))

    return call


def _descriptor(array):
    """Two pointers, an offset, the sizes and the strides."""
    strides = [stride // array.itemsize for stride in array.strides]
    return np.array([array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides], np.int64)


def _array(descriptor, type):
    _, start, offset, *rest = descriptor.tolist()
    shape, dtype = rest[: len(type.shape)], numpy_dtype(type.element)
    data = ctypes.string_at(start + offset * dtype.itemsize, int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape)
