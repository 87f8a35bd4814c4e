// The key for a server with authentication. A cookie needs none of this, because the browser sends it.

import { el, withAttributes } from "./inspector.js";

const STORED_AS = `stategraph.credentials ${location.pathname}`;

/** The headers that the user has given. They last as long as the tab. */
export const credentials = () => JSON.parse(sessionStorage.getItem(STORED_AS) ?? "{}");

export function signIn(reason) {
  if (document.getElementById("sign-in")) return;
  const [known = "x-api-key"] = Object.keys(credentials());
  const header = withAttributes(el("input"), { value: known, required: "", pattern: "[\\w\\-]+" });
  const value = withAttributes(el("input"), { type: "password", required: "", pattern: "[ -~]+", autofocus: "" });
  const form = el(
    "form.fields",
    el("h2", "Sign in"),
    el("p", `The server says: ${reason}`),
    Object.keys(credentials()).length > 0 && el("p.alert", "The key that you gave was refused."),
    el("label", el("span", "Header"), header),
    el("label", el("span", "Key"), value),
    el("p.quiet", "For a token, use the header authorization, and write Bearer before it."),
    el("div.buttons", el("button.control.primary", "Sign in")),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(STORED_AS, JSON.stringify({ [header.value]: value.value }));
    // Nothing of the user before may stay on the page.
    location.reload();
  };
  const dialog = withAttributes(el("dialog", form), { id: "sign-in", "aria-label": "Sign in" });
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
