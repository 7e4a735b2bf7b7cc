// Stands in for a report that a link could not fetch, and becomes it.
import { request, signIn } from "./api.js";
import { showTrouble } from "./dom.js";

await signIn();
try {
  const response = await request(location.pathname.split("/").slice(-4).join("/"));
  const report = await response.text();
  document.open();
  document.write(report);
  document.close();
} catch (error) {
  showTrouble(error);
}
