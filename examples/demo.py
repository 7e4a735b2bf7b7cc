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
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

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


def make_samples() -> Path:
    """One array for each of the model's inputs, with the sample index first."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    sentences = (EXAMPLES / "sentences.txt").read_text().splitlines()
    encodings = tokenizer.encode_batch(sentences, padding=Padding())
    np.savez(
        OUTPUT / "samples.npz",
        input_ids=np.array([each.ids for each in encodings]),
        attention_mask=np.array([each.attention_mask for each in encodings]),
        token_type_ids=np.array([each.type_ids for each in encodings]),
    )
    return OUTPUT / "samples.npz"


def quantize(url: str) -> int:
    model = hf_hub_download(MODEL, "onnx/model.onnx")
    files = ["--samples", make_samples(), "-o", OUTPUT / "minilm.onnx"]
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
