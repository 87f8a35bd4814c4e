// One message.

const MESSAGES_AT_ONCE = 50;
const LONG_REPLY = 100_000;
const ROLES = ["system", "user", "assistant", "tool"];
const SAFE_IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Users' own types may look much like a message, so all that the views below rely on is checked. */
function isMessage(value) {
  if (!isObject(value) || !ROLES.includes(value.role)) return false;
  const hasContent =
    typeof value.content === "string" || (Array.isArray(value.content) && value.content.every(isObject));
  return hasContent && [value.name ?? "", value.tool_call_id ?? ""].every((text) => typeof text === "string");
}

const blocksOf = ({ content }) => (typeof content === "string" ? [{ text: content }] : content);
const hasTexts = (object, ...keys) => isObject(object) && keys.every((key) => typeof object[key] === "string");

const isPut = (operation) => isObject(operation) && isMessage(operation.put);
const isSummary = (message) => message.metadata?.lc_source === "summarization";
const textOf = (message) =>
  blocksOf(message)
    .map(({ text }) => (typeof text === "string" ? text : ""))
    .join("");

/** Models also write broken JSON, and tools plain text. */
function jsonOrText(text) {
  try {
    const value = parseExactly(text);
    if (isBranch(value)) return value;
  } catch {}
  return text;
}

const jsonOrTextView = (value) => (isBranch(value) ? valueView(undefined, value) : el("p", clipped(value)));

/** `heading` and a line of `value`, which open to `body`. */
function folded(spec, heading, value, body, isOpen) {
  const details = el(spec, el("summary", heading, el("span.preview", brief(value, ONE_LINE))), body);
  details.open = isOpen;
  return details;
}

function blockView(block, role, isOpen) {
  const { text, tool_call: call, reasoning, image } = block;
  if (typeof text === "string") {
    if (role === "assistant") return clipped(text, LONG_REPLY, markdownView);
    return jsonOrTextView(role === "tool" ? jsonOrText(text) : text);
  }
  if (hasTexts(call, "id", "name", "arguments")) {
    const heading = ["calls", el("code", call.name), call.cut_off && el("span.badge.bad", "cut off")];
    const value = jsonOrText(call.arguments);
    return folded("details.call", heading, value, [jsonOrTextView(value), el("div.about", call.id)], isOpen);
  }
  if (hasTexts(reasoning, "text")) {
    return folded("details.call", "reasoning", reasoning.text, el("p", clipped(reasoning.text)), false);
  }
  if (hasTexts(image, "url")) return el("p.quiet", "Image, not loaded: ", clipped(image.url));
  if (hasTexts(image?.base64, "data") && SAFE_IMAGES.includes(image.base64.media_type)) {
    const src = `data:${image.base64.media_type};base64,${image.base64.data}`;
    return withAttributes(el("img"), { src, alt: "An image in the message" });
  }
  return valueView(undefined, block, 0);
}

/** `isOpen` unfolds calls and their results. `note` is a badge. */
function messageView(message, { isOpen = true, note } = {}) {
  const { role, name, tool_call_id: call, usage, metadata } = message;
  const blocks = paged(blocksOf(message), MESSAGES_AT_ONCE, (block) => blockView(block, role, isOpen));
  const facts = metadata && el("div.facts", valueView("metadata", metadata, 0));
  if (isSummary(message)) {
    const heading = ["From here on, the model sees a summary of what came before", note];
    return el("article.message.summary", el("details.call", el("summary", heading), blocks, facts));
  }
  if (role === "tool") {
    const heading = [
      "result of",
      el("code", name ?? "a tool"),
      message.is_error && el("span.badge.bad", "error"),
      note,
    ];
    const body = [blocks, el("div.about", call), facts];
    return el("article.message.tool", folded("details.call", heading, jsonOrText(textOf(message)), body, isOpen));
  }
  const about = el(
    "div.about",
    el("b", role),
    name && el("code", name),
    usage && `${brief(usage.input_tokens, 20)} tokens in, ${brief(usage.output_tokens, 20)} out`,
    note,
  );
  return el(`article.message.${role}`, about, blocks, facts);
}
