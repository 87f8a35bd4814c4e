// The page's data as one list of steps, in which those of a subgraph follow the step that ran it.

/** Integers that a double would round become BigInts, in browsers that tell a number's source. */
function parseExactly(text) {
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value;
  return /[:,[]\s*-?\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

const jsonText = (value, indent) =>
  JSON.stringify(value, (_, part) => (typeof part === "bigint" ? JSON.rawJSON(`${part}`) : part), indent);
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const data = parseExactly(byId("data").textContent);
const steps = [];
const checkpoints = new Map();

/** `before` is the step whose state this one builds on, and `scope` the path of its graph, as in `research/`. */
function addStep(step, before, owner, scope, visit) {
  const batches = step.source ? step.writes : [step.next];
  const nodes = batches.flat().map(({ node }) => node);
  Object.assign(step, { before, owner, scope, visit, nodes, index: steps.length });
  step.depth = owner ? owner.depth + 1 : 0;
  step.events ??= [];
  steps.push(step);
  if (step.id) checkpoints.set(step.id, step);
  for (const inside of step.visits ?? []) {
    let latest = before;
    for (const inner of inside.steps) {
      addStep(inner, latest, step, `${scope}${inside.node}/`, inside);
      if (inner.source) latest = inner;
    }
  }
  // The steps of this step's subgraphs lie between `index` and `end`.
  step.end = steps.length;
}

for (const step of data.steps) addStep(step, checkpoints.get(step.parent), undefined, "", undefined);

const writesOf = (step) => step.writes.flat();
const isInput = (step) => step.source === "input" || step.nodes[0] === "START";

/** Steps that only announce input, or enter a subgraph with no input, have nothing to show. */
function isListed(step) {
  if (step.owner) return !isInput(step) || writesOf(step).some(({ update }) => Object.keys(update).length > 0);
  return step.source !== "input" || step.nodes.length > 0 || step.end === steps.length;
}

const lastRoot = data.steps.at(-1);
const isCurrent = (step) => step.index >= lastRoot.index;
const answers = new Map();
const timers = new Map();
const fired = new Set();
for (const event of steps.flatMap(({ events }) => events)) {
  if (event.kind === "answered") answers.set(event.id, event);
  if (event.kind === "timer") timers.set(event.id, event.at);
  if (event.kind === "fired") fired.add(event.id);
}
const open = new Set(data.open);

const isSleep = (event) => event.name === "stategraph.sleep";
const isOpenQuestion = (step, event) => event.kind === "asked" && open.has(event.id) && isCurrent(step);
const isWaiting = (step) => step.events.some((event) => isOpenQuestion(step, event));
const hasFailed = (step) => step.events.some(({ kind }) => kind === "failed" || kind === "refused");
const ownSteps = (step) => steps.slice(step.index, step.end);

/** A word on how the step went, and its colour. */
function outcome(step) {
  if (step.source) {
    if (hasFailed(step)) return ["failed once", "bad"];
    const asked = step.events.filter(({ kind }) => kind === "asked");
    return asked.length > 0 ? [asked.every(isSleep) ? "slept" : "asked", "plain"] : undefined;
  }
  if (isCurrent(step) && ownSteps(step).some(isWaiting)) return ["waiting", "warn"];
  if (hasFailed(step)) return ["failed", "bad"];
  if (!isCurrent(step)) return ["dropped", "plain"];
  if (data.stop_reason === "sleeping") return ["sleeping", "info"];
  return data.status === "running" ? ["running", "info"] : ["due", "warn"];
}

function title(step) {
  if (step.source === "fork") return "fork";
  if (step.source === "input" && !step.owner && step.nodes.length > 0) return `kept ${listOfNodes(step.nodes)}`;
  if (step.source === "update") return step.nodes.at(-1) === "START" ? "update" : `update as ${step.nodes.at(-1)}`;
  return listOfNodes(step.nodes) || "input";
}

function listOfNodes(nodes) {
  const counts = new Map();
  for (const node of nodes) counts.set(node, (counts.get(node) ?? 0) + 1);
  const name = (node) => (node === "START" ? "input" : node);
  return [...counts].map(([node, count]) => (count > 1 ? `${name(node)} ×${number(count)}` : name(node))).join(", ");
}

/** The steps that led to `chosen`, with itself and all that they ran. */
function trail(chosen) {
  const passed = new Set();
  for (let step = chosen; step; step = step.before) ownSteps(step).forEach((own) => passed.add(own));
  for (let step = chosen.owner; step; step = step.owner) passed.add(step);
  return passed;
}
