"""Runs a model for its first output, in ONNX Runtime or OpenVINO."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]
Model = Callable[[Feed], Array]


def feeds_in(samples: Path, batch: int = 1) -> list[Feed]:
    arrays = dict(np.load(samples))
    starts = range(0, len(next(iter(arrays.values()))), batch)
    return [{name: each[at : at + batch] for name, each in arrays.items()} for at in starts]


def rows_of(model: Model, feed: Feed) -> Array:
    """The output as a row for each sample, or for each token that is not padding."""
    output = model(feed).astype(np.float64)
    if output.ndim == 3 and "attention_mask" in feed:
        return np.asarray(output[feed["attention_mask"] == 1])
    return output


def in_onnx_runtime(model: Path | bytes, threads: int = 1) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    first = [session.get_outputs()[0].name]
    return lambda feed: session.run(first, feed)[0]


def in_openvino(model: Path) -> Model:
    os.environ["CI"] = "true"  # Where it is set, OpenVINO does not report its use.
    import openvino

    # Without the hint, processors that have bfloat16 would run the float model in that.
    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True)[0]
