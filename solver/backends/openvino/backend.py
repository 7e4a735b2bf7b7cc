"""The back end for ONNX models that OpenVINO runs."""

from contextlib import AbstractContextManager
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.solver.backend import Backend, Model
from quantsat.solver.backends.onnxruntime.backend import OnnxRuntime
from quantsat.solver.backends.openvino.model import OpenVinoModel
from quantsat.solver.backends.openvino.runtime import release
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.profile.fit import STIFF
from quantsat.solver.targets import Target


class OpenVino(OnnxRuntime):
    model, stiffness = OpenVinoModel, STIFF

    @property
    def runtime(self) -> str:
        return f"openvino {release()}"

    def open_folder(
        self, folder: Path, target: Target, options: QuantizeOptions, cache_root: Path
    ) -> AbstractContextManager[Model]:
        raise InputError(
            f"the target '{target.name}' takes one ONNX model, not a folder", str(folder)
        )


BACKEND: Backend = OpenVino()
