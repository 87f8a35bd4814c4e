// The page of one thread that needs no other file: a header, and the inspector.

const byId = (id) => document.getElementById(id);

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
  const jumps = [
    jump("open question", isWaiting, data.open.length),
    jump("error", isCause),
    jump("fork", ({ fork }) => fork),
  ];
  fill(byId("jumps"), jumps);
}

let addressTimer;

/** Browsers refuse many changes of the address in a row, as a held key would make. */
function setAddress(address) {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", `#${address}`), 100);
}

function followAddress() {
  const address = showAddress(location.hash.slice(1));
  if (address) setAddress(address);
}

inspector.onChoose = setAddress;
document.onkeydown = onInspectorKey;
window.onhashchange = followAddress;

document.querySelector("main").append(inspector.view);
showReading(parseExactly(byId("data").textContent));
showHeader();
followAddress();
timeline.focus({ preventScroll: true });
