// The side of a thread on which the user talks to it: its messages or its state, its questions, and its input.

import { Cards } from "./cards.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { arrange, button, clipped, currentStateView, dateAndTime, el, fill, withAttributes } from "./inspector.js";
import { QuestionCard } from "./question.js";
import { Refusal, newId } from "./server.js";

/** The log follows new text again once the user has scrolled down to so many pixels from its end. */
const NEAR_THE_END = 40;

export class Chat {
  #thread;
  #composer;
  #conversation;
  #state = el("div.state");
  #stateReadings;
  #cards = new Cards();
  #hint = el("p.hint");
  #waiting = withAttributes(el("p.waiting"), { role: "status" });
  #stopped = el("div.card.stopped");
  #stoppedText;
  #log = withAttributes(el("div.log"), { role: "log", tabindex: 0, "aria-label": "Thread" });
  #followsEnd = true;
  #scrolledTo = 0;
  /** Whether the log has stopped short of its end, at the top of a card. */
  #isAtCard = false;
  /** The cards that the log has scrolled for. */
  #announced = new WeakSet();

  constructor(thread, onSend) {
    this.#thread = thread;
    this.#composer = new Composer(thread, onSend);
    this.#conversation = thread.graph.messages ? new Conversation(thread.graph.messages) : undefined;
    this.view = el("section.chat", this.#log, this.#composer.view);
    this.#log.onscroll = () => this.#onScroll();
    // The reply to a message is at the end, and so is a question that holds it up.
    this.#composer.view.addEventListener("submit", () => {
      this.#followsEnd = true;
      this.#announced = new WeakSet();
      this.draw();
    });
    new ResizeObserver(() => this.view.isConnected && this.draw()).observe(this.#log);
  }

  focus() {
    this.#composer.focus();
  }

