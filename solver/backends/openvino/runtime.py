"""The one module that talks to OpenVINO."""

import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.measure.running import Outputs, RunError

# OpenVINO reports its use as soon as it is imported, unless that package cannot be.
_TELEMETRY = "openvino_telemetry"
# On some CPUs it would otherwise run float ops in bfloat16, which adds noise of its own.
_PRECISION = {"INFERENCE_PRECISION_HINT": "f32"}

# Its Python binding can deadlock when two threads first pass it an array.
_ONE_AT_A_TIME = Lock()

SETUP = f"""
sys.modules["{_TELEMETRY}"] = None
import openvino
core, config = openvino.Core(), {_PRECISION} | {{"INFERENCE_NUM_THREADS": int(sys.argv[2])}}
core.get_versions("CPU")
"""
LOAD = 'core.compile_model(sys.argv[1], "CPU", config)'


@cache
def _openvino() -> Any:
    sys.modules.setdefault(_TELEMETRY, None)  # type: ignore[arg-type]
    try:
        import openvino
    except ImportError:
        raise InputError("the target needs OpenVINO: `pip install 'quantsat[openvino]'`") from None
    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def release() -> str:
    return str(_openvino().__version__).partition("-")[0]


class Compiled:
    """A model on the CPU. Several threads may call `run`, and take turns."""

    def __init__(self, path: Path, outputs: Sequence[str], threads: int = 1) -> None:
        config = _PRECISION | {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        core = _core()
        try:
            self._model = core.compile_model(path, "CPU", config)
        except MemoryError:
            raise
        except Exception as error:  # Its errors share no narrower base.
            raise RunError(f"OpenVINO cannot load the model: {_cause(error)}") from None
        self._inputs = {name: port for port in self._model.inputs for name in port.get_names()}
        self._outputs = outputs
        self._request = self._model.create_infer_request()

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        # To OpenVINO, an input with a default is a constant.
        given = {self._inputs[name]: array for name, array in feed.items() if name in self._inputs}
        try:
            with _ONE_AT_A_TIME:
                results = self._request.infer(given, share_inputs=True)
        except RuntimeError as error:
            raise RunError(f"OpenVINO cannot run the model: {_cause(error)}") from None
        return [results[name] for name in self._outputs]


def _cause(error: Exception) -> str:
    # Positions in OpenVINO's own source mean nothing to a user.
    text = re.sub(r"(Exception from|Check '.*' failed at) \S+:\d+:", "", str(error))
    return " ".join(text.split())[:400]
