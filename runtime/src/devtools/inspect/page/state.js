// The state after a step: the last stored values before it, and the writes and patches since.

const UNKNOWN = Symbol("unknown");
const same = (value) => value;

function putAll(map, entries) {
  for (const [key, value] of entries) map.set(key, value);
  return map;
}

/** The messages keyed by id. Of several with the same id the last gets that key, and the others their position. */
function messagesById(messages) {
  const places = new Map(messages.map(({ id }, place) => [id, place]));
  return new Map(messages.map((message, place) => [places.get(message.id) === place ? message.id : place, message]));
}

function messageOperation(messages, operation) {
  if (operation === "remove_all") messages.clear();
  else if ("remove" in operation) messages.delete(operation.remove);
  else messages.set(operation.put.id ?? Symbol(), operation.put);
  return messages;
}

function appendTo(list, more) {
  if (typeof more === "string") return (typeof list === "string" ? list : "") + more;
  for (const item of more) list.push(item);
  return list;
}

const byText = (items) => items.map((item) => [jsonText(item), item]);
const ascending = (a, b) => (a < b ? -1 : Number(a > b));

/** For each rule: `hold` copies a value into a form that `fold` may change, and `show` gives the value back. */
const RULES = {
  last: { hold: same, show: same },
  patched: { hold: (value) => structuredClone(value), show: same },
  append: { hold: (list = []) => list.slice(), fold: appendTo, show: same },
  merge: {
    hold: (map = {}) => new Map(Object.entries(map)),
    fold: (map, more) => putAll(map, Object.entries(more)),
    show: (map) => Object.fromEntries(map),
  },
  union: {
    hold: (items = []) => new Map(byText(items)),
    fold: (set, more) => putAll(set, byText(more)),
    show: (set) => [...set.values()].sort(ascending),
  },
  add_messages: { hold: (list = []) => messagesById(list), fold: messageOperation, show: (map) => [...map.values()] },
};

function applyPatch(value, patch) {
  if (patch === "unknown") return UNKNOWN;
  if ("set" in patch) return structuredClone(patch.set);
  if ("suffix" in patch) return value + patch.suffix;
  const { changed, removed, at, added } = patch.object ?? patch.list;
  for (const [key, inner] of changed) {
    // An assignment to the key `__proto__` would set the prototype instead.
    const property = {
      value: applyPatch(own(value, key), inner),
      enumerable: true,
      writable: true,
      configurable: true,
    };
    Object.defineProperty(value, key, property);
  }
  if (patch.object) {
    for (const key of removed) delete value[key];
    return value;
  }
  const after = value.splice(at).slice(removed);
  return appendTo(appendTo(value, structuredClone(added)), after);
}

function applyWrites(field, writes, isInside) {
  const { hold, fold } = RULES[field.rule];
  if (field.rule === "last") return writes.at(-1);
  // A subgraph's steps carry no patches, so a patched field that one of them writes becomes unknown.
  if (!fold) return isInside ? UNKNOWN : field.held;
  // If a task overwrites the field, what the other tasks of its step wrote is discarded.
  const replacing = writes.find(isObject);
  const operations = replacing ? (replacing.then ?? []) : writes.flat();
  return operations.reduce(
    (held, operation) => fold(held, operation),
    replacing ? hold(replacing.overwrite) : field.held,
  );
}

function applyStep(fields, step) {
  for (const batch of step.writes) {
    for (const [name, field] of fields) {
      const writes = batch.map(({ update }) => own(update, name)).filter((write) => write !== undefined);
      if (writes.length > 0) field.held = applyWrites(field, writes, step.owner);
    }
  }
  for (const [name, patch] of step.patches ?? []) fields.get(name).held = applyPatch(fields.get(name).held, patch);
}

/** The fields after `chosen`. An unfinished step has changed nothing yet.
 * `isPartial` says that this is a subgraph's own state, whose defaults are not stored. */
function stateAfter(chosen) {
  const chain = [];
  for (let step = chosen.source ? chosen : chosen.before; step; step = step.fields ? undefined : step.before) {
    chain.push(step);
  }
  const first = chain.at(-1);
  const start = ([name, rule]) => [name, { rule, held: RULES[rule].hold(own(first.values ?? {}, name)) }];
  const fields = new Map(first?.fields?.map(start));
  for (const step of chain.reverse()) if (!step.values) applyStep(fields, step);
  const shown = [...fields].map(([name, { rule, held }]) => ({ name, rule, value: RULES[rule].show(held) }));
  return { fields: shown, isPartial: !first?.values };
}
