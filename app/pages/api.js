// Calls to the service. The token goes in a header and never in a cookie, which a browser would
// also send for other sites' pages and to other ports.
import { byId, showTrouble } from "./dom.js";

const TOKEN = "quantsat token";
const RETRY_MS = 2000;

export const urlOf = (path) => new URL(`../${path}`, import.meta.url).href;

export function authorization() {
  const token = sessionStorage.getItem(TOKEN);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function failure(status, text) {
  let problem = { detail: status ? `The service answered with status ${status}.` : "The service cannot be reached." };
  try {
    problem = { ...problem, ...JSON.parse(text) };
  } catch {
    // A proxy's answer, or none.
  }
  return Object.assign(new Error(problem.detail), { status, location: problem.location });
}

export async function request(path, method = "GET", body = undefined) {
  const headers = { ...authorization(), ...(body && { "Content-Type": "application/json" }) };
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(urlOf(path), options).catch(() => Promise.reject(failure(0)));
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

export const call = async (...parts) => (await request(...parts)).json();

/** Gives the file's digest. `fetch` cannot tell how much it has sent. */
export function upload(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", urlOf("v1/blobs"));
    const headers = { ...authorization(), "Content-Type": "application/octet-stream" };
    for (const header of Object.entries(headers)) sending.setRequestHeader(...header);
    sending.upload.onprogress = ({ loaded }) => onProgress(loaded);
    sending.onloadend = () => {
      if (signal.aborted) reject(new Error("The upload was stopped."));
      else if (sending.status === 201) resolve(JSON.parse(sending.responseText).digest);
      else reject(failure(sending.status, sending.responseText));
    };
    signal.onabort = () => sending.abort();
    sending.send(file);
  });
}

export async function download(digest, name) {
  const href = URL.createObjectURL(await (await request(`v1/blobs/${digest}`)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

function askForToken() {
  const form = byId("sign-in");
  byId("token-error").textContent = sessionStorage.getItem(TOKEN) ? "The service does not know this token." : "";
  sessionStorage.removeItem(TOKEN);
  form.hidden = false;
  byId("token").focus();
  byId("token").select();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(sessionStorage.setItem(TOKEN, byId("token").value.trim()));
    };
  });
}

/** Ends once the service answers as to an owner, having asked for a token if it needs one. */
export async function signIn() {
  let owner;
  while (!owner) {
    try {
      owner = await call("v1/owner");
    } catch (error) {
      showTrouble(error.status === 401 ? null : error);
      await (error.status === 401 ? askForToken() : new Promise((wake) => setTimeout(wake, RETRY_MS)));
    }
  }
  showTrouble(null);
  byId("sign-in").remove();
  byId("owner").textContent = `Owner: ${owner.name}`;
  Object.assign(byId("sign-out"), { hidden: !sessionStorage.getItem(TOKEN), onclick: signOut });
  byId("account").hidden = document.querySelector("main").hidden = false;
}
