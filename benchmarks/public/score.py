"""Scores a quantized model against the float one, on the evaluation samples. Prints JSON."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.public.running import Feed, Model, feeds_in, in_onnx_runtime, in_openvino, rows_of

_TIMED_RUNS = 25
_BATCH = 16  # Part of the method: a dynamic quantizer's scales are those of a whole batch.


def score(folder: Path, path: Path, load: Callable[[Path], Model]) -> dict[str, float]:
    feeds, float_path = feeds_in(folder / "evaluation.npz", _BATCH), folder / "model.onnx"
    original, quantized = load(float_path), load(path)
    expected, actual = (
        np.concatenate([rows_of(model, feed) for feed in feeds]) for model in (original, quantized)
    )
    # Centred, as what all samples' outputs have in common says nothing about any of them.
    signal, noise = expected.var(axis=0).mean(), np.square(actual - expected).mean()
    figures = {
        "size": path.stat().st_size / float_path.stat().st_size,
        "sqnr_db": 10 * np.log10(signal / np.maximum(noise, 1e-30)),
        "speedup": _speedup(
            original, quantized, {name: each[:1] for name, each in feeds[0].items()}
        ),
    }
    if (labels := folder / "labels.npy").exists():
        figures["agreement"] = np.mean(actual.argmax(1) == expected.argmax(1))
        figures["accuracy"] = np.mean(actual.argmax(1) == np.load(labels))
    return {name: float(value) for name, value in figures.items()}


def _speedup(original: Model, quantized: Model, feed: Feed) -> float:
    """They take turns, so that the machine's load reaches both alike."""
    for model in original, quantized:
        model(feed)  # The first run of a shape plans its memory.
    return statistics.median(
        _seconds(original, feed) / _seconds(quantized, feed) for _ in range(_TIMED_RUNS)
    )


def _seconds(model: Model, feed: Feed) -> float:
    start = time.perf_counter()
    model(feed)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.public.score", description=__doc__)
    parser.add_argument("folder", type=Path, help="The float model's.")
    parser.add_argument("model", type=Path)
    parser.add_argument("--openvino", action="store_true", help="In place of ONNX Runtime.")
    options = parser.parse_args()
    load = in_openvino if options.openvino else in_onnx_runtime
    print(json.dumps(score(options.folder, options.model, load)))


if __name__ == "__main__":
    main()
