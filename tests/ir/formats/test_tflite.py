"""The .tflite format, judged by LiteRT's schema package and its interpreter."""

import random
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb

import quantsat
from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import json, mlir, tflite
from quantsat.ir.formats.tflite import layout
from quantsat.ir.verify import verify
from tests.tflite_models import Model, Tensor, classifier, run, with_everything


def described(path):
    """All of a model, with tensors and buffers in place of their indices, which may change."""
    content = path.read_bytes()
    model = fb.ModelT.InitFromPackedBuf(content)

    def plain(value):
        if hasattr(value, "Pack"):
            return {k: v for k, each in vars(value).items() if (v := plain(each)) not in (None, [])}
        if isinstance(value, list | np.ndarray):
            return [plain(each) for each in value]
        return value

    def data(index):
        buffer = model.buffers[index]
        outside = content[buffer.offset : buffer.offset + buffer.size]
        return outside if buffer.data is None else buffer.data.tobytes()

    def tensors(graph, indices):
        found = (graph.tensors[index] if index >= 0 else None for index in plain(indices) or ())
        return [each and plain(each) | {"buffer": data(each.buffer)} for each in found]

    def operator(graph, op):
        sides = ("inputs", "outputs", "intermediates")
        named = {side: tensors(graph, getattr(op, side)) for side in sides}
        return plain(op) | named | {"opcodeIndex": plain(model.operatorCodes[op.opcodeIndex])}

    def signature(each):
        graph = model.subgraphs[each.subgraphIndex]
        maps = [(m.name, tensors(graph, [m.tensorIndex])) for m in each.inputs + each.outputs]
        return each.signatureKey, each.subgraphIndex, maps

    graphs = [
        (
            g.name,
            tensors(g, g.inputs),
            tensors(g, g.outputs),
            [operator(g, op) for op in g.operators],
        )
        for g in model.subgraphs
    ]
    metadata = [(each.name, data(each.buffer)) for each in model.metadata]
    return model.description, graphs, [*map(signature, model.signatureDefs)], metadata


def unusual():
    """What no interpreter here runs: a custom op, state, strings, sparse and 4-bit weights."""
    model = Model()
    g = model.graph("odd 'name\"\n\u00e9")
    scales = fb.QuantizationParametersT(scale=[0.5, 0.25, 2], zeroPoint=[0, 1, -2])
    nibbles = g.tensor(
        (3, 3), "int4", buffer=model.buffer(b"\x8f\x71\x23\x45\x06"), quantization=scales
    )
    words = g.tensor((1,), "string", buffer=model.buffer(b"\1\0\0\0\x0c\0\0\0\x0e\0\0\0hi"))
    rows = fb.DimensionMetadataT(1, 0, 1, fb.Int32VectorT([0, 1, 1]), 3, fb.Uint8VectorT([2]))
    sparsity = fb.SparsityParametersT([0, 1], None, [fb.DimensionMetadataT(0, 2), rows])
    sparse = g.tensor((2, 4), buffer=model.buffer(np.float32(7).tobytes()), sparsity=sparsity)
    state = g.tensor((1, 4), isVariable=True)
    ranged = g.tensor((4,), quantization=fb.QuantizationParametersT([-1.5], [2.5]))
    operands = g.input(1, 4), nibbles, words, sparse, state, Tensor(-1, ()), [np.nan, -np.inf]
    fields = {"code": "Mine", "customOptions": list(range(99)), "intermediates": [ranged.index]}
    g.output(*g.op("custom", *operands, count=2, **fields))
    return model


def small():
    classifier((model := Model()).graph("serving_default"))
    return model


@pytest.mark.parametrize("build", [small, with_everything, unusual])
@pytest.mark.parametrize("format", ["tflite", "json", "mlir"])
def test_a_model_survives_a_round_trip(tmp_path, build, format):
    path, between, again = build().save(tmp_path), tmp_path / f"x.{format}", tmp_path / "y.tflite"
    quantsat.save(quantsat.load(path), between)
    verify(module := quantsat.load(between))
    quantsat.save(module, again)
    assert described(again) == described(path)


@pytest.mark.parametrize("most_inline", [layout.MAX_INLINE_BYTES, 0])
def test_what_is_written_runs_as_what_was_read(tmp_path, monkeypatch, most_inline):
    monkeypatch.setattr(layout, "MAX_INLINE_BYTES", most_inline)
    path, model = with_everything().save(tmp_path), with_everything()
    for name in "once.tflite", "twice.tflite":
        tflite.write(tflite.read(path), tmp_path / name)
        for graph in model.graphs[:2]:
            key, feeds = graph.signature.signatureKey, graph.feeds(2)
            np.testing.assert_array_equal(run(tmp_path / name, feeds, key), run(path, feeds, key))
        assert described(tmp_path / name) == described(path)
        path = tmp_path / name
    buffers = fb.ModelT.InitFromPackedBuf(content := path.read_bytes()).buffers[1:]
    start = np.frombuffer(content, np.uint8).ctypes.data
    assert {(each.data is None) for each in buffers} == {most_inline == 0}
    assert {(b.offset or b.data.ctypes.data - start) % 16 for b in buffers} == {0}


