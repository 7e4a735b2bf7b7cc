"""What it takes to load a model, measured in a process that does nothing else."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

_POLLING_SECONDS = 0.001

# It waits before and after, so that its memory can be read at both points.
_LOADER = """
import sys, time, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = int(sys.argv[2]), 4
print(flush=True), input()
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
print(time.perf_counter() - start, flush=True), input()
"""


@dataclass(frozen=True)
class Loading:
    peak_bytes: int
    seconds: float


def measure_loading(path: Path, threads: int) -> Loading | None:
    """None if ONNX Runtime cannot load the model."""
    # With -P, no file in the user's folder can stand in for a module.
    command = [sys.executable, "-P", "-c", _LOADER, str(path), str(threads)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        ThreadPoolExecutor(1) as reader,
        psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, bufsize=0) as child,
    ):
        if not child.stdout.readline():
            return None
        before = peak = child.memory_info().rss
        child.stdin.write(b"\n")
        answer = reader.submit(child.stdout.readline)
        while not answer.done():
            time.sleep(_POLLING_SECONDS)
            peak = max(peak, child.memory_info().rss)
        return Loading(peak - before, float(answer.result())) if answer.result() else None
