// The server holds every chat. The page shows a run's events as they come, and then reads the thread afresh.

const [log, text, send, error, inspect, threads] = ["log", "text", "send", "error", "inspect", "threads"].map((id) =>
  document.getElementById(id),
);
const id = new URLSearchParams(location.search).get("thread") || `chat-${crypto.randomUUID().slice(0, 8)}`;
const address = `/threads/${encodeURIComponent(id)}`;
const linkTo = (thread) => `/?${new URLSearchParams({ thread })}`;
const UNFINISHED = { paused: "interrupted", abandoned: "interrupted", failed: "failed", waiting: "needs approval" };

// Strings become text nodes, so nothing that a person or a model wrote is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function add(className, ...children) {
  log.querySelector(".hint")?.remove();
  const entry = log.appendChild(element("div", { className }, ...children));
  log.scrollTop = log.scrollHeight;
  return entry;
}

function addFolded(title, detail) {
  add("note", element("details", {}, element("summary", {}, title), detail));
}

function addMessage({ role, content, name, metadata, is_error: failed }) {
  for (const { text, tool_call: call } of typeof content === "string" ? [{ text: content }] : content) {
    if (call) addFolded(`Calls ${call.name}`, call.arguments);
    else if (!text) continue;
    else if (role === "tool") addFolded(`${failed ? "Error" : "Result"} of ${name}`, text);
    else if (metadata?.lc_source === "summarization") addFolded("Earlier messages, summarized", text);
    else add(role, text);
  }
}

function addCard(question, choices) {
  const buttons = Object.entries(choices).map(([label, onclick], place) =>
    element("button", { className: place === 0 ? "primary" : "", onclick }, label),
  );
  add("card", element("p", {}, question), ...buttons);
}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error("The server cannot be reached.")));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function refresh() {
  const { status, messages, questions } = await (await request(address)).json();
  const all = await (await request("/threads")).json();
  all.sort((a, b) => b.updated_ms - a.updated_ms);
  threads.replaceChildren(
    ...all.map((thread) => {
      const state = element("small", {}, UNFINISHED[thread.status] ?? "");
      return element("a", { href: linkTo(thread.id), ariaCurrent: String(thread.id === id) }, thread.id, state);
    }),
  );
  Object.assign(inspect, { href: `${address}/inspect`, hidden: !status });

  log.replaceChildren();
  messages.forEach(addMessage);
  if (!status) add("hint", "Try:\nWhat did I order?\nPlease refund my kettle\nRemember that I prefer email");
  for (const question of questions) {
    const decide = (type) => () => run("answer", { id: question.id, value: { type } });
    addCard(question.value.description, { Approve: decide("approve"), Reject: decide("reject") });
  }
  if (status === "running") {
    add("note", "A reply is on its way…");
    setTimeout(show, 500);
  } else if (UNFINISHED[status] && questions.length === 0) {
    addCard("This reply was not finished.", { Continue: () => run("resume") });
  }
  return status;
}

async function show() {
  const status = await refresh().catch((problem) => void (error.textContent = problem.message));
  send.disabled = status === "running";
}

// EventSource cannot post, so this reads the events itself. Each is one line of JSON.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new Error("The connection to the server was lost.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
  }
}

// Says whether the server took the request.
async function run(action, body = {}) {
  let response;
  [send.disabled, error.textContent] = [true, ""];
  log.querySelectorAll(".card").forEach((card) => card.remove());
  history.replaceState(null, "", linkTo(id));
  try {
    const headers = { "content-type": "application/json" };
    response = await request(`${address}/${action}`, { method: "POST", headers, body: JSON.stringify(body) });
    const bubbles = {};
    for await (const { chunk, progress, error: reason, ended } of events(response)) {
      if (reason) throw new Error(reason);
      if (ended) break;
      if (progress) add("note", progress);
      if (chunk?.delta.whole) addMessage(chunk.delta.whole);
      if (chunk?.delta.text) (bubbles[chunk.message_id] ??= add("assistant")).append(chunk.delta.text);
      log.scrollTop = log.scrollHeight;
    }
  } catch (problem) {
    error.textContent = problem.message;
  }
  await show();
  return response !== undefined;
}

document.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const said = text.value;
  text.value = "";
  add("user", said);
  if (!(await run("say", { text: said }))) text.value ||= said;
};

await show();
