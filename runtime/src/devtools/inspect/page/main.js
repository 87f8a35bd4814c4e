// The chosen step, and the ways to choose another.

const tabs = [byId("conversation-tab"), byId("state-tab")];
const panel = byId("panel");
let chosen, passed, state, tab;

function showTab(wanted) {
  if (tab !== wanted) panel.scrollTop = 0;
  tab = wanted;
  for (const each of tabs) withAttributes(each, { "aria-selected": each === tab, tabindex: each === tab ? 0 : -1 });
  panel.setAttribute("aria-labelledby", tab.id);
  if (tab === tabs[1]) return fill(panel, stateView(state, chosen));
  fill(panel, conversationView(state.fields, chosen)).scrollTop = panel.scrollHeight;
}

function choose(step) {
  if (!step) return;
  [chosen, passed, state] = [step, trail(step), stateAfter(step)];
  fill(byId("step"), stepView(step, state)).scrollTop = 0;
  showTab(tab ?? tabs[state.fields.some(isConversation) ? 0 : 1]);
  showPath(step, passed);
  scrollToRow(step.row);
  drawTimeline(step, passed);
}

/** Chooses the next row that `fits`, wrapping around at the end, and says whether there is one. */
function seek(fits, direction = 1) {
  for (let distance = 1; distance <= rows.length; distance++) {
    const step = rows.at((chosen.row + direction * distance) % rows.length);
    if (fits(step)) return choose(step), true;
  }
  return false;
}

function holdsText(value, text) {
  if (!isBranch(value)) return `${value}`.toLowerCase().includes(text);
  return Object.entries(value).some(([key, item]) => (isObject(value) && holdsText(key, text)) || holdsText(item, text));
}

function find(event) {
  const text = event.target.value.toLowerCase();
  if (event.key === "Escape") timeline.focus();
  if (event.key !== "Enter" || !text) return event.target.removeAttribute("aria-invalid");
  const contents = (step) => [step.nodes, writesOf(step).map(({ update }) => update), step.events.map(Object.values)];
  event.target.setAttribute("aria-invalid", !seek((step) => holdsText(contents(step), text), event.shiftKey ? -1 : 1));
}

function move(event) {
  const page = Math.max(1, Math.floor(timeline.clientHeight / ROW_HEIGHT) - 1);
  const distances = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "ArrowLeft") choose(steps.findLast((step) => passed.has(step) && step.row < chosen.row));
  else if (event.key in distances) choose(rows[Math.min(Math.max(chosen.row + distances[event.key], 0), rows.length - 1)]);
  else return;
  event.preventDefault();
}

/** `#12` in the address is the checkpoint with that id. */
function linkedStep() {
  const linked = checkpoints.get(Number(location.hash.slice(1)));
  return linked && steps.slice(linked.index).find(isListed);
}

/** An error in a subgraph also fails each step around it. */
const isCause = (step) => hasFailed(step) && !ownSteps(step).slice(1).some(hasFailed);

/** Why the thread stopped. A node's failure is shown with its step, and a limit belongs to none. */
function stopReason() {
  const words = {
    question: "for an answer",
    breakpoint: "at a breakpoint",
    stopped: "on request",
    cancelled: "because its call was cancelled",
    dropped: "because its call was dropped",
    limit: `at a limit: ${data.stop_message}`,
    failed: "with an error",
    sleeping: "because a node sleeps",
    handed_over: "because its worker handed it over",
  };
  return words[data.stop_reason];
}

function showHeader() {
  const tones = { done: "good", running: "info", failed: "bad", abandoned: "bad" };
  document.title = `${data.thread} · ${data.graph}`;
  fill(byId("thread"), el("span.quiet", data.graph, " / "), data.thread);
  fill(byId("status"), data.status).classList.add(tones[data.status] ?? "warn");
  fill(byId("reason"), stopReason());
  byId("reason").title = data.stop_message ?? "";
  fill(byId("summary"), counted(checkpoints.size, "checkpoint"), data.pruned && "; earlier ones were pruned");
  const jump = (noun, fits, amount = rows.filter(fits).length) =>
    amount > 0 && button(counted(amount, noun), () => seek(fits));
  const jumps = [jump("open question", isWaiting, open.size), jump("error", isCause), jump("fork", ({ fork }) => fork)];
  fill(byId("jumps"), jumps);
}

timeline.onscroll = window.onresize = () => drawTimeline(chosen, passed);
timeline.onkeydown = move;
timeline.onclick = ({ target }) => choose(rows[target.closest(".row")?.id.slice("row-".length)]);
byId("find").onkeydown = find;
window.onhashchange = () => choose(linkedStep());
for (const each of tabs) each.onclick = () => showTab(each);
byId("tabs").onkeydown = ({ key }) => {
  if (key !== "ArrowLeft" && key !== "ArrowRight") return;
  showTab(tabs.find((other) => other !== tab));
  tab.focus();
};
pane.onclick = ({ target }) => {
  const shape = target.closest("[data-node]");
  if (shape) seek((step) => nodesToMark(step).includes(shape));
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("find")) return;
  byId("find").focus();
  event.preventDefault();
};

showHeader();
fitGraph();
// A thread that waits or failed opens where it did, however deep that is.
const stoppedAt = rows.findLast((step) => isCurrent(step) && !step.source && (isWaiting(step) || hasFailed(step)));
choose(linkedStep() ?? stoppedAt ?? lastRoot);
timeline.focus({ preventScroll: true });
