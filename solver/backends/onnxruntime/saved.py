"""An ONNX model in its files, as ONNX Runtime takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session
from quantsat.solver.backends.onnxruntime.source import model_digest
from quantsat.solver.measure.running import Runner

_SETUP = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = int(sys.argv[2]), 4
"""
_LOAD = 'onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])'


@dataclass
class SavedModel:
    path: Path
    bytes: int

    @property
    def digest(self) -> str:
        return model_digest(self.path)

    def load(self) -> Runner:
        return Session(self.path)

    def load_for_timing(self, threads: int) -> Runner:
        return Session(self.path, Purpose.TIMING, threads)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return _SETUP, _LOAD, [str(self.path), str(threads)]
