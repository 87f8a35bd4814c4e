// The Markdown that models write, as elements. HTML in it stays text, and no image is fetched.

/** What is nested deeper stays as it was written. */
const MAX_MARKDOWN_DEPTH = 8;

const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^ {0,3}#{1,6}[ \t]/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,99} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) /;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;

/** Each span ends at the next mark of its kind, so that a text takes no longer than it is long. */
const SPANS = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /``(?<code>(?:[^`]|`(?!`)){1,2000})``|`(?<shortCode>[^`]+)`/,
    /(?<image>!?)\[(?<label>[^[\]]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"]{0,200}")?\)/,
    /(?<url>https?:\/\/[^\s<>()]{0,2000}[^\s<>().,:;!?*_"'])/,
    /\*\*\*(?=\S)(?<both>[^*]+)(?<=\S)\*\*\*/,
    /\*\*(?=\S)(?<strong>(?:[^*]|\*(?!\*)){1,2000})(?<=\S)\*\*/,
    /(?<!\w)\*(?=\S)(?<stress>[^*]+)(?<=\S)\*|(?<!\w)_(?=\S)(?<lowStress>[^_]+)(?<=\S)_(?!\w)/,
    /~~(?<struck>[^~]+)~~/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

function linkView(target, label, written) {
  const url = URL.parse(target);
  if (!["http:", "https:", "mailto:"].includes(url?.protocol)) return written;
  return withAttributes(el("a", label), {
    href: url.href,
    title: url.href,
    target: "_blank",
    rel: "noopener noreferrer",
  });
}

function spanView({ 0: written, groups }, depth) {
  const { escaped, code, shortCode, image, label, target, url, both, strong, stress, lowStress, struck } = groups;
  const inside = (text) => inlineViews(text, depth + 1);
  if (escaped) return escaped;
  if (code ?? shortCode) return el("code", code ?? shortCode);
  if (image) return linkView(target, `Image, not loaded: ${label || target}`, written);
  if (target) return linkView(target, label ? inside(label) : target, written);
  if (url) return linkView(url, url, written);
  if (both) return el("strong", el("em", inside(both)));
  if (strong) return el("strong", inside(strong));
  return struck ? el("del", inside(struck)) : el("em", inside(stress ?? lowStress));
}

function inlineViews(text, depth) {
  if (depth > MAX_MARKDOWN_DEPTH) return text;
  const views = [];
  let done = 0;
  for (const match of text.matchAll(SPANS)) {
    views.push(text.slice(done, match.index), spanView(match, depth));
    done = match.index + match[0].length;
  }
  return [views, text.slice(done)];
}

/** The lines that are left to read, with the next one last. */
class Lines {
  constructor(lines) {
    this.left = lines.toReversed();
  }

  peek(ahead = 0) {
    return this.left.at(-1 - ahead);
  }

  take() {
    return this.left.pop();
  }

  takeWhile(fits) {
    const taken = [];
    while (this.left.length > 0 && fits(this.peek())) taken.push(this.take());
    return taken;
  }
}

const isBlank = (line) => line.trim() === "";
const unindented = (line, width) => line.slice(Math.min(width, line.length - line.trimStart().length));
const isAtTable = (lines) => lines.peek().includes("|") && TABLE_RULE.test(lines.peek(1) ?? "");
const isAtBlock = (lines) =>
  [FENCE, HEADING, RULE, QUOTE, ITEM].some((mark) => mark.test(lines.peek())) || isAtTable(lines);

/** A fence that is not closed, as while it is streamed, runs to the end. */
function readCode(lines) {
  const opening = lines.take();
  const [, fence] = FENCE.exec(opening);
  const code = lines.takeWhile((line) => !(line.trim().startsWith(fence) && /^[`~]+$/.test(line.trim())));
  lines.take();
  const text = code.map((line) => unindented(line, opening.indexOf(fence))).join("\n");
  return withAttributes(el("pre", el("code", text)), { tabindex: 0 });
}

function readList(lines, depth) {
  const [, start] = ITEM.exec(lines.peek());
  const isSameKind = (mark) => mark && (mark[1] === undefined) === (start === undefined);
  const list = start ? withAttributes(el("ol"), { start }) : el("ul");
  while (isSameKind(ITEM.exec(lines.peek() ?? "")) && !RULE.test(lines.peek())) {
    const [mark] = ITEM.exec(lines.peek());
    const first = lines.take().slice(mark.length);
    const indent = " ".repeat(mark.length - mark.trimStart().length + 2);
    const rest = lines.takeWhile((line) => isBlank(line) || line.startsWith(indent) || line.startsWith("\t"));
    const inside = [first, ...rest.map((line) => unindented(line, mark.length))];
    list.append(el("li", blockViews(inside, depth + 1)));
  }
  return list;
}

function readTable(lines, depth) {
  const row = (line, tag) => {
    const cells = line
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/);
    return el(
      "tr",
      cells.map((cell) => el(tag, inlineViews(cell.trim(), depth))),
    );
  };
  const head = row(lines.take(), "th");
  lines.take();
  const body = lines.takeWhile((line) => line.includes("|")).map((line) => row(line, "td"));
  return withAttributes(el("table", el("thead", head), el("tbody", body)), { tabindex: 0 });
}

function readBlock(lines, depth) {
  const line = lines.peek();
  if (FENCE.test(line)) return readCode(lines);
  if (HEADING.test(line)) return el("h4", inlineViews(lines.take().replace(HEADING, ""), depth));
  if (RULE.test(line)) {
    lines.take();
    return el("hr");
  }
  if (QUOTE.test(line)) {
    const quoted = lines.takeWhile((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
    return el("blockquote", blockViews(quoted, depth + 1));
  }
  if (ITEM.test(line)) return readList(lines, depth);
  if (isAtTable(lines)) return readTable(lines, depth);
  const paragraph = lines.takeWhile((next) => !isBlank(next) && !isAtBlock(lines));
  return el("p", inlineViews(paragraph.join("\n"), depth));
}

function blockViews(texts, depth) {
  if (depth > MAX_MARKDOWN_DEPTH) return el("p", texts.join("\n"));
  const lines = new Lines(texts);
  const views = [];
  for (lines.takeWhile(isBlank); lines.peek() !== undefined; lines.takeWhile(isBlank)) {
    views.push(readBlock(lines, depth));
  }
  return views;
}

const markdownView = (text) => el("div.markdown", blockViews(text.split(/\r\n?|\n/), 0));
