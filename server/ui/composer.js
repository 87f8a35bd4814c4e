// Where the user enters a run's input: a message, or for a graph without messages a form.

import { alertLine, control, controlOrJson, onSubmit, schemaLike } from "./form.js";
import { button, el, fill, isObject, jsonText, own, withAttributes } from "./inspector.js";
import { Refusal, newId } from "./server.js";

/** The schema of the input beside the messages. Where it has no type for a field, the field's default tells. */
function inputSchema({ input_schema: schema, fields, defaults, messages }, isFirstRun) {
  const typed = (name) => {
    const given = own(schema.properties ?? {}, name);
    return isObject(given) && Object.keys(given).length > 0 ? given : schemaLike(own(defaults ?? {}, name));
  };
  const properties = Object.fromEntries(fields.filter((name) => name !== messages).map((name) => [name, typed(name)]));
  return { ...schema, properties, required: isFirstRun ? schema.required?.filter((name) => name !== messages) : [] };
}

export class Composer {
  /** The input that the server has taken, until its run is known to have used it. */
  sent;
  #thread;
  #onSend;
  #isSending = false;
  /** The last try. The same input again has the same ids, so the server takes the two as one. */
  #tried;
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
    const { messages, context_schema: contextSchema } = thread.graph;
    this.#context = control(contextSchema ?? { type: "object" }, { name: "Context" }, contextSchema ?? {}, 1);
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

    this.#text.value = sessionStorage.getItem(this.#storedAs) ?? "";
    this.#text.oninput = () => this.#setText(this.#text.value);
    this.#text.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.view.requestSubmit();
    };
    this.update(() => false);
  }

  /** An unsent text outlives a reload, and a look at another thread. */
  get #storedAs() {
    return `stategraph.unsent ${this.#thread.graph.name} ${this.#thread.isNew ? "" : this.#thread.id}`;
  }

  #setText(text) {
    this.#text.value = text;
    if (text && text.length < 1_000_000) sessionStorage.setItem(this.#storedAs, text);
    else sessionStorage.removeItem(this.#storedAs);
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
    if (this.#tried && !this.#isSending && thread.runNamed(this.#tried.run)) this.#accept();
    const run = this.sent && thread.runNamed(this.sent.run);
    if (run?.has_ended && this.sent.message && !isShown(this.sent.message.id)) {
      this.#setText([this.sent.message.content, this.#text.value].filter(Boolean).join("\n\n"));
      this.say("The message was not used, because its run ended before it began.");
    }
    if (run && (run.has_ended || !this.sent.message || isShown(this.sent.message.id))) this.sent = undefined;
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
    this.#more.open = isFirstRun && Boolean(hasRequired || !graph.messages);
    // Only the marks of required fields change.
    if (this.#input && !hasRequired) return;
    this.#input = controlOrJson(schema, { name: "Input", hint: graph.defaults, isRequired: true });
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
    if (this.#isSending || (messages && !this.#text.value.trim())) return;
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
    const entered = { fields: this.#input.read(), text: this.#text.value, context: this.#context.read() };
    if (jsonText(entered) !== jsonText(this.#tried?.entered)) {
      this.#tried = {
        entered,
        run: newId(),
        message: messages ? { id: newId(), role: "user", content: entered.text } : undefined,
      };
    }
    await this.#request(drops);
  }

  async #request(drops) {
    const { entered, run, message } = this.#tried;
    const input = message ? { ...entered.fields, [this.#thread.graph.messages]: [message] } : entered.fields;
    this.#isSending = true;
    this.#object();
    // From here on the thread has an address, under which the text is kept.
    this.#setText("");
    this.#onSend();
    this.#setText(entered.text);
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
