"""Time and memory: of a call, of a command, and of contenders side by side."""

import gc
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

TOOLS = Path(sys.executable).parent
_LAUNCHER = Path(__file__).with_name("launcher.py")
_CONFLICT = 3


class CommandError(SystemExit):
    """A command failed. Unless it is caught, the run ends with what that command said."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Usage(NamedTuple):
    seconds: float
    peak_bytes: float


def timed(call: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def launch(*command: object, cap_seconds: int = 0, **environment: str) -> tuple[Usage, str]:
    """What a command uses from its start to its end or its cap, and what it prints."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-I", "-S", _LAUNCHER, str(cap_seconds), *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandError(f"{shlex.join(words)} failed:\n{done.stderr}", done.returncode)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Usage(*map(float, figures.split())), output


def unless_conflict(call: Callable[[], T]) -> T | None:
    """The result of a call that launches quantsat, or None if that refuses the demands."""
    try:
        return call()
    except CommandError as error:
        if error.status != _CONFLICT:
            raise
        return None


def run_tool(name: str, *arguments: object, cap_seconds: int = 0) -> Usage:
    """Run a program that is installed beside this Python."""
    return launch(TOOLS / name, *arguments, cap_seconds=cap_seconds)[0]


def medians(
    contenders: Sequence[Callable[[], Usage]], repeats: int, enough_seconds: float, pause: float = 0
) -> list[Usage]:
    """Each contender's median, over `repeats` rounds or as many as start within `enough_seconds`.

    A different one starts each round, so that the order and the machine's load reach them alike.
    """
    runs: list[list[Usage]] = [[] for _ in contenders]
    deadline = time.perf_counter() + enough_seconds
    for first in range(repeats):
        for turn in range(first, first + len(contenders)):
            time.sleep(pause)
            gc.collect()
            runs[turn % len(runs)].append(contenders[turn % len(runs)]())
        if time.perf_counter() > deadline:
            break
    return [Usage(*map(statistics.median, zip(*each, strict=True))) for each in runs]
