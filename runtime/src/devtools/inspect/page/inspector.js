// The timeline, the graph and the chosen step as one view, and the ways to choose another step.

const findBox = withAttributes(el("input"), {
  id: "find",
  type: "search",
  placeholder: "Find in steps  ( / )",
  "aria-label": "Find in steps",
});
const stepPane = withAttributes(el("section"), { id: "step", "aria-label": "Chosen step", tabindex: 0 });
const panel = withAttributes(el("div"), { id: "panel", role: "tabpanel", tabindex: 0 });
const tabs = ["Conversation", "State"].map((name) => {
  const tab = button(name, () => showTab(tab), "button");
  return withAttributes(tab, { id: `${name.toLowerCase()}-tab`, role: "tab", "aria-controls": "panel" });
});
const tabList = withAttributes(el("div", tabs), { id: "tabs", role: "tablist" });
const afterPane = withAttributes(el("section", tabList, panel), { id: "after", "aria-label": "State" });

const inspector = {
  view: el(
    "div.inspector",
    el(
      "div.panes",
      withAttributes(el("nav.steps", findBox, timeline), { "aria-label": "Timeline" }),
      pane,
      el("div.details", stepPane, afterPane),
    ),
  ),
  /** Gets the address of the step that the user has chosen, and whether that is where the thread stands. */
  onChoose(address, isStanding) {},
  /** What stands beside a step's heading. `fields` are those of the state after it. */
  actionFor(step, fields) {},
  /** Whether the state is shown first although it has a conversation. */
  prefersState: false,
};

let chosen, passed, state, tab;
/** Whether the choice moves on with the thread. */
let isFollowing = true;

function showTab(wanted) {
  if (tab !== wanted) panel.scrollTop = 0;
  tab = wanted;
  for (const each of tabs) withAttributes(each, { "aria-selected": each === tab, tabindex: each === tab ? 0 : -1 });
  panel.setAttribute("aria-labelledby", tab.id);
  if (tab === tabs[1]) return fill(panel, stateView(state, chosen));
  fill(panel, conversationView(state.fields, chosen)).scrollTop = panel.scrollHeight;
}

/** Redrawing the details must not take the focus out of them. */
function keepingFocus(redraw) {
  const holder = [stepPane, panel].find((part) => part.contains(document.activeElement));
  redraw();
  holder?.focus({ preventScroll: true });
}

function showStep(step) {
  chosen = step;
  afterPane.hidden = !step;
  if (!step) {
    fill(stepPane, el("p.quiet", "Each step will be shown here, with what it wrote."));
    clearPath();
    return drawTimeline();
  }
  passed = trail(step);
  state = stateAfter(step);
  const showsConversation = !inspector.prefersState && state.fields.some(isConversation);
  keepingFocus(() => {
    fill(stepPane, stepView(step, inspector.actionFor(step, state.fields))).scrollTop = 0;
    showTab(tab ?? tabs[showsConversation ? 0 : 1]);
  });
  showPath(step, passed);
  scrollToRow(step.row);
  drawTimeline(step, passed);
}

/** A thread that runs, waits or has failed stands where it does so, however deep that is. */
function standingStep() {
  const unfinished = unfinishedSteps().filter(isListed);
  const stoppedAt = unfinished.findLast((step) => isWaiting(step) || hasFailed(step));
  return stoppedAt ?? (data.status === "running" ? unfinished.at(-1) : undefined) ?? roots.at(-1);
}

function choose(step) {
  if (!step) return;
  isFollowing = step === standingStep();
  showStep(step);
  inspector.onChoose(addressOf(step), isFollowing);
}

/** Shows the step at `address`, or if there is none follows the thread. Returns the address of the step. */
function showAddress(address) {
  const linked = stepAt(address);
  isFollowing = !linked;
  showStep(linked ?? standingStep());
  return linked && addressOf(linked);
}

function showReading(reading) {
  const address = chosen && !isFollowing ? addressOf(chosen) : undefined;
  if (reading.diagram) showDiagram(reading.diagram);
  addReading(reading);
  listRows();
  showRunning();
  const isUnchanged = address && steps[chosen.index] === chosen && chosen.row !== undefined;
  if (isUnchanged) drawTimeline(chosen, passed);
  else showAddress(address);
}

/** Chooses the next row that `fits`, wrapping around at the end, and says whether there is one. */
function seek(fits, direction = 1) {
  for (let distance = 1; distance <= rows.length; distance++) {
    const step = rows.at((chosen.row + direction * distance) % rows.length);
    if (fits(step)) {
      choose(step);
      return true;
    }
  }
  return false;
}

/** Find reads the views themselves, so it matches all that can be seen of a step and nothing else. */
function holdsText(step, text) {
  if (!step.words || !step.source) step.words = wordsOf(() => [rowContents(step), stepView(step)]);
  return step.words.includes(text);
}

function find(event) {
  const text = findBox.value.toLowerCase().replace(/\s+/g, " ");
  if (event.key === "Escape") timeline.focus();
  if (event.key !== "Enter" || !text) return findBox.removeAttribute("aria-invalid");
  findBox.setAttribute("aria-invalid", !seek((step) => holdsText(step, text), event.shiftKey ? -1 : 1));
}

/** Takes the keys that move through the steps, unless what has the focus needs them itself. */
function onInspectorKey(event) {
  const { key, target } = event;
  if (!chosen || event.altKey || event.ctrlKey || event.metaKey || target.matches("input, textarea, select")) return;
  const page = Math.max(1, Math.floor(timeline.clientHeight / ROW_HEIGHT) - 1);
  const distances = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
  if (key === "/") findBox.focus();
  else if (target.closest("#graph, .details")) return;
  else if (key === "ArrowLeft") choose(rows.findLast((step) => passed.has(step) && step.row < chosen.row));
  else if (key in distances) choose(rows[Math.min(Math.max(chosen.row + distances[key], 0), rows.length - 1)]);
  else return;
  event.preventDefault();
}

timeline.onscroll = () => drawTimeline(chosen, passed);
// This also catches the moment at which a hidden inspector is shown.
new ResizeObserver(() => {
  if (!chosen) return;
  scrollToRow(chosen.row);
  drawTimeline(chosen, passed);
  showPath(chosen, passed);
}).observe(timeline);
// Rows are drawn anew while a thread runs, so a click's two halves may meet two elements.
timeline.onmousedown = ({ target }) => choose(rows[target.closest(".row")?.id.slice("row-".length)]);
findBox.onkeydown = find;
tabList.onkeydown = ({ key }) => {
  if (key !== "ArrowLeft" && key !== "ArrowRight") return;
  showTab(tabs.find((other) => other !== tab));
  tab.focus();
};
pane.onclick = ({ target }) => {
  const shape = target.closest("[data-node]");
  if (shape && seek((step) => nodesToMark(step).includes(shape))) timeline.focus({ preventScroll: true });
};
