// All that was said on the way to a step. Unlike the state, it keeps what a summary or a trim has taken out.

class Transcript {
  /** Each has a `message`, and says whether that `hasLeft` the state. */
  entries = new Set();
  byId = new Map();

  /** A tool's result gets its id only when its step ends. */
  put(message, id = message.id ?? Symbol()) {
    const known = this.byId.get(id);
    // A summary takes the id of the first message that it stands for.
    const isNewSummary = isSummary(message) && textOf(message) !== textOf(known?.message ?? { content: "" });
    if (known && !isNewSummary) {
      known.message = message;
      known.hasLeft = false;
      return;
    }
    if (known) known.hasLeft = true;
    const entry = { message, hasLeft: false };
    this.entries.add(entry);
    this.byId.set(id, entry);
  }

  /** What a person has removed is gone for good. */
  remove(id, isByHand) {
    const entry = this.byId.get(id);
    if (!entry || entry.hasLeft) return;
    entry.hasLeft = true;
    if (isByHand) {
      this.entries.delete(entry);
      this.byId.delete(id);
    }
  }

  replaceAll(messages, isByHand) {
    const staying = messagesById(messages.filter(isMessage));
    for (const id of this.byId.keys()) {
      if (isByHand || !staying.has(id)) this.remove(id, isByHand);
    }
    for (const [id, message] of staying) this.put(message, id);
  }

  apply(write, isByHand) {
    if (isObject(write) && Array.isArray(write.overwrite)) this.replaceAll(write.overwrite, isByHand);
    const operations = isObject(write) ? write.then : write;
    for (const operation of Array.isArray(operations) ? operations : []) {
      if (operation === "remove_all") this.replaceAll([], isByHand);
      else if (isPut(operation)) this.put(operation.put);
      else this.remove(operation?.remove, isByHand);
    }
  }

  addStep(step, field) {
    const isByHand = step.source === "update" || step.source === "fork";
    const stored = step.values && own(step.values, field);
    if (Array.isArray(stored)) return this.replaceAll(stored, step.source === "update");
    for (const { node, update } of writesOf(step)) this.apply(own(update, field), isByHand || node === "START");
  }
}

/** The entries of the transcript of `field` after `last`. An unfinished step adds what its tasks have written. */
function transcriptAfter(last, field) {
  const chain = [];
  // A subgraph with `fields` has a state of its own.
  for (let step = last; step; step = step.owner && step.fields ? undefined : step.before) chain.push(step);
  const transcript = new Transcript();
  for (const step of chain.reverse()) transcript.addStep(step, field);
  if (last && !last.source) addVisits(transcript, last, field);
  return [...transcript.entries];
}

/** Adds what the subgraphs that share the state have written in an unfinished step. */
function addVisits(transcript, step, field) {
  for (const visit of step.visits ?? []) {
    if (visit.steps.some(({ fields }) => fields)) continue;
    for (const inner of visit.steps) {
      transcript.addStep(inner, field);
      if (!inner.source) addVisits(transcript, inner, field);
    }
  }
}

/** The transcript of the branch that the thread is on. */
const currentTranscript = (field) => transcriptAfter(roots.at(-1), field);

const isConversation = ({ value }) => Array.isArray(value) && value.length > 0 && value.every(isMessage);

function conversationView(fields, step) {
  const conversations = fields.filter(isConversation);
  if (conversations.length === 0) return el("p.quiet", "The state holds no messages here.");
  return conversations.map(({ name, rule, value }) => {
    const written = writesOf(step).flatMap(({ update }) => own(update, name) ?? []);
    const ids = new Set(written.filter(isPut).map(({ put }) => put.id));
    const view = ({ message, hasLeft }) => {
      let note;
      if (hasLeft) note = el("span.badge.plain", "no longer in the state");
      else if (ids.has(message.id)) note = el("span.badge.info", "this step");
      return messageView(message, { note });
    };
    const entries = rule === "add_messages" ? transcriptAfter(step, name) : value.map((message) => ({ message }));
    return [conversations.length > 1 && el("h3", name), paged(entries, MESSAGES_AT_ONCE, view, true)];
  });
}
