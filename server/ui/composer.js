// Where the user enters a run's input: a message, or for a graph without messages a form.

import { Draft } from "./draft.js";
import { Mistake, alertLine, control, controlOrJson, onSubmit } from "./form.js";
import { button, el, fill, isObject, jsonText, own, withAttributes } from "./inspector.js";
import { fieldSchema } from "./schema.js";
import { Refusal, newId } from "./server.js";

/** The schema of the input beside the messages. */
function inputSchema({ input_schema: schema, fields, defaults, messages }, isFirstRun) {
  const typed = (name) => fieldSchema(schema, name, own(defaults ?? {}, name));
  const properties = Object.fromEntries(fields.filter((name) => name !== messages).map((name) => [name, typed(name)]));
  return { ...schema, properties, required: isFirstRun ? schema.required?.filter((name) => name !== messages) : [] };
}

export class Composer {
  /** The input that the server has taken, until its run is known to have used it. */
  sent;
  #thread;
  #onSend;
  #isSending = false;
  #draft;
  #alert = alertLine();
  #text = withAttributes(el("textarea"), { rows: 1, placeholder: "Write a message", "aria-label": "Message" });
  #fields = el("div.fields");
  #more = el("details.more");
  #send = el("button.control.primary");
  #stop = button("Stop", () => this.#stopRuns(), "button.control");
  #input;
  #context;
  #isForFirstRun;
  #isObjectionMoot;

  /** `onSend` is called before each request, and after one that has succeeded. */
  constructor(thread, onSend) {
    this.#thread = thread;
    this.#onSend = onSend;
    this.#draft = new Draft(this.#draftName);
    const { messages, context_schema: contextSchema } = thread.graph;
    const field = { name: "Context", draft: this.#draft };
    this.#context = control(contextSchema ?? { type: "object" }, field, contextSchema ?? {}, 1);
    const summary = el("summary", messages ? "Other input and context" : "Input for a new run");
    // Most graphs have no context, and only a schema tells that this one has.
    const context =
      messages || contextSchema ? this.#context.view : el("details.more", el("summary", "Context"), this.#context.view);
    fill(this.#more, summary, el("div.fields", this.#fields, context));
    this.#send.textContent = messages ? "Send" : "Run";
    const row = el("div.buttons", messages && this.#text, this.#stop, this.#send);
    this.view = el("form.composer", this.#alert, this.#more, row);
    this.view.classList.toggle("with-form", !messages);
    onSubmit(this.view, this.#alert, () => this.#submit([]));

    this.#draft.bind(this.#text, "Message");
    this.#text.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.view.requestSubmit();
    };
    this.update(() => false);
  }

  get #draftName() {
    return `input ${this.#thread.graph.name} ${this.#thread.isNew ? "" : this.#thread.id}`;
  }

  /** The last try. The same input again has the same ids, so the server takes the two as one, even after a reload. */
  get #tried() {
    return this.#draft.get("tried");
  }

  set #tried(tried) {
    this.#draft.set("tried", tried);
  }

  #setText(text) {
    this.#text.value = text;
    this.#draft.set("Message", text || undefined);
  }

