// The graphs, the threads of one of them, and the count of the inbox.

import { linkTo } from "./address.js";
import { arrange, dateAndTime, el, fill, withAttributes } from "./inspector.js";
import { Pager, statusBadge, titleOf } from "./listing.js";
import { Repeater, listPause, request } from "./server.js";

/** A search goes on until it has found so many. */
const ENOUGH_THREADS = 50;
const TYPING_MS = 200;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

const byId = (id) => document.getElementById(id);

function timeView(ms) {
  const isToday = DAY.format(ms) === DAY.format();
  return withAttributes(el("time", (isToday ? CLOCK : DAY).format(ms)), { title: dateAndTime(ms) });
}

export class Sidebar {
  #place = {};
  /** The links in view, by the ids of their threads. */
  #rows = new Map();
  #note = withAttributes(el("p.quiet"), { role: "status" });
  #pager = new Pager(() => {
    byId("threads").scrollTop = 0;
    this.refresh();
  });
  #threads;
  #waiting;
  /** The search whose results are in view. A new one shows them as they are found. */
  #shownQuery;

  constructor(graphs) {
    const link = ({ name }) => withAttributes(el("a.place", name), { href: linkTo({ graph: name }) });
    fill(byId("graphs"), graphs.map(link));
    const onRefusal = ({ message }) => fill(this.#note, message);
    this.#threads = new Repeater((signal) => this.#loadThreads(signal), onRefusal, listPause);
    this.#waiting = new Repeater((signal) => this.#countWaiting(signal), onRefusal, listPause);
    let typing;
    byId("search").oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#startOver(), TYPING_MS);
    };
    byId("only").onchange = () => this.#startOver();
  }

  show(place) {
    const isOtherGraph = place.graph !== this.#place.graph;
    this.#place = place;
    byId("new").href = linkTo({ graph: place.graph });
    if (isOtherGraph) {
      this.#showThreads([], "");
      this.#startOver();
    }
    this.#markCurrent();
  }

  refresh() {
    this.#threads.restart();
    this.#waiting.restart();
  }

  #startOver() {
    this.#pager.reset();
    this.#threads.restart();
  }

  #markCurrent() {
    const { isInbox, graph, thread } = this.#place;
    byId("inbox-link").ariaCurrent = isInbox ? "page" : null;
    for (const link of byId("graphs").children) link.ariaCurrent = link.textContent === graph ? "true" : null;
    for (const [id, link] of this.#rows) link.ariaCurrent = id === thread ? "page" : null;
  }

  async #countWaiting(signal) {
    const { threads, next } = await request("ui/inbox", { signal });
    fill(byId("waiting"), `${threads.length}${next ? "+" : ""}`).hidden = threads.length === 0 && !next;
  }

  async #loadThreads(signal) {
    if (!this.#place.graph) return;
    const query = { graph: this.#place.graph, search: byId("search").value.trim(), status: byId("only").value };
    const isRefresh = this.#shownQuery === JSON.stringify(query);
    const found = [];
    let next = this.#pager.cursor;
    do {
      const page = await request("ui/threads", { query: { ...query, after: next }, signal });
      found.push(...page.threads);
      next = page.next;
      if (next && !isRefresh) this.#showThreads(found, "Searching…");
    } while (next && found.length < ENOUGH_THREADS);
    this.#shownQuery = JSON.stringify(query);
    const nothing = query.search || query.status ? "No thread matches." : "No threads yet.";
    this.#showThreads(found, found.length === 0 ? nothing : "");
    this.#pager.show(next);
  }

  #showThreads(threads, note) {
    this.#rows = new Map(threads.map((thread) => [thread.id, this.#row(thread)]));
    this.#note.textContent = note;
    arrange(byId("threads"), [...this.#rows.values()], this.#note, this.#pager.view);
    this.#markCurrent();
  }

  /** A row that has not changed is left alone, because a click on it may be under way. */
  #row(thread) {
    const link = this.#rows.get(thread.id) ?? el("a.thread");
    const shown = JSON.stringify(thread);
    if (link.shown === shown) return link;
    Object.assign(link, { shown, href: linkTo({ graph: thread.graph, thread: thread.id }), title: titleOf(thread) });
    return fill(
      link,
      el("span.name", titleOf(thread)),
      el("span.about", timeView(thread.active_ms), statusBadge(thread, thread.is_busy)),
    );
  }
}
