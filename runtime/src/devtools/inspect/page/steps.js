// The thread as one list of steps, in which those of a subgraph follow the step that ran it.

/** The last reading. `Reading` in `reader.rs` describes it. */
let data;
const steps = [];
/** The steps of the root graph. */
const roots = [];
const checkpoints = new Map();
/** These three are by the ids of questions. */
const answers = new Map();
const timers = new Map();
const fired = new Set();

/** `before` is the step whose state this one builds on, and `scope` the path of its graph, as in `research/`. */
function addStep(step, before, owner, scope, visit) {
  const batches = step.source ? step.writes : [step.next];
  const nodes = batches.flat().map(({ node }) => node);
  Object.assign(step, { before, owner, scope, visit, nodes, index: steps.length });
  step.depth = owner ? owner.depth + 1 : 0;
  step.events ??= [];
  steps.push(step);
  if (step.id) checkpoints.set(step.id, step);
  for (const event of step.events) {
    if (event.kind === "answered") answers.set(event.id, event);
    if (event.kind === "timer") timers.set(event.id, event.at);
    if (event.kind === "fired") fired.add(event.id);
  }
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

function addReading(reading) {
  data = reading;
  if (reading.kept === 0) {
    for (const known of [checkpoints, answers, timers, fired]) known.clear();
  }
  roots.length = reading.kept;
  steps.length = roots.at(-1)?.end ?? 0;
  for (const step of reading.steps) {
    roots.push(step);
    addStep(step, checkpoints.get(step.parent), undefined, "", undefined);
  }
}

const writesOf = (step) => step.writes.flat();
const isInput = (step) => step.source === "input" || step.nodes[0] === "START";

/** Steps that only announce input, or enter a subgraph with no input, have nothing to show. */
function isListed(step) {
  if (step.owner) return !isInput(step) || writesOf(step).some(({ update }) => Object.keys(update).length > 0);
  return step.source !== "input" || step.nodes.length > 0 || step.end === steps.length;
}

const isCurrent = (step) => step.index >= roots.at(-1).index;
const isSleep = (event) => event.name === "stategraph.sleep";
const isOpenQuestion = (step, event) => event.kind === "asked" && data.open.includes(event.id) && isCurrent(step);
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
  for (let step = chosen; step; step = step.before) {
    for (let index = step.index; index < step.end; index++) passed.add(steps[index]);
  }
  for (let step = chosen.owner; step; step = step.owner) passed.add(step);
  return passed;
}

/** The steps that have begun and not ended, from the root graph's inwards. */
function unfinishedSteps() {
  const last = roots.at(-1);
  return last && !last.source ? ownSteps(last).filter((step) => !step.source) : [];
}

/** A checkpoint's id. Any other step is counted from the checkpoint before it, as in `12.3`. */
function addressOf(step) {
  if (step.id) return `${step.id}`;
  const before = roots.findLast(({ id, end }) => id && end <= step.index);
  return `${before?.id ?? 0}.${step.index - (before?.end ?? 0) + 1}`;
}

/** The step at an address, or the next one that is listed. */
function stepAt(address) {
  const [, id, distance] = /^(\d+)(?:\.([1-9]\d*))?$/.exec(address) ?? [];
  const checkpoint = id === "0" ? { end: 0 } : checkpoints.get(Number(id));
  const index = distance ? checkpoint?.end + Number(distance) - 1 : checkpoint?.index;
  return index >= 0 ? steps.slice(index).find(isListed) : undefined;
}