  focus() {
    const field = this.#more.open ? this.#more.querySelector("textarea, input, select") : this.#more.firstChild;
    (this.#thread.graph.messages ? this.#text : field).focus({ preventScroll: true });
  }

  say(text) {
    fill(this.#alert, text);
  }

  /** `isShown` says whether the transcript has the message with an id. */
  update(isShown) {
    const thread = this.#thread;
    const isFirstRun = thread.isLoaded ? !thread.standing.exists : thread.isNew;
    if (this.#isForFirstRun !== isFirstRun) this.#buildFields(isFirstRun);
    // The request had arrived, although its answer has not.
    const hasArrived = ({ run, message }) => thread.runNamed(run) || (message && isShown(message.id));
    if (this.#tried && !this.#isSending && hasArrived(this.#tried)) this.#accept();
    const run = this.sent && thread.runNamed(this.sent.run);
    if (run?.has_ended && this.sent.message && !isShown(this.sent.message.id)) {
      this.#setText([this.sent.message.content, this.#text.value].filter(Boolean).join("\n\n"));
      this.say("The message was not used, because its run ended before it began.");
    }
    const isUsed = this.sent?.message ? isShown(this.sent.message.id) : run;
    if (isUsed || run?.has_ended) this.sent = undefined;
    if (this.#isObjectionMoot?.()) this.#object();
    this.#stop.hidden = thread.unfinishedRuns.length === 0;
    this.#send.ariaDisabled = thread.isBusy || Boolean(this.sent);
  }

  #buildFields(isFirstRun) {
    const { graph } = this.#thread;
    const schema = inputSchema(graph, isFirstRun);
    const hasRequired = graph.input_schema.required?.some((name) => name !== graph.messages);
    this.#isForFirstRun = isFirstRun;
    // Once the thread exists, its state and its questions need the room.
    const isBegun = Boolean(graph.messages) && this.#draft.under("Input").length > 0;
    this.#more.open = isBegun || (isFirstRun && Boolean(hasRequired || !graph.messages));
    // Only the marks of required fields change.
    if (this.#input && !hasRequired) return;
    this.#input = controlOrJson(schema, { name: "Input", hint: graph.defaults, isRequired: true, draft: this.#draft });
    fill(this.#fields, this.#input.view).hidden = Object.keys(schema.properties).length === 0;
  }

  /** Says why nothing was sent, until `isMoot`. */
  #object(reason, isMoot) {
    this.say(reason);
    this.#isObjectionMoot = isMoot;
  }

  async #submit(drops) {
    const thread = this.#thread;
    const { messages } = thread.graph;
    if (this.#isSending) return;
    if (messages && !this.#text.value.trim()) {
      if (this.#draft.under("Input").length > 0) this.say("Not sent. The other input goes with a message.");
      return;
    }
    if (thread.isBusy || this.sent) {
      return this.#object("Not sent. Wait for the run to end, or stop it.", () => !thread.isBusy && !this.sent);
    }
    const open = thread.standing.questions.map(({ id }) => id);
    if (open.some((id) => !drops.includes(id))) {
      const anyway = button("Send anyway, and leave it unanswered", () => this.#submit(open));
      return this.#object(
        ["Not sent. Answer the question above first. ", anyway],
        () => thread.standing.questions.length === 0,
      );
    }
    const entered = { fields: this.#readFields(), text: this.#text.value, context: this.#context.read() };
    if (jsonText(entered) !== jsonText(this.#tried?.entered)) {
      this.#tried = {
        entered,
        run: newId(),
        message: messages ? { id: newId(), role: "user", content: entered.text } : undefined,
      };
    }
    await this.#request(drops);
  }

  /** The server would ignore a key that is no input, as LangGraph's does. */
  #readFields() {
    const { fields, messages } = this.#thread.graph;
    const entered = this.#input.read();
    if (!isObject(entered)) throw new Mistake("Input must be a JSON object.");
    const known = fields.filter((name) => name !== messages);
    const stray = Object.keys(entered).find((key) => !known.includes(key));
    if (stray !== undefined) throw new Mistake(`There is no input ${stray}. It takes ${known.join(", ")}.`);
    return entered;
  }

  async #request(drops) {
    const { entered, run, message } = this.#tried;
    const input = message ? { ...entered.fields, [this.#thread.graph.messages]: [message] } : entered.fields;
    this.#isSending = true;
    this.#object();
    // From here on the thread has an address, under which the draft is kept.
    this.#onSend();
    this.#draft.rename(this.#draftName);
    try {
      await this.#thread.start(run, { input }, { drops, context: entered.context });
      this.#accept();
      this.#onSend();
    } catch (problem) {
      if (!(problem instanceof Refusal)) throw problem;
      this.say(`Not sent. ${problem.message}`);
    } finally {
      this.#isSending = false;
    }
  }

  #accept() {
    const { entered, run, message } = this.#tried;
    this.sent = { run, message };
    this.#tried = undefined;
    this.say();
    // In a chat, the other input is for one message only.
    if (message && jsonText(entered.fields) !== "{}") {
      this.#draft.clear("Input");
      this.#input = undefined;
      this.#buildFields(false);
    }
    // The user may have typed on meanwhile.
    if (this.#text.value.startsWith(entered.text)) this.#setText(this.#text.value.slice(entered.text.length));
    if (message && (this.view.contains(document.activeElement) || document.activeElement === document.body))
      this.focus();
  }

  async #stopRuns() {
    try {
      await this.#thread.stop();
    } catch (problem) {
      if (!(problem instanceof Refusal)) throw problem;
      // A run that has just ended needs no stopping.
      if (problem.status !== 404) this.say(`Not stopped. ${problem.message}`);
    }
  }
}
