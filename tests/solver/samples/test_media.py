import json
import shutil
import struct
import sys
import wave
import zlib

import numpy as np
import pytest
from PIL import Image

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.samples.labels import read_labels
from quantsat.solver.samples.processor import Processor
from tests.processors import write_preprocessor, write_tokenizer, write_vocabulary
from tests.solver.samples.test_reading import model, open_samples  # noqa: F401

GREYS = np.add.outer(np.arange(8) * 20, np.arange(8) * 10).astype(np.uint8)
IMAGE = Image.fromarray(GREYS)


@pytest.fixture
def pixels(tmp_path, model):  # noqa: F811
    """Reads the folder `photos`, whose samples come as the greys from 0 to 255."""
    write_preprocessor(tmp_path, size=8, image_mean=[0.5] * 3, image_std=[0.25] * 3)
    (tmp_path / "photos").mkdir()

    def read(*shape):
        samples = open_samples(tmp_path / "photos", model(x=shape or ["n", 3, 8, 8]))
        return [(samples[index]["x"] * 0.25 + 0.5) * 255 for index in range(len(samples))]

    return read


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    IMAGE.rotate(90).save(path / "a.png", exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: IMAGE.save(path / "A.PNG"),
        lambda path: IMAGE.convert("P").save(path / "a.gif"),
        lambda path: IMAGE.convert("RGBA").save(path / "a.webp", lossless=True),
        lambda path: IMAGE.convert("CMYK").save(path / "a.JPG", quality=100),
        lambda path: IMAGE.save(path / "a.jpg", "PNG"),
        lambda path: Image.fromarray(GREYS.astype(np.uint16) * 257).save(path / "a.tif"),
        rotated,
    ],
)
def test_an_image_is_the_same_however_it_was_saved(tmp_path, pixels, save):
    save(tmp_path / "photos")
    for stray in "Thumbs.db", "labels.txt", "._a.jpg", "desktop.ini":
        (tmp_path / "photos" / stray).write_text("1")
    np.testing.assert_allclose(pixels()[0], np.broadcast_to(GREYS, (1, 3, 8, 8)), atol=2)


def test_what_is_transparent_is_white_and_colours_may_come_last(tmp_path, pixels):
    Image.new("RGBA", (20, 30), (9, 9, 9, 0)).save(tmp_path / "photos/a.png")
    np.testing.assert_allclose(pixels(1, 8, 8, 3), np.full((1, 1, 8, 8, 3), 255), atol=0.01)


