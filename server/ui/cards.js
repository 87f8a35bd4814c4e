// A list of questions' cards, in which no click can meet a card that the user has not had time to see.

import { arrange, el } from "./inspector.js";

/** How long a card takes no click after it has appeared or moved. */
const GLANCE_MS = 600;

export class Cards {
  view = el("div.cards");
  /** By the ids of their questions, in the order in which they came. */
  #cards = new Map();
  #timers = new WeakMap();

  constructor() {
    this.view.addEventListener("click", (event) => this.#refuseHastyClick(event), { capture: true });
    // A key that is held down was meant for what had the focus before.
    this.view.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  }

  get all() {
    return [...this.#cards.values()];
  }

  /** Closes the cards of all other questions, and adds the new ones after those that it has. */
  update(questions, makeCard) {
    const open = new Set(questions.map(({ id }) => id));
    for (const [id, card] of this.#cards) {
      if (!open.has(id)) card.close();
    }
    for (const question of questions) {
      // A rollback can open a question again.
      const known = this.#cards.get(question.id);
      if (!known || known.isClosed) this.#cards.set(question.id, makeCard(question));
    }
    this.#show();
  }

  clear() {
    this.#cards.clear();
    this.#show();
  }

  #show() {
    arrange(
      this.view,
      this.all.map(({ view }) => view),
    );
  }

  /** Makes a change to the page. The cards that it adds or moves then take no click for a moment. */
  guarding(change) {
    const placeOf = ({ view }) => Math.round(view.getBoundingClientRect().top);
    const before = new Map(this.all.map((card) => [card, placeOf(card)]));
    change();
    for (const card of this.all) {
      card.showTime();
      if (card.isOpen && before.get(card) !== placeOf(card)) this.#disarm(card.view);
    }
  }

  #disarm(view) {
    const setDisabled = (isDisabled) => {
      for (const button of view.querySelectorAll("button.control")) button.ariaDisabled = isDisabled;
    };
    setDisabled(true);
    clearTimeout(this.#timers.get(view));
    this.#timers.set(view, setTimeout(setDisabled, GLANCE_MS, false));
  }

  /** `detail` counts the clicks in a row. It is 0 for a key, whose target does not depend on where things are. */
  #refuseHastyClick(event) {
    const button = event.target.closest("button.control");
    const isHasty = event.detail > 1 || (event.detail === 1 && button?.ariaDisabled === "true");
    if (!button || !isHasty) return;
    event.preventDefault();
    event.stopPropagation();
    // Whoever keeps clicking has not stopped to read.
    this.#disarm(button.closest(".question"));
  }
}
