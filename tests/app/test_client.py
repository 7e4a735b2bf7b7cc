"""`--server` gives what a run in-process gives."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

import quantsat
from quantsat.app import client
from quantsat.ir.formats.onnx import writing
from quantsat.solver.profile.file import add_timings, is_timed_here
from quantsat.solver.targets import load_target
from tests.app.inputs import LONGER, TABLE, write_model
from tests.app.results import settled_report, settled_run
from tests.app.servers import ROOT, Server, free_port
from tests.solver.iree.programs import dense


def uploads(server):
    return [event["path"] for event in server.events("request") if event["method"] == "PUT"]


def test_a_pass_on_a_server_takes_a_local_target_file(cli, server):
    Path("own.yaml").write_text("name: own\nextends: fxpmath\n")
    cli("opt", ROOT / "examples/matmul.mlir", "-o", "matmul.json")
    command = ["opt", "matmul.json", "--pass", "infer-quantized-types"]
    command += ["--target", "own.yaml", "--report"]
    assert cli(*command, "there.json", "--server", server.url) == cli(*command, "here.json")
    assert Path("there.json").read_text() == Path("here.json").read_text()


@pytest.mark.parametrize("returned", ["%b", ""], ids=["report", "error"])
def test_a_server_names_the_lines_of_mlir_text(cli, server, returned):
    Path("in.mlir").write_text(f"""
        func.func @f(%b: !hal.buffer) -> !hal.buffer {{
          "func.return"({returned}) : ({returned and "!hal.buffer"}) -> ()
        }}""")
    command = ["opt", "in.mlir", "--pass", "memref-calling-convention", "-o", "out.json"]
    here = cli(*command, "--report", "-")
    assert "(line 2)" in here.out if returned else "(line 3)" in here.err
    assert cli(*command, "--report", "-", "--server", server.url) == here


@pytest.mark.parametrize("budget", [150, 1])
def test_answers_and_errors_are_the_same(cli, server, budget):
    Path("table.json").write_text(json.dumps(TABLE | {"budgets": {"bytes": budget}}))
    assert cli("assign", "table.json", "--server", server.url) == cli("assign", "table.json")


def test_external_data_and_a_folder_of_samples_are_uploaded_once(cli, server, tmp_path):
    model, samples = write_model(tmp_path, 6, save_as_external_data=True, location="weights.bin")
    Path("folder").mkdir()
    for index, sample in enumerate(np.load(samples)["x"]):
        np.savez(f"folder/{index}.npz", x=sample)
    command = ["quantize", model, "--samples", "folder", "-o", "out.onnx"]
    here, expected = cli(*command), Path("out.onnx").read_bytes()
    before = len(uploads(server))
    for _ in range(2):
        Path("out.onnx").unlink()
        Path("folder/0.npz").touch()
        assert settled_run(cli(*command, "--server", server.url)) == settled_run(here)
        assert Path("out.onnx").read_bytes() == expected
    assert len(uploads(server)) == before + 3


def test_stablehlo_comes_back_as_it_would_be_made_here(server, tmp_path):
    model, samples = dense().save(tmp_path)
    for name, url in ("here.json", None), ("there.json", server.url):
        report = quantsat.quantize(model, tmp_path / name, samples=samples, server=url)
        assert report.target == "iree"
    assert (tmp_path / "here.json").read_bytes() == (tmp_path / "there.json").read_bytes()


def test_only_the_samples_of_a_folder_are_uploaded(cli, server, reference):
    for folder in "folder/.git", "linked":
        Path(folder).mkdir(parents=True)
    Path("folder/more").symlink_to("../linked")
    names = ["0.npz", "more/1.npz", "more/no extension", ".git/2.npz", ".3.npz"]
    for name, sample in zip(names, np.load(reference.samples)["x"], strict=False):
        with Path("folder", name).open("wb") as file:
            np.savez(file, x=sample)
    for name in ".env", "passwords.txt", "more/id_rsa":
        Path("folder", name).write_text("secret")
    with zipfile.ZipFile("folder/letter.docx", "w") as letter:
        letter.writestr("text.xml", "secret")
    command = ["quantize", reference.model, "--samples", "folder", "-o", "out.onnx"]
    assert settled_run(cli(*command, "--server", server.url)) == settled_run(cli(*command))
    sent = server.http.get(uploads(server)[-1]).content
    assert zipfile.ZipFile(io.BytesIO(sent)).namelist() == [f"samples/{n}" for n in names[:3]]


@pytest.mark.skipif(not is_timed_here(load_target("onnxruntime")), reason="another architecture")
def test_a_servers_timings_are_saved_to_the_local_profile(cli, server, reference):
    latency = load_target("onnxruntime").latency
    profile = {"target": "onnxruntime", "latency": latency, "timings": {"earlier": 0.5}}
    Path("profile.json").write_text(json.dumps(profile))
    command = ["quantize", reference.model, "--samples", reference.samples]
    command += ["--min-speedup", 0.1, "--profile", "profile.json", "--report"]
    cli(*command, "there.json", "-o", "there.onnx", "--server", server.url)
    saved = Path("profile.json").read_text()
    assert json.loads(saved)["timings"].keys() > {"earlier"}
    cli(*command, "here.json", "-o", "here.onnx")
    assert Path("profile.json").read_text() == saved
    here, there = (json.loads(Path(name).read_text()) for name in ("here.json", "there.json"))
    assert (settled_report(here), here["speedup"]) == (settled_report(there), there["speedup"])


@pytest.mark.skipif(not is_timed_here(load_target("onnxruntime")), reason="another architecture")
def test_a_build_goes_by_the_timings_that_a_parallel_one_saved_first(
    server, reference, tmp_path, monkeypatch
):
    def add_after_another(path, timings):
        add_timings(path, dict.fromkeys(timings, 0.125))
        return add_timings(path, timings)

    (path := tmp_path / "profile.json").write_text('{"target": "onnxruntime", "latency": {}}')
    monkeypatch.setattr("quantsat.solver.profile.file.add_timings", add_after_another)
    demands = {"samples": reference.samples, "min_speedup": 0.01, "profile": path}
    report = quantsat.quantize(reference.model, tmp_path / "out.onnx", server=server.url, **demands)
    assert report.speedup == 8


def test_the_token_is_sent_and_its_lack_explained(cli, strict, reference, monkeypatch):
    run = cli("quantize", reference.model, "-o", "out.onnx", "--server", strict.url)
    assert (run.status, "QUANTSAT_TOKEN" in run.err) == (1, True)
    monkeypatch.setenv("QUANTSAT_TOKEN", "second-secret")
    assert quantsat.assign(TABLE, server=strict.url).status == "optimal"


def test_passing_failures_are_tried_again():
    statuses = [None, 503, 429, 200]

    class Flaky(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if status := statuses.pop(0):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(b'{"status": "optimal", "picks": {}, "totals": {}, "gap": 0}')

    with HTTPServer(("127.0.0.1", 0), Flaky) as flaky:
        threading.Thread(target=flaky.serve_forever, args=(0.01,), daemon=True).start()
        answer = quantsat.assign(TABLE, server=f"http://127.0.0.1:{flaky.server_port}")
        flaky.shutdown()
    assert (answer.status, statuses) == ("optimal", [])


def test_a_server_that_never_answers_is_named(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_CONTACT_SECONDS", 0.3)
    with pytest.raises(quantsat.ServiceError, match=r"cannot reach http://127\.0\.0\.1:"):
        quantsat.assign(TABLE, server=f"http://user:secret@127.0.0.1:{free_port()}")
    with pytest.raises(quantsat.InputError, match="such as http://localhost:8000"):
        quantsat.assign(TABLE, server="localhost:8000")


@pytest.mark.slow
def test_a_result_too_large_for_one_file_comes_back_with_its_data_file(cli, tmp_path, monkeypatch):
    """The limit of 2 GB is lowered, here and in each of the server's processes."""
    monkeypatch.setattr(writing, "MAX_INLINE_BYTES", 200_000)
    lowering = f"import {writing.__name__} as writing; writing.MAX_INLINE_BYTES = 200_000"
    Path("sitecustomize.py").write_text(lowering)
    model, samples = write_model(
        tmp_path, 7, LONGER, save_as_external_data=True, location="weights"
    )
    command = ["quantize", model, "--samples", samples, "-o"]
    for folder in "here", "there":
        Path(folder).mkdir()
    assert cli(*command, "here/my result.onnx").status == 0
    with Server(tmp_path / "home", environment={"PYTHONPATH": str(tmp_path)}) as server:
        assert cli(*command, "there/my result.onnx", "--server", server.url).status == 0
    for name in "my result.onnx", "my result.onnx.data":
        assert Path("there", name).read_bytes() == Path("here", name).read_bytes()
