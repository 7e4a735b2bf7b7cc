"""Exported folders in and out, here and on a server."""

import io
import zipfile
from pathlib import Path

import pytest

from benchmarks.inputs.decoders import Sizes, write_decoder, write_text
from quantsat.app.zips import unzipped
from tests.app.inputs import write_model


def contents(folder):
    files = (each for each in Path(folder).rglob("*") if each.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def encoder(cli, tmp_path):
    """A folder with one graph that is no decoder."""
    write_model(tmp_path / "export", save_as_external_data=True, location="weights")
    Path("export/samples.npz").rename("samples.npz")
    Path("export/pooling").mkdir()
    Path("export/pooling/config.json").write_text("{}")
    return lambda *more: cli("quantize", "export", "--samples", "samples.npz", *more)


def test_a_server_gives_the_same_folder(cli, server, tmp_path):
    write_decoder(tmp_path / "export", sizes := Sizes(layers=1))
    write_text(tmp_path / "text.txt", sizes, 40, 20)
    for output, where in ("here", ()), ("there", ("--server", server.url)):
        run = cli(
            "quantize",
            "export",
            "--samples",
            "text.txt",
            "-o",
            output,
            "--report",
            "r.html",
            *where,
        )
        assert (run.status, "x for a prompt" in run.out, "Perplexity" in run.out) == (0, True, True)
        assert cli("compare", "export", output, "--samples", "text.txt", *where).status == 0
    assert contents("here") == contents("there")
    assert "KL, dB" in Path("r.html").read_text()


def test_the_other_files_are_copied_and_an_earlier_result_is_replaced(encoder):
    assert encoder("-o", "out").status == 0
    first = contents("out")
    assert first.keys() == {"model.onnx", "pooling/config.json"}
    assert encoder("-o", "out", "--max-size", "1%").status == 3
    assert contents("out") == first
    assert encoder("-o", "out", "--min-sqnr", 60).status == 0
    assert len(contents("out")["model.onnx"]) > len(first["model.onnx"])
    assert sorted(each.name for each in Path().iterdir()) == ["export", "out", "samples.npz"]


@pytest.mark.parametrize("output", ["export", "export/out", ".", "samples.npz", "mine", "no/out"])
def test_no_other_folder_or_file_is_replaced(encoder, output):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    before = contents(".")
    assert (encoder("-o", output).status, contents(".")) == (2, before)


def test_an_uploaded_folder_stays_where_it_is_put(tmp_path):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in "../outside", "/absolute", "a/../../b", "__MACOSX/c", "model.onnx":
            archive.writestr(name, "text")
    (archive := tmp_path / "model.zip").write_bytes(data.getvalue())
    assert contents(unzipped(archive, tmp_path / "model")).keys() == {"absolute", "model.onnx"}
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model", "model.zip"]
