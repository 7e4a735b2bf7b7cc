import io
import pickle
import random
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
from safetensors.numpy import save_file

from quantsat.ir.errors import InputError, LimitError
from quantsat.ir.formats import onnx
from quantsat.solver.read.program import Program
from quantsat.solver.samples import reading
from quantsat.solver.samples.processor import Processor
from tests.onnx_models import Builder

X = np.arange(12 * 6, dtype=np.float32).reshape(12, 2, 3)
IDS = np.arange(12 * 4).reshape(12, 4)


def open_samples(path, program):
    return reading.open_samples(path, program, Processor(path.parent))


def program_of(path):
    module = onnx.read(path)
    return Program(module, onnx.main_block(module), onnx.input_names(module), ())


@pytest.fixture
def model(tmp_path):
    """Makes a module from input shapes. Names that end in `ids` are integers."""

    def make(**shapes):
        b = Builder()
        for name, shape in shapes.items():
            dtype = np.int64 if name.endswith("ids") else np.float32
            b.output(b.Identity(b.input(*shape, name=name, dtype=dtype)), dtype=dtype)
        return program_of(b.save(tmp_path))

    return make


@pytest.fixture
def npz(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "samples.npz", **arrays)
        return tmp_path / "samples.npz"

    return save


def folder_of(folder, samples):
    folder.mkdir()
    for index, sample in enumerate(samples):
        if index % 2:
            save_file(sample, folder / f"sample {index}.SAFETENSORS")
        else:
            np.savez_compressed(folder / f"sample {index}.npz", **sample)
    return folder


def test_links_are_followed_but_not_in_circles_or_out_of_the_top(tmp_path, model):
    folder = folder_of(tmp_path / "samples", [{"x": x} for x in X[:4]])
    (folder / "more").symlink_to(folder_of(tmp_path / "elsewhere", [{"x": x} for x in X[4:8]]))
    np.savez(tmp_path / "not a sample.npz", x=X[8])
    for name, target in {"itself": ".", "up": "..", "more/back": "../samples"}.items():
        (folder / name).symlink_to(target)
    samples = open_samples(folder, model(x=["n", 2, 3]))
    assert sorted(feed["x"].min() for feed in samples) == [x.min() for x in X[:8]]


def test_a_link_that_leads_nowhere_is_an_error(tmp_path, model):
    folder = folder_of(tmp_path / "samples", [{"x": x} for x in X])
    (folder / "more").symlink_to("unmounted")
    with pytest.raises(InputError, match="samples/more: cannot read the file"):
        open_samples(folder, model(x=["n", 2, 3]))


def test_every_container_gives_the_same_feeds_and_digest(tmp_path, model, npz):
    module = model(x=["n", 2, 3], ids=["n", "length"])
    save_file({"ids": IDS.astype(np.int32), "x": X}, tmp_path / "no extension")
    np.savez_compressed(
        tmp_path / "odd.npz", x=np.asfortranarray(X, ">f8"), ids=IDS, labels=np.array([{}])
    )
    bare = folder_of(tmp_path / "bare", [{"x": X[i], "ids": IDS[i]} for i in range(12)])
    (bare / "README.txt").write_text("notes")
    (bare / "._sample 0.npz").write_bytes(b"\0\5\26\7")
    batched = [{"x": X[i : i + 1], "ids": IDS[i : i + 1]} for i in range(12)]
    shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "bare")
    paths = [npz(x=X, ids=IDS), bare, folder_of(tmp_path / "batched", batched)]
    paths += [tmp_path / name for name in ("no extension", "odd.npz", "packed.zip")]
    opened = [open_samples(path, module) for path in paths]
    for samples in opened:
        assert len(samples) == 12
        for feed, expected in zip(reversed(samples), reversed(batched), strict=True):
            for name, array in expected.items():
                np.testing.assert_array_equal(feed[name], array, strict=True)
    assert len({samples.digest for samples in opened}) == 1
    assert open_samples(npz(x=X, ids=IDS + 1), module).digest != opened[0].digest


def test_batches_join_samples_of_one_shape(tmp_path, model):
    lengths = [3, 3, 3, 5, 5, 3]
    folder = folder_of(tmp_path / "s", [{"ids": np.full(n, i)} for i, n in enumerate(lengths)])
    samples = open_samples(folder, model(ids=["n", "length"]))
    batches = [feed["ids"][:, 0].tolist() for feed in samples.batches(range(6), 2)]
    assert batches == [[0, 1], [3, 4], [2, 5]]


@pytest.mark.parametrize("shape", [[1, 2, 3], ["time", 3], [2, 3]])
def test_batches_leave_alone_an_axis_that_is_fixed_or_no_batch(model, npz, shape):
    samples = open_samples(npz(x=X), model(x=shape))
    assert [feed["x"].size for feed in samples.batches([0, 1, 2], 8)] == [6, 6, 6]


def test_a_fixed_batch_is_filled(model, npz):
    samples = open_samples(npz(x=X, ids=IDS), model(x=[5, 2, 3], ids=["n", 4]))
    assert len(samples) == 3
    np.testing.assert_array_equal(samples[1]["x"], X[5:10])
    np.testing.assert_array_equal(samples[2]["ids"], IDS[[10, 11, 10, 11, 10]])


