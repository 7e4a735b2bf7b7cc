// Arguments: URL, token, model, samples, output. Prints what a pass and a job gave.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { BlobsApi, CompilerApi, Configuration, JobsApi } from "./index";

const [basePath, accessToken, model, samples, output] = process.argv.slice(2);
const configuration = new Configuration({ basePath, accessToken });
const compiler = new CompilerApi(configuration);
const blobs = new BlobsApi(configuration);
const jobs = new JobsApi(configuration);

async function upload(path: string): Promise<string> {
  const data = new Uint8Array(readFileSync(path));
  const sha256 = createHash("sha256").update(data).digest("hex");
  return (await blobs.putBlob({ sha256, body: new Blob([data]) })).digest;
}

async function main() {
  const parsed = await compiler.parseMlir({ mlirText: { text: readFileSync(0, "utf8") } });
  const inferred = await compiler.inferQuantizedTypes({ inferQuantizedTypesRequest: parsed });
  process.stdout.write((await compiler.printMlir({ moduleBody: inferred })).text);

  const quantizationRequest = { model: await upload(model), samples: await upload(samples) };
  let job = await jobs.createQuantization({ quantizationRequest });
  while (job.state === "queued" || job.state === "running") {
    await setTimeout(100);
    job = await jobs.getQuantization({ id: job.id });
  }
  const quantized = await blobs.getBlob({ sha256: job.result!.model });
  writeFileSync(output, new Uint8Array(await quantized.arrayBuffer()));
  console.log(job.result!.report.sizeRatio);
}

main();
