// Draws the page. It changes only what is new, so that the reader keeps their place, their selection and their focus.

// How long cards take no click after they have appeared or moved. It is longer than a double-click.
const SETTLE_MS = 700;

const threads = document.getElementById("threads");
const inspect = document.getElementById("inspect");
const log = document.getElementById("log");
const hint = document.getElementById("hint");
const waiting = document.getElementById("waiting");
const stop = document.getElementById("stop");
const notice = document.getElementById("notice");
const error = document.getElementById("error");
const cards = document.getElementById("cards");
const box = document.getElementById("text");
const send = document.getElementById("send");

let shownLinks = "";
let shownMessages = 0;
let settleTimer = null;
// The replies that are streaming in, by message id.
const bubbles = new Map();

// Strings become text nodes, so nothing that a person or a model wrote is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Makes a change. The log follows its end unless the reader has scrolled up, and focus that is lost goes to the box.
function update(change) {
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  const focused = document.activeElement;
  change();
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
  if (!focused.isConnected || focused.hidden) box.focus();
}

// A screen reader would announce the same text again.
function setText(target, text) {
  if (target.textContent !== text) update(() => (target.textContent = text));
}

// The list of chats

export function showThreads(links) {
  if (JSON.stringify(links) === shownLinks) return;
  shownLinks = JSON.stringify(links);
  const focusedHref = document.activeElement.href;
  threads.replaceChildren();
  for (const { href, title, state, isCurrent } of links) {
    const link = element("a", { href, title, ariaCurrent: String(isCurrent) });
    link.append(element("span", {}, title), element("small", {}, state));
    threads.append(link);
    if (link.href === focusedHref) link.focus();
  }
}

export function showInspectorLink(href) {
  inspect.hidden = !href;
  if (href) inspect.href = href;
}

// The conversation

function folded(title, detail) {
  return element("details", { className: "note" }, element("summary", {}, title), detail);
}

function entriesOf({ role, content, name, metadata, is_error: isError }) {
  const blocks = typeof content === "string" ? [{ text: content }] : content;
  return blocks.flatMap(({ text, tool_call: call }) => {
    if (call) return folded(`Calls ${call.name}`, call.arguments);
    if (!text) return [];
    if (role === "tool") return folded(`${isError ? "Error" : "Result"} of ${name}`, text);
    if (metadata?.lc_source === "summarization") return folded("Earlier messages, summarized", text);
    return element("div", { className: role }, text);
  });
}

// The agent keeps its transcript, so stored messages are only ever added at the end. They replace the drafts.
export function showMessages(messages) {
  update(() => {
    // The chat was deleted on the server.
    if (messages.length < shownMessages) {
      log.replaceChildren(hint);
      shownMessages = 0;
    }
    log.querySelectorAll(".draft").forEach((draft) => draft.remove());
    bubbles.clear();
    log.append(...messages.slice(shownMessages).flatMap(entriesOf));
    shownMessages = messages.length;
    hint.hidden = messages.length > 0;
  });
}

function appendDraft(entry) {
  entry.classList.add("draft");
  hint.hidden = true;
  update(() => log.append(entry));
  return entry;
}

// Shows something of the current run until the thread is next read.
export function addDraft(className, text) {
  return appendDraft(element("div", { className }, text));
}

export function addChunk({ message_id: id, delta }) {
  if (delta.whole) entriesOf(delta.whole).forEach(appendDraft);
  if (delta.text) {
    if (!bubbles.has(id)) bubbles.set(id, addDraft("assistant", ""));
    update(() => bubbles.get(id).append(delta.text));
  }
}

// The cards

// A `disabled` button would lose the focus and drop out of the tab order.
function enableCards() {
  for (const button of cards.querySelectorAll("button")) {
    button.ariaDisabled = String(send.disabled || settleTimer !== null);
  }
}

// A click that comes this soon was aimed at whatever was there before.
function settleCards() {
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => {
    settleTimer = null;
    enableCards();
  }, SETTLE_MS);
  enableCards();
}

function addCard({ id, text, choices }) {
  const card = element("div", { className: "card", role: "group", ariaLabel: text, tabIndex: -1 });
  card.dataset.id = id;
  const buttons = element("div", { className: "choices" });
  for (const [label, choose] of Object.entries(choices)) {
    const button = element("button", {}, label);
    button.onclick = () => {
      // Whoever keeps clicking has not stopped to read.
      if (button.ariaDisabled === "true") return settleCards();
      // The focus stays on this card. On the next card's button, a second Enter would approve that too.
      card.focus({ preventScroll: true });
      choose();
    };
    buttons.append(button);
  }
  buttons.firstChild.className = "primary";
  card.append(element("p", {}, text), buttons, element("p", { className: "outcome" }));
  cards.append(card);
  settleCards();
}

function findCard(id) {
  return [...cards.children].find((card) => card.dataset.id === id);
}

export function closeCard(id, outcome) {
  setText(findCard(id).querySelector(".outcome"), outcome);
}

// An answered card keeps its place while another is open, so that none moves under the pointer.
export function showCards(open) {
  update(() => {
    if (!open.some(({ id }) => findCard(id))) cards.replaceChildren();
    for (const card of cards.children) {
      const outcome = card.querySelector(".outcome");
      const isOpen = open.some(({ id }) => id === card.dataset.id);
      setText(outcome, isOpen ? "" : outcome.textContent || "Answered");
    }
    open.filter(({ id }) => !findCard(id)).forEach(addCard);
  });
}

// The cards also move with the window, as when a phone's keyboard closes.
window.addEventListener("resize", settleCards);

// What is going on, and the box

export function showActivity({ isBusy, onStop }) {
  update(() => {
    setText(waiting, isBusy ? "A reply is on its way…" : "");
    stop.hidden = !onStop;
    stop.onclick = onStop;
    if (isBusy && document.activeElement === send) box.focus();
    send.disabled = isBusy;
    enableCards();
  });
}

export function showNotice(text) {
  setText(notice, text);
}

export function showError(text) {
  setText(error, text);
}

export function clearError(text) {
  if (error.textContent === text) showError("");
}

// Whatever was typed since the message was sent stays.
export function removeFromBox(text) {
  box.value = box.value.replace(text, "");
}

export function onSend(say) {
  box.form.onsubmit = (event) => {
    event.preventDefault();
    log.scrollTop = log.scrollHeight;
    if (box.value.trim()) say(box.value);
  };
}

// A held Enter acts once, wherever the focus goes in the meantime.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
});
