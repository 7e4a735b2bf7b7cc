"""The one module that talks to IREE: compiling text, and running what that gives."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import ml_dtypes
import numpy as np

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.tensors import Array
from quantsat.solver.cache import Cache
from quantsat.solver.measure.running import Outputs, RunError

_TIME_LIMIT_SECONDS = 1800
# A target file may come from a client of a service, and other flags read or write files.
_FLAG = re.compile(
    r"--iree-(opt|global-opt|dispatch-creation|input|hal-(local-)?target|llvmcpu)-"
    r"(?![\w-]*(dir|dump|export|file|import|keep|lib|link|path|plugin|spec))[\w-]+(=[\w,+-]*)?"
)


@cache
def release() -> str:
    try:
        import iree.compiler.tools.binaries
        import iree.runtime  # noqa: F401
    except ImportError:
        raise InputError("running StableHLO needs IREE: `pip install 'quantsat[iree]'`") from None
    return version("iree-base-compiler")


def check_flags(flags: Sequence[str]) -> None:
    for flag in flags:
        if not _FLAG.fullmatch(flag):
            raise InputError(
                "a flag must choose IREE's device, CPU or optimizations, and name no file",
                f"the target's flag {flag}",
            )


class Compiler:
    def __init__(self, flags: Sequence[str], folder: Path, cache_root: Path) -> None:
        """Compiled modules go to `folder`."""
        self._flags, self._folder, self._cache_root = flags, folder, cache_root

    def compile(self, source: Path) -> Path:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not (binary := self._folder / f"{digest}.vmfb").exists():
            # The code may be for this CPU alone, and machines may share a cache.
            content = digest, self._flags, release(), _cpu_features()
            compiled = Cache.for_content(self._cache_root, *content)
            binary.write_bytes(compiled.get("module", bytes, lambda: self._run(source)))
        return binary

    def compile_text(self, text: str) -> Path:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            (source := Path(folder, "program.mlir")).write_text(text, encoding="utf-8")
            return self.compile(source)

    def _run(self, source: Path) -> bytes:
        from iree.compiler.tools.binaries import find_tool

        # The text comes as a stream, so that its file's name does not become part of the module.
        with source.open("rb") as text:
            try:
                done = subprocess.run(
                    [find_tool("iree-compile"), "-", *self._flags],
                    stdin=text,
                    capture_output=True,
                    timeout=_TIME_LIMIT_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise LimitError(f"compiling took over {_TIME_LIMIT_SECONDS} s") from None
        if done.returncode:
            raise RunError(f"IREE cannot compile the program: {_cause(done)}")
        return done.stdout


def _cpu_features() -> list[str]:
    return list(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))


def _cause(done: subprocess.CompletedProcess[bytes]) -> str:
    """The first error alone. What follows quotes whichever file an op's location names."""
    words = done.stderr[: 1 << 20].decode(errors="replace")
    if error := re.search(r"(?m)^(?:<stdin>:(\d+):\d+|.{0,300}?):? ?error: (.{0,400})", words):
        return f"{error[2]} (line {error[1]})" if error[1] else error[2]
    if unknown := re.search(r"Unknown command line argument '\S+'|for the \S+ option: .*", words):
        return unknown[0]
    return f"iree-compile ended with status {done.returncode}"


class Function:
    """A function of a compiled module. Several threads may call it at once."""

    def __init__(self, binary: Path, name: str, threads: int = 1) -> None:
        from iree import runtime

        self._runtime, self._binary, self._name = runtime, binary, name
        self._device = device(threads)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._idle.put(self._load())

    def on_device(self, array: Array) -> Any:
        """For an argument that many calls share, and that would be copied for each."""
        return self._runtime.asdevicearray(self._device, np.require(array, None, "C"))

    def __call__(self, arguments: Sequence[Any]) -> Outputs:
        try:
            loaded = self._idle.get_nowait()
        except Empty:
            loaded = self._load()  # A context serves one call at a time.
        try:
            results = loaded(*arguments)
            listed = results if isinstance(results, tuple | list) else [results]
            return [_on_host(each) for each in listed]
        except (RuntimeError, ValueError, IndexError, KeyError, AttributeError) as error:
            raise RunError(f"IREE cannot run the program: {_first_line(error)}") from None
        finally:
            self._idle.put(loaded)

    def _load(self) -> Any:
        try:
            config = self._runtime.Config(device=self._device)
            module = self._runtime.VmModule.mmap(config.vm_instance, str(self._binary))
            return self._runtime.load_vm_module(module, config)[self._name]
        except (RuntimeError, ValueError, KeyError) as error:
            raise RunError(f"IREE cannot load the program here: {_first_line(error)}") from None


class ByName:
    """A function that takes feeds."""

    def __init__(self, function: Function, names: Sequence[str]) -> None:
        self._function, self._names = function, names

    def run(self, feed: Mapping[str, Array]) -> Outputs:
        return self._function([feed[name] for name in self._names])


@cache
def device(threads: int) -> Any:
    from iree import runtime

    # Or a process that ends with modules loaded would print every name of the binding.
    runtime._binding.disable_leak_checker()
    if threads == 1:
        return runtime.get_device("local-sync")
    # A driver reads its flags as it is made.
    runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    return runtime._binding.create_hal_driver("local-task").create_default_device()


def _on_host(result: Any) -> Array:
    """A copy, with 16-bit floats widened, as calibration and scoring take them."""
    array = result.to_host()
    return np.array(array, np.float32 if array.dtype in (np.float16, ml_dtypes.bfloat16) else None)


def _first_line(error: Exception) -> str:
    # Positions in IREE's own source mean nothing to a user.
    return re.sub(r"\S+\.(?:c|cc|h):\d+: ", "", str(error).partition("\n")[0])[:400]
