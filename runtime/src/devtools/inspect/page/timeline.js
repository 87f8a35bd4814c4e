// The list of steps. Only the rows in view exist, so its length costs nothing.

const ROW_HEIGHT = 28;
const LANE_WIDTH = 7;
const MAX_LANES = 4;

const rowsBox = withAttributes(el("div"), { id: "rows" });
const timeline = withAttributes(el("div", rowsBox), {
  id: "timeline",
  role: "listbox",
  "aria-label": "Steps",
  tabindex: 0,
});
let rows = [];
let forks = [];

/** The steps that do not go on from the checkpoint above them, each with a lane for the line to its parent. */
function findForks() {
  const forks = [];
  const laneEnds = [];
  let above;
  for (const step of rows.filter(({ id }) => id)) {
    let parent = step.before;
    while (parent && parent.row === undefined) parent = parent.before;
    step.fork = undefined;
    if (parent !== above) {
      step.fork = { from: parent?.row ?? -1, to: step.row, parent };
      const free = laneEnds.findIndex((end) => end < step.fork.from);
      step.fork.lane = free >= 0 ? free : Math.min(laneEnds.length, MAX_LANES - 1);
      laneEnds[step.fork.lane] = step.row;
      forks.push(step.fork);
    }
    above = step;
  }
  timeline.style.setProperty("--gutter", `${laneEnds.length * LANE_WIDTH + 18}px`);
  return forks;
}

function listRows() {
  rows = [];
  for (const step of steps) step.row = isListed(step) ? rows.push(step) - 1 : undefined;
  forks = findForks();
  rowsBox.style.height = `${rows.length * ROW_HEIGHT}px`;
}

/** A few words of what the step wrote. */
function gist(step) {
  const writes = writesOf(step)
    .slice(0, 1)
    .flatMap(({ update }) => Object.entries(update));
  const put = writes.flatMap(([, write]) => (Array.isArray(write) ? write.slice(0, 1) : [])).find(isPut)?.put;
  if (!put) return writes.map(([name]) => name).join(", ");
  const words = ({ text, tool_call: call }) =>
    hasTexts(call, "name") ? `${call.name}()` : typeof text === "string" ? text : "";
  return startOf(blocksOf(put).map(words).join(" "), 200);
}

function rowContents(step) {
  const parent = step.fork?.parent;
  const tokens = tokensUsed(step);
  const costs = [tokens && `${number(tokens.input + tokens.output)} tok`, timeTaken(step)];
  return [
    el("span.number", step.id && `#${step.id}`),
    el("span.title", title(step)),
    outcomeBadge(step),
    step.fork && el("span.badge.branch", parent ? `from #${parent.id}` : "new start"),
    step.owner?.visits.length > 1 && el("span.badge.plain", `task ${step.visit.task}`),
    el("span.gist", gist(step)),
    el("span.cost", costs.filter(Boolean).join(" · ")),
  ];
}

function rowView(step, chosen, passed) {
  const row = el("div.row", rowContents(step));
  row.classList.toggle("aside", !passed.has(step) && step.index < chosen.index);
  row.classList.toggle("passed", passed.has(step));
  row.classList.toggle("inner", step.depth > 0);
  row.classList.toggle("input", isInput(step));
  row.classList.toggle("first", step.row === 0 || Boolean(step.fork));
  row.classList.toggle("last", !rows[step.row + 1] || Boolean(rows[step.row + 1].fork));
  row.style.top = `${step.row * ROW_HEIGHT}px`;
  row.style.setProperty("--depth", step.depth);
  const position = { "aria-posinset": step.row + 1, "aria-setsize": rows.length, "aria-selected": step === chosen };
  return withAttributes(row, { id: `row-${step.row}`, role: "option", ...position });
}

function forkView({ from, to, lane }) {
  const line = el("div.fork");
  line.style.top = `${(from + 0.5) * ROW_HEIGHT}px`;
  line.style.height = `${(to - from) * ROW_HEIGHT}px`;
  line.style.setProperty("--reach", `${(lane + 1) * LANE_WIDTH + 4}px`);
  return withAttributes(line, { "aria-hidden": true });
}

function drawTimeline(chosen, passed) {
  if (!chosen) {
    timeline.removeAttribute("aria-activedescendant");
    return fill(rowsBox);
  }
  const first = Math.max(0, Math.floor(timeline.scrollTop / ROW_HEIGHT) - 10);
  const last = first + Math.ceil(timeline.clientHeight / ROW_HEIGHT) + 20;
  const shown = rows.slice(first, last);
  // A screen reader follows the chosen row wherever the list is scrolled to.
  if (!shown.includes(chosen)) shown.push(chosen);
  const lines = forks.filter(({ from, to, parent }) => parent && from < last && to >= first).slice(0, 200);
  fill(
    rowsBox,
    shown.map((step) => rowView(step, chosen, passed)),
    lines.map(forkView),
  );
  timeline.setAttribute("aria-activedescendant", `row-${chosen.row}`);
}

function scrollToRow(row) {
  const top = row * ROW_HEIGHT;
  timeline.scrollTop = Math.max(Math.min(timeline.scrollTop, top), top + ROW_HEIGHT - timeline.clientHeight);
}
