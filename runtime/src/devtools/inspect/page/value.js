// Any JSON value as a tree, whose branches are built when they are opened.

const ENTRIES_AT_ONCE = 100;
const ONE_LINE = 64;

const entriesOf = (value) => (Array.isArray(value) ? value.map((item, place) => [place, item]) : Object.entries(value));
const isBranch = (value) => typeof value === "object" && value !== null;

const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
const AFTER_EMOJI = /\p{Extended_Pictographic}\p{Emoji_Modifier}?$/u;

/** Writes out the characters that cannot be seen or that reorder others, so that a value is what it looks like. */
function revealed(text) {
  return text.replace(HIDDEN, (character, place) => {
    const before = text.slice(Math.max(0, place - 5), place);
    const isInEmoji =
      (character === "\ufe0f" && AFTER_EMOJI.test(before)) ||
      (character === "\u200d" && AFTER_EMOJI.test(before.replace(/\ufe0f$/, "")));
    if (isInEmoji || "\n\t".includes(character)) return character;
    return character === "\r" ? "\\r" : `\\u{${character.codePointAt(0).toString(16)}}`;
  });
}

/** The value on one line. It stops soon after `room` characters, and then has `…` and leaves all brackets open. */
function brief(value, room) {
  let line = "";
  const add = (part) => {
    if (typeof part === "string") {
      const start = startOf(part, room - line.length);
      const quoted = JSON.stringify(start);
      line += start === part ? quoted : quoted.slice(0, -1);
      return start === part;
    }
    if (!isBranch(part)) {
      line += `${part}`;
      return true;
    }
    const isList = Array.isArray(part);
    let separator = "";
    line += isList ? "[" : "{";
    for (const key of isList ? part.keys() : Object.keys(part)) {
      line += separator;
      separator = ", ";
      if (line.length > room) return false;
      if (!isList) line += `${key}: `;
      if (!add(part[key])) return false;
    }
    line += isList ? "]" : "}";
    return true;
  };
  return revealed(add(value) ? line : `${line}…`);
}

function leaf(value) {
  if (typeof value === "string") return el("span.string", '"', clipped(revealed(value)), '"');
  return el(isBranch(value) ? "span.inline" : "span.atom", brief(value, ONE_LINE));
}

/** `label` may be absent. The first `levels` of branches are open if they are short. */
function valueView(label, value, levels = 1) {
  const name = label === undefined ? undefined : el("span.key", revealed(label));
  const line = isBranch(value) ? brief(value, ONE_LINE) : "";
  if (line.length <= ONE_LINE && !line.endsWith("…")) return el("div.entry", name, leaf(value));
  const entries = entriesOf(value);
  const children = () => paged(entries, ENTRIES_AT_ONCE, ([key, item]) => valueView(`${key}`, item, levels - 1));
  const isShort = levels > 0 && entries.length <= 12;
  if (!name && isShort && isObject(value)) return el("div", children());
  const size = el("span.size", counted(entries.length, Array.isArray(value) ? "item" : "key"));
  const details = el("details.entry", el("summary", name, size, el("span.preview", line)));
  const build = () => {
    if (details.children.length === 1) details.append(el("div", children()));
  };
  details.ontoggle = build;
  details.open = isShort;
  if (details.open || buildsAll) build();
  return details;
}
