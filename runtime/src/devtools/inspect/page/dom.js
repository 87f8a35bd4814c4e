// Building elements. Whatever is not an element goes in as text, and nothing here parses markup.

/** `spec` is a tag with classes, as in `p.quiet`. Children may be nested lists; absent ones are skipped. */
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  return fill(element, children);
}

const present = (children) => children.flat(Infinity).filter((child) => ![undefined, null, false].includes(child));

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of present(children)) element.append(child);
  return element;
}

/** Gives `parent` these elements. Those that it has already stay put, and so keep the focus and a selection. */
function arrange(parent, ...children) {
  const wanted = new Set(present(children));
  const focused = document.activeElement;
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  // An element that has had to move has lost the focus.
  if (parent.contains(focused)) focused.focus({ preventScroll: true });
  return parent;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function button(text, onclick, spec = "button.action") {
  return Object.assign(el(spec, text), { type: "button", onclick });
}

const NUMBERS = new Intl.NumberFormat("en");
const TIMES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

const number = (amount) => NUMBERS.format(amount);
const counted = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** A deadline may be later than any date that the browser knows. */
const dateAndTime = (ms) => (ms < 8.64e15 ? TIMES.format(ms) : "the end of time");

/** While this is set, views leave nothing out for later. */
let buildsAll = false;

/** A view with all its parts built and open. */
function unfolded(buildView) {
  buildsAll = true;
  const view = buildView();
  buildsAll = false;
  for (const details of view.querySelectorAll("details")) details.open = true;
  return view;
}

/** The words of a view as if all its parts were unfolded, in lower case and with single spaces. */
function wordsOf(buildView) {
  const view = unfolded(() => el("div", buildView()));
  const texts = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  let words = "";
  let lastRun;
  while (texts.nextNode()) {
    const text = texts.currentNode;
    // Other texts are set apart by the layout alone.
    const run = text.parentNode.closest("p, li, .string");
    words += run && run === lastRun ? text.data : ` ${text.data}`;
    lastRun = run;
  }
  return words.toLowerCase().replace(/\s+/g, " ");
}

/** The views of `items`, `size` at a time, with a button for more. `fromEnd` begins with the last ones. */
function paged(items, size, view, fromEnd = false) {
  if (buildsAll) return items.map(view);
  const page = (left) => {
    const first = fromEnd ? Math.max(0, left - size) : items.length - left;
    const views = items.slice(first, first + Math.min(size, left)).map((item, place) => view(item, first + place));
    if (left <= size) return views;
    const more = button(`${number(left - size)} ${fromEnd ? "earlier" : "more"}…`, () => {
      const added = page(left - size);
      more.replaceWith(...added);
      // The focus moves to the new item nearest to where the button was.
      withAttributes(added.at(fromEnd ? -1 : 0), { tabindex: -1 }).focus();
    });
    return fromEnd ? [more, ...views] : [...views, more];
  };
  return page(items.length);
}

/** The start of `text`. It does not end between the two halves of a character. */
function startOf(text, length) {
  return text.slice(0, Math.max(length, 0)).replace(/[\ud800-\udbff]$/, "");
}

/** The view of `text`, or if that is long of its start, with a button for the rest. */
function clipped(text, limit = 2000, view = (part) => part) {
  if (buildsAll || text.length <= limit) return view(text);
  const rest = button(`… ${counted(text.length - limit, "more character")}`, () => {
    withAttributes(fill(whole, view(text)), { tabindex: -1 }).focus({ preventScroll: true });
  });
  const whole = el("span", view(startOf(text, limit)), rest);
  return whole;
}
