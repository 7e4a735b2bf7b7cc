// The list of jobs, kept up to date in place so that focus and selections survive.
import { call, signIn, signOut } from "./api.js";
import { fill, isUnfinished, pathOf, showProgress } from "./card.js";
import { byId, element, showTrouble } from "./dom.js";
import { onJobStarted } from "./form.js";
import { showUsage } from "./storage.js";

const PAGE = 20;
const BUSY_MS = 700;
const IDLE_MS = 4000;

let cards = new Map();
let offset = 0;
let asked; // A repeated request is answered by its finished job, which may be far down the list.
let timer;
let updating = Promise.resolve();

async function cardFor(summary) {
  const card = cards.get(summary.id) ?? element("li", { className: "card job", tabIndex: -1 });
  if (card.dataset.state !== summary.state) {
    const job = await call(pathOf(summary));
    fill(card, job, { refresh, show });
    card.dataset.state = job.state;
    showProgress(card, job);
  } else {
    showProgress(card, summary);
  }
  return [summary.id, card];
}

async function update() {
  const { jobs } = await call(`v1/jobs?limit=${PAGE + 1}&offset=${offset}`);
  const shown = jobs.slice(0, PAGE);
  if (asked && !isUnfinished(asked) && !shown.some(({ id }) => id === asked.id)) shown.unshift(asked);
  cards = new Map(await Promise.all(shown.map(cardFor)));
  const [list, wanted] = [byId("jobs"), [...cards.values()]];
  for (const card of [...list.children]) if (!wanted.includes(card)) card.remove();
  wanted.forEach((card, at) => list.children[at] === card || list.insertBefore(card, list.children[at]));
  byId("no-jobs").hidden = shown.length > 0 || offset > 0;
  byId("newer").hidden = offset === 0;
  byId("older").hidden = jobs.length <= PAGE;
  await showUsage();
  return shown.some(isUnfinished);
}

/** One update at a time, and then another after a while. */
function refresh() {
  updating = updating.then(async () => {
    clearTimeout(timer);
    let isBusy = false;
    try {
      isBusy = await update();
      showTrouble(null);
    } catch (error) {
      if (error.status === 401) return signOut();
      showTrouble(error);
    }
    timer = setTimeout(() => document.hidden || refresh(), isBusy ? BUSY_MS : IDLE_MS);
  });
  return updating;
}

async function turnTo(newOffset, job) {
  [offset, asked] = [newOffset, job];
  await refresh();
  (cards.get(job?.id) ?? byId("jobs").firstChild)?.focus();
}

const show = (job) => turnTo(0, job);

await signIn();
onJobStarted(show);
byId("newer").onclick = () => turnTo(offset - PAGE);
byId("older").onclick = () => turnTo(offset + PAGE);
document.onvisibilitychange = () => document.hidden || refresh();
refresh();
