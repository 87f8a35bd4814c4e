// The open questions of all graphs and threads.

import { linkTo } from "./address.js";
import { Cards } from "./cards.js";
import { alertLine } from "./form.js";
import { el, fill } from "./inspector.js";
import { Pager, titleOf } from "./listing.js";
import { QuestionCard } from "./question.js";
import { Repeater, listPause, request } from "./server.js";

const MAX_THREADS_WITH_CARDS = 150;

const threadLink = (thread) =>
  Object.assign(el("a", titleOf(thread)), { href: linkTo({ graph: thread.graph, thread: thread.id }) });

const firstDeadline = ({ questions = [] }) =>
  questions.reduce((first, question) => Math.min(first, Number(question.deadline_ms ?? first)), Number.MAX_VALUE);

export class Inbox {
  #cards = new Cards();
  #alert = alertLine();
  #empty = el("p.hint");
  #unreadable = el("div");
  #pager = new Pager(() => {
    this.#cards.clear();
    this.#updates.restart();
  });
  #updates;

  constructor() {
    this.view = el("div.inbox", this.#alert, this.#cards.view, this.#unreadable, this.#empty, this.#pager.view);
    const onRefusal = ({ message }) => this.#cards.guarding(() => fill(this.#alert, message));
    this.#updates = new Repeater((signal) => this.#load(signal), onRefusal, listPause);
  }

  close() {
    this.#updates.stop();
  }

  async #load(signal) {
    // A thread with a card may have left this page of the list, or run for a while, and still ask.
    const unclosed = this.#cards.all.filter((card) => !card.isClosed);
    const also = [...new Set(unclosed.map((card) => card.question.thread.id))].slice(0, MAX_THREADS_WITH_CARDS);
    const answered = unclosed.filter((card) => card.run);
    const { threads, next } = await request("ui/inbox", {
      query: { questions: true, after: this.#pager.cursor, also },
      signal,
    });
    // A thread's questions stay together, in their own order.
    threads.sort((one, other) => firstDeadline(one) - firstDeadline(other));
    const questions = threads.flatMap((thread) =>
      (thread.questions ?? []).map((question) => ({ ...question, thread })),
    );
    this.#cards.guarding(() => {
      fill(this.#alert);
      this.#cards.update(questions, questionCard);
      for (const card of answered) {
        const thread = threads.find(({ id }) => id === card.question.thread.id);
        if (!card.isClosed && !thread.is_busy) card.reopen();
      }
      const unreadable = threads.filter(({ error }) => error);
      fill(
        this.#unreadable,
        unreadable.map((thread) => el("div.card.bad", threadLink(thread), el("p", thread.error))),
      );
      fill(this.#empty, questions.length + unreadable.length === 0 && "No question waits for an answer.");
      this.#pager.show(next);
    });
  }
}

function questionCard(question) {
  const { graph, id } = question.thread;
  const send = (run, answer) =>
    request(`ui/threads/${id}/runs`, { query: { graph }, body: { run_id: run, action: { answer } } });
  return new QuestionCard(
    question,
    send,
    el("span.source", el("span.badge.plain", graph), threadLink(question.thread)),
  );
}
