"""Times the passes, parsing and printing through each interface, and beside iree-opt and xdsl-opt.

Run `python benchmarks/passes.py`, optionally with the names of the tables to print. All of it
takes about an hour; the options pick a part. The table `peers` needs the package xdsl.
"""

import argparse
import gc
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import httpx
import programs
import psutil

import quantsat

TOOLS = Path(sys.executable).parent
PEER_CAP_SECONDS = 20
HAL = "hal-canonicalize"
PYTHON_CALL = """
import sys, time, quantsat
source, output, *passes = sys.argv[1:]
from quantsat.app.passes import find_pass
import quantsat.ir.formats.json, quantsat.ir.formats.mlir
load, _ = quantsat.load, [find_pass(name) for name in passes]
start = time.perf_counter()
module = load(source)
quantsat.run_pipeline(module, passes)
quantsat.save(module, output)
print(time.perf_counter() - start)
"""

Run = Callable[[], float]
"""Does the work once, and says how many seconds it took."""


@dataclass
class Case:
    """One task on one program. A pass reads and writes MLIR text, but over HTTP it takes JSON."""

    task: str
    source: Path
    output: Path
    route: str
    body: bytes

    @classmethod
    def of(cls, task: str, text: str, folder: Path) -> "Case":
        as_text, as_json = folder / "input.mlir", folder / "input.json"
        as_text.write_text(text)
        subprocess.run([TOOLS / "quantsat", "opt", as_text, "-o", as_json], check=True)
        body = b'{"module":' + as_json.read_bytes() + b"}"
        if task == "parse":
            body = json.dumps({"text": text}).encode()
            return cls(task, as_text, folder / "output.json", "/v1/parse", body)
        if task == "print":
            return cls(task, as_json, folder / "output.mlir", "/v1/print", body)
        return cls(task, as_text, folder / "output.mlir", f"/v1/passes/{task}", body)

    @property
    def passes(self) -> list[str]:
        return [] if self.task in ("parse", "print") else [self.task]

    def request(self, client: httpx.Client) -> float:
        start = time.perf_counter()
        response = client.post(self.route, content=self.body)
        seconds = time.perf_counter() - start
        assert response.is_success, response.text
        return seconds

    def cli(self) -> float:
        flags = [f"--pass={name}" for name in self.passes]
        return command("quantsat", "opt", self.source, *flags, "-o", self.output)

    def python(self) -> float:
        """In a new process, so that its memory is its own, and without the time to import."""
        call = [sys.executable, "-c", PYTHON_CALL, self.source, self.output, *self.passes]
        return float(subprocess.check_output(call))

    def here(self) -> float:
        start = time.process_time()
        module = quantsat.load(self.source)
        quantsat.run_pipeline(module, self.passes)
        quantsat.save(module, self.output)
        return time.process_time() - start


def command(tool: str, *arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([TOOLS / tool, *arguments], check=True)
    return time.perf_counter() - start


def capped_iree_opt(case: Case) -> float:
    """Its time is quadratic on deep chains. It runs in a group, because it starts a child."""
    start = time.perf_counter()
    arguments = [TOOLS / "iree-opt", case.source, "--canonicalize", "-o", case.output]
    with subprocess.Popen(arguments, process_group=0) as process:
        timer = threading.Timer(PEER_CAP_SECONDS, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        status = process.wait()
        timer.cancel()
    assert status in (0, -signal.SIGKILL)
    return min(time.perf_counter() - start, PEER_CAP_SECONDS)


def medians(runs: Sequence[Run], repeats: int, pause: float = 0.0) -> list[float]:
    """The runs take turns, so that a change in the machine's load reaches them all."""
    rounds = []
    for _ in range(repeats):
        rounds.append([(time.sleep(pause), gc.collect(), run())[-1] for run in runs])
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def peak_megabytes(run: Run, root: psutil.Process, skip: Sequence[psutil.Process] = ()) -> float:
    """The most resident memory in any one process below `root`, sampled during a run."""
    peak, thread = 0, threading.Thread(target=run)
    thread.start()
    running = True
    while running:
        running = thread.is_alive()
        for process in set(root.children(recursive=True)) - set(skip):
            with suppress(psutil.Error):
                if process.cmdline() != psutil.Process().cmdline():  # Not yet past its `exec`.
                    peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    return peak / 1e6


def allocated_megabytes(run: Run) -> float:
    gc.collect()
    tracemalloc.start()
    run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


@contextmanager
def service(home: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("QUANTSAT_")}
    with (
        subprocess.Popen(
            [TOOLS / "quantsat", "serve", "--port", str(port)],
            env=environment | {"QUANTSAT_HOME": str(home)},
            stderr=subprocess.DEVNULL,
        ) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"content-type": "application/json"},
            timeout=None,
            trust_env=False,
        ) as client,
    ):
        try:
            while True:
                assert server.poll() is None, "the service did not start"
                with suppress(httpx.TransportError):
                    client.post("/v1/parse", json={"text": ""})
                    break
                time.sleep(0.2)
            yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def peers(options: argparse.Namespace, folder: Path) -> None:
    """HAL canonicalization, start to finish. A ratio is the peer's time over quantsat's."""
    for tool in "iree-opt", "xdsl-opt":
        subprocess.run([TOOLS / tool, "-o", os.devnull], input=b"builtin.module {}", check=True)
    header("Shape", "Ops", "iree-opt", "Request", "Ratio", "quantsat opt", "Ratio")
    with service(folder) as (client, _):
        for shape, ops in product(options.shapes, options.sizes):
            case = Case.of(HAL, programs.program(HAL, shape, ops) or "", folder)
            runs = [partial(capped_iree_opt, case), partial(case.request, client), case.cli]
            peer, *own = medians(runs, options.repeats, pause=0.2)
            cells = [cell for seconds in own for cell in (ms(seconds), f"{peer / seconds:.2f}")]
            row(shape, f"{ops:,}", ("over " if peer == PEER_CAP_SECONDS else "") + ms(peer), *cells)
    print()
    header("Shape (arith only)", "Ops", "xdsl-opt", "quantsat opt", "Ratio")
    for shape, ops in product(options.shapes, options.sizes):
        if shape != "iree" and ops <= 10_000:
            case = Case.of(HAL, programs.arithmetic(ops, shape), folder)
            flags = case.source, "-p", "canonicalize", "-o", case.output
            runs = [partial(command, "xdsl-opt", *flags), case.cli]
            peer, ours = medians(runs, options.repeats)
            row(shape, f"{ops:,}", ms(peer), ms(ours), f"{peer / ours:.2f}")


