import shutil
import subprocess
from collections import namedtuple

import pytest

import quantsat
from quantsat.app.cli import main
from tests.app.inputs import write_model
from tests.app.servers import Server

Run = namedtuple("Run", "status out err")
Reference = namedtuple("Reference", "model samples quantized report")


@pytest.fixture(autouse=True)
def no_default_server(monkeypatch):
    monkeypatch.delenv("QUANTSAT_SERVER", raising=False)
    monkeypatch.delenv("QUANTSAT_TOKEN", raising=False)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server with the default settings, shared by the tests that do it no harm."""
    with Server(tmp_path_factory.mktemp("server home")) as server:
        yield server


@pytest.fixture(scope="session")
def strict(tmp_path_factory):
    """A server with tokens and low limits, which runs no jobs."""
    limits = {"max_body": "100kB", "max_blob": "200kB", "max_ops": 50, "max_queue": 2, "jobs": 0}
    home = tmp_path_factory.mktemp("strict")
    with Server(home, tokens="first-secret, second-secret", max_requests=3, **limits) as server:
        yield server


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """A model, and what quantizing it in-process gives."""
    folder = tmp_path_factory.mktemp("reference")
    model, samples = write_model(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUANTSAT_HOME", str(folder / "home"))
        report = quantsat.quantize(model, folder / "quantized.onnx", samples=samples)
    return Reference(model, samples, (folder / "quantized.onnx").read_bytes(), report)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder])
    if mount.returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
