// Requests to the server, and what keeps the page up to date.

import { jsonText, parseExactly } from "./inspector.js";
import { credentials, signIn } from "./sign-in.js";

/** The server sends something every five seconds, so a longer silence is a lost connection. */
const SILENCE_MS = 20_000;
const RETRY_MS = 1000;

/** A request that has failed. Without a `status`, no answer came. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the server may or may not have done it. */
  get isUncertain() {
    return this.status === undefined || this.status >= 500;
  }
}

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
export function newId() {
  const digits = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0"));
  return digits.join("").replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-");
}

function showReach(isReached) {
  const text = isReached ? "" : "The server cannot be reached, so this may be out of date. Trying again…";
  const banner = document.getElementById("offline");
  if (banner.textContent !== text) banner.textContent = text;
}

async function send(path, { query = {}, body, signal }) {
  const headers = { ...credentials(), "content-type": "application/json" };
  const options = { method: body ? "POST" : "GET", headers, body: jsonText(body), signal };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => undefined);
  const isReached = response && ![502, 503, 504].includes(response.status);
  if (signal?.reason?.name !== "AbortError") showReach(isReached);
  if (!isReached) throw new Refusal("The server could not be reached.");
  if (response.ok) return response;
  const { detail = `the server answered with ${response.status}` } = await response.json().catch(() => ({}));
  if ([401, 403].includes(response.status)) signIn(detail);
  throw new Refusal(`${detail.charAt(0).toUpperCase()}${detail.slice(1)}.`, response.status);
}

/** `path` is relative, so that the server's routes may be nested in another's. */
export async function request(path, options = {}) {
  const limits = [options.signal, AbortSignal.timeout(SILENCE_MS)].filter(Boolean);
  const response = await send(path, { ...options, signal: AbortSignal.any(limits) });
  const text = await response.text().catch(() => Promise.reject(new Refusal("The server's answer broke off.")));
  return text && parseExactly(text);
}

/** Calls `onEvent` with the JSON of each server-sent event. `EventSource` could not send the credentials. */
export async function readEvents(path, { query, signal }, onEvent) {
  const silence = new AbortController();
  const response = await send(path, { query, signal: AbortSignal.any([signal, silence.signal]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  for (;;) {
    const timer = setTimeout(() => silence.abort(), SILENCE_MS);
    const { value } = await reader.read().catch(() => ({}));
    clearTimeout(timer);
    if (value === undefined || signal.aborted) return;
    const [first, ...later] = value.split("\n");
    line += first;
    for (const next of later) {
      if (line.startsWith("data: ")) onEvent(parseExactly(line.slice("data: ".length)));
      line = next;
    }
  }
}

/** Does `work` again and again while the page is in view. A browser has few connections, so hidden tabs use none. */
export class Repeater {
  #work;
  #pauseMs;
  #onRefusal;
  #round;
  #listening = new AbortController();

  /** `work` gets an abort signal. `pauseMs` gets the time that it took. */
  constructor(work, onRefusal, pauseMs = () => RETRY_MS) {
    this.#work = work;
    this.#onRefusal = onRefusal;
    this.#pauseMs = pauseMs;
    // This also fires when Back brings the page out of the browser's cache.
    document.addEventListener("visibilitychange", () => this.restart(), { signal: this.#listening.signal });
    this.restart();
  }

  async restart() {
    this.#round?.abort();
    if (document.hidden || this.#listening.signal.aborted) return;
    this.#round = new AbortController();
    const { signal } = this.#round;
    while (!signal.aborted) {
      const began = performance.now();
      try {
        await this.#work(signal);
      } catch (problem) {
        if (!(problem instanceof Refusal)) throw problem;
        if (problem.status && !signal.aborted) this.#onRefusal(problem);
      }
      await new Promise((resolve) => setTimeout(resolve, this.#pauseMs(performance.now() - began)));
    }
  }

  stop() {
    this.#listening.abort();
    this.#round?.abort();
  }
}

/** For lists: a slow one is read less often, so that the server is mostly left alone. */
export const listPause = (tookMs) => Math.min(Math.max(2000, tookMs * 10), 30_000);
