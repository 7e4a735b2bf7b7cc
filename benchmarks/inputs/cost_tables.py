"""Cost tables for the assignment solver."""

from random import Random
from typing import Any

from benchmarks.inputs.shapes import source

Table = dict[str, Any]

# For each format: bits a weight, and time relative to float.
FORMATS = {"int4": (4, 0.4), "int8": (8, 0.5), "float16": (16, 0.8), "float32": (32, 1.0)}


def table(ops: int, shape: str = "deep", *, seed: int = 0, identical: bool = False) -> Table:
    """Four options an op, conversion costs and two tight budgets.

    Each op follows one that `shape` picks. Every third also feeds one two to eight ops later.
    """
    random = Random(seed)
    choices = [_choice(f"op{op}", Random(seed) if identical else random) for op in range(ops)]
    edges = [(source(range(op), shape, random), op) for op in range(1, ops)]
    edges += [(op, min(op + random.randint(2, 8), ops - 1)) for op in range(0, ops - 2, 3)]

    def conversions() -> list[Table]:
        return [
            {
                "first": a,
                "second": b,
                "costs": {"latency": 30 if identical else random.randint(1, 60)},
            }
            for a in FORMATS
            for b in FORMATS
            if a != b
        ]

    def in_float(cost: str) -> int:
        return sum(choice["options"][-1]["costs"][cost] for choice in choices)

    links = [{"first": f"op{a}", "second": f"op{b}", "pairs": conversions()} for a, b in edges]
    budgets = {"bytes": in_float("bytes") * 3 // 10, "latency": in_float("latency") * 58 // 100}
    return {
        "choices": choices,
        "links": links,
        "budgets": budgets,
        "minimize": "noise",
        "gap": 0.01,
    }


def _choice(name: str, random: Random) -> Table:
    weights, time = random.randint(100, 10_000), random.randint(50, 500)
    noise = random.uniform(1, 100)
    options = [
        {
            "name": format,
            "costs": {
                "bytes": weights * bits // 8,
                "latency": round(time * share * random.uniform(0.8, 1.2)),
                "noise": noise * 2 ** (-bits / 2) * random.uniform(0.5, 2),
            },
        }
        for format, (bits, share) in FORMATS.items()
    ]
    return {"name": name, "options": options}
