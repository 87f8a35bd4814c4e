// One thread as the server has it, kept up to date, and the requests that change it.

import { showReading } from "./inspector.js";
import { Repeater, newId, readEvents, request } from "./server.js";

export class LiveThread {
  /** Whether the server has said anything yet. */
  isLoaded = false;
  standing = { exists: false, runs: [], questions: [] };
  /** Where the thread stands, as the last reading has said. */
  head = { status: "done" };
  /** Counts the readings, so that a view can tell whether the steps have changed. */
  readings = 0;
  /** Why the thread cannot be read. */
  problem;
  /** What the run with the id `run` has said so far. `replies` are by their ids. */
  #live = { replies: new Map() };
  #onChange;
  #updates;

  /** Without an `id`, it is a thread that its first run will create. */
  constructor(graph, id, onChange) {
    this.graph = graph;
    this.id = id ?? newId();
    /** Whether its id is not in the page's address yet. */
    this.isNew = !id;
    this.wasNew = !id;
    this.#onChange = onChange;
    const read = (signal) =>
      readEvents(`${this.#path}/events`, { query: this.#query, signal }, (event) => this.#take(event));
    this.#updates = new Repeater(read, ({ message }) => {
      this.problem = message;
      onChange();
    });
  }

  get #path() {
    return `ui/threads/${encodeURIComponent(this.id)}`;
  }

  get #query() {
    return { graph: this.graph.name };
  }

  close() {
    this.#updates.stop();
  }

  /** Oldest first. */
  get unfinishedRuns() {
    return this.standing.runs.filter((run) => !run.has_ended).reverse();
  }

  get isBusy() {
    return this.unfinishedRuns.length > 0 || this.head.status === "running";
  }

  runNamed(id) {
    return this.standing.runs.find((run) => run.id === id);
  }

  get #isLive() {
    return this.runNamed(this.#live.run)?.status === "running";
  }

  /** The replies that are being written, in the form of stored messages. */
  get drafts() {
    return this.#isLive ? [...this.#live.replies.values()] : [];
  }

  /** The last text that a node has emitted. */
  get progress() {
    return this.#isLive ? this.#live.progress : undefined;
  }

  /** A repeat with the same `run` starts no second one. `options` may have `drops` and a `context`. */
  start(run, action, options = {}) {
    return request(`${this.#path}/runs`, { query: this.#query, body: { run_id: run, action, ...options } });
  }

  stop() {
    return request("runs/cancel", { body: { thread_id: this.id, run_ids: this.unfinishedRuns.map(({ id }) => id) } });
  }

  #take({ standing, reading, run, live }) {
    if (live) {
      this.#takeLive(run, live);
    } else {
      this.isLoaded = true;
      this.standing = standing;
      this.problem = standing.problem;
    }
    if (reading) {
      this.head = { status: reading.status, stop_reason: reading.stop_reason };
      this.readings++;
      showReading(reading);
    }
    this.#onChange();
  }

  #takeLive(run, { begins, task, chunk, is_void: isVoid, progress }) {
    if (begins) this.#live = { run, replies: new Map() };
    const { replies } = this.#live;
    if (typeof progress === "string") this.#live.progress = progress;
    if (isVoid) {
      for (const reply of replies.values()) {
        if (reply.task === task) replies.delete(reply.id);
      }
    }
    if (chunk) {
      const id = chunk.message_id;
      if (!replies.has(id)) replies.set(id, { id, task, role: "assistant", content: [] });
      addDelta(replies.get(id).content, chunk.delta);
      this.#live.progress = undefined;
    }
  }
}

function addDelta(blocks, { text, reasoning, tool_call: call }) {
  const last = blocks.at(-1) ?? {};
  if (text !== undefined) {
    if ("text" in last) last.text += text;
    else blocks.push({ text });
  } else if (reasoning !== undefined) {
    if (last.reasoning) last.reasoning.text += reasoning;
    else blocks.push({ reasoning: { text: reasoning } });
  } else if (call) {
    const known = blocks.find((block) => block.tool_call?.id === call.id);
    if (known) known.tool_call.arguments += call.arguments;
    else blocks.push({ tool_call: call });
  }
}
