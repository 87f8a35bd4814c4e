// Forms made from JSON schemas. A control is a `view`, and a `read()` that gives its value, or nothing if it is empty.
// `read(true)` overlooks required fields that are empty.

import { button, el, fill, isObject, jsonText, own, parseExactly, withAttributes } from "./inspector.js";
import { resolved, variantsText } from "./schema.js";

/** Objects that are nested deeper are written as JSON. */
const MAX_FORM_DEPTH = 3;

/** What the user has entered cannot be read. */
export class Mistake extends Error {
  constructor(message, input) {
    super(message);
    input?.focus();
  }
}

function textBox(text, placeholder) {
  return Object.assign(withAttributes(el("textarea"), { rows: 1 }), {
    value: text ?? "",
    placeholder: placeholder ?? "",
  });
}

function readJson(input, name) {
  try {
    return input.value.trim() ? parseExactly(input.value) : undefined;
  } catch {
    throw new Mistake(`${name} must be JSON.`, input);
  }
}

function textControl({ initial, hint }) {
  const input = textBox(initial, hint);
  // Only a text that has been emptied is an empty text.
  return { input, read: () => (input.value || initial !== undefined ? input.value : undefined) };
}

function numberControl({ name, initial, hint }) {
  const input = Object.assign(el("input"), { value: `${initial ?? ""}`, placeholder: `${hint ?? ""}` });
  const read = () => {
    const text = input.value.trim();
    if (!text) return undefined;
    if (/^-?(0|[1-9]\d*)$/.test(text)) return parseExactly(text);
    if (!Number.isFinite(Number(text))) throw new Mistake(`${name} must be a number.`, input);
    return Number(text);
  };
  return { input, read };
}

function choiceControl({ initial }, choices, wording = (choice) => `${choice}`) {
  const input = el(
    "select",
    el("option", ""),
    choices.map((choice) => el("option", wording(choice))),
  );
  input.selectedIndex = choices.indexOf(initial) + 1;
  return { input, read: () => choices[input.selectedIndex - 1] };
}

function jsonControl({ name, initial, hint }) {
  const input = textBox(jsonText(initial, 2), hint === undefined ? "JSON" : `JSON, as in ${jsonText(hint)}`);
  input.classList.add("json");
  input.spellcheck = false;
  return { input, read: () => readJson(input, name) };
}

/** Without a type, `42` may be a text or a number, so the user says which. */
function anyControl({ name, initial }) {
  const input = textBox(jsonText(initial, 2));
  const kind = withAttributes(el("select", el("option", "Text"), el("option", "JSON")), {
    "aria-label": `Kind of ${name}`,
  });
  kind.selectedIndex = initial === undefined ? 0 : 1;
  return {
    input,
    beside: kind,
    read: () => (kind.value === "JSON" ? readJson(input, name) : input.value || undefined),
  };
}

function simpleControl(schema, field) {
  if (Array.isArray(schema.enum))
    return choiceControl(
      field,
      schema.enum.filter((choice) => choice !== null),
    );
  if (schema.type === "boolean") return choiceControl(field, [true, false], (choice) => (choice ? "yes" : "no"));
  if (schema.type === "string") return textControl(field);
  if (schema.type === "integer" || schema.type === "number") return numberControl(field);
  return schema.type || schema.oneOf ? jsonControl(field) : anyControl(field);
}

