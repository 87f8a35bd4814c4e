// One open question as a card: what is asked, by when, and the ways to answer it.

import { Draft } from "./draft.js";
import { alertLine, control, controlOrJson, onSubmit } from "./form.js";
import {
  button,
  counted,
  dateAndTime,
  el,
  fill,
  isObject,
  jsonText,
  revealed,
  unfolded,
  valueView,
  withAttributes,
} from "./inspector.js";
import { schemaLike } from "./schema.js";
import { Refusal, newId } from "./server.js";

export const NO_LONGER_OPEN = "This question was answered elsewhere, or its time ran out.";

function timeLeft(deadlineMs) {
  const seconds = Math.ceil((Number(deadlineMs) - Date.now()) / 1000);
  if (seconds <= 0) return "time is up";
  const units = [
    [86_400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ];
  const [length, unit] = units.find(([each]) => seconds >= 2 * each) ?? [1, "second"];
  return `${counted(Math.round(seconds / length), unit)} left`;
}

/** Each field has a line of its own. Nothing is folded or cut, because an answer stands for all of it. */
function askedView(heading, value) {
  const entries = () =>
    isObject(value) ? Object.entries(value).map(([key, item]) => valueView(key, item)) : valueView(undefined, value);
  return unfolded(() => el("div.asked", heading, entries()));
}

const wordingView = (text) => el("p.wording", revealed(text));

export class QuestionCard {
  /** The run that carries the user's answer. */
  run;
  isClosed = false;
  #send;
  #draft;
  #isSending = false;
  /** The ids of the runs that were tried, by their answers. */
  #tries = new Map();
  #alert = alertLine();
  #controls = el("div.controls");
  #verdict = withAttributes(el("p.verdict"), { role: "status" });
  #timeLeft = el("span.badge.warn");

  /** `send` gets the id for a run and the answer. `source` says where the question is from. */
  constructor(question, send, source) {
    this.question = question;
    this.#send = send;
    this.#draft = new Draft(`question ${question.id}`);
    const deadline = question.deadline_ms && [
      this.#timeLeft,
      el("span", `until ${dateAndTime(Number(question.deadline_ms))}`),
    ];
    const about = el(
      "div.about",
      source,
      el("span", "asked by ", el("code", question.path.join("/"))),
      deadline && el("span.deadline", deadline),
    );
    const { asked, offer } = this.#parts();
    this.view = el(
      "section.card.warn.question",
      about,
      asked,
      el("div.answering", this.#controls, this.#verdict),
      this.#alert,
    );
    withAttributes(this.view, { tabindex: -1, "aria-label": "Question" });
    fill(this.#controls, offer());
    this.showTime();
  }

  get isOpen() {
    return !this.isClosed && !this.run;
  }

  showTime() {
    if (this.question.deadline_ms && this.isOpen) fill(this.#timeLeft, timeLeft(this.question.deadline_ms));
  }

  /** The question is no longer open on the server. If the user was writing an answer, this returns a notice with it. */
  close() {
    this.isClosed = true;
    const typed = this.#draft.under("Answer").join(", ");
    this.#draft.clear();
    if (this.run || this.#isSending || this.#verdict.textContent) return undefined;
    const wasTried = this.#tries.size > 0;
    this.#settle(wasTried ? "This question is no longer open." : NO_LONGER_OPEN);
    if (wasTried || !typed) return undefined;
    this.#alert.textContent = `You had written: ${typed}`;
    return `${NO_LONGER_OPEN} ${this.#alert.textContent}`;
  }

  /** The run with the answer has ended without using it. */
  reopen() {
    this.run = undefined;
    this.#tries.clear();
    this.#settle("");
    this.#alert.textContent = "The answer was not used, because its run was stopped or failed.";
  }

  /** The controls are hidden but keep their room, so that no other card moves. */
  #settle(verdict) {
    const hadFocus = this.view.contains(document.activeElement);
    this.#verdict.textContent = verdict;
    this.#alert.textContent = "";
    this.view.classList.toggle("settled", verdict !== "");
    this.showTime();
    if (hadFocus) this.view.focus({ preventScroll: true });
  }

  async #answer(value, verdict) {
    if (this.#isSending || !this.isOpen) return;
    // A repeat has the id of its first try, so the server takes the two as one.
    const run = this.#tries.get(jsonText(value)) ?? newId();
    this.#tries.set(jsonText(value), run);
    this.#isSending = true;
    this.#alert.textContent = "";
    try {
      await this.#send(run, { id: this.question.id, value });
      this.run = run;
      this.#settle(verdict);
    } catch (problem) {
      if (!(problem instanceof Refusal)) throw problem;
      if (problem.status === 409 || this.isClosed) this.#settle(`${NO_LONGER_OPEN} Your answer was not used.`);
      else this.#alert.textContent = problem.isUncertain ? `${problem.message} Please try again.` : problem.message;
    } finally {
      this.#isSending = false;
    }
  }

  /** `read` gives the answer. */
  #form(label, verdict, read, fields, ...others) {
    const form = el("form.fields", fields, el("div.buttons", el("button.control.primary", label), others));
    return onSubmit(form, this.#alert, () => this.#answer(read(), verdict));
  }

  #choice(label, value, verdict, spec = "button.control") {
    return button(label, () => this.#answer(value, verdict), spec);
  }

  #parts() {
    const { name, value, answer_schema: schema } = this.question;
    if (name === "stategraph.tool_approval") {
      // The default wording only repeats the arguments.
      const isWorded = !value.description.startsWith(`Run \`${value.name}\` with `);
      const wording = wordingView(isWorded ? value.description : `Run ${value.name}?`);
      return {
        asked: [wording, askedView(el("code", revealed(value.name)), value.arguments)],
        offer: () => this.#approvalControls(),
      };
    }
    if (name === "stategraph.ask_yes_no") {
      const choices = [
        this.#choice("Yes", true, "Answered yes", "button.control.primary"),
        this.#choice("No", false, "Answered no"),
      ];
      return { asked: wordingView(value.text), offer: () => el("div.buttons", choices) };
    }
    const isText = name === "stategraph.ask_text";
    const field = { name: "Answer", isRequired: true, draft: this.#draft };
    const answer = isText
      ? control({ type: "string" }, field)
      : (schema?.properties ? controlOrJson : control)(schema, field);
    const asked = isText ? wordingView(value.text) : [wordingView(name), askedView(undefined, value)];
    return { asked, offer: () => this.#form("Answer", "Answered", answer.read, answer.view) };
  }

  #approvalControls() {
    const form = this.#draft.get("form");
    if (form === "edit") return this.#editor();
    return form === "respond" ? this.#responder() : this.#decisions();
  }

  #decisions() {
    const allows = (kind) => this.question.value.allowed_decisions.includes(kind);
    const reason = withAttributes(el("input"), { placeholder: "Reason, if any", "aria-label": "Reason for rejecting" });
    this.#draft.bind(reason, "Answer: reason");
    const rejection = el("form.rejection", reason, el("button.control", "Reject"));
    onSubmit(rejection, this.#alert, () => this.#answer({ type: "reject", message: reason.value || null }, "Rejected"));
    return el(
      "div.buttons",
      allows("approve") && this.#choice("Approve", { type: "approve" }, "Approved", "button.control.primary"),
      allows("edit") && button("Edit", () => this.#offer("edit"), "button.control"),
      allows("respond") && button("Respond", () => this.#offer("respond"), "button.control"),
      allows("reject") && rejection,
    );
  }

  /** `form` is `edit`, `respond`, or nothing for the choice among the decisions. */
  #offer(form) {
    this.#draft.set("form", form);
    if (!form) this.#draft.clear();
    const controls = this.#approvalControls();
    fill(this.#controls, controls);
    (controls.querySelector(".fields :is(input, textarea, select)") ?? this.view).focus();
  }

  #back() {
    return button("Cancel", () => this.#offer(undefined), "button.control");
  }

  #editor() {
    const initial = this.question.value.arguments;
    const properties = Object.fromEntries(Object.entries(initial).map(([name, value]) => [name, schemaLike(value)]));
    const field = { name: "Arguments", initial, isRequired: true, draft: this.#draft, path: "Answer: arguments" };
    const edited = controlOrJson({ properties }, field);
    const read = () => ({ type: "edit", arguments: edited.read() });
    return this.#form("Approve as edited", "Approved as edited", read, edited.view, this.#back());
  }

  #responder() {
    const name = "Result, in place of the tool's";
    const result = control({ type: "string" }, { name, isRequired: true, draft: this.#draft, path: "Answer: result" });
    const read = () => ({ type: "respond", message: result.read() });
    return this.#form("Send result", "Responded", read, result.view, this.#back());
  }
}
