"""Quantizes real models with quantsat and with its peers, and prints the figures side by side.

    python benchmarks/quantization.py RECIPES MODELS [--cases CASES] [TABLE ...]

MODELS has a folder for each model, with model.onnx, calibration.npz, evaluation.npz and perhaps
labels.npy. RECIPES has the scorer, score.py, and the peers' recipes, peers.py. CASES is laid out
like MODELS. Every quantizer runs as a process of its own, one at a time.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from quantsat.solver.runtime import Session

Row = Sequence[object]

# Each model's best trade-offs among the peers' recipes.
RIVALS = {
    "resnet18": ["ort-minmax", "ort-int4"],
    "mobilenetv2": ["ort-minmax", "nncf-accuracy-control", "ort-int4"],
    "mobilenetv3": ["ort-minmax", "nncf-accuracy-control"],
    "minilm": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
    "distilbert": ["ort-dynamic", "nncf", "ort-blockwise-int4"],
}
IMAGE_MODELS = ["resnet18", "mobilenetv2", "mobilenetv3"]
SMALL_SIZES = {"resnet18": 0.14, "mobilenetv2": 0.18}
USABLE_DB = 10


class Run(NamedTuple):
    model: Path
    seconds: float
    peak_mib: int
    report: dict[str, Any]


def timed(command: Sequence[object], **environment: str) -> tuple[float, int]:
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        words = [str(word) for word in command]
        process = subprocess.Popen(words, stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{log.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss // 1024


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.scratch = arguments, scratch
        self.models: Path = arguments.models

    def quantsat(
        self, folder: Path, *flags: object, samples: Path | None = None, home: str = ""
    ) -> Run:
        """Runs with the same `home` share an analysis cache."""
        output, report = self.scratch / "quantsat.onnx", self.scratch / "report.json"
        inputs = [folder / "model.onnx", "--samples", samples or folder / "calibration.npz"]
        command = [sys.executable, "-m", "quantsat", "quantize", *inputs, "-o", output]
        figures = timed(
            [*command, "--report", report, *flags], QUANTSAT_HOME=str(self.scratch / f"home{home}")
        )
        return Run(output, *figures, json.loads(report.read_text()))

    @cache  # noqa: B019
    def peer(self, name: str, recipe: str) -> Run:
        command = [self.arguments.peer_python, self.arguments.recipes / "peers.py"]
        figures = timed([*command, self.models / name, recipe])
        return Run(self.models / name / f"{recipe}.onnx", *figures, {})

    def score(self, name: str, model: Path) -> dict[str, float]:
        command = [sys.executable, self.arguments.recipes / "score.py", self.models / name, model]
        return dict(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))

    def defaults(self) -> Iterator[Row]:
        yield "Model", "Size", "SQNR", "Speedup", "Predicted", "Seconds", "Peak MiB"
        for name in RIVALS:
            run = self.quantsat(self.models / name, home="-defaults")
            score, predicted = self.score(name, run.model), run.report["predicted_speedup"]
            yield name, *figures(score), f"{predicted:.2f}x", f"{run.seconds:.1f}", run.peak_mib

    def peers(self) -> Iterator[Row]:
        yield (
            "Model",
            "Peer",
            "Size",
            "SQNR",
            "Speedup",
            "quantsat's size",
            "SQNR",
            "Speedup",
            "Predicted",
            "Gain",
        )
        gains = []
        for name, recipes in RIVALS.items():
            for recipe in recipes:
                rival = self.peer(name, recipe).model
                theirs = self.score(name, rival)
                budgets = ["--max-size", f"{int(1.01 * rival.stat().st_size)}B"]
                budgets += ["--min-speedup", f"{0.95 * theirs['speedup']:.3f}"]
                run = self.quantsat(self.models / name, "--target", "onnxruntime-vnni", *budgets)
                ours = self.score(name, run.model)
                gain = ours["sqnr_db"] - theirs["sqnr_db"]
                gains += [gain] * (theirs["sqnr_db"] >= USABLE_DB)
                verdict = "" if ours["speedup"] >= 0.9 * theirs["speedup"] else " (too slow)"
                predicted = f"{run.report['predicted_speedup']:.2f}x"
                yield (
                    name,
                    recipe,
                    *figures(theirs),
                    *figures(ours),
                    predicted,
                    f"{gain:+.1f} dB{verdict}",
                )
        yield (
            f"Median where the peer has {USABLE_DB} dB",
            *[""] * 8,
            f"{statistics.median(gains):+.1f} dB",
        )

    def small(self) -> Iterator[Row]:
        yield "Model", "Size", "SQNR", "Speedup", "Top-1", "Float top-1"
        for name, size in SMALL_SIZES.items():
            ours = self.score(
                name, self.quantsat(self.models / name, "--max-size", size, home="-defaults").model
            )
            original = self.score(name, self.models / name / "model.onnx")
            yield name, *figures(ours), f"{ours['accuracy']:.1%}", f"{original['accuracy']:.1%}"

    def times(self) -> Iterator[Row]:
        yield (
            "Model",
            "NNCF accuracy control",
            "quantsat, cold",
            "Faster by",
            "Second budget",
            "Of cold",
        )
        ratios = []
        for name in IMAGE_MODELS:
            theirs = self.peer(name, "nncf-accuracy-control").seconds
            cold = self.quantsat(self.models / name, home="-times").seconds
            warm = self.quantsat(self.models / name, "--max-size", 0.22, home="-times").seconds
            ratios.append(theirs / cold)
            yield (
                name,
                f"{theirs:.1f} s",
                f"{cold:.1f} s",
                f"{ratios[-1]:.1f}x",
                f"{warm:.1f} s",
                f"{warm / cold:.2f}",
            )
        yield "Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}x", "", ""

    def memory(self) -> Iterator[Row]:
        yield "Model", "Input", "Seconds", "Peak MiB", "Ratio"
        for name in "mobilenetv2", "minilm":
            usual = self.quantsat(self.models / name, home="-memory")
            more = self.scratch / "more.npz"
            apart(write_tenfold, self.models / name / "calibration.npz", more)
            large = self.quantsat(self.models / name, samples=more, home="-memory")
            yield name, "its samples", f"{usual.seconds:.1f}", usual.peak_mib, ""
            yield (
                name,
                "ten times as many",
                f"{large.seconds:.1f}",
                large.peak_mib,
                f"{large.peak_mib / usual.peak_mib:.2f}x",
            )
        mib = apart(write_large_model, folder := self.scratch / "large") >> 20
        run = self.quantsat(folder, home="-memory")
        yield (
            "perceptron",
            f"{mib} MiB",
            f"{run.seconds:.1f}",
            run.peak_mib,
            f"{run.peak_mib / mib:.2f}x",
        )

    def cases(self) -> Iterator[Row]:
        """The worst output's SQNR, not centred."""
        yield "Model", "Size", "SQNR", "Seconds"
        for folder in sorted(self.arguments.cases.iterdir()) if self.arguments.cases else []:
            run = self.quantsat(folder)
            sqnr = plain_sqnr(folder, run.model)
            yield (
                folder.name,
                f"{run.report['size_ratio']:.3f}",
                f"{sqnr:.1f} dB",
                f"{run.seconds:.1f}",
            )


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in another process. This one must stay small: its children inherit its peak memory."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def write_tenfold(source: Path, path: Path) -> None:
    """Ten times as many distinct samples, by rotating each along its last axis."""
    rotated = {
        name: np.concatenate([np.roll(samples, shift, -1) for shift in range(10)])
        for name, samples in np.load(source).items()
    }
    np.savez(path, **rotated)


