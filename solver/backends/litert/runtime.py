"""The one module that talks to LiteRT's interpreter."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import tflite
from quantsat.ir.tensors import Array
from quantsat.solver.backends.litert.workloads import smallest_model
from quantsat.solver.measure.running import Outputs, RunError, UnknownOpError

try:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
except ImportError as error:  # The schema's package is there, or its import would have said so.
    raise InputError(f"LiteRT's interpreter does not load here: {error}") from None

VERSION = version("ai-edge-litert")
IMPORT = "from ai_edge_litert.interpreter import Interpreter"

_LACKS_AN_OP = ("unresolved custom op", "Select TensorFlow op", "Didn't find op")
_TRIAL_SECONDS = 600
_TRIAL = f"""
import sys
{IMPORT}, OpResolverType
path, kernels, *may_run = sys.argv[1:]
model = Interpreter(path, num_threads=1, experimental_op_resolver_type=OpResolverType[kernels])
model.allocate_tensors()
if may_run:
    for input in model.get_input_details():
        model.tensor(input["index"])().fill(0)
    model.invoke()
"""
_KERNELS = {True: "AUTO", False: "BUILTIN_WITHOUT_DEFAULT_DELEGATES"}
"""With XNNPACK and without."""


class Entry(NamedTuple):
    """How to call a model, with the names of its inputs and outputs in order."""

    signature: str | None
    """None for the first subgraph, which needs none."""
    inputs: Sequence[str]
    outputs: Sequence[str]
    is_stateful: bool


class Loaded:
    """A model that takes and gives floats, even where its own edges are quantized.

    Several threads may call `run` at once.
    """

    def __init__(
        self, model: Path | bytes, entry: Entry, timed_on: int = 0, *, xnnpack: bool = True
    ) -> None:
        """Unless it is `timed_on` some threads, each run starts from the model's first state."""
        self._model, self._entry, self._xnnpack = model, entry, xnnpack
        self._threads, self._forgets = timed_on or 1, not timed_on
        self._idle: SimpleQueue[_Session] = SimpleQueue()
        self._idle.put(self._load())

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        try:
            session = self._idle.get_nowait()
        except Empty:
            session = self._load()
        with _translated("run"):
            outputs = session.run(feed)
        if not (self._entry.is_stateful and self._forgets):
            self._idle.put(session)
        return outputs

    def _load(self) -> "_Session":
        is_file = isinstance(self._model, Path)
        source = {"model_path": str(self._model)} if is_file else {"model_content": self._model}
        with _translated("load"):
            _pass_announcement()
            interpreter = Interpreter(
                **source,
                num_threads=self._threads,
                experimental_op_resolver_type=OpResolverType[_KERNELS[self._xnnpack]],
            )
            return _Session(interpreter, self._entry)


class _Session:
    def __init__(self, interpreter: Any, entry: Entry) -> None:
        self._interpreter, self._entry = interpreter, entry
        self._shapes: list[tuple[int, ...]] = []
        inputs = interpreter.get_input_details()
        # The sizes that stand in for open ones may be too small to work.
        if not any(-1 in each["shape_signature"] for each in inputs):
            interpreter.allocate_tensors()
            self._shapes = [tuple(each["shape"]) for each in inputs]
        self._signature = entry.signature and interpreter.get_signature_runner(entry.signature)
        if self._signature:
            inputs, outputs = (
                self._signature.get_input_details(),
                self._signature.get_output_details(),
            )
            self._inputs = [inputs[name] for name in entry.inputs]
            self._outputs = [outputs[name] for name in entry.outputs]
        else:
            self._inputs, self._outputs = inputs, interpreter.get_output_details()

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        names = self._entry.inputs
        arrays = [_as_input(feed[n], each) for n, each in zip(names, self._inputs, strict=True)]
        if self._signature:
            named = self._signature(**dict(zip(names, arrays, strict=True)))
            results = [named[name] for name in self._entry.outputs]
        else:
            results = self._invoke(arrays)
        return [_as_output(*each) for each in zip(results, self._outputs, strict=True)]

    def _invoke(self, arrays: list[Array]) -> list[Array]:
        interpreter = self._interpreter
        if (shapes := [array.shape for array in arrays]) != self._shapes:
            for input, shape in zip(self._inputs, shapes, strict=True):
                interpreter.resize_tensor_input(input["index"], shape)
            interpreter.allocate_tensors()
            self._shapes = shapes
        for input, array in zip(self._inputs, arrays, strict=True):
            interpreter.set_tensor(input["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(output["index"]) for output in self._outputs]


def _as_input(array: Array, details: Mapping[str, Any]) -> Array:
    scale, zero_point = details["quantization"]
    if not (scale and array.dtype.kind == "f" and np.issubdtype(details["dtype"], np.integer)):
        return array
    limits = np.iinfo(details["dtype"])
    integers = np.clip(np.rint(array / np.float32(scale)) + zero_point, limits.min, limits.max)
    return np.asarray(integers, details["dtype"])


def _as_output(array: Array, details: Mapping[str, Any]) -> Array:
    scale, zero_point = details["quantization"]
    if scale and array.dtype.kind in "iu":
        return np.asarray((array.astype(np.float32) - zero_point) * np.float32(scale))
    return array.astype(np.float32) if array.dtype == np.float16 else array


def crashes(path: Path, *, xnnpack: bool, may_run: bool) -> bool:
    """LiteRT trusts a model, and some end its process. So another process goes first."""
    command = [sys.executable, "-P", "-c", _TRIAL, str(path), _KERNELS[xnnpack], *["run"] * may_run]
    try:
        trial = subprocess.run(command, capture_output=True, timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        raise LimitError(f"LiteRT took over {_TRIAL_SECONDS} s to load and run the model") from None
    # Status 1 is an exception, which this process will meet and report too.
    return trial.returncode not in (0, 1)


@cache
def _pass_announcement() -> None:
    """LiteRT announces XNNPACK on standard error, once. Let it do so unseen."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        Interpreter(model_content=tflite.serialize(smallest_model())).allocate_tensors()
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        # Positions in LiteRT's own source mean nothing to a user.
        cause = " ".join(re.sub(r"\S+\.(?:cc|h):\d+:? ", "", str(error)).split())[:400]
        kind = UnknownOpError if any(words in cause for words in _LACKS_AN_OP) else RunError
        raise kind(
            f"LiteRT cannot {action} the model: {cause.partition(' See instr')[0]}"
        ) from None
