"""What the user asked to have measured."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tasks import INTERFACES, SHAPES, TASKS, Case, Task

KEPT = Path(__file__).parents[1] / "build" / "benchmarks"
"""What is made once: the data, the models, and the Makefile's environment for the peers."""
_PEER_PYTHON = KEPT / "peers" / "bin" / "python"


class SkipError(Exception):
    """A section lacks something that it needs."""


@dataclass(frozen=True)
class Plan:
    scratch: Path
    tasks: Sequence[str] = tuple(TASKS)
    shapes: Sequence[str] = SHAPES
    interfaces: Sequence[str] = INTERFACES
    sizes: Sequence[int] = ()
    repeats: int = 5
    seconds: float = 10
    models: Path | None = None
    cases: Path | None = None
    recipes: Path | None = None
    data: Path | None = None
    picture: Path | None = None
    peer_python: str = str(_PEER_PYTHON) if _PEER_PYTHON.exists() else sys.executable

    def chosen_tasks(self) -> Iterator[Task]:
        return (TASKS[name] for name in self.tasks)

    def shapes_of(self, task: Task) -> list[str]:
        return [shape for shape in self.shapes if shape in task.inputs]

    def sizes_of(self, task: Task) -> Sequence[int]:
        return self.sizes or task.sizes

    def inputs_of(self, task: Task) -> Iterator[tuple[str, int]]:
        return product(self.shapes_of(task), self.sizes_of(task))

    def folder(self, option: str) -> Path:
        folder: Path | None = getattr(self, option)
        if folder is None:
            raise SkipError(f"it needs --{option}, as the project has none of its own for it")
        return folder

    def models_for_recipes(self) -> Path:
        """For a section whose models and recipes must both be given."""
        self.folder("recipes")
        return self.folder("models")

    @contextmanager
    def case(self, task: Task, shape: str, ops: int) -> Iterator[Case]:
        """A task's input on disk, for as long as it is needed."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            yield Case(task, shape, ops, Path(folder))
