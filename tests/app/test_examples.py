"""The examples for build systems rebuild when an input changes, and only then."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.inputs import write_model
from tests.app.servers import ROOT


@pytest.fixture
def copy_example(tmp_path, monkeypatch, server):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("QUANTSAT_SERVER", server.url)

    def copy(name, folder="my project"):
        monkeypatch.chdir(shutil.copytree(ROOT / "examples" / name, tmp_path / folder))

    return copy


def check_rebuilds(command, output):
    def build():
        subprocess.run(command, check=True)
        return Path(output).stat().st_mtime_ns, Path(output).read_bytes()

    write_model(Path(), seed=10)
    first = build()
    assert build() == first
    write_model(Path(), seed=11)
    assert build()[1] != first[1]


def test_make(copy_example):
    copy_example("make")
    check_rebuilds(["make"], "model.int8.onnx")


@pytest.mark.slow
def test_cmake(copy_example):
    copy_example("cmake")
    write_model(Path())
    subprocess.run(["cmake", "-B", "build"], check=True)
    check_rebuilds(["cmake", "--build", "build"], "build/model.int8.onnx")


@pytest.mark.slow
def test_bazel(copy_example, tmp_path):
    copy_example("bazel", "project")
    # The rule needs none of Bazel's own modules. With stand-ins for them, nothing is downloaded.
    tools = tmp_path / "bazel_tools"
    (tools / "tools").mkdir(parents=True)
    (tools / "MODULE.bazel").write_text('module(name = "bazel_tools")')
    (tools / "tools/BUILD").write_text('platform(name = "host_platform")')
    command = ["bazel", "--batch", f"--output_user_root={tmp_path / 'bazel'}", "build", "//..."]
    command += [f"--override_repository=bazel_tools={tools}", f"--registry=file://{tools}"]
    command += ["--repository_disable_download", "--incompatible_autoload_externally="]
    # The helper with which conda-forge's Bazel starts an action cannot find its own libraries.
    command += [f"--action_env=LD_LIBRARY_PATH={Path(shutil.which('bazel')).parents[1] / 'lib'}"]
    check_rebuilds(command, "bazel-bin/model.int8.onnx")
