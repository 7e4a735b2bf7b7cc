"""Quantizing a `Builder`'s model, and scoring the result on fresh inputs."""

import numpy as np
import onnx

from quantsat.solver.options import QuantizeOptions
from quantsat.solver.quantize import quantize_model
from tests.onnx_models import session


def feeds(b, count, free):
    return [b.feed(free, batch=1) for _ in range(count)]


def quantized(b, path, *, with_samples=True, **options):
    folder, samples = path.parent, feeds(b, 48, free=4)
    np.savez(
        folder / "samples.npz", **{name: [feed[name] for feed in samples] for name in samples[0]}
    )
    quantize_model(
        path,
        folder / "samples.npz" if with_samples else None,
        folder / "quantized.onnx",
        QuantizeOptions(**options),
        cache=folder / "cache",
        progress=lambda *_: None,
    )
    return folder / "quantized.onnx"


def worst_sqnr(b, path, free=4):
    """In dB, not centred, over the float outputs. The others must mostly be equal."""
    sessions, fresh = (session(b.model), session(path)), feeds(b, 32, free)
    interfaces = [[(v.name, v.type) for v in (*s.get_inputs(), *s.get_outputs())] for s in sessions]
    assert interfaces[0] == interfaces[1]
    runs = [zip(*(one.run(None, feed) for feed in fresh), strict=True) for one in sessions]
    worst = np.inf
    for expected, actual in zip(*(map(np.array, outputs) for outputs in runs), strict=True):
        assert actual.shape == expected.shape
        if expected.dtype.kind != "f":
            assert np.mean(actual == expected) >= 0.75
            continue
        signal, noise = (np.square(x, dtype=float).sum() for x in (expected, actual - expected))
        assert np.isfinite(noise)
        if noise:
            worst = min(worst, 10 * np.log10(signal / noise))
    return worst


def declared(path):
    """What callers see of a model. Weights that an exporter listed as inputs are none of it."""
    model = onnx.load(path, load_external_data=False)
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in stored]
    return inputs, [*model.graph.output], [*model.metadata_props], model.graph.doc_string
