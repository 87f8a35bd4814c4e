// Forms made from JSON schemas. A control is a `view`, and a `read()` that gives its value, or nothing if it is empty.

import { button, el, fill, isObject, jsonText, own, parseExactly, withAttributes } from "./inspector.js";

/** Objects that are nested deeper are written as JSON. */
const MAX_FORM_DEPTH = 3;

/** What the user has entered cannot be read. */
export class Mistake extends Error {
  constructor(input, message) {
    super(message);
    input.focus();
  }
}

/** A schema that takes values like this one. */
export function schemaLike(value) {
  if (value === null || value === undefined) return {};
  if (Array.isArray(value)) return { type: "array" };
  return { type: typeof value === "bigint" ? "number" : typeof value };
}

/** Follows references, and leaves out the null of an `Option`. */
function resolved(schema, root) {
  if (!isObject(schema)) return {};
  const choices = (schema.anyOf ?? schema.oneOf ?? schema.allOf)?.filter((choice) => choice?.type !== "null");
  let inner = choices?.length === 1 ? choices[0] : schema;
  if (inner?.$ref) inner = own(root.$defs ?? root.definitions ?? {}, inner.$ref.split("/").at(-1));
  const merged = { ...inner, description: schema.description };
  const variants = merged.oneOf?.map(
    (choice) => choice.enum ?? (choice.const === undefined ? undefined : [choice.const]),
  );
  if (variants?.every(Boolean)) merged.enum = variants.flat();
  const types = [merged.type ?? []].flat().filter((type) => type !== "null");
  return { ...merged, type: types.length === 1 ? types[0] : undefined };
}

function textBox(text, placeholder) {
  return Object.assign(withAttributes(el("textarea"), { rows: 1 }), {
    value: text ?? "",
    placeholder: placeholder ?? "",
  });
}

function readJson(input, name, expected = "JSON") {
  try {
    return input.value.trim() ? parseExactly(input.value) : undefined;
  } catch {
    throw new Mistake(input, `${name} must be ${expected}.`);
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
    const value = readJson(input, name, "a number");
    if (!["number", "bigint", "undefined"].includes(typeof value))
      throw new Mistake(input, `${name} must be a number.`);
    return value;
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
  return schema.type ? jsonControl(field) : anyControl(field);
}

function objectControl(schema, { name, initial, hint, isRequired }, root, depth) {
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
    };
    return { key, ...control(schema.properties[key], field, root, depth + 1) };
  });
  const views = parts.map(({ view }) => view);
  const isEmpty = () => parts.every((part) => part.isEmpty());
  const read = () => {
    if (!isRequired && isEmpty()) return undefined;
    const entries = parts.map((part) => [part.key, part.read()]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
  return {
    view: depth === 0 ? el("div.fields", views) : el("fieldset.fields", el("legend", name), views),
    isEmpty,
    read,
  };
}

/** `field` has the `name`, and perhaps an `initial` value, a `hint` that is shown in its place, and `isRequired`. */
export function control(given, field, root = given, depth = 0) {
  const schema = resolved(given, root);
  if (isObject(schema.properties) && depth < MAX_FORM_DEPTH) return objectControl(schema, field, root, depth);
  const { input, beside, read } = simpleControl(schema, field);
  withAttributes(input, { "aria-label": field.name, "aria-required": Boolean(field.isRequired) });
  const name = el("span", field.name, field.isRequired && depth > 0 && el("span.quiet", " (required)"));
  const view = el(
    "label",
    name,
    el("span.inputs", input, beside),
    schema.description && el("small.quiet", schema.description),
  );
  const checked = () => {
    const value = read();
    if (value !== undefined || !field.isRequired) return value;
    if (input.matches("textarea") && schema.type === "string" && depth > 0) return "";
    throw new Mistake(input, `${field.name} needs a value.`);
  };
  return { view, isEmpty: () => input.value === "", read: checked };
}

/** A control with a button that turns it into JSON, for what its schema does not foresee. */
export function controlOrJson(schema, field) {
  let current = control(schema, field);
  const toJson = button("Write as JSON", () => {
    let initial = field.initial;
    try {
      initial = current.read() ?? initial;
    } catch (problem) {
      if (!(problem instanceof Mistake)) throw problem;
    }
    current = control({ type: "object" }, { ...field, initial, hint: undefined });
    fill(view, current.view).querySelector("textarea").focus();
  });
  const view = el("div.fields", current.view, toJson);
  return { view, read: () => current.read() };
}

/** Calls `submit`, and has `alert` show what was wrong with the entries. */
export function onSubmit(form, alert, submit) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    alert.textContent = "";
    try {
      await submit();
    } catch (problem) {
      if (!(problem instanceof Mistake)) throw problem;
      alert.textContent = problem.message;
    }
  };
  return form;
}

export const alertLine = () => withAttributes(el("p.alert"), { role: "alert" });