def figures(score: dict[str, float]) -> Row:
    return f"{score['size']:.3f}", f"{score['sqnr_db']:.1f} dB", f"{score['speedup']:.2f}x"


def plain_sqnr(folder: Path, quantized: Path) -> float:
    samples = dict(np.load(folder / "evaluation.npz"))
    original, candidate = (
        Session(path, as_deployed=True) for path in (folder / "model.onnx", quantized)
    )
    sums = []
    for index in range(len(next(iter(samples.values())))):
        feed = {name: array[index : index + 1] for name, array in samples.items()}
        pairs = zip(original.run(feed), candidate.run(feed), strict=True)
        floats = [(y.astype(float), guess) for y, guess in pairs if y.dtype.kind == "f"]
        sums.append([(np.square(y).sum(), np.square(guess - y).sum()) for y, guess in floats])
    signal, noise = np.sum(sums, axis=0).T
    return float(np.min(10 * np.log10(signal / np.maximum(noise, 1e-30))))


def write_large_model(folder: Path, width: int = 4096, depth: int = 33) -> int:
    """A residual perceptron of just over 2 GB, with its samples. Returns its size in bytes."""
    folder.mkdir()
    random, nodes, weights, last = np.random.default_rng(0), [], [], "input"
    with (folder / "weights").open("wb") as file:
        for layer in range(depth):
            tensor = TensorProto(name=f"w{layer}", dims=[width, width], data_type=TensorProto.FLOAT)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": "weights", "offset": file.tell(), "length": 4 * width**2}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(
                random.standard_normal((width, width), np.float32) / np.float32(4 * width**0.5)
            )
            weights.append(tensor)
            nodes.append(helper.make_node("MatMul", [last, f"w{layer}"], [f"p{layer}"]))
            nodes.append(helper.make_node("Tanh", [f"p{layer}"], [f"t{layer}"]))
            nodes.append(helper.make_node("Add", [last, f"t{layer}"], [last := f"x{layer}"]))
        size = file.tell()
    ends = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 8, width])
        for name in ("input", last)
    )
    graph = helper.make_graph(nodes, "large", [next(ends)], [next(ends)], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "calibration.npz", input=random.standard_normal((64, 8, width), np.float32))
    return size


def main() -> None:
    tables = ["defaults", "small", "cases", "peers", "times", "memory"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("recipes", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(tables)}; by default all")
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has NNCF")
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments, Path(scratch))
        for table in arguments.tables or tables:
            print(f"\n{table}\n")
            for position, row in enumerate(getattr(bench, table)()):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if position == 0:
                    print("|" + "---|" * len(row))


if __name__ == "__main__":
    main()