  draw() {
    const focused = document.activeElement;
    const hadFocus = this.view.contains(focused);
    this.#cards.guarding(() => {
      this.#drawParts();
      this.#scroll();
    });
    // The focus goes to a card, and never to its buttons, where a key that is pressed twice would answer it.
    if (hadFocus && !focused.checkVisibility()) (this.#cards.all.find((card) => card.isOpen)?.view ?? this).focus();
  }

  /** Follows the end, but not so far that a new question is cut off above its buttons. */
  #scroll() {
    const log = this.#log;
    if (!log.checkVisibility()) return;
    const open = this.#cards.all.filter((card) => card.isOpen);
    const isAnyNew = open.some((card) => !this.#announced.has(card));
    for (const card of open) this.#announced.add(card);
    if (this.#isAtCard && (isAnyNew || open.length === 0)) {
      this.#isAtCard = false;
      this.#followsEnd = true;
    }
    if (this.#followsEnd) log.scrollTop = log.scrollHeight;
    if (this.#followsEnd && isAnyNew && open[0].view.getBoundingClientRect().top < log.getBoundingClientRect().top) {
      open[0].view.scrollIntoView({ block: "start" });
      this.#isAtCard = true;
      this.#followsEnd = false;
    }
    this.#scrolledTo = log.scrollTop;
  }

  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#log;
    const distance = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < this.#scrolledTo && distance > 1) this.#followsEnd = false;
    else if (scrollTop > this.#scrolledTo && distance < NEAR_THE_END) this.#followsEnd = true;
    this.#scrolledTo = scrollTop;
  }

  #drawParts() {
    const thread = this.#thread;
    const conversation = this.#conversation;
    if (thread.isLoaded) conversation?.readSteps(thread.readings);
    this.#composer.update((id) => conversation.has(id));
    const { sent } = this.#composer;
    conversation?.draw([sent?.message, ...thread.drafts].filter(Boolean), this.#followsEnd);
    if (!conversation && thread.isLoaded && this.#stateReadings !== thread.readings) {
      this.#stateReadings = thread.readings;
      fill(this.#state, thread.standing.exists && [el("h2", "State"), el("div", currentStateView())]);
    }
    this.#drawCards();
    this.#drawStopped();
    setText(this.#waiting, waitingText(thread, sent));
    setText(this.#hint, sent ? "" : hintText(thread));
    this.#log.ariaBusy = thread.isBusy;
    arrange(this.#log, this.#hint, conversation?.view ?? this.#state, this.#waiting, this.#stopped, this.#cards.view);
  }

  #drawCards() {
    const thread = this.#thread;
    const { questions } = thread.standing;
    // An answered card keeps its place for as long as one that came with it is open.
    if (!this.#cards.all.some((card) => questions.some(({ id }) => id === card.question.id))) {
      const notices = this.#cards.all.map((card) => card.close()).filter(Boolean);
      if (notices.length > 0) this.#composer.say(notices.join("\n"));
      this.#cards.clear();
    }
    this.#cards.update(questions, (question) => new QuestionCard(question, (run, answer) => this.#answer(run, answer)));
    for (const card of this.#cards.all) {
      if (!card.isClosed && thread.runNamed(card.run)?.has_ended) card.reopen();
    }
  }

  async #answer(run, answer) {
    try {
      await this.#thread.start(run, { answer });
    } catch (problem) {
      // The card may be gone in a moment, and the user must still learn of this.
      if (problem.status === 409) this.#composer.say("That question was no longer open, so your answer was not used.");
      throw problem;
    }
  }

  #drawStopped() {
    const stop = stopOf(this.#thread, this.#composer.sent);
    this.#stopped.hidden = !stop;
    if (JSON.stringify(stop) === this.#stoppedText) return;
    this.#stoppedText = JSON.stringify(stop);
    if (!stop) return;
    const run = newId();
    const resume =
      stop.offer &&
      el(
        "div.buttons",
        button(stop.offer, () => this.#resume(run), "button.control"),
      );
    fill(this.#stopped, el("p", stop.text), stop.detail && el("p.quiet", clipped(stop.detail)), resume);
    this.#stopped.classList.toggle("bad", Boolean(stop.detail));
  }

  async #resume(run) {
    try {
      await this.#thread.start(run, "resume");
      this.#composer.say();
    } catch (problem) {
      if (!(problem instanceof Refusal)) throw problem;
      this.#composer.say(problem.message);
    }
  }
}

/** A screen reader would announce the same text again. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function hintText({ isLoaded, problem, standing, wasNew, graph }) {
  if (problem || standing.exists) return "";
  if (!isLoaded) return wasNew ? "" : "Loading…";
  const start = graph.messages ? "Write a message" : "Give the input";
  return wasNew ? `${start} to start a thread.` : `There is no such thread. ${start} to start it.`;
}

function waitingText(thread, sent) {
  const [run] = thread.unfinishedRuns;
  const dueMs = Date.parse(run?.due_at);
  if (run?.status === "sleeping") return `Sleeping until ${dateAndTime(dueMs)}`;
  if (run?.status === "queued")
    return dueMs > Date.now() + 2000 ? `Starts at ${dateAndTime(dueMs)}` : "Waiting to start";
  if (thread.isBusy) return thread.progress ?? "Working";
  return sent ? "Waiting to start" : "";
}

/** Why the thread stands still with nothing to answer, and what the user can do about it. */
function stopOf(thread, sent) {
  if (thread.problem) return { text: "This thread cannot be read.", detail: thread.problem };
  if (thread.isBusy || sent) return undefined;
  const { status, stop_reason: reason } = thread.head;
  const [last] = thread.standing.runs;
  const hasStepsLeft = !["done", "waiting"].includes(status);
  // An answer that came too late says nothing about the thread.
  const error = last?.error?.error === "UnknownQuestion" ? undefined : last?.error;
  if (error || status === "failed") {
    const detail = error?.message.replace(/^the run failed; the/, "The") ?? "The steps show where.";
    return { run: last?.id, text: "The run failed.", detail, offer: hasStepsLeft && "Try again" };
  }
  const text = reason === "breakpoint" ? "The run has paused at a breakpoint." : "The run was stopped before its end.";
  return hasStepsLeft ? { run: last?.id, text, offer: "Continue" } : undefined;
}
