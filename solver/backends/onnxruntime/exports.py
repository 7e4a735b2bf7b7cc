"""A folder that an exporter wrote: ONNX graphs, with the files that describe and serve them."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.solver.samples.files import all_files


@dataclass(frozen=True)
class Export:
    folder: Path
    graphs: list[Path]

    @classmethod
    def of(cls, folder: Path) -> Self:
        graphs = sorted(e for e in folder.iterdir() if _is_graph(e) and not e.name.startswith("."))
        if not graphs:
            raise InputError(
                "the folder has no .onnx file; export the model with Optimum or ONNX Runtime "
                "GenAI first, or name the file",
                str(folder),
            )
        return cls(folder, graphs)

    @property
    def model(self) -> Path:
        """What a back end opens: a graph that runs on its own, or else the folder."""
        graph, *others = self.graphs
        inputs = onnx.read_interface(graph).graph.input
        return self.folder if others or any(e.name.startswith("past") for e in inputs) else graph

    def copy_the_rest(self, output: Path) -> None:
        """All but graphs and weights."""
        weights = {file.resolve() for graph in self.graphs for file in onnx.model_files(graph)}
        for name, file in all_files(self.folder).items():
            if file.resolve() not in weights and not (output / name).exists():
                (output / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, output / name)


def _is_graph(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and not path.is_dir()
