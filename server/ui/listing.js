// What the lists of threads share.

import { arrange, button, el, withAttributes } from "./inspector.js";

export const titleOf = ({ title, id }) => title ?? `Thread ${id}`;

/** `isBusy` says that the thread has a run which has not ended. */
export function statusBadge({ status, stop_reason: reason }, isBusy) {
  const badge = (word, tone) => el(`span.badge.${tone}`, word);
  if (reason === "sleeping") return badge("sleeping", "info");
  if (status === "running") return badge("running", "info");
  if (isBusy) return badge("queued", "info");
  if (reason === "cancelled") return badge("stopped", "plain");
  return badge(status, { done: "good", waiting: "warn", failed: "bad" }[status] ?? "plain");
}

/** Goes through a list a page at a time, so that the page in view can be kept up to date however long the list is. */
export class Pager {
  view = withAttributes(el("div.pager"), { tabindex: -1 });
  #cursors = [];
  #next;
  #newer;
  #older;

  constructor(onTurn) {
    const turn = (move) => () => {
      move();
      this.view.focus();
      this.show(undefined);
      onTurn();
    };
    this.#newer = button(
      "Newer",
      turn(() => this.#cursors.pop()),
      "button.control",
    );
    this.#older = button(
      "Older",
      turn(() => this.#cursors.push(this.#next)),
      "button.control",
    );
  }

  get cursor() {
    return this.#cursors.at(-1) ?? "";
  }

  reset() {
    this.#cursors = [];
    this.show(undefined);
  }

  /** `next` is the cursor of the next page, if there is one. */
  show(next) {
    this.#next = next;
    arrange(this.view, this.#cursors.length > 0 && this.#newer, next && this.#older);
  }
}
