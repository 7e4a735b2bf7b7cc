"""quantsat as others install it: from a wheel, from git, or in a container."""

import json
import os
import subprocess
import sys

import pytest

from tests.app.servers import ROOT, Server

pytestmark = pytest.mark.slow


def wheel(clone):
    subprocess.run([sys.executable, "-m", "build", clone], check=True, stdout=subprocess.DEVNULL)
    return next(clone.glob("dist/*.whl"))


def git_url(clone):
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize(
    ("source", "links"), [(wheel, "true"), (wheel, "false"), (git_url, "true")]
)
def test_the_last_commit_works_once_installed(source, links, tmp_path, reference):
    clone, venv = tmp_path / "clone", tmp_path / "venv"
    subprocess.run(["git", "clone", "-q", "-c", f"core.symlinks={links}", ROOT, clone], check=True)
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/pip", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, source(clone)], check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    assert not {"app", "ir", "solver", "tests"} & {each.name for each in packages.iterdir()}

    command = [venv / "bin/quantsat", "quantize", reference.model, "--samples", reference.samples]
    subprocess.run([*command, "-o", "out.onnx", "--report", "out.html"], cwd=tmp_path, check=True)
    with Server(tmp_path / "home", launcher=[venv / "bin/quantsat"]) as server:
        id = server.submit(reference.model, reference.samples)
        assert server.result(id) == (tmp_path / "out.onnx").read_bytes()
        for path in "/", "/docs", "/static/theme.css", "/static/swagger-ui.css", "/static/jobs.js":
            assert server.http.get(path).is_success


def test_the_dockerfile_passes_its_linter():
    lint = ["npx", "--yes", "dockerfile-utils@0.16.3", "lint", ROOT / "docker/Dockerfile"]
    assert subprocess.check_output(lint, text=True) == ""


@pytest.mark.parametrize("name", ["compose.yaml", "compose.cluster.yaml"])
def test_a_compose_file_is_valid_and_has_no_default_secret(name):
    command = ["docker-compose", "-f", ROOT / "docker" / name, "config", "--format", "json"]
    secrets = dict.fromkeys(["QUANTSAT_TOKENS", "POSTGRES_PASSWORD", "S3_SECRET"], "secret")
    services = json.loads(subprocess.check_output(command, env=os.environ | secrets))["services"]
    assert services["server"]["environment"]["QUANTSAT_TOKENS"] == "secret"
    assert subprocess.run(command, env=os.environ | dict.fromkeys(secrets, "")).returncode
