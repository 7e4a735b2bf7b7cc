"""Times the assignment solver as it scales, beside plain CP-SAT, and through each interface.

Run `python benchmarks/assignments.py`, optionally with the names of the tables to print.
"""

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from quantsat.solver.assignment import Problem, solve

Body = dict[str, Any]

# For each format: bits a weight, and time relative to float.
FORMATS = {"int4": (4, 0.4), "int8": (8, 0.5), "float16": (16, 0.8), "float32": (32, 1.0)}
SEEDS = range(3)
PLAIN_CAP_SECONDS = 30
QUANTSAT = [sys.executable, "-m", "quantsat"]
PYTHON_CALL = """
import json, sys, time, quantsat
quantsat.assign({"choices": []})
table = json.load(open(sys.argv[1]))
start = time.perf_counter()
quantsat.assign(table)
print(time.perf_counter() - start)
"""


def chain(ops: int, seed: int = 0, *, identical: bool = False, **fields: Any) -> Body:
    """A chain with four options an op, conversion costs and two tight budgets.

    Every third op also feeds one that is two to eight ops later.
    """
    rng = random.Random(seed)
    choices: list[Body] = []
    for op in range(ops):
        own = random.Random(seed) if identical else rng
        weights, time, noise = own.randint(100, 10_000), own.randint(50, 500), own.uniform(1, 100)
        options = [
            {
                "name": name,
                "costs": {
                    "bytes": weights * bits // 8,
                    "latency": round(time * share * own.uniform(0.8, 1.2)),
                    "noise": noise * 2 ** (-bits / 2) * own.uniform(0.5, 2),
                },
            }
            for name, (bits, share) in FORMATS.items()
        ]
        choices.append({"name": f"op{op}", "options": options})

    edges = [(op, op + 1) for op in range(ops - 1)]
    edges += [(op, min(op + rng.randint(2, 8), ops - 1)) for op in range(0, ops - 2, 3)]
    links = [
        {
            "first": f"op{first}",
            "second": f"op{second}",
            "pairs": [
                {
                    "first": a,
                    "second": b,
                    "costs": {"latency": 30 if identical else rng.randint(1, 60)},
                }
                for a in FORMATS
                for b in FORMATS
                if a != b
            ],
        }
        for first, second in edges
    ]

    def in_float(cost: str) -> int:
        return sum(choice["options"][-1]["costs"][cost] for choice in choices)

    budgets = {"bytes": in_float("bytes") * 3 // 10, "latency": in_float("latency") * 58 // 100}
    body = {"choices": choices, "links": links, "budgets": budgets, "minimize": "noise"}
    return body | {"gap": 0.01} | fields


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def scaling() -> None:
    table("Layers", "Ops", "Median time", "Times the row above", "Worst gap")
    for identical in False, True:
        before = None
        for ops in 100, 1000, 10_000:
            runs = [timed(solve, Problem(**chain(ops, s, identical=identical))) for s in SEEDS]
            seconds = statistics.median(seconds for seconds, _ in runs)
            growth = f"{seconds / before:.1f}x" if before else ""
            gap = max(answer.gap for _, answer in runs)
            layers = "identical" if identical else "random"
            row(layers, f"{ops:,}", f"{seconds:.3f} s", growth, f"{gap:.2%}")
            before = seconds


def solve_plainly(problem: Problem) -> str:
    """One Boolean for each option and each listed pair, with CP-SAT's default parameters."""
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    picked = {c.name: {o.name: model.new_bool_var("") for o in c.options} for c in problem.choices}
    terms = [(o.costs, picked[c.name][o.name]) for c in problem.choices for o in c.options]
    for options in picked.values():
        model.add_exactly_one(options.values())
    for link in problem.links:
        for pair in link.pairs:
            both = model.new_bool_var("")
            model.add_bool_or(
                ~picked[link.first][pair.first], ~picked[link.second][pair.second], both
            )
            terms.append((pair.costs, both))

    def total(name: str, scale: float) -> Any:
        return sum(round(costs[name] * scale) * on for costs, on in terms if name in costs)

    for name, limit in problem.budgets.items():
        model.add(total(name, 1) <= int(limit))
    model.minimize(total("noise", 1e4))
    solver = cp_model.CpSolver()
    solver.parameters.relative_gap_limit = problem.gap
    solver.parameters.max_time_in_seconds = PLAIN_CAP_SECONDS
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return "no answer"
    return f"{1 - solver.best_objective_bound / solver.objective_value:.2%}"


def plain() -> None:
    table(
        "Ops", "quantsat", "Gap", f"Plain CP-SAT, capped at {PLAIN_CAP_SECONDS} s", "Gap", "Ratio"
    )
    solve_plainly(Problem(**chain(2, budgets={})))
    for ops in 100, 1000:
        problem = Problem(**chain(ops))
        ours, answer = timed(solve, problem)
        theirs, gap = timed(solve_plainly, problem)
        ratio = f"{'over ' if theirs > PLAIN_CAP_SECONDS else ''}{theirs / ours:.0f}x"
        row(f"{ops:,}", f"{ours:.3f} s", f"{answer.gap:.2%}", f"{theirs:.1f} s", gap, ratio)


def run_measured(command: list[str]) -> tuple[str, str]:
    """A command's output and peak memory. A small parent keeps ours out of the count."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    *output, peak = subprocess.check_output(
        [sys.executable, "-c", parent, *command], text=True
    ).split()
    return " ".join(
        output
    ), f"{int(peak) / (2**20 if sys.platform == 'darwin' else 2**10):,.0f} MiB"


@contextmanager
def service(home: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {k: v for k, v in os.environ.items() if not k.startswith("QUANTSAT_")}
    command = [*QUANTSAT, "serve", "--port", str(port)]
    env = settings | {"QUANTSAT_HOME": str(home)}
    with (
        subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.post("/v1/assignments", json=chain(10, budgets={})).raise_for_status()
                    break
                time.sleep(0.2)
            yield client
        finally:
            server.terminate()


def interfaces() -> None:
    table("Choices", "JSON", "HTTP", "CLI", "CLI peak", "Python", "Python peak")
    with tempfile.TemporaryDirectory() as folder, service(Path(folder)) as client:
        path, answer = Path(folder, "table.json"), Path(folder, "answer.json")

        def post(body: bytes) -> None:
            headers = {"content-type": "application/json"}
            client.post("/v1/assignments", content=body, headers=headers).raise_for_status()

        post(json.dumps(chain(100, seed=1)).encode())
        for ops in 100, 10_000, 100_000:
            path.write_text(json.dumps(chain(ops), separators=(",", ":")))
            http, _ = timed(post, path.read_bytes())
            cli, (_, cli_peak) = timed(run_measured, [*QUANTSAT, "assign", path, "-o", answer])
            python, python_peak = run_measured([sys.executable, "-c", PYTHON_CALL, str(path)])
            size = f"{path.stat().st_size / 1e6:.1f} MB"
            times = f"{http:.2f} s", f"{cli:.2f} s", cli_peak, f"{float(python):.2f} s", python_peak
            row(f"{ops:,}", size, *times)


def main() -> None:
    tables = {each.__name__: each for each in (scaling, plain, interfaces)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"Any of {', '.join(tables)}. Default: all.")
    names = parser.parse_args().tables or list(tables)
    if not tables.keys() >= set(names):
        parser.error(f"the tables are {', '.join(tables)}")
    solve(Problem(**chain(100)))  # Loads the solver's libraries.
    for name in names:
        tables[name]()


if __name__ == "__main__":
    main()
