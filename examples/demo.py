"""Starts a service, infers the types of a small program, and quantizes a real model over HTTP."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from huggingface_hub import hf_hub_download

EXAMPLES = Path(__file__).parent
OUTPUT = Path("build/demo")
MODEL = "Xenova/all-MiniLM-L6-v2"
QUANTSAT = [sys.executable, "-m", "quantsat"]


@contextmanager
def service() -> Iterator[str]:
    """The URL of a private server, whatever QUANTSAT_* settings the user has."""
    log = OUTPUT / "server.log"
    environment = {name: value for name, value in os.environ.items() if "QUANTSAT_" not in name}
    environment["QUANTSAT_HOME"] = str(OUTPUT / "home")
    with log.open("w") as stream:
        server = subprocess.Popen(
            [*QUANTSAT, "serve", "--port", "0"], stderr=stream, env=environment
        )
    try:
        while not (lines := [line for line in log.read_text().split("\n")[:-1] if '"url"' in line]):
            if server.poll() is not None:
                sys.exit(f"The server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield json.loads(lines[0])["url"]
    finally:
        server.terminate()
        server.wait()


def infer_types(url: str) -> None:
    with httpx.Client(base_url=url, timeout=60) as http:
        parsed = http.post("/v1/parse", json={"text": (EXAMPLES / "matmul.mlir").read_text()})
        answer = http.post(
            "/v1/passes/infer-quantized-types", json=parsed.raise_for_status().json()
        )
    for each in answer.raise_for_status().json()["report"]["types"]:
        print(f"%{each['value']:<9} {each['type']}")


def quantize(url: str) -> int:
    model = hf_hub_download(MODEL, "onnx/model.onnx")
    hf_hub_download(MODEL, "tokenizer.json")  # quantsat finds it beside the model's folder.
    files = ["--samples", EXAMPLES / "sentences.txt", "-o", OUTPUT / "minilm.onnx"]
    report = ["--report", OUTPUT / "report.html"]
    return subprocess.call([*QUANTSAT, "quantize", model, *files, *report, "--server", url])


def main() -> int:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with service() as url:
        print(f"The service is at {url}.\n\nThe types that it picks for examples/matmul.mlir:")
        infer_types(url)
        print(f"\nQuantizing {MODEL} on it:", flush=True)
        status = quantize(url)
    if status == 0:
        print(f"\nThe full report is {OUTPUT / 'report.html'}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
