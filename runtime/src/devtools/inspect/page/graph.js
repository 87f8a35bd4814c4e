// The diagram, marked with the path that led to a step and with the nodes that are running.

const pane = withAttributes(el("section"), { id: "graph", "aria-label": "Graph", tabindex: 0 });
/** These two are by the paths of nodes. */
let shapes = new Map();
const linksFrom = new Map();

/** The diagram is the only markup that is ever parsed. It is made from the graph's code, and not from a thread. */
const asIs = { createHTML: (svg) => svg };
const diagramPolicy = globalThis.trustedTypes?.createPolicy("diagram", asIs) ?? asIs;

function showDiagram({ svg, undrawn }) {
  if (svg) {
    const parsed = new DOMParser().parseFromString(diagramPolicy.createHTML(svg), "image/svg+xml");
    const picture = fill(pane, parsed.documentElement).firstChild;
    // A wide diagram shrinks to its pane, as far as its text stays readable.
    picture.style.minWidth = `${picture.width.baseVal.value * 0.72}px`;
  } else {
    fill(pane, el("p.quiet", undrawn));
  }
  shapes = Map.groupBy(pane.querySelectorAll("[data-node]"), (shape) => shape.dataset.node);
  linksFrom.clear();
  for (const link of pane.querySelectorAll(".link")) {
    for (const from of link.dataset.from.split(" ")) linksFrom.set(from, [...(linksFrom.get(from) ?? []), link]);
  }
}

/** Routes are not stored, so an arm counts as taken if its target became due. */
function linksTaken(from, due, end) {
  const links = linksFrom.get(from) ?? [];
  const is = (link, kind) => link.classList.contains(kind);
  const hasChosen = links.some((link) => is(link, "chosen") && due.has(link.dataset.to));
  return links.filter((link) => {
    if (is(link, "plain") || is(link, "into-join")) return true;
    return link.dataset.to === end ? !hasChosen : due.has(link.dataset.to);
  });
}

/** The shapes of a step's nodes, and the links by which it left them. */
function partsOf(step) {
  if (step.parts) return step.parts;
  const paths = (nodes) => new Set(nodes.map((node) => step.scope + node));
  const end = `${step.scope}END`;
  const batches = step.writes.map((batch) => batch.map(({ node }) => node));
  const due = [...step.next.map(({ node }) => node), ...(step.waiting ?? [])];
  // New input keeps the writes of finished tasks, but follows no edge from them.
  const followsEdges = step.source && (step.source !== "input" || step.owner);
  const links = (followsEdges ? batches : []).flatMap((nodes, place) => {
    const targets = paths(batches[place + 1] ?? due);
    return [...paths(nodes)].flatMap((from) => linksTaken(from, targets, end));
  });
  const ends = links.some((link) => link.dataset.to === end) ? (shapes.get(end) ?? []) : [];
  const nodes = [...paths(step.source === "fork" ? due : step.nodes)].flatMap((path) => shapes.get(path) ?? []);
  return (step.parts = { nodes, exits: [...links, ...ends] });
}

/** A step in a graph that is not drawn is shown as the node that runs it. */
function nodesToMark(step) {
  const { nodes } = partsOf(step);
  if (nodes.length === 0 && step.owner) return shapes.get(step.scope.slice(0, -1)) ?? nodesToMark(step.owner);
  return [...nodes, ...nodes.flatMap((shape) => shapes.get(`${shape.dataset.node}/START`) ?? [])];
}

function showPath(chosen, passed) {
  const taken = new Set();
  // Only the steps since the last input are marked, because over a whole chat every arrow has been taken.
  let entry = chosen;
  while (entry.owner || (entry.before && !entry.nodes.includes("START"))) entry = entry.owner ?? entry.before;
  for (const step of passed) {
    if (step.index < entry.index) continue;
    const { nodes, exits } = partsOf(step);
    if (step.source !== "fork") for (const node of nodes) taken.add(node);
    // A step whose subgraph contains the chosen step has not ended, so its exits are not marked.
    if (step.index >= chosen.index || step.end <= chosen.index) for (const exit of exits) taken.add(exit);
  }
  const marked = nodesToMark(chosen);
  markParts("taken", taken);
  markParts("current", marked);
  markParts("leaving", partsOf(chosen).exits);
  pane.dataset.tone = chosen.source ? "info" : outcome(chosen)[1];
  reveal(marked.at(-1));
}

function clearPath() {
  for (const mark of ["taken", "current", "leaving"]) markParts(mark, []);
}

function showRunning() {
  const isAtWork = (step, { node, finished }) =>
    !finished && !step.events.some((event) => event.node === node && isOpenQuestion(step, event));
  const paths = (data.status === "running" ? unfinishedSteps() : []).flatMap((step) =>
    step.next.filter((task) => isAtWork(step, task)).map(({ node }) => step.scope + node),
  );
  markParts(
    "running",
    [...new Set(paths)].flatMap((path) => shapes.get(path) ?? []),
  );
}

/** Gives the class `mark` to `parts`, and takes it from all others. */
function markParts(mark, parts) {
  const marked = new Set(parts);
  for (const part of pane.querySelectorAll("svg > g")) part.classList.toggle(mark, marked.has(part));
}

/** Scrolls the pane alone: `scrollIntoView` would also move a narrow page away from the timeline. */
function reveal(shape) {
  if (!shape) return;
  const box = shape.getBoundingClientRect();
  const view = pane.getBoundingClientRect();
  if (box.top < view.top || box.bottom > view.bottom) pane.scrollTop += box.top - view.top - view.height / 3;
  if (box.left < view.left || box.right > view.right) pane.scrollLeft += box.left - view.left - view.width / 3;
}
