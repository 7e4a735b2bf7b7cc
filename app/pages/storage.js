// How much of its quota the owner uses, and the files that it can delete.
import { call, request } from "./api.js";
import { button, byId, element, showTrouble, sizeOf } from "./dom.js";

export async function showUsage() {
  const owner = await call("v1/owner");
  byId("usage").textContent = `${sizeOf(owner.blob_bytes)} of ${sizeOf(owner.blob_quota)}`;
}

async function remove(digest) {
  await request(`v1/blobs/${digest}`, "DELETE");
  await Promise.all([showUsage(), listFiles()]);
  byId("storage").querySelector("summary").focus();
}

async function listFiles() {
  const { blobs } = await call("v1/blobs?limit=100");
  byId("blobs").replaceChildren(...blobs.map(({ digest, size, used }) => element("li", {},
    element("code", { title: digest }, digest.slice(0, 12)),
    element("span", {}, `${sizeOf(size)}, used ${new Date(used).toLocaleDateString()}`),
    button("Delete", () => remove(digest)))));
}

byId("storage").ontoggle = () => byId("storage").open && listFiles().catch(showTrouble);
