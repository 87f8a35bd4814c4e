// The view of one thread: the chat beside the inspector, under a heading.

import { replacePlace } from "./address.js";
import { openBranchDialog } from "./branch.js";
import { Chat } from "./chat.js";
import { button, el, fill, inspector, onInspectorKey, showAddress } from "./inspector.js";
import { statusBadge, titleOf } from "./listing.js";
import { LiveThread } from "./thread.js";

const byId = (id) => document.getElementById(id);

inspector.prefersState = true;
inspector.view.onkeydown = onInspectorKey;

export class Stage {
  #chat;
  #onChange;
  /** The address of the chosen step, if the user has chosen one. */
  #step;
  #addressTimer;
  #frame;
  #clock = setInterval(() => this.#drawSoon(), 1000);
  #listed;
  #isClosed = false;

  /** `onChange` is called when the lists of threads have something new to show. */
  constructor(graph, { thread, step }, onChange) {
    this.#onChange = onChange;
    this.#step = step;
    this.thread = new LiveThread(graph, thread, () => this.#drawSoon());
    this.#chat = new Chat(this.thread, () => this.#onSend());
    this.view = el("div.sides", this.#chat.view);
    inspector.onChoose = (address, isStanding) => this.#setStep(isStanding ? undefined : address);
    inspector.actionFor = (chosen, fields) =>
      chosen.id && button("Edit and branch", () => openBranchDialog(this.thread, chosen, fields, () => this.#follow()));
    this.#drawSoon();
  }

  close() {
    this.#isClosed = true;
    this.thread.close();
    clearInterval(this.#clock);
    clearTimeout(this.#addressTimer);
    cancelAnimationFrame(this.#frame);
    document.querySelector("dialog.branching")?.close();
  }

  focus() {
    this.#chat.focus();
  }

  #writeAddress() {
    replacePlace({ graph: this.thread.graph.name, thread: this.thread.id, step: this.#step });
  }

  /** Browsers refuse many changes of the address in a row, as a held key would make. */
  #setStep(address) {
    this.#step = address;
    clearTimeout(this.#addressTimer);
    this.#addressTimer = setTimeout(() => this.#writeAddress(), 100);
  }

  /** Has the inspector follow the thread again. */
  #follow() {
    if (this.#isClosed) return;
    this.#step = undefined;
    this.#writeAddress();
    if (this.thread.isLoaded) showAddress(undefined);
  }

  #onSend() {
    this.thread.isNew = false;
    this.#follow();
    this.#drawSoon();
  }

  #drawSoon() {
    cancelAnimationFrame(this.#frame);
    if (!this.#isClosed) this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const { thread } = this;
    const { exists, title, runs } = thread.standing;
    // Until this thread's first reading, the inspector still has another's steps.
    if (thread.isLoaded && inspector.view.parentNode !== this.view) {
      this.view.append(inspector.view);
      showAddress(this.#step);
    }
    const listed = JSON.stringify([exists, title, thread.head, runs]);
    if (listed !== this.#listed) {
      this.#listed = listed;
      const name = exists ? titleOf({ title, id: thread.id }) : "New thread";
      document.title = `${name} · ${thread.graph.name}`;
      fill(byId("heading"), el("span.quiet", thread.graph.name, " / "), name);
      fill(byId("standing"), exists && statusBadge(thread.head, thread.isBusy));
      if (exists) this.#onChange();
    }
    this.#chat.draw();
  }
}