function objectControl(schema, { name, initial, hint, isRequired, draft, path = name }, root, depth) {
  const required = schema.required ?? [];
  // The properties may be in any order, but the required ones are listed as they were declared.
  const keys = new Set([
    ...required.filter((key) => Object.hasOwn(schema.properties, key)),
    ...Object.keys(schema.properties),
  ]);
  const parts = [...keys].map((key) => {
    const field = {
      name: key,
      initial: own(initial ?? {}, key),
      hint: own(hint ?? {}, key),
      isRequired: required.includes(key),
      draft,
      path: `${path}/${key}`,
    };
    return { key, ...control(schema.properties[key], field, root, depth + 1) };
  });
  const views = parts.map(({ view }) => view);
  const isEmpty = () => parts.every((part) => part.isEmpty());
  const read = (isLenient) => {
    if (isEmpty() && schema.isNullable && initial !== undefined) return null;
    if (isEmpty() && !isRequired && initial === undefined) return undefined;
    const entries = parts.map((part) => [part.key, part.read(isLenient)]);
    // A value may have keys that its schema does not list.
    return { ...initial, ...Object.fromEntries(entries.filter(([, value]) => value !== undefined)) };
  };
  return {
    view: depth === 0 ? el("div.fields", views) : el("fieldset.fields", el("legend", name), views),
    isEmpty,
    read,
  };
}

/**
 * `field` has the `name`, and the `draft` that keeps what is entered under its `path` or else its name. It may have an
 * `initial` value, a `hint` that is shown in its place, and `isRequired`.
 */
export function control(given, field, root = given, depth = 0) {
  const schema = resolved(given, root);
  if (isObject(schema.properties) && depth < MAX_FORM_DEPTH) return objectControl(schema, field, root, depth);
  const { input, beside, read } = simpleControl(schema, field);
  const { initial, draft, path = field.name } = field;
  const entered = () => jsonText([input.value, beside?.value]);
  const untouched = entered();
  draft.bind(input, path);
  if (beside) draft.bind(beside, `kind of ${path}`);
  withAttributes(input, { "aria-label": field.name, "aria-required": Boolean(field.isRequired) });
  const name = el("span", field.name, field.isRequired && depth > 0 && el("span.quiet", " (required)"));
  const view = el(
    "label",
    name,
    el("span.inputs", input, beside),
    schema.description && el("small.quiet", schema.description),
    schema.oneOf && !schema.enum && el("small.quiet", `One of ${variantsText(schema)}`),
  );
  const checked = (isLenient) => {
    // A box cannot hold every value exactly. It turns each line break into one kind, for example.
    if (initial !== undefined && entered() === untouched) return initial;
    if (initial !== undefined && schema.isNullable && input.value === "") return null;
    const value = read();
    if (value !== undefined || isLenient || (!field.isRequired && initial === undefined)) return value;
    throw new Mistake(`${field.name} needs a value.`, input);
  };
  return { view, isEmpty: () => input.value === "", read: checked };
}

/** A control with a button that turns it into JSON, for what its schema does not foresee. */
export function controlOrJson(schema, field) {
  const { draft, name } = field;
  const path = `${field.path ?? name} as JSON`;
  const view = el("div.fields");
  // The box with the mistake gets the focus, which tells a screen reader enough.
  const alert = el("p.alert");
  let current;
  const show = () => {
    const isJson = draft.get(path) !== undefined;
    current = isJson ? control({ type: "object" }, { name, isRequired: true, draft, path }) : control(schema, field);
    const toJson = () => showingMistakes(alert, () => turnTo(jsonText(current.read(true) ?? {}, 2)));
    const turn = isJson ? button("Discard the JSON", () => turnTo(undefined)) : button("Write as JSON", toJson);
    fill(view, current.view, turn, alert);
  };
  const turnTo = (json) => {
    draft.set(path, json);
    show();
    view.querySelector("textarea, input, select, button").focus();
  };
  show();
  return { view, read: () => current.read() };
}

async function showingMistakes(alert, work) {
  alert.textContent = "";
  try {
    await work();
  } catch (problem) {
    if (!(problem instanceof Mistake)) throw problem;
    alert.textContent = problem.message;
  }
}

/** Calls `submit`, and has `alert` show what was wrong with the entries. */
export function onSubmit(form, alert, submit) {
  form.onsubmit = (event) => {
    event.preventDefault();
    showingMistakes(alert, submit);
  };
  return form;
}

export const alertLine = () => withAttributes(el("p.alert"), { role: "alert" });
