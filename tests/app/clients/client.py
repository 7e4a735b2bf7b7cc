"""Arguments: URL, token, model, samples, output. Prints what a pass and a job gave."""

import hashlib
import sys
import time
from pathlib import Path

import openapi_client as api

url, token, model, samples, output = sys.argv[1:]
client = api.ApiClient(api.Configuration(host=url, access_token=token))
compiler, blobs, jobs = api.CompilerApi(client), api.BlobsApi(client), api.JobsApi(client)


def upload(path):
    data = Path(path).read_bytes()
    return blobs.put_blob(hashlib.sha256(data).hexdigest(), data).digest


parsed = compiler.parse_mlir(api.MlirText(text=sys.stdin.read()))
inferred = compiler.infer_quantized_types(api.InferQuantizedTypesRequest(module=parsed.module))
print(compiler.print_mlir(api.ModuleBody(module=inferred.module)).text, end="")

job = jobs.create_quantization(
    api.QuantizationRequest(model=upload(model), samples=upload(samples))
)
while job.state in ("queued", "running"):
    time.sleep(0.1)
    job = jobs.get_quantization(job.id)
Path(output).write_bytes(blobs.get_blob(job.result.model))
print(job.result.report.size_ratio)