def test_inputs_without_a_batch_are_given_once_or_for_each_sample(model, npz):
    module = model(x=["n", 2, 3], rate=[], gain=[], state=[2, 3])
    path = npz(x=X, rate=np.float32(8), gain=np.arange(12.0), state=X[0])
    feed = open_samples(path, module)[7]
    np.testing.assert_array_equal(feed["rate"], np.array(8, np.float32), strict=True)
    np.testing.assert_array_equal(feed["gain"], np.array(7, np.float32), strict=True)
    np.testing.assert_array_equal(feed["state"], X[0])


def test_empty_arrays_and_strings_are_samples_too(tmp_path, npz):
    b = Builder()
    b.output(b.Identity(b.input("n", "past", 4, name="cache")))
    b.output(b.Identity(b.input("n", name="text", dtype=object)), dtype=object)
    path = npz(cache=np.zeros((2, 0, 4), np.float32), text=np.array(["a", "größer"]))
    feed = open_samples(path, program_of(b.save(tmp_path)))[1]
    assert (feed["cache"].shape, feed["text"].tolist()) == ((1, 0, 4), ["größer"])


def with_value(value):
    array = X.astype(np.float64)
    array[9, 1, 2] = value
    return array


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"Pixel": X}, "input 'pixels'; is 'Pixel' meant for it"),
        ({"arr_0": X}, "input 'pixels'; the sample has 'ids', 'arr_0'"),
        ({"pixels": X[..., :2]}, r"'pixels' takes the shape \[\?, 2, 3\], not \[2, 2\]"),
        ({"pixels": X.astype(np.uint8)}, "'pixels' takes float32, not uint8"),
        ({"pixels": X, "ids": IDS / 1}, "'ids' takes int64, not float64"),
        ({"pixels": X, "ids": -IDS.astype(np.uint64)}, "which int64 cannot hold"),
        ({"pixels": with_value(np.nan)}, r"sample 9: input 'pixels' has NaN at \[0, 1, 2\]"),
        ({"pixels": with_value(np.inf)}, "sample 9: input 'pixels' has infinity"),
        ({"pixels": with_value(1e300)}, "sample 9: .* which float32 cannot hold"),
        ({"pixels": X[:5]}, "'pixels' has 5, 'ids' has 12"),
        ({"pixels": X[:0], "ids": IDS[:0]}, "no samples"),
        ({"pixels": X.astype(object)}, "'pixels' holds pickled objects"),
    ],
)
def test_samples_that_do_not_fit_are_refused_by_name(model, npz, arrays, message):
    with pytest.raises(InputError, match=rf"^samples\.npz.*{message}"):
        open_samples(npz(**{"ids": IDS} | arrays), model(pixels=["n", 2, 3], ids=["n", 4]))


def test_other_files_are_refused(tmp_path, model):
    module = model(x=["n", 2, 3])
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps({"x": X}))
    (tmp_path / "empty").mkdir()
    (folder_of(tmp_path / "s", [{"x": X[0]}]) / "cut.npz").touch()
    for name, message in {
        "pickle.npz": "expected an .npz",
        "empty": "no samples",
        "s": "s/cut.npz: expected an .npz",
        "absent": "cannot read",
    }.items():
        with pytest.raises(InputError, match=message):
            open_samples(tmp_path / name, module)


def test_a_zip_bomb_is_refused_at_any_depth(tmp_path, model, monkeypatch):
    monkeypatch.setattr("quantsat.solver.samples.unpacking.UNPACKED_ALLOWANCE_BYTES", 1 << 20)
    np.savez_compressed(tmp_path / "flat.npz", x=np.zeros((1024, 1024), np.float32))
    inner = io.BytesIO()
    np.savez_compressed(inner, x=np.zeros(1 << 17, np.float32))
    with zipfile.ZipFile(tmp_path / "nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(8):
            archive.writestr(f"{index}.npz", inner.getvalue())
    for name in "flat.npz", "nested.zip":
        with pytest.raises(LimitError, match="unpack"):
            open_samples(tmp_path / name, model(x=["n", "width"]))


def test_countless_empty_samples_are_refused(model, npz):
    with pytest.raises(LimitError, match="more than"):
        open_samples(npz(x=np.zeros((10**12, 0), np.float32)), model(x=["n", "width"]))


def test_damaged_files_give_nothing_but_input_errors(tmp_path, model, npz):
    module, rng = model(x=["n", 2, 3]), random.Random(0)
    save_file({"x": X[:2]}, tmp_path / "s.safetensors")
    np.savez_compressed(tmp_path / "packed.npz", x=X[:2])
    refused = 0
    for path in npz(x=X[:2]), tmp_path / "s.safetensors", tmp_path / "packed.npz":
        whole = path.read_bytes()
        for _ in range(200):
            data = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
            data[rng.randrange(len(data))] = rng.randrange(256)
            path.write_bytes(data)
            try:
                open_samples(path, module)
            except InputError:
                refused += 1
    assert refused > 300


def test_memory_does_not_grow_with_the_samples(model, npz):
    module, path = model(x=["n", 1 << 14]), npz(x=np.eye(256, 1 << 14, dtype=np.float32))
    tracemalloc.start()
    assert sum(feed["x"].sum() for feed in open_samples(path, module)) == 256
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10
