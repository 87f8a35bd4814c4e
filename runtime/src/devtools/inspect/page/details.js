// What one step did, and the state after it.

const CARDS_AT_ONCE = 50;

function card(tone, heading, ...body) {
  return el(`div.card.${tone}`, el("div.about", heading), body);
}

function eventView(step, event) {
  const node = el("code", event.node);
  switch (event.kind) {
    case "failed":
      return card("bad", [node, "failed"], el("p", clipped(event.message)));
    case "asked": {
      const due = timers.has(event.id) && new Date(timers.get(event.id)).toLocaleString();
      if (isSleep(event)) return card("plain", [node, fired.has(event.id) ? "slept" : "sleeps", due && `until ${due}`]);
      const isOpen = isOpenQuestion(step, event);
      const answer = isOpen ? undefined : answers.get(event.id);
      const how = isOpen ? "waits for an answer to" : answer ? "asked" : "got no answer to";
      const views = [valueView(undefined, event.value, 3), answer && valueView("answer", answer.value, 2)];
      return card(isOpen ? "warn" : "plain", [node, how, el("code", event.name), event.id, due && `by ${due}`], views);
    }
    case "once":
      // The stored key is the user's with a mark before it and a count after it.
      return card("plain", [node, "journalled"], valueView(event.key.replace(/^!|#1$/g, ""), event.value));
    case "refused":
      return card("bad", "The step was refused", el("p", "Its writes or its routers failed. The call's error said why."));
    default:
      return card("plain", "The step was started afresh by a replay");
  }
}

function writeView(name, write) {
  if (Array.isArray(write) && write.length > 0 && write.every(isPut)) {
    return el("div", el("div.entry", el("span.key", name)), paged(write, CARDS_AT_ONCE, ({ put }) => messageView(put)));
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

function facts(step) {
  const hasRun = step.source === "loop" && !isInput(step) && step.before?.at;
  return el(
    "div.about",
    el("span", `step ${step.step}`),
    step.id && el("span", `checkpoint ${step.id}`),
    step.owner && el("span", `inside ${step.scope.slice(0, -1)}, task ${step.visit.task}`),
    step.at && el("span", new Date(step.at).toLocaleString()),
    hasRun && el("span", `took ${duration(Math.max(0, step.at - step.before.at))}`),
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

function stepView(step, state) {
  const rules = new Map(state.fields.map(({ name, rule }) => [name, rule]));
  const asked = new Set(step.events.filter(({ kind }) => kind === "asked").map(({ id }) => id));
  const events = step.events.filter(({ kind }) => !["answered", "timer", "fired"].includes(kind));
  // A task that is resumed with some of its answers asks the other questions again.
  const distinct = events.filter(({ kind, id }) => kind !== "asked" || asked.delete(id));
  const inside = ownSteps(step).slice(1).filter(isWaiting);
  return [
    el("h2", title(step), outcomeBadge(step)),
    facts(step),
    paged(distinct, CARDS_AT_ONCE, (event) => eventView(step, event)),
    paged(inside, CARDS_AT_ONCE, (inner) =>
      el("div", inner.events.filter((event) => isOpenQuestion(inner, event)).map((event) => eventView(inner, event))),
    ),
    paged(writesOf(step), CARDS_AT_ONCE, (write) => updateView(step, write, rules)),
    nextView(step),
  ];
}

/** The fields that were opened or closed by hand, which stay so from step to step. */
const openFields = new Map();

function stateView({ fields, isPartial }, step) {
  const written = new Set(step.source ? writesOf(step).flatMap(({ update }) => Object.keys(update)) : []);
  const unknown = step.owner ? "its reducer's result is not stored inside a subgraph" : "the graph no longer has its reducer";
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
    asJson.parentNode.replaceChildren(text);
  });
  return [
    !step.source && el("p.quiet", "As the step found it."),
    isPartial && el("p.quiet", "The subgraph's own state, from its input and writes. Default values are not stored."),
    fields.map(view),
    asJson,
  ];
}
