// The server holds every chat. The page shows a run's events as they come, and otherwise keeps reading the thread.

import * as view from "./view.js";

const POLL_MS = 1000;
const UNREACHABLE = "The server cannot be reached.";
const UNFINISHED = { paused: "interrupted", abandoned: "interrupted", failed: "failed", waiting: "needs approval" };

const id = new URLSearchParams(location.search).get("thread") || `chat-${crypto.randomUUID().slice(0, 8)}`;
const address = `/threads/${encodeURIComponent(id)}`;
const linkTo = (thread) => `/?${new URLSearchParams({ thread })}`;

// The AbortController of the run that this tab is streaming, if there is one.
let ownRun = null;
// Counts reads and runs, so that a slow read is never shown on top of something newer.
let latestRequest = 0;
// Why the last read failed. It is shown until a read succeeds.
let readError = "";

// A refusal that is part of normal use, and is shown calmly.
class Notice extends Error {}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error(UNREACHABLE);
  if (response.status === 409) throw new Notice(await response.text());
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function read(path) {
  const response = await request(path);
  return response.json();
}

// EventSource cannot post, so this reads the events itself. Each is one line of JSON.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new Error(UNREACHABLE);
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}

// Starts a run and shows it. Nothing may look sent before the server has it, so `onAccepted` waits for an event.
async function run(action, body, onAccepted) {
  ownRun = new AbortController();
  latestRequest += 1;
  history.replaceState(null, "", linkTo(id));
  view.showNotice("");
  view.showError("");
  view.showActivity({ isBusy: true, onStop: () => ownRun?.abort() });
  try {
    const response = await request(`${address}/${action}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: ownRun.signal,
    });
    let isAccepted = false;
    for await (const event of events(response)) {
      if (event.notice) throw new Notice(event.notice);
      if (event.error) throw new Error(event.error);
      if (!isAccepted) onAccepted();
      isAccepted = true;
      if (event.ended) break;
      if (event.progress) view.addDraft("note", event.progress);
      if (event.chunk) view.addChunk(event.chunk);
    }
  } catch (problem) {
    if (problem instanceof Notice) view.showNotice(problem.message);
    else if (!ownRun.signal.aborted) view.showError(problem.message);
  }
  ownRun = null;
  await refresh();
}

function say(text) {
  run("say", { text }, () => {
    view.removeFromBox(text);
    view.showCards([]);
    view.addDraft("user", text);
  });
}

function approvalCard(question) {
  const decide = (type, outcome) => {
    run("answer", { id: question.id, value: { type } }, () => view.closeCard(question.id, outcome));
  };
  const choices = { Approve: () => decide("approve", "Approved"), Reject: () => decide("reject", "Rejected") };
  return { id: question.id, text: question.value.description, choices };
}

function cardsOf({ status, messages, questions }) {
  if (questions.length === 0 && UNFINISHED[status]) {
    const choices = { Continue: () => run("resume", {}, () => view.showCards([])) };
    return [{ id: "continue", text: "This reply was not finished.", choices }];
  }
  const callIds = messages.flatMap((message) => message.content).map((block) => block.tool_call?.id);
  const place = (question) => callIds.lastIndexOf(question.value.tool_call_id);
  return questions.toSorted((a, b) => place(a) - place(b)).map(approvalCard);
}

function linksTo(threads) {
  const newestFirst = threads.toSorted((a, b) => b.updated_ms - a.updated_ms);
  return newestFirst.map((thread) => ({
    href: linkTo(thread.id),
    title: thread.metadata?.title ?? thread.id,
    state: UNFINISHED[thread.status] ?? "",
    isCurrent: thread.id === id,
  }));
}

// Shows what the server has, which another tab may have changed.
async function refresh() {
  if (ownRun) return;
  latestRequest += 1;
  const thisRequest = latestRequest;
  try {
    const thread = await read(address);
    const threads = await read("/threads");
    if (thisRequest !== latestRequest) return;
    view.clearError(UNREACHABLE);
    view.clearError(readError);
    view.showThreads(linksTo(threads));
    view.showInspectorLink(thread.status ? `${address}/inspect` : null);
    view.showMessages(thread.messages);
    view.showCards(cardsOf(thread));
    view.showActivity({ isBusy: thread.status === "running" });
  } catch (problem) {
    if (thisRequest !== latestRequest) return;
    readError = problem.message;
    view.showError(readError);
    view.showActivity({ isBusy: false });
  }
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

view.onSend(say);
// The Back button can bring the page back as it was left, without running this script again.
window.addEventListener("pageshow", refresh);
document.addEventListener("visibilitychange", refresh);
poll();
