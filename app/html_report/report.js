// Names from the model reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { names, graph } = JSON.parse(byId("data").textContent);
const SEARCHED = ".name, .reason, td:nth-child(n + 3):nth-child(-n + 5)";
const body = byId("layers").tBodies[0];
const layers = [...body.rows].map((row, index) => ({
  row,
  name: names[index],
  text: [...row.querySelectorAll(SEARCHED)].map((part) => part.textContent).join("\n").toLowerCase(),
  reason: row.querySelector(".reason")?.textContent,
  hasWeights: row.querySelector(".weights").textContent !== "",
  keys: [...row.cells].map(({ dataset, textContent }) => dataset.value ? +dataset.value : textContent),
}));
const layerOfRow = new Map(layers.map((layer) => [layer.row, layer]));
let selected;

function filter() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const onlyFloat = byId("only-float").checked;
  const onlyWeights = byId("only-weights").checked;
  for (const { row, text, reason, hasWeights } of layers) {
    row.hidden = !text.includes(wanted) || (onlyFloat && !reason) || (onlyWeights && !hasWeights);
  }
  const shown = shownLayers();
  byId("shown").value = `${shown.length} of ${layers.length} layers`;
  // The selected row is the table's one tab stop, so it must be among those shown.
  if (shown.length && selected.row.hidden) select(shown[0]);
}

function shownLayers() {
  return [...body.rows].filter((row) => !row.hidden).map((row) => layerOfRow.get(row));
}

function filterBy(text) {
  byId("filter").value = text;
  byId("only-float").checked = byId("only-weights").checked = false;
  filter();
}

function sortBy(heading) {
  const descending = heading.ariaSort
    ? heading.ariaSort === "ascending"
    : "descending" in heading.firstChild.dataset;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";

  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (typeof a === "number" ? a - b : compare(a, b));
  const column = heading.cellIndex;
  const sorted = layers.toSorted((a, b) => (descending ? -1 : 1) * order(a.keys[column], b.keys[column]));
  for (const { row } of sorted) body.append(row);
  byId("layer-list").scrollTop = 0;
}

function select(layer) {
  if (selected) Object.assign(selected.row, { ariaCurrent: null, tabIndex: -1 });
  selected = layer;
  Object.assign(layer.row, { ariaCurrent: "true", tabIndex: 0 });
  if (graph) drawGraph(layer.name);
}

function goTo(layer) {
  if (layer.row.hidden) filterBy("");
  select(layer);
  layer.row.focus();
}

// The focus stays in the graph, and only the list scrolls, so the graph stays in view.
function moveGraphTo(layer) {
  if (layer.row.hidden) filterBy("");
  select(layer);
  byId("viewport").focus({ preventScroll: true });
  const list = byId("layer-list");
  const offset = layer.row.getBoundingClientRect().top - list.getBoundingClientRect().top;
  list.scrollBy(0, offset - list.clientHeight / 3);
}

function onArrows(move) {
  return (event) => {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const shown = shownLayers();
    const next = shown[shown.indexOf(selected) + direction];
    if (next) move(next);
  };
}

// The graph of a whole model is unreadable, so only one layer's anchors are drawn, with their
// constraints and the anchors on the far side of those.
const MOST_IN_A_RANK = 8;
const nodes = new Map(graph?.nodes.map((node) => [node.id, { ...node, tails: [], heads: [] }]));
for (const { source, target } of graph?.edges ?? []) {
  nodes.get(source).heads.push(nodes.get(target));
  nodes.get(target).tails.push(nodes.get(source));
}
const anchorsOf = Map.groupBy(nodes.values(), (node) => node.op);
const layerNamed = new Map(layers.map((layer) => [layer.name, layer]));
let boxes = new Map();

