"""Quantizing a `Builder`'s model, and scoring the result on fresh inputs."""

import numpy as np
import onnx

from quantsat.solver.flow import quantize_model
from quantsat.solver.options import QuantizeOptions
from tests.onnx_models import Builder, op_types, session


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


def decibels(y, guess):
    return 10 * np.log10(np.square(y - y.mean(0)).sum() / np.square(guess - y).sum())


def stacked(b):
    """64 random samples in one feed."""
    if b.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        return b.feed(free=4, batch=64)
    each = feeds(b, 64, free=4)
    return {name: np.concatenate([feed[name] for feed in each]) for name in each[0]}


def convolutions(b):
    x = b.input("n", 16, 12, 12, name="x")
    for inputs in 16, 48, 48:
        x = b.Relu(b.Conv(x, b.filters(48, inputs, 3, 3), b.normal(48, scale=0.1), pads=[1] * 4))
    b.output(b.Conv(x, b.filters(16, 48, 1, 1)))


def products(b):
    """A few channels are far larger than the rest, and their weights as much smaller."""
    sizes = np.where(np.arange(256) % 64, 1, 40).astype(np.float32)
    x = b.Abs(b.Mul(b.input("n", 8, 256, name="x"), sizes))
    x = b.Add(b.MatMul(x, b.matrix(256, 256) / sizes[:, None]), b.normal(256))
    b.output(b.MatMul(b.Tanh(x), b.matrix(256, 128)))


class Job:
    def __init__(self, folder, build, opset=21, **edits):
        """Each of `edits` makes an input's samples from random ones."""
        build(b := Builder(opset))
        self.folder, self.model, self.output = folder, b.save(folder), folder / "out.onnx"
        self.samples, self.unseen = folder / "samples.npz", stacked(b)
        np.savez(self.samples, **{k: edits.get(k, np.asarray)(v) for k, v in stacked(b).items()})

    def __call__(self, cache="cache", **options):
        arguments = self.model, self.samples, self.output, QuantizeOptions(**options)
        return quantize_model(*arguments, cache=self.folder / cache)

    def sqnr(self):
        (y,), (guess,) = (session(m).run(None, self.unseen) for m in (self.model, self.output))
        return decibels(y, guess)

    def size(self):
        return self.output.stat().st_size / self.model.stat().st_size

    def fused(self):
        session(self.output, path := self.folder / "fused.onnx")
        return op_types(onnx.load(path).graph)
