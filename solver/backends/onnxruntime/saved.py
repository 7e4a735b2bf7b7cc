"""An ONNX model in its files, as ONNX Runtime takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from quantsat.ir.formats import onnx
from quantsat.solver.backends.onnxruntime.draws import hold_draws
from quantsat.solver.backends.onnxruntime.runtime import Purpose, Session
from quantsat.solver.backends.onnxruntime.source import model_digest
from quantsat.solver.measure.running import Runner

_SETUP = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = int(sys.argv[1]), 4
"""
_LOAD = '[onnxruntime.InferenceSession(p, options, ["CPUExecutionProvider"]) for p in sys.argv[2:]]'


@dataclass
class SavedModel:
    path: Path
    bytes: int
    draws: bool = field(default=False, kw_only=True)
    """Whether it draws random numbers."""

    @property
    def digest(self) -> str:
        return model_digest(self.path)

    def load(self) -> Runner:
        if not self.draws:
            return Session(self.path)
        module = onnx.read(self.path, interface=onnx.read_interface(self.path))
        hold_draws(module)
        return Session.of(module)

    def load_for_timing(self, threads: int) -> Runner:
        return Session(self.path, Purpose.TIMING, threads)

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        return loading_code([self.path], threads)


def loading_code(paths: Sequence[Path], threads: int) -> tuple[str, str, Sequence[str]]:
    return _SETUP, _LOAD, [str(threads), *map(str, paths)]
