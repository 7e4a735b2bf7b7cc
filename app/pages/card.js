// One job, as the list shows it.
import { call, download, urlOf } from "./api.js";
import { button, element, sizeOf } from "./dom.js";
import { resultName } from "./form.js";

const STANDSTILLS = {
  worker: "No worker is alive. The job goes on once one starts.",
  storage: "The service cannot reach its storage. The job goes on once it can.",
};

const REMARKS = { tradeoff: " (trade-off curve)", comparison: " (comparison)" };

export const isUnfinished = ({ state }) => state === "queued" || state === "running";
export const pathOf = ({ kind, id }) => `v1/${kind}s/${id}`;

const line = (className, ...children) => element("p", { className }, ...children);
const actions = (...children) => element("div", { className: "actions" }, ...children);
const figure = (title, value, note) =>
  element("span", {}, `${title} `, element("b", {}, value), note && ` (${note})`);

function heading(job) {
  const name = job.model_name ?? `Model ${job.request?.model.slice(0, 12) ?? ""}`;
  return element("header", {},
    element("h3", {}, name, REMARKS[job.kind]),
    element("span", { className: `state ${job.state}` }, job.state),
    element("time", { className: "quiet", dateTime: job.created }, new Date(job.created).toLocaleString()));
}

function demands(job) {
  const flags = job.demands.flatMap((flag) => [element("code", { className: "flag" }, flag), " "]);
  return line("demands quiet", ...(flags.length ? flags : ["Default demands"]));
}

function underWay(job, { refresh }) {
  return [
    element("progress", { ariaLabel: "Progress" }),
    line("step quiet"),
    actions(button("Cancel", () => call(pathOf(job), "DELETE").then(refresh))),
  ];
}

function figures(report) {
  const { agreement, kl } = report.metrics ?? {};
  return [
    line("figures",
      figure("Size", sizeOf(report.bytes), `${report.size_ratio.toFixed(3)} of float`),
      figure("Speedup", `${report.speedup.toFixed(2)}×`, report.speedup_measured ? "measured" : "predicted"),
      figure("SQNR", report.sqnr_db === null ? "not measured" : `${report.sqnr_db.toFixed(1)} dB`),
      agreement !== undefined && figure("Same answers", `${(100 * agreement).toFixed(1)}%`),
      kl !== undefined && figure("KL", kl.toPrecision(2)),
      report.memory_bytes !== null && figure("Memory", sizeOf(report.memory_bytes)),
      report.needs && figure("Needs", report.needs)),
    ...report.notes.map((note) => line("quiet", note)),
  ];
}

const reportLink = (job) => element("a", { className: "button", href: urlOf(`${pathOf(job)}/report.html`) }, "Report");
const compared = (job) => [...figures(job.result.report), actions(reportLink(job))];

function quantized(job) {
  const { model, external_data: data, report } = job.result;
  const hasData = Object.keys(data).length > 0; // Such a model holds its own name.
  const name = hasData ? (job.request.output_name ?? "model.onnx") : resultName(job.model_name);
  return [
    ...figures(report),
    actions(
      button("Download", () => download(model, name), "primary"),
      ...Object.entries(data).map(([file, digest]) => button(`Download ${file}`, () => download(digest, file))),
      reportLink(job)),
  ];
}

function curves({ result: { report } }) {
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const curve = (title, points) => element("details", {},
    element("summary", {}, title),
    element("table", {}, row("th", "Size", "Speedup", "SQNR"), ...points.map((point) =>
      row("td", point.size_ratio.toFixed(3), `${point.speedup.toFixed(2)}×`, `${point.sqnr_db.toFixed(1)} dB`))));
  return [curve("Predicted by size", report.by_size), curve("Predicted by speed", report.by_speed)];
}

/** A nearest value is in bytes where the budget was: it then ends in a unit, and not in %. */
function inUnitOf(given, value) {
  return typeof given === "string" && /[a-z]$/i.test(given) ? `${value}B` : `${value}`;
}

function failed(job, { show }) {
  const offers = Object.entries(job.error.nearest ?? {}).map(([option, nearest]) => {
    const value = inUnitOf(job.request.options[option], nearest);
    const request = { ...job.request, options: { ...job.request.options, [option]: value } };
    const run = async () => show(await call(`v1/${job.kind}s`, "POST", request));
    return button(`Run with --${option.replaceAll("_", "-")} ${value}`, run, "primary");
  });
  return [line("error", job.error.detail), offers.length && actions(...offers)];
}

function body(job, list) {
  if (isUnfinished(job)) return underWay(job, list);
  if (job.error) return failed(job, list);
  if (!job.result) return [];
  return { quantization: quantized, tradeoff: curves, comparison: compared }[job.kind](job);
}

/** Fill a card in. `list` has `refresh()`, and `show(job)` for a job that was just started. */
export function fill(card, job, list) {
  const hadFocus = card.contains(document.activeElement);
  const parts = [heading(job), demands(job), ...body(job, list)];
  card.replaceChildren(...parts.filter((part) => part));
  if (hadFocus) card.focus({ preventScroll: true });
}

export function showProgress(card, job) {
  if (!isUnfinished(job)) return;
  card.querySelector("progress").value = job.progress;
  const left = job.seconds_left >= 60 ? `, about ${Math.round(job.seconds_left / 60)} min left` : "";
  const step = job.step ? `${job.step}, ${Math.round(100 * job.progress)}%${left}` : "Waiting for its turn";
  card.querySelector(".step").textContent = STANDSTILLS[job.waiting_for] ?? step;
}
