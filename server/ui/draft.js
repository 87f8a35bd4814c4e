// What the user has entered and not yet sent. It outlives a reload, and a look at another thread.

import { jsonText, parseExactly } from "./inspector.js";

const storedAs = (name) => `stategraph.draft ${location.pathname} ${name}`;

export class Draft {
  #name;
  /** A box's key is the path of its field, as in `Input/delivery/street`. */
  #entries;

  constructor(name) {
    this.#name = name;
    this.#entries = new Map(parseExactly(sessionStorage.getItem(storedAs(name)) ?? "[]"));
  }

  get(key) {
    return this.#entries.get(key);
  }

  /** Without a `value`, this removes the entry. */
  set(key, value) {
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, value);
    this.#store();
  }

  /** The values of the entries whose keys begin with `prefix`. */
  under(prefix) {
    return [...this.#entries].filter(([key]) => key.startsWith(prefix)).map(([, value]) => value);
  }

  clear(prefix = "") {
    this.#entries = new Map([...this.#entries].filter(([key]) => !key.startsWith(prefix)));
    this.#store();
  }

  rename(name) {
    sessionStorage.removeItem(storedAs(this.#name));
    this.#name = name;
    this.#store();
  }

  /** Puts into the box what was entered there before, and keeps what is entered from now on. */
  bind(input, key) {
    const untouched = input.value;
    input.value = this.get(key) ?? untouched;
    input.addEventListener("input", () => this.set(key, input.value === untouched ? undefined : input.value));
    return input;
  }

  #store() {
    sessionStorage.removeItem(storedAs(this.#name));
    try {
      if (this.#entries.size > 0) sessionStorage.setItem(storedAs(this.#name), jsonText([...this.#entries]));
    } catch {
      // A browser keeps a few megabytes. More than that is still in its box.
    }
  }
}
