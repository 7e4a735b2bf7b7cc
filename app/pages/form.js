// The form for a new job. Its demands are whatever controls have `data-option`.
import { call, upload } from "./api.js";
import { byId, whileBusy } from "./dom.js";

const form = byId("new-job");
const controls = [...form.querySelectorAll("[data-option]")];

function modelFiles() {
  const files = [...byId("model").files];
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.onnx$/i.test(name));
  if (models.length !== 1) {
    throw Object.assign(new Error("Pick one .onnx file, along with its data files."), { location: "model" });
  }
  return [models[0], files.filter((file) => file !== models[0])];
}

async function uploadAll(files) {
  const digests = new Map();
  const stopping = new AbortController();
  const bar = Object.assign(byId("upload").querySelector("progress"), { value: 0 });
  bar.max = files.reduce((total, file) => total + file.size, 1);
  byId("stop-upload").onclick = () => stopping.abort();
  byId("upload").hidden = false;
  try {
    for (const file of files) {
      const before = bar.value;
      digests.set(file, await upload(file, (sent) => (bar.value = before + sent), stopping.signal));
    }
  } finally {
    byId("upload").hidden = true;
  }
  return digests;
}

/** The service reads numbers and units from text, as it does for the command line. */
function optionsGiven(digests) {
  const options = { explain: true };
  for (const control of controls.filter(({ value }) => value.trim())) {
    const lines = control.value.split("\n").map((line) => line.trim()).filter((line) => line);
    const typed = control.type === "textarea" ? lines : lines[0];
    options[control.dataset.option] = control.files ? digests.get(control.files[0]) : typed;
  }
  return options;
}

async function submit() {
  const [model, data] = modelFiles();
  const [samples] = byId("samples").files;
  const others = controls.flatMap((control) => [...(control.files ?? [])]);
  const digests = await uploadAll([model, ...data, ...byId("samples").files, ...others]);
  return call("v1/quantizations", "POST", {
    model: digests.get(model),
    model_name: model.name,
    samples: digests.get(samples),
    external_data: Object.fromEntries(data.map((file) => [file.name, digests.get(file)])),
    output_name: data.length ? resultName(model.name) : undefined,
    options: optionsGiven(digests),
  });
}

function showFault(error) {
  byId("form-error").textContent = error?.message.replace(/^options\./, "") ?? "";
  for (const control of form.elements) control.ariaInvalid = null;
  const culprit = byId(error?.location?.replace(/^options\./, "").split(".")[0]);
  if (!form.contains(culprit)) return;
  culprit.ariaInvalid = "true";
  culprit.closest("details")?.setAttribute("open", "");
  culprit.focus();
}

export const resultName = (model) => (model ?? "model").replace(/(\.zip|\.onnx|\.tflite|\.mlir|\.json)?$/i, (end) => `.quantized${end || ".onnx"}`);

export function onJobStarted(show) {
  form.onsubmit = (event) => {
    event.preventDefault();
    showFault(null);
    whileBusy(byId("start"), async () => show(await submit())).catch(showFault);
  };
}
