"""The one module that talks to ONNX Runtime."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from quantsat.ir.core import Module
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver.measure.running import RunError, UnknownOpError

# ONNX Runtime reads this as it loads, and would otherwise report its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

VERSION: str = onnxruntime.__version__

_FATAL_ONLY = 4
_LACKS_AN_OP = ("is not a registered function/op", "Could not find an implementation")


class Purpose(Enum):
    """What a model is loaded for, which decides how ONNX Runtime is set up."""

    RESULTS = auto()
    STAGE = auto()
    """Results too, but as one of many sessions, which must not each keep a pool of memory."""
    SHAPES = auto()
    """To learn the shapes of many tensors, which must not all stay in memory for that."""
    TIMING = auto()
    """As it would be deployed."""
    AS_WRITTEN = auto()
    """With the optimizer off: to see that it loads, or where the optimizer breaks it."""


class Session:
    """A loaded model. On one thread, its results do not depend on the number of cores.

    Several threads may call `run` at once.
    """

    def __init__(self, path: Path, purpose: Purpose = Purpose.RESULTS, threads: int = 1) -> None:
        options = _options(purpose, threads)
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, providers=["CPUExecutionProvider"]
            )
        except MemoryError:
            raise
        except Exception as error:  # Its errors share no narrower base.
            is_unknown = any(words in str(error) for words in _LACKS_AN_OP)
            raise (UnknownOpError if is_unknown else RunError)(
                f"ONNX Runtime cannot load the model: {_cause(error, path)}"
            ) from None

    @classmethod
    def of(cls, module: Module, purpose: Purpose = Purpose.RESULTS, threads: int = 1) -> "Session":
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            onnx.write(module, path := Path(folder, "model.onnx"))
            return cls(path, purpose, threads)

    def run(self, feed: Mapping[str, Array], outputs: Sequence[str] | None = None) -> list[Any]:
        try:
            return list(self._session.run(outputs, feed))
        except MemoryError:
            raise
        except Exception as error:
            raise RunError(f"ONNX Runtime cannot run the model: {_cause(error)}") from None


def _options(purpose: Purpose, threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that wait for more work would take the cores of the session that is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = _FATAL_ONLY
    options.enable_cpu_mem_arena = purpose != Purpose.STAGE
    if purpose == Purpose.SHAPES:
        # This order runs each Shape op as soon as it can.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    if purpose == Purpose.AS_WRITTEN:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if purpose != Purpose.TIMING:
        if _saturates():
            # The target may have the VNNI that this machine lacks.
            options.add_session_config_entry("session.x64quantprecision", "1")
        # A pool that is planned anew for each shape of input only ever grows.
        options.enable_mem_pattern = False
    return options


@cache
def _saturates() -> bool:
    """Whether this CPU clamps the sum of two u8 x s8 products to 16 bits."""
    weights = numpy_helper.from_array(np.full((64, 16), 127, np.int8), "weights")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["input", "weights"], ["sums"])],
        "saturation",
        [helper.make_tensor_value_info("input", TensorProto.UINT8, [4, 64])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [4, 16])],
        [weights],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (sums,) = session.run(None, {"input": np.full((4, 64), 255, np.uint8)})
    return bool((sums != 64 * 255 * 127).any())


def _cause(error: Exception, path: Path | None = None) -> str:
    text = str(error).replace(f"Load model from {path} failed:", "")
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", text)
    # Positions in ONNX Runtime's own source mean nothing to a user.
    text = re.sub(
        r"\S*\w+\.(?:cc|h):\d+ (?:[^()]*\([^()]*\)(?: const)?(?: \[with [^]]*\])? )?", "", text
    )
    return " ".join(text.split())
