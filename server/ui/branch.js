// The dialog that edits the state after a step, and runs a branch from there.

import { Draft } from "./draft.js";
import { alertLine, control, onSubmit } from "./form.js";
import { UNKNOWN, button, counted, el, fill, jsonText, listOfNodes, paged, withAttributes } from "./inspector.js";
import { fieldSchema, schemaLike } from "./schema.js";
import { Refusal, newId } from "./server.js";

const MESSAGES_AT_ONCE = 4;
/** A longer value is put into its box only when that is asked for. */
const LONG_VALUE = 20_000;

const isSame = (one, other) => jsonText(one) === jsonText(other);

/** An editor is a `view`, and a `write()` that gives what to write to its field, or nothing if it is unchanged. */
function valueEditor({ name, rule, value }, draft, stateSchema) {
  let edited;
  const open = () => {
    edited = control(fieldSchema(stateSchema, name, value), { name, initial: value, draft }, stateSchema, 1);
    return edited.view;
  };
  const unfold = button(`Edit ${name}`, () => fill(view, open()).querySelector("textarea, input, select").focus());
  const view = el("div", jsonText(value).length > LONG_VALUE ? unfold : open());
  const write = () => {
    const now = edited ? edited.read() : value;
    if (isSame(now, value)) return undefined;
    // The user gives the field's value, and not something for its reducer.
    return rule === "last" ? now : { __overwrite__: now };
  };
  return { name, view, write };
}

/** Has a box for each message. A message that is written again replaces the one with its id. */
function messagesEditor(field, draft) {
  const boxes = new Map();
  const box = (message, place) => {
    const name = `${place + 1}. ${message.role}`;
    const content = { name, initial: message.content, draft, path: `${field.name}/${place}` };
    boxes.set(message, control(schemaLike(message.content), content));
    return boxes.get(message).view;
  };
  const changed = () => {
    const edited = [...boxes].map(([message, { read }]) => ({
      before: message,
      after: { ...message, content: read() },
    }));
    return edited.filter(({ before, after }) => !isSame(before, after)).map(({ after }) => after);
  };
  let whole;
  const asJson = button("Edit the list as JSON", () => {
    whole = valueEditor(field, draft, {});
    fill(view, whole.view).querySelector("textarea, button").focus();
  });
  const view = el("fieldset.fields", el("legend", field.name), paged(field.value, MESSAGES_AT_ONCE, box, true), asJson);
  const write = () => (whole ? whole.write() : changed().length > 0 ? changed() : undefined);
  return { name: field.name, view, write };
}

/** `fields` are those of the state after `step`. `onStart` is called once the branch's run is stored. */
export function openBranchDialog(thread, step, fields, onStart) {
  const known = fields.filter(({ value }) => value !== UNKNOWN && value !== undefined);
  const draft = new Draft(`branch ${thread.id} ${step.id}`);
  const editors = known.map((field) =>
    field.rule === "add_messages" ? messagesEditor(field, draft) : valueEditor(field, draft, thread.graph.state_schema),
  );
  const discard = () => {
    draft.clear();
    dialog.close();
  };
  const drops = thread.standing.questions.map(({ id }) => id);
  const due = listOfNodes(step.next.map(({ node }) => node));
  const alert = alertLine();
  const form = el(
    "form.fields",
    el("h2", `Branch from #${step.id}`),
    el(
      "p.quiet",
      due
        ? ["It goes on with ", el("code", due), ", whose effects happen again. "]
        : "Nothing is due after this step. ",
      step.next.some((task) => "payload" in task) &&
        "Tasks that this step has sent keep their payloads; to change those, branch from an earlier step. ",
      "The later steps stay in the history.",
    ),
    drops.length > 0 && el("p.card.warn", `This leaves ${counted(drops.length, "open question")} unanswered.`),
    el(
      "div.fields.editors",
      editors.map(({ view }) => view),
    ),
    alert,
    el("div.buttons", el("button.control.primary", "Run branch"), button("Cancel", discard, "button.control")),
  );
  const tries = new Map();
  onSubmit(form, alert, async () => {
    const writes = editors.map(({ name, write }) => [name, write()]);
    const update = Object.fromEntries(writes.filter(([, write]) => write !== undefined));
    // A repeat has the id of its first try, so the server takes the two as one.
    const run = tries.get(jsonText(update)) ?? newId();
    tries.set(jsonText(update), run);
    try {
      await thread.start(run, { branch: { checkpoint: step.id, update } }, { drops });
      discard();
      onStart();
    } catch (problem) {
      if (!(problem instanceof Refusal)) throw problem;
      alert.textContent = problem.message;
    }
  });
  const dialog = withAttributes(el("dialog.branching", form), { "aria-label": "Branch" });
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
