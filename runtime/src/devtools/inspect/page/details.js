// What one step did, and the state after it.

const CARDS_AT_ONCE = 50;

function card(tone, heading, ...body) {
  return el(`div.card.${tone}`, el("div.about", heading), body);
}

function eventView(step, event) {
  const node = el("code", event.node);
  switch (event.kind) {
    case "failed":
      return card("bad", [node, "failed"], event.message && el("p", clipped(event.message)));
    case "asked": {
      const due = timers.has(event.id) && dateAndTime(timers.get(event.id));
      if (isSleep(event))
        return card("plain", [node, el("span", fired.has(event.id) ? "slept" : "sleeps"), due && `until ${due}`]);
      const isOpen = isOpenQuestion(step, event);
      const answer = isOpen ? undefined : answers.get(event.id);
      const how = isOpen ? "waits for an answer to" : answer ? "asked" : "got no answer to";
      const views = [valueView(undefined, event.value, 3), answer && valueView("answer", answer.value, 2)];
      return card(
        isOpen ? "warn" : "plain",
        [node, how, el("code", event.name), el("span", event.id), due && `by ${due}`],
        views,
      );
    }
    case "once":
      // The stored key is the user's with a mark before it and a count after it.
      return card("plain", [node, "journalled"], valueView(event.key.replace(/^!|#1$/g, ""), event.value));
    case "refused":
      return card(
        "bad",
        "The step was refused",
        el("p", "Its writes or its routers failed. The call's error said why."),
      );
    default:
      return card("plain", "The step was started afresh by a replay");
  }
}

function writeView(name, write) {
  if (Array.isArray(write) && write.length > 0 && write.every(isPut)) {
    return el(
      "div",
      el("div.entry", el("span.key", name)),
      paged(write, CARDS_AT_ONCE, ({ put }) => messageView(put)),
    );
  }
  return valueView(name, write, 2);
}

/** A reduced field's write is a list of operations, and most have one. */
function updateView(step, { node, update }, rules) {
  const isWrapped = (name, write) =>
    !["last", "add_messages", undefined].includes(rules.get(name)) && Array.isArray(write) && write.length === 1;
  const label = (name) => `${name} (${rules.get(name) === "patched" ? "to its reducer" : rules.get(name)})`;
  const fields = Object.entries(update).map(([name, write]) =>
    isWrapped(name, write) && !isPut(write[0]) ? valueView(label(name), write[0], 2) : writeView(name, write),
  );
  const verb = fields.length === 0 ? "wrote nothing" : step.source ? "wrote" : "wrote, for when the step ends";
  return card("plain", [el("code", node === "START" ? "input" : node), verb], fields);
}

function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${number(Math.round(ms / 60_000))} min`;
}

/** How long the step took, unless no node ran in it. */
function timeTaken(step) {
  const hasRun = step.source === "loop" && !isInput(step) && step.before?.at;
  return hasRun ? duration(Math.max(0, step.at - step.before.at)) : undefined;
}

/** The tokens of the replies that the step has stored, or nothing if it has stored none. */
function tokensUsed(step) {
  if (isInput(step) || ["update", "fork"].includes(step.source)) return undefined;
  const operations = writesOf(step).flatMap(({ update }) => Object.values(update).flat());
  // A reply is written a second time when it gets a summary to hold.
  const isCounted = ({ usage, metadata }) => isObject(usage) && !metadata?.["stategraph.summary"];
  const replies = operations
    .filter(isPut)
    .map(({ put }) => put)
    .filter(isCounted);
  const sum = (kind) => replies.reduce((total, { usage }) => total + Number(usage[kind] ?? 0), 0);
  return replies.length > 0 ? { input: sum("input_tokens"), output: sum("output_tokens") } : undefined;
}

function facts(step) {
  const time = timeTaken(step);
  const tokens = tokensUsed(step);
  return el(
    "div.about",
    step.id && el("span", `checkpoint #${step.id}`),
    el("span", `step ${step.step}`),
    step.owner && el("span", `inside ${step.scope.slice(0, -1)}, task ${step.visit.task}`),
    step.at && el("span", dateAndTime(step.at)),
    time && el("span", `took ${time}`),
    tokens && el("span", `${number(tokens.input)} tokens in, ${number(tokens.output)} out`),
  );
}

function nextView(step) {
  const sent = step.next.filter((task) => "payload" in task);
  const due = listOfNodes(step.next.map(({ node }) => node));
  const join = ({ target, missing }) => el("p", el("code", target), ` still waits for ${missing.join(", ")}`);
  return el(
    "div.next",
    step.source && step.source !== "input" && el("p", "Next: ", el("code", due || "END")),
    paged(sent, CARDS_AT_ONCE, ({ node, payload }) => valueView(`sent to ${node}`, payload, 0)),
    step.waiting && el("p", "Deferred: ", el("code", step.waiting.join(", "))),
    step.joins?.map(join),
    "exit" in step && valueView("ended with", step.exit),
    step.metadata && valueView("metadata", step.metadata, 0),
  );
}

function outcomeBadge(step) {
  const [word, tone] = outcome(step) ?? [];
  return word && el(`span.badge.${tone}`, word);
}

/** The rules of the state that `step` writes to, by field. */
function rulesAt(step) {
  const chain = [];
  let known = step;
  for (; known && !known.fields && !known.rules; known = known.before) chain.push(known);
  const rules = known?.rules ?? new Map(known?.fields);
  for (const passed of chain) passed.rules = rules;
  return rules;
}

/** Tools ask in any order, so their questions are put in that of the calls, which the step before has made. */
function inOrderOfCalls(step, events) {
  const operations = (step.before ? writesOf(step.before) : []).flatMap(({ update }) => Object.values(update).flat());
  const calls = operations.filter(isPut).flatMap(({ put }) => blocksOf(put).map((block) => block.tool_call?.id));
  const place = ({ value }) => (value?.tool_call_id ? calls.indexOf(value.tool_call_id) : -1);
  return events.toSorted((one, other) => place(one) - place(other));
}

function openQuestionsView(step) {
  const open = step.events.filter((event) => isOpenQuestion(step, event));
  return el(
    "div",
    inOrderOfCalls(step, open).map((event) => eventView(step, event)),
  );
}

/** `action` stands beside the heading. */
function stepView(step, action) {
  const rules = rulesAt(step);
  const asked = new Set(step.events.filter(({ kind }) => kind === "asked").map(({ id }) => id));
  const events = step.events.filter(({ kind }) => !["answered", "timer", "fired"].includes(kind));
  // A task that is resumed with some of its answers asks the other questions again.
  const distinct = events.filter(({ kind, id }) => kind !== "asked" || asked.delete(id));
  const inside = ownSteps(step).slice(1).filter(isWaiting);
  return [
    el("h2", title(step), outcomeBadge(step), action),
    facts(step),
    paged(inOrderOfCalls(step, distinct), CARDS_AT_ONCE, (event) => eventView(step, event)),
    paged(inside, CARDS_AT_ONCE, openQuestionsView),
    paged(writesOf(step), CARDS_AT_ONCE, (write) => updateView(step, write, rules)),
    nextView(step),
  ];
}

/** The fields that were opened or closed by hand, which stay so from step to step. */
const openFields = new Map();

function stateView({ fields, isPartial }, step) {
  const written = new Set(step.source ? writesOf(step).flatMap(({ update }) => Object.keys(update)) : []);
  const unknown = step.owner
    ? "its reducer's result is not stored inside a subgraph"
    : "the graph no longer has its reducer";
  const view = ({ name, value }) => {
    const note = value === UNKNOWN ? `unknown: ${unknown}` : value === undefined && "its default";
    const entry = note ? el("div.entry", el("span.key", name), el("span.quiet", note)) : valueView(name, value);
    if (entry.matches("details")) {
      entry.open = openFields.get(name) ?? entry.open;
      entry.firstChild.onclick = () => void openFields.set(name, !entry.open);
    }
    return el(written.has(name) ? "div.field.written" : "div.field", entry);
  };
  const asJson = button("Show as JSON", () => {
    const text = el("pre", jsonText(Object.fromEntries(fields.map(({ name, value }) => [name, value])), 2));
    fill(asJson.parentNode, text).focus();
  });
  return [
    !step.source && el("p.quiet", "As the step found it."),
    isPartial && el("p.quiet", "The subgraph's own state, from its input and writes. Default values are not stored."),
    fields.map(view),
    asJson,
  ];
}

/** The state that the thread has now. */
function currentStateView() {
  const last = roots.findLast((step) => step.source);
  return last && stateView(stateAfter(last), last);
}
