"""How a quantized model does on this machine. None of it has a say in the model's bytes."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil

from quantsat.solver.backend import Artifact
from quantsat.solver.measure.timing import prompt_ratio, time_ratio
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.workers import in_parallel

_TIMING_SECONDS = 0.3
_POLLING_SECONDS = 0.001

# It waits before and after, so that its memory can be read at both points.
_LOADER = """
import sys, time
{setup}
print(flush=True), input()
start = time.perf_counter()
model = {load}
print(time.perf_counter() - start, flush=True), input()
"""


@dataclass(frozen=True)
class Loading:
    peak_bytes: int
    seconds: float


@dataclass(frozen=True)
class Trial:
    latency: float | None
    loading: Loading | None
    float_loading: Loading | None
    prompt_latency: float | None = None


def try_out(
    result: Artifact,
    original: Artifact,
    feed: Feed | None,
    threads: int,
    latency: float | None = None,
    *,
    decodes: bool = False,
) -> Trial:
    """It is timed on the `feed`, if there is one and its `latency` is not known yet."""
    both = result, original
    loading, float_loading = in_parallel(lambda each: _measure_loading(each, threads), both)
    if not (feed and float_loading) or (latency is not None and not decodes):
        return Trial(latency, loading, float_loading)
    ours, theirs = in_parallel(lambda each: each.load_for_timing(threads), both)
    latency = latency or time_ratio(ours, theirs, feed, _TIMING_SECONDS)
    return Trial(latency, loading, float_loading, prompt_ratio(ours, theirs, feed))


def _measure_loading(artifact: Artifact, threads: int) -> Loading | None:
    """In a process that does nothing else. None if the runtime cannot load the model."""
    setup, load, arguments = artifact.loading_code(threads)
    # With -P, no file in the user's folder can stand in for a module.
    command = [sys.executable, "-P", "-c", _LOADER.format(setup=setup, load=load), *arguments]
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
