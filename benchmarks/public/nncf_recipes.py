"""NNCF's quantizers."""

from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import nncf
import numpy as np
import onnx

from benchmarks.public.opsets import PER_CHANNEL, load_at_least
from benchmarks.public.running import Array, Feed, in_onnx_runtime, rows_of

_MAX_DROP = 0.01


def plain(model: Path, feeds: list[Feed], output: Path) -> None:
    original = load_at_least(model, PER_CHANNEL)
    onnx.save(nncf.quantize(original, nncf.Dataset(feeds), **_options(feeds)), output)


def accuracy_control(model: Path, feeds: list[Feed], output: Path) -> None:
    """Its metric is 1 - noise / signal, on the calibration samples: no quantizer sees others."""
    # On all cores. NNCF asks about one model sample by sample, and should not pay a load for each.
    load = lru_cache(1)(partial(in_onnx_runtime, threads=0))
    expected = [rows_of(load(model), feed) for feed in feeds]
    signal = np.concatenate(expected).var(axis=0).mean()

    def validate(
        candidate: onnx.ModelProto, pairs: Iterable[tuple[Feed, Array]]
    ) -> tuple[float, list[float]]:
        run = load(candidate.SerializeToString())
        each = [float(1 - np.square(rows_of(run, feed) - y).mean() / signal) for feed, y in pairs]
        return float(np.mean(each)), each

    dataset = nncf.Dataset(list(zip(feeds, expected, strict=True)), lambda pair: pair[0])
    original = load_at_least(model, PER_CHANNEL)
    result = nncf.quantize_with_accuracy_control(
        original, dataset, dataset, validate, max_drop=_MAX_DROP, **_options(feeds)
    )
    onnx.save(result, output)


def _options(feeds: list[Feed]) -> dict[str, Any]:
    return {
        "preset": nncf.QuantizationPreset.MIXED,
        "model_type": nncf.ModelType.TRANSFORMER if "input_ids" in feeds[0] else None,
        "subset_size": len(feeds),
    }
