"""The benchmarks on public models, tried on stand-ins with no network. Nothing here is timed."""

import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from io import BytesIO
from pathlib import Path
from threading import Thread
from xml.etree import ElementTree
from zipfile import ZipFile

import httpx
import numpy as np
import onnx
import pytest
from PIL import Image

from benchmarks import folders
from benchmarks.inputs.models import perceptron, write_samples
from benchmarks.measure import CommandError, launch, unless_conflict
from benchmarks.picture import Match, draw
from benchmarks.plan import Plan, SkipError
from benchmarks.public.download import download
from benchmarks.public.samples import photographs, sentences
from benchmarks.public.score import score
from benchmarks.quantizers import ONNX_RUNTIME, peer_result, score_of
from benchmarks.sections import SECTIONS, head_to_head

ROOT = Path(__file__).parents[1]
ARCHIVE = "EliSchwartz/imagenet-sample-images/archive/refs/heads/master.zip"


@pytest.fixture(autouse=True)
def in_the_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def site(tmp_path):
    """Serves the repositories' files on loopback. A photograph's shade is its class over 4."""
    tables = tmp_path / "site/clairett/pytorch-sentiment-classification/raw/master/data/SST2"
    tables.mkdir(parents=True)
    for name in "train", "dev":
        (tables / f"{name}.tsv").write_text("".join(f"{name} {n}\t{n % 2}\n" for n in range(600)))
    (path := tmp_path / "site" / ARCHIVE).parent.mkdir(parents=True)
    with ZipFile(path, "w") as archive:
        archive.writestr("master/README.md", "")
        for label in reversed(range(1000)):
            Image.new("L", (12, 8), label // 4).save(image := BytesIO(), "JPEG")
            archive.writestr(f"master/n{label:08}_thing.JPEG", image.getvalue())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def plan(tmp_path):
    (folder := tmp_path / "models/resnet18").mkdir(parents=True)
    onnx.save(perceptron(10, "constants"), folder / "model.onnx")
    for split in "calibration", "evaluation":
        write_samples(folder / f"{split}.npz")
    return Plan(tmp_path, models=folder.parent, peer_python=sys.executable)


def test_the_download_makes_labelled_and_separate_splits(site, tmp_path):
    download(data := tmp_path / "data", site)
    feed, labels = photographs(data / "calibration")
    assert (feed["input"].shape, feed["input"].dtype) == ((128, 3, 224, 224), np.float32)
    np.testing.assert_allclose(
        (feed["input"][:, 0, 0, 0] * 0.229 + 0.485) * 255, labels // 4, atol=2
    )
    others = {int(file.stem) for file in (data / "evaluation").glob("*.jpg")}
    assert len(others - set(labels)) == 512

    def tokenizer(texts, **options):
        return {"input_ids": [[text.startswith("dev")] for text in texts], "unused": []}

    feed, labels = sentences(data / "evaluation", tokenizer, ["input_ids"])
    assert {name: each.sum() for name, each in feed.items()} == {"input_ids": 512}
    assert labels.tolist() == [0, 1] * 256


def test_a_failed_download_leaves_nothing(site, tmp_path):
    with ZipFile(tmp_path / "site" / ARCHIVE, "a") as archive:
        archive.writestr("master/extra.JPEG", "")
    with pytest.raises(ValueError, match="1001 photographs"):
        download(tmp_path / "kept/data", site)
    (tmp_path / "site" / ARCHIVE).unlink()
    with pytest.raises(httpx.HTTPStatusError):
        download(tmp_path / "kept/data", site)
    assert not list((tmp_path / "kept").iterdir())


def test_data_in_another_layout_is_refused(tmp_path):
    with pytest.raises(SystemExit, match=r"must hold sentences\.tsv"):
        folders.data_folder(Plan(tmp_path, data=tmp_path))


def test_a_missing_library_is_a_reason_to_skip(plan):
    folders.require(plan, "numpy")
    with pytest.raises(SkipError, match="has no_such_peer"):
        folders.require(plan, "no_such_peer")


@pytest.mark.parametrize("name", ["litert", "stablehlo", "decoders", "language-rivals"])
def test_a_section_with_no_recipes_here_is_skipped(name, plan):
    with pytest.raises(SkipError, match="--recipes"):
        SECTIONS[name](plan)


def test_the_sqnr_is_centred_and_leaves_out_padding(tmp_path):
    mask = np.array([[1, 0], [1, 0]])
    np.savez(tmp_path / "evaluation.npz", x=[[99.0, 0], [101, 0]], attention_mask=mask)
    (tmp_path / "model.onnx").write_bytes(b"four")
    (tmp_path / "small.onnx").write_bytes(b"1")

    def load(path):
        error = path.name == "small.onnx"
        return lambda feed: (feed["x"] + error * np.array([0.1, 50]))[..., None]

    figures = score(tmp_path, tmp_path / "small.onnx", load)
    assert (figures["size"], figures["sqnr_db"]) == (0.25, pytest.approx(20))
    assert "accuracy" not in figures


def test_agreement_and_accuracy_are_counted_where_there_are_labels(tmp_path):
    np.savez(tmp_path / "evaluation.npz", x=np.eye(4))
    np.save(tmp_path / "labels.npy", [0, 1, 0, 0])
    for name in "model.onnx", "other.onnx":
        (tmp_path / name).write_text(name)

    def load(path):
        return lambda feed: feed["x"] * [1, 1, 1, path.name == "model.onnx"]

    figures = score(tmp_path, tmp_path / "other.onnx", load)
    assert (figures["agreement"], figures["accuracy"]) == (0.75, 0.75)


def test_the_scorer_does_not_use_quantsat():
    code = "import sys, benchmarks.public.score; sys.exit('quantsat' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_peer_is_run_once_and_scored(plan):
    folder = plan.models / "resnet18"
    result = peer_result(plan, folder, "ort-dynamic")
    figures = score_of(plan, folder, result)
    assert figures["size"] < 0.4
    assert figures["sqnr_db"] > 20
    result.write_text("kept")
    assert peer_result(plan, folder, "ort-dynamic").read_text() == "kept"


def test_given_recipes_replace_the_projects_own(tmp_path):
    (tmp_path / "score.py").write_text("import json, sys; print(json.dumps({'got': sys.argv[1:]}))")
    figures = score_of(Plan(tmp_path, recipes=tmp_path), Path("folder"), Path("model"))
    assert figures == {"got": ["folder", "model"]}


def test_a_conflict_is_a_row_and_a_missing_file_a_line(plan, monkeypatch, capsys):
    (plan.models / "resnet18/tiny.onnx").write_bytes(bytes(100))
    theirs = {"size": 0.001, "sqnr_db": 30, "speedup": 1}
    monkeypatch.setattr(head_to_head, "score_of", lambda *_: theirs)
    peers = {"resnet18": ["tiny", head_to_head.AIMET]}
    usable = head_to_head.against(plan, ONNX_RUNTIME, peers, home="home")
    assert usable == [Match("resnet18", "tiny", 30, None)]
    *_, match, median, _, note = capsys.readouterr().out.splitlines()
    assert match.startswith("| resnet18 | tiny |")
    assert match.endswith("| conflict |")
    assert median.endswith("| conflict |")
    assert note.startswith("AIMET is left out")


def test_any_other_failure_ends_the_run():
    with pytest.raises(CommandError, match="exit status 2"):
        unless_conflict(lambda: launch(sys.executable, "-c", "raise SystemExit(2)"))


def test_the_picture_shows_gains_losses_and_conflicts(tmp_path):
    matches = [Match("a", "x<y", 16, 22.5), Match("a", "z", 20, 18), Match("b", "z", 12, None)]
    draw(matches, path := tmp_path / "picture.svg")
    texts = {each.text for each in ElementTree.parse(path).iter()}
    assert {"x<y", "+6.5 dB", "-2.0 dB", "conflict"} <= texts