@pytest.mark.parametrize("kept", [0, 30, -30])
def test_a_damaged_image_is_named(tmp_path, pixels, kept):
    IMAGE.save(path := tmp_path / "photos/2.jpg")
    shutil.copy(path, tmp_path / "photos/1.jpg")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"photos/2\.jpg: the image is .*damaged"):
        pixels()


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_an_image_that_unpacks_too_far_is_refused_by_its_header(tmp_path, pixels, side):
    IMAGE.save(path := tmp_path / "photos/a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(LimitError, match="over 150,000,000 pixels"):
        pixels()


def test_timm_s_settings_crop_the_middle(tmp_path, pixels):
    (tmp_path / "preprocessor_config.json").unlink()
    settings = {"input_size": [3, 4, 4], "crop_pct": 0.5, "mean": [0.5] * 3, "std": [0.25] * 3}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": settings}))
    IMAGE.save(tmp_path / "photos/a.png")
    np.testing.assert_allclose(pixels(1, 3, 4, 4)[0][0, 0], GREYS[2:6, 2:6], atol=0.01)


def test_no_code_from_the_processor_s_folder_is_run(tmp_path, pixels):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...")
    code = {"auto_map": {"AutoImageProcessor": "own.Own"}, "image_processor_type": "Own"}
    write_preprocessor(tmp_path, size=8, **code)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", **code}))
    IMAGE.save(tmp_path / "photos/a.png")
    with pytest.raises(InputError, match="processor: its files cannot be used"):
        pixels()
    assert not (tmp_path / "ran").exists()


def test_a_missing_processor_or_extra_is_named(tmp_path, pixels, monkeypatch):
    IMAGE.save(tmp_path / "photos/a.png")
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(InputError, match=r"need the model's preprocessor_config\.json"):
        pixels()
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(InputError, match=r"quantsat\[media\]"):
        pixels()


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (44_100, 2), (8_000, 1)])
def test_audio_comes_in_one_channel_at_the_model_s_rate(tmp_path, model, rate, channels):  # noqa: F811
    write_preprocessor(tmp_path, sampling_rate=16_000, do_normalize=False)

    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate // 4) / rate) / 2

    (folder := tmp_path / "sounds").mkdir()
    with wave.open(str(folder / "A.WAV"), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes((tone(rate).repeat(channels) * 2**15).astype("<i2").tobytes())
    (sound,) = open_samples(folder, model(x=["n", "time"]))[0]["x"]
    np.testing.assert_allclose(sound[50:-50], tone(16_000)[50:-50], atol=0.01)
    (folder / "b.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match=r"sounds/b\.wav: the audio is damaged"):
        open_samples(folder, model(x=["n", "time"]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "a good film\nBad cafés"),
        ("A.TXT", "\ufeffa good film \r\n\r\n\t\r\nBad cafés\r\n"),
        ("upload", "a good film\rBad cafés\r"),
        ("a.jsonl", '"a good film"\n\n{"id": "7", "text": "Bad caf\\u00e9s"}\n'),
        ("upload", '\ufeff{"sentence": "a good film", "label": 1}\r\n{"sentence": "Bad cafés"}'),
        ("a.jsonl", '{"input_ids": [2, 5, 6, 8, 3, 0]}\n{"input_ids": [2, 7, 9, 10, 3, 0]}'),
    ],
)
def test_text_is_the_same_however_it_was_saved(tmp_path, model, name, content):  # noqa: F811
    (path := write_vocabulary(tmp_path) / name).write_bytes(content.encode())
    (feed,) = open_samples(path, model(input_ids=["n", 6])).batches([0, 1], 2)
    assert feed["input_ids"].tolist() == [[2, 5, 6, 8, 3, 0], [2, 7, 9, 10, 3, 0]]


def test_a_pair_of_texts_gets_its_types_and_a_long_one_is_cut(tmp_path, model):  # noqa: F811
    lines = {"text": "a", "text_pair": "film"}, {"text": "good " * 900}
    (path := write_vocabulary(tmp_path) / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    samples = open_samples(path, model(input_ids=["n", "t"], token_type_ids=["n", "t"]))
    assert samples[0]["token_type_ids"].tolist() == [[0, 0, 0, 1, 1]]
    assert samples[1]["input_ids"].shape == (1, 512)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'"a"\n{"text": ', r"a\.jsonl, line 2: is not JSON"),
        ("a.jsonl", b'{"question": "a", "answer": "b"}', "under 'text'.*'question', 'answer'"),
        ("a.txt", "café".encode("latin-1"), r"a\.txt: byte 3 is not UTF-8"),
        ("a.tsv", b"a film\t1", "is a table"),
        ("a.txt", b" \n\n", "there are no samples"),
        ("a.txt", b"a film", "the inputs 'first_ids', 'second_ids';"),
    ],
)
def test_faulty_text_is_named(tmp_path, model, name, content, message):  # noqa: F811
    write_tokenizer(tmp_path, ["?", "a"])
    (tmp_path / name).write_bytes(content)
    more = {"first_ids": [1], "second_ids": [1]} if "inputs" in message else {}
    with pytest.raises(InputError, match=message):
        open_samples(tmp_path / name, model(input_ids=["n", "t"], **more))


def test_npy_serves_a_model_with_one_input(tmp_path, model):  # noqa: F811
    x = np.arange(12.0).reshape(4, 3)
    np.save(tmp_path / "all.npy", x)
    (tmp_path / "each").mkdir()
    for index, row in enumerate(x):
        np.save(tmp_path / f"each/{index}.npy", row)
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "each")
    for name in "all.npy", "each", "zipped.zip":
        (feed,) = open_samples(tmp_path / name, model(x=["n", 3])).batches(range(4), 4)
        np.testing.assert_array_equal(feed["x"], x)
    with pytest.raises(InputError, match="the inputs 'x', 'y'; the sample has one array with no"):
        open_samples(tmp_path / "all.npy", model(x=["n", 3], y=["n", 3]))


def test_labels_are_read_as_people_save_them(tmp_path):
    (path := tmp_path / "labels").write_bytes(b'\xef\xbb\xbf010\r\n\r\n 3 \r\n"4"\r\n-1\r\n5.0')
    assert read_labels(path, 5).tolist() == [10, 3, 4, -1, 5]
    path.write_text("label\n1")
    with pytest.raises(InputError, match="labels, line 1: expected a class's position"):
        read_labels(path, 1)


@pytest.mark.slow
def test_a_voice_gets_phonemes(tmp_path, model):  # noqa: F811
    pytest.importorskip("piper")
    ids = {"_": [0], "^": [1], "$": [2], "n": [3], "i": [4]}
    settings = {"audio": {"sample_rate": 1}, "espeak": {"voice": "en-us"}, "phoneme_id_map": ids}
    (tmp_path / "a.onnx.json").write_text(
        json.dumps(settings | {"num_symbols": 5, "num_speakers": 1})
    )
    (tmp_path / "a.txt").write_text("knee")
    assert open_samples(tmp_path / "a.txt", model(scales=[3]))[0]["scales"][1] == 1
    voice = Processor(tmp_path).voice
    assert voice.inputs("knee")["input"].tolist() == [[1, 0, 3, 0, 4, 0, 2]]