def interfaces(options: argparse.Namespace, folder: Path) -> None:
    """Time, and peak resident memory of the process that does the work."""
    header("Task", "Shape", "Ops", *options.interfaces)
    with service(folder) as (client, server):
        for task, shape, ops in product(options.tasks, options.shapes, options.sizes):
            if (text := programs.program(task, shape, ops)) is None:
                continue
            case, cells = Case.of(task, text, folder), []
            for name in options.interfaces:
                if name == "http":
                    run: Run = partial(case.request, client)
                    megabytes = peak_megabytes(run, server)
                else:
                    run = case.cli if name == "cli" else case.python
                    skip = [server, *server.children(recursive=True)]
                    megabytes = peak_megabytes(run, psutil.Process(), skip)
                cells.append(f"{ms(*medians([run], options.repeats))}, {megabytes:,.0f} MB")
            row(task, shape, f"{ops:,}", *cells)


def scaling(options: argparse.Namespace, folder: Path) -> None:
    """From file to file in this process: processor time, and the peak that Python allocates."""
    header("Task", "Shape", "Ops", "Time", "Growth", "Memory", "Growth")
    sizes = [ops for ops in options.sizes if ops >= 1000]
    for task, shape, pair in product(options.tasks, options.shapes, pairwise(sizes)):
        cases = []
        for ops in pair:
            if (text := programs.program(task, shape, ops)) is not None:
                (folder / str(ops)).mkdir(exist_ok=True)
                cases.append(Case.of(task, text, folder / str(ops)))
        if cases:
            cases[0].here()  # Imports are not part of it.
            small, large = medians([case.here for case in cases], options.repeats)
            less, more = [allocated_megabytes(case.here) for case in cases]
            time_cells = f"{ms(small)} to {ms(large)}", f"{large / small:.1f}x"
            memory_cells = f"{less:,.0f} to {more:,.0f} MB", f"{more / less:.1f}x"
            row(task, shape, "{:,} to {:,}".format(*pair), *time_cells, *memory_cells)


def reshapes(options: argparse.Namespace, folder: Path) -> None:
    """index-maps on stacked reshapes, where a naive expression doubles at each step."""
    header("Reshapes", "Time")
    for count in 30, 300:
        case = Case.of("index-maps", programs.reshapes(count), folder)
        row(count, ms(*medians([case.python], options.repeats)))


TABLES = {table.__name__: table for table in (peers, interfaces, scaling, reshapes)}


def keep_bytecode(folder: Path) -> None:
    """Let every command, the peers too, start from compiled modules as it does once installed."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    for name, choices in {
        "--tasks": list(programs.TASKS),
        "--shapes": programs.SHAPES,
        "--interfaces": ("http", "cli", "python"),
    }.items():
        parser.add_argument(name, nargs="+", choices=choices, default=choices)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    for name in options.tables or TABLES:
        print(f"\n## {name}\n\n{TABLES[name].__doc__}\n")
        with tempfile.TemporaryDirectory() as folder:
            keep_bytecode(Path(folder))
            TABLES[name](options, Path(folder))


if __name__ == "__main__":
    main()
