"""Random graphs under random targets, pins and budgets end in a true report, or in a conflict."""

import random

import numpy as np
import onnx
import pytest

from quantsat.ir.errors import InputError
from quantsat.solver.backends.onnxruntime.check import check_model
from quantsat.solver.errors import ConflictError
from quantsat.solver.targets import load_target
from tests.solver.quantizing import Job, declared

TARGETS = ["onnxruntime", "onnxruntime-vnni", "onnxruntime-arm", "litert-int8", "litert-16x8"]
CHOICES = ["float", "static8", "dynamic8", "smoothed8", "blocks4", "dequantized", "w4", "w6", "f16"]


def graph(b, rng):
    width = rng.choice([16, 32])
    seen = [b.input("n", width, 4, 4, name="x")]

    def convolution(x):
        size, groups = rng.choice([1, 3]), rng.choice([1, 1, 2, width])
        operands = [b.filters(width, width // groups, size, size), b.normal(width, scale=0.3)]
        return b.Conv(x, *operands[: rng.randint(1, 2)], pads=[size // 2] * 4, group=groups)

    def product(x):
        rows = b.MatMul(b.Reshape(x, [0, -1, 64]), b.matrix(64, 64))
        return b.Reshape(
            b.Add(rows, b.normal(64)) if rng.random() < 0.5 else rows, [0, width, 4, 4]
        )

    def gemm(x):
        shape = 16 * width, 16 * width
        flat = b.Gemm(b.Flatten(x), b.matrix(*shape), b.normal(shape[0]), transB=rng.randint(0, 1))
        return b.Reshape(flat, [0, width, 4, 4])

    layers = [convolution, convolution, product, gemm]
    others = [
        b.Relu,
        b.Tanh,
        b.Sigmoid,
        b.HardSwish,
        lambda x: b.Clip(x, 0.0, 6.0),
        lambda x: b.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda x: b.Transpose(x, perm=[0, 1, 3, 2]),
        lambda x: b.Add(x, rng.choice(seen)),
        lambda x: b.Mul(x, b.Sigmoid(rng.choice(seen))),
        lambda x: b.Slice(b.Concat(x, rng.choice(seen), axis=1), [8], [8 + width], [1]),
    ]
    for _ in range(rng.randint(1, 4)):
        for step in rng.choice(layers), *rng.choices(others, k=rng.randint(0, 2)):
            seen.append(step(seen[-1]))
    b.output(seen[-1], shape=["n", width, 4, 4])


def demands(rng):
    target = rng.choice(TARGETS)
    choices = ["float", "integer"] if target.startswith("litert") else CHOICES
    globs = ["conv*", "matmul*", "gemm*", "*"]
    possible = {
        "max_size": round(rng.uniform(0.12, 0.6), 2),
        "min_sqnr": rng.randint(5, 45),
        "max_activation_memory": f"{rng.randint(2, 12)}KB",
        "max_memory": round(rng.uniform(0.9, 1.5), 2),
        "objective": rng.choice(["size", "latency", "fidelity", "balanced"]),
        "runtime_version": rng.choice(["1.18", "1.22"]),
        "pin": [f"{rng.choice(globs)}={rng.choice(choices)}"],
        "tie": [rng.choice(globs[:3])],
    }
    return {"target": target} | {k: v for k, v in possible.items() if rng.random() < 0.3}


def quantized(job, asked):
    """A pin or tie that fits no op of this graph is dropped."""
    try:
        return job(**asked)
    except InputError as error:
        del asked[str(error.location).split()[0]]
        return quantized(job, asked)


def check(folder, seed):
    rng = random.Random(seed)
    job, asked = Job(folder, lambda b: graph(b, rng), opset=rng.choice([14, 17, 21])), demands(rng)
    try:
        report = quantized(job, asked)
    except ConflictError as error:
        assert error.conflict
        assert not job.output.exists()
        return
    onnx.checker.check_model(job.output, full_check=True)
    assert declared(job.output) == declared(job.model)
    assert not check_model(job.output, load_target(asked["target"])).violations
    assert job.size() == report.size_ratio <= asked.get("max_size", np.inf)
    assert report.needs <= f"onnxruntime>={asked.get('runtime_version', '9')}"
    assert not any("Only weights were quantized" in note for note in report.notes)
    floor = {"fidelity": 10 if "max_size" in asked else -100}.get(report.objective, 20)
    assert job.sqnr() >= asked.get("min_sqnr", floor)
    assert job.sqnr() >= min(report.sqnr_db - 1.5, 80)


@pytest.mark.parametrize("seed", [*range(20), 29])
def test_a_random_model_meets_its_report_or_conflicts(tmp_path, seed):
    check(tmp_path, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20, 200))
def test_many_more_do(tmp_path, seed):
    check(tmp_path, seed)
