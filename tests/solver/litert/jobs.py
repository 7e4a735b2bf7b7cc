"""Quantizing a test's .tflite model, and scoring the result in LiteRT on fresh inputs."""

import numpy as np

from quantsat.solver.flow import quantize_model
from quantsat.solver.options import QuantizeOptions
from tests.tflite_models import Model, operators, run


class Job:
    def __init__(self, folder, build, samples=32):
        model = Model()
        build(graph := model.graph("serving_default"))
        self.folder, self.graph, self.model = folder, graph, model.save(folder)
        self.samples, self.output = folder / "samples.npz", folder / "out.tflite"
        feeds, self.unseen = graph.feeds(samples), graph.feeds(16)
        np.savez(self.samples, **{name: [feed[name] for feed in feeds] for name in feeds[0]})

    def __call__(self, *, with_samples=True, **options):
        samples = self.samples if with_samples else None
        arguments = self.model, samples, self.output, QuantizeOptions(**options)
        return quantize_model(*arguments, cache=self.folder / "cache")

    def sqnr(self, *, xnnpack=True, feeds=None, signature="serving_default"):
        """Of the worst output, not centred."""
        feeds = feeds or self.unseen
        expected = run(self.model, feeds, signature)
        actual = run(self.output, feeds, signature, xnnpack=xnnpack)
        assert [each.shape for each in expected] == [each.shape for each in actual]
        return min(
            10
            * np.log10(np.square(y, dtype=float).sum() / (np.square(guess - y * 1.0).sum() + 1e-30))
            for y, guess in zip(expected, actual, strict=True)
        )

    def size(self):
        return self.output.stat().st_size / self.model.stat().st_size

    def ops(self, name=None):
        return [each for each in operators(self.output) if name in (None, each[0])]

    def float_ops(self):
        """Those with a float tensor, other than the conversions at the model's edges."""
        inner = (each for each in self.ops() if each[0] not in ("QUANTIZE", "DEQUANTIZE"))
        return [name for name, operands, results in inner if "FLOAT32" in operands + results]
