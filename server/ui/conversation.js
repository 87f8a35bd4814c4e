// The messages of a thread: those that are stored, and those that are on their way.

import {
  MESSAGES_AT_ONCE,
  arrange,
  button,
  currentTranscript,
  el,
  jsonText,
  messageView,
  number,
} from "./inspector.js";

export class Conversation {
  view = el("div.conversation");
  #field;
  #readings;
  #messages = [];
  #ids = new Set();
  /** How many of the earliest messages are not shown. It stays as more arrive, unless the user is at the end. */
  #skipped;
  #isUnfolded = false;
  /** The elements in view, by their messages' text. A message that has not changed keeps its folds and selection. */
  #views = new Map();
  #earlier = button("", () => this.#showEarlier());
  #coming = [];

  constructor(field) {
    this.#field = field;
  }

  has(id) {
    return this.#ids.has(id);
  }

  get isEmpty() {
    return this.view.childElementCount === 0;
  }

  readSteps(readings) {
    if (readings === this.#readings) return;
    this.#readings = readings;
    this.#messages = currentTranscript(this.#field).map(({ message }) => message);
    this.#ids = new Set(this.#messages.map(({ id }) => id));
  }

  /** `coming` are messages that may not be stored yet. */
  draw(coming, isAtEnd) {
    const last = Math.max(0, this.#messages.length - MESSAGES_AT_ONCE);
    this.#skipped = isAtEnd && !this.#isUnfolded ? last : Math.min(this.#skipped ?? last, last);
    this.#coming = coming.filter(({ id }) => !this.has(id));
    this.#show();
  }

  #show() {
    const known = this.#views;
    this.#views = new Map();
    const viewOf = (message, isComing) => {
      const key = `${isComing} ${keyOf(message, isComing)}`;
      // Two messages may be alike in all, if an overwrite has given them the same id.
      const view = (!this.#views.has(key) && known.get(key)) || messageView(message, { isOpen: false });
      view.classList.toggle("coming", isComing);
      this.#views.set(key, view);
      return view;
    };
    this.#earlier.textContent = `${number(this.#skipped)} earlier…`;
    const stored = this.#messages.slice(this.#skipped).map((message) => viewOf(message, false));
    arrange(
      this.view,
      this.#skipped > 0 && this.#earlier,
      stored,
      this.#coming.map((message) => viewOf(message, true)),
    );
  }

  #showEarlier() {
    const first = this.#earlier.nextElementSibling;
    const top = first.getBoundingClientRect().top;
    this.#isUnfolded = true;
    this.#skipped = Math.max(0, this.#skipped - MESSAGES_AT_ONCE);
    this.#show();
    // What was being read stays where it is, and the focus goes to the message before it.
    this.view.parentElement.scrollTop += first.getBoundingClientRect().top - top;
    first.previousElementSibling.tabIndex = -1;
    first.previousElementSibling.focus({ preventScroll: true });
  }
}

const keys = new WeakMap();

/** A stored message does not change, so its text is made once. */
function keyOf(message, isComing) {
  if (isComing || !keys.has(message)) keys.set(message, jsonText(message));
  return keys.get(message);
}
