"""`python_call.py TASK WARM_UP INPUT OUTPUT` does a task through the Python API.

It runs in a process of its own, so that the memory is the task's. A small input goes first, so that
imports are left out of the figures that it prints.
"""

import json
import sys
import time
from pathlib import Path

import psutil

import quantsat
from quantsat.app.passes import PASSES


def perform(task: str, source: Path, output: Path) -> None:
    if task == "quantize":
        quantsat.quantize(source, output, samples=source.with_suffix(".npz"))
    elif task == "assign":
        output.write_text(quantsat.assign(json.loads(source.read_bytes())).model_dump_json())
    else:
        module = quantsat.load(source)
        quantsat.run_pipeline(module, [task] if task in PASSES else [])
        quantsat.save(module, output)


def main(task: str, warm_up: Path, source: Path, output: Path) -> None:
    perform(task, warm_up, output)
    bytes_before = psutil.Process().memory_info().rss
    start, processor_start = time.perf_counter(), time.process_time()
    perform(task, source, output)
    print(time.perf_counter() - start, time.process_time() - processor_start, bytes_before)


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