function ranksAround(name) {
  const placed = new Set();
  const place = (candidates) => candidates.filter((node) => !placed.has(node) && placed.add(node));
  const own = anchorsOf.get(name) ?? [];
  const before = own.flatMap((node) => node.tails);
  const after = own.flatMap((node) => node.heads);

  const operands = place(own.filter((node) => node.kind === "operand"));
  const results = place(own);
  const within = place(before.filter((node) => after.includes(node)));
  const [above, below] = [place(before), place(after)];
  const constraints = [...above, ...within, ...below];
  const producers = place(constraints.flatMap((node) => node.tails));
  const users = place(constraints.flatMap((node) => node.heads));
  return [producers, above, operands, within, results, below, users].filter((rank) => rank.length);
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function labelOf({ label, picked }) {
  if (!picked) return [label];
  const lastLine = label.lastIndexOf("\n") + 1;
  const formats = label.slice(lastLine).split(" | ");
  const shown = formats.map((format) => (format === picked ? element("mark", "", format) : format));
  return [label.slice(0, lastLine), ...shown.flatMap((format) => [" | ", format]).slice(1)];
}

function boxFor(node, name) {
  const neighbour = node.op !== name && layerNamed.get(node.op);
  const box = element(neighbour ? "button" : "div", `node ${node.kind}`, ...labelOf(node));
  box.classList.toggle("own", node.op === name);
  if (neighbour) {
    box.prepend(element("b", "", node.op));
    box.onclick = () => moveGraphTo(neighbour);
  }
  boxes.set(node, box);
  return box;
}

function drawGraph(name, most = MOST_IN_A_RANK) {
  boxes = new Map();
  const rows = ranksAround(name).map((rank) => {
    const row = element("div", "rank", ...rank.slice(0, most).map((node) => boxFor(node, name)));
    if (rank.length > most) {
      const more = element("button", "node link", `${rank.length - most} more`);
      more.onclick = () => {
        drawGraph(name, most * 4);
        byId("viewport").focus({ preventScroll: true });
      };
      row.append(more);
    }
    return row;
  });
  if (!rows.length) rows.push(element("p", "quiet", "This layer has no anchors in the graph."));
  byId("selected").textContent = name;
  byId("ranks").replaceChildren(...rows);
  const viewport = byId("viewport");
  viewport.scrollTo((viewport.scrollWidth - viewport.clientWidth) / 2, 0);
  drawEdges();
}

function drawEdges() {
  const paths = [];
  const port = (box, atBottom) => [
    box.offsetLeft + box.offsetWidth / 2,
    box.offsetTop + (atBottom ? box.offsetHeight : 0),
  ];
  for (const [node, from] of boxes) {
    for (const to of node.heads.map((head) => boxes.get(head)).filter(Boolean)) {
      const downward = from.offsetTop < to.offsetTop;
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      path.setAttribute("d", `M${port(from, downward)} L${port(to, !downward)}`);
      paths.push(path);
    }
  }
  byId("edges").replaceChildren(...paths);
}

document.querySelector(".controls").oninput = filter;
for (const heading of byId("layers").tHead.rows[0].cells) heading.onclick = () => sortBy(heading);
for (const layer of layers) layer.row.onclick = () => select(layer);
body.onkeydown = onArrows(goTo);
byId("filter").onkeydown = (event) => {
  if (!["ArrowDown", "Enter"].includes(event.key)) return;
  event.preventDefault();
  selected?.row.focus();
};
for (const button of document.querySelectorAll("#noisiest button")) {
  button.onclick = () => goTo(layerNamed.get(button.dataset.layer));
}
for (const button of document.querySelectorAll("#reasons button")) {
  button.onclick = () => {
    filterBy(button.textContent);
    byId("filter").focus();
  };
}
if (graph) {
  new ResizeObserver(drawEdges).observe(byId("canvas"));
  byId("viewport").onkeydown = onArrows(moveGraphTo);
}
if (layers.length) select(layers.find((layer) => layer.hasWeights) ?? layers[0]);
filter();
// After Back, the browser fills the controls in again, last of all and without an input event.
addEventListener("pageshow", () => setTimeout(filter));