@pytest.mark.slow
def test_a_model_over_2_gb_survives(tmp_path):
    g = (model := Model()).graph("serving_default")
    indices, rows, width = g.input(2, dtype="int32"), 300_000, 1024
    tables = [g.tensor((rows, width), buffer=model.buffer(b"")) for _ in range(2)]
    g.output(*(g.op("gather", table, indices, shape=(2, width)) for table in tables))
    for at, buffer in enumerate(model.table.buffers[1:]):
        buffer.data, buffer.size = None, 4 * rows * width
        buffer.offset = 4096 + at * buffer.size
    with (path := model.save(tmp_path)).open("r+b") as file:
        for at, buffer in enumerate(model.table.buffers[1:]):
            file.seek(buffer.offset + buffer.size - 4 * width)
            file.write(np.full(width, at + 1, np.float32).tobytes())
    quantsat.save(quantsat.load(path), again := tmp_path / "again.tflite")
    first, second = run(again, [{"x": np.array([0, rows - 1], np.int32)}])
    assert again.stat().st_size > 1 << 31
    assert (first[0, :, 0].tolist(), second[0, :, 0].tolist()) == ([0, 1], [0, 2])


def test_the_files_that_a_model_carries_survive(tmp_path):
    with zipfile.ZipFile(path := small().save(tmp_path), "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n" * 20)
    module = json.read(json.write(tflite.read(path)).decode())
    tflite.write(module, again := tmp_path / "again.tflite")
    assert zipfile.ZipFile(again).read("labels.txt") == b"cat\ndog\n" * 20
    assert described(again) == described(path)


def test_a_truncated_model_is_refused(tmp_path):
    content = (path := with_everything().save(tmp_path)).read_bytes()
    for size in range(0, len(content) - 16, len(content) // 40):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"model\.tflite: is (not a|truncated|damaged)"):
            tflite.read(path)


@pytest.mark.parametrize("build", [with_everything, unusual])
def test_a_damaged_model_is_refused_or_read_whole(tmp_path, build):
    model, chance, refused = build(), random.Random(0), 0
    for tensor in (each for graph in model.table.subgraphs for each in graph.tensors):
        if np.prod(tensor.shape) == 64 * 64:  # So that the damage falls on the tables.
            tensor.shape, model.table.buffers[tensor.buffer].data = [1, 1], np.zeros(4, np.uint8)
    content, path = model.bytes(), tmp_path / "model.tflite"
    for _ in range(200):
        damaged = bytearray(content)
        for _ in range(chance.choice([1, 2, 8])):
            damaged[chance.randrange(8, len(content))] = chance.choice([0, 1, 2, 4, 64, 128, 255])
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        try:
            module = tflite.read(path)
        except InputError:
            refused += 1
            continue
        verify(module)
        assert tflite.serialize(mlir.read(mlir.write(module))) == tflite.serialize(module)
    assert 20 < refused < 180


def test_tables_that_share_a_large_part_are_refused(tmp_path):
    class Once:
        def __init__(self, table):
            self.table, self.offset = table, None

        def Pack(self, builder):  # noqa: N802
            self.offset = self.offset or self.table.Pack(builder)
            return self.offset

    g = (model := Model()).graph()
    g.table.tensors = [Once(fb.TensorT(np.ones(20_000, np.int32)))] * 5_000
    with pytest.raises(LimitError, match="times its size"):
        tflite.read(model.save(tmp_path))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"tfl.relu6"', '"arith.negf"', "is no operator of LiteRT"),
        ("stride_w", "stride_q", "has no field 'stride_q'"),
        ('"RELU"', '"GELU"', "has no ActivationFunctionType 'GELU'"),
        ("stride_w = 1 :", "stride_w = 99999999999 :", "does not fit LiteRT's schema"),
        ('"AddOptions"', '"Nothing"', "has no table 'Nothing'"),
        ("1x48xf32", "1x48xf80", "no elements of type f80"),
        ("y0 = 0", "y0 = 3", "lacks a tensor"),
    ],
)
def test_ir_that_no_model_can_hold_is_refused(tmp_path, old, new, message):
    text = mlir.write(tflite.read(small().save(tmp_path)))
    assert old in text
    with pytest.raises(InputError, match=message):
        tflite.write(mlir.read(text.replace(old, new)), tmp_path / "out.tflite")
    assert not (tmp_path / "out.tflite").exists()
