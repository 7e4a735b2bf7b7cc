"""`compare`, and samples that need a processor, the same here and on a server."""

import json

import httpx
import numpy as np
import pytest
from PIL import Image

from tests.onnx_models import Builder
from tests.processors import write_preprocessor

MEASURED_ANEW = ("speedup", "memory_bytes", "float_memory_bytes", "load_seconds")


@pytest.fixture
def photos(tmp_path):
    b = Builder()
    x = b.Flatten(b.Relu(b.Conv(b.input("n", 3, 8, 8), b.filters(16, 3, 3, 3))))
    b.output(b.MatMul(x, b.matrix(576, 8)))
    b.graph.node[-1].name = "<b>head</b>"
    b.save(write_preprocessor(tmp_path / "export", size=8))
    (tmp_path / "photos").mkdir()
    for index, pixels in enumerate(b.random.integers(256, size=(24, 8, 8, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"photos/{index}.png")
    (tmp_path / "labels.txt").write_text("3\n" * 24)
    return "--samples", "photos", "--labels", "labels.txt"


def test_a_server_gives_the_same_model_and_comparison(cli, server, photos, tmp_path):
    found = []
    for where in (), ("--server", server.url):
        run = cli(
            "quantize", "export/model.onnx", "-o", "q.onnx", "--max-kl", 0.01, *photos, *where
        )
        assert (run.status, "the same answers" in run.out) == (0, True)
        run = cli("compare", "export/model.onnx", "q.onnx", "--report", "r.json", *photos, *where)
        assert (run.status, "against float's" in run.out) == (0, True)
        report = json.loads((tmp_path / "r.json").read_text())
        found.append(((tmp_path / "q.onnx").read_bytes(), report | dict.fromkeys(MEASURED_ANEW)))
    assert found[0] == found[1]
    assert 0 < report["metrics"]["kl"] < 0.01

    (job,) = httpx.get(f"{server.url}/v1/comparisons", params={"limit": 1}).json()["jobs"]
    page = httpx.get(f"{server.url}/v1/comparisons/{job['id']}/report.html").text
    assert "Where the error grows" in page
    assert "&lt;b&gt;head&lt;/b&gt;" in page


def test_too_few_samples_exit_with_3(cli, photos):
    run = cli("quantize", "export/model.onnx", "-o", "q.onnx", "--min-agreement", "99%", *photos)
    assert (run.status, "it needs 200 or more" in run.err) == (3, True)
