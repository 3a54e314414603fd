// The bearer token, for a server that wants one. It lasts as long as the browser's tab.

import { button, div, el } from "./dom.js";

const STORAGE_KEY = "posenc-token";

/** @type {Promise<boolean> | null} */
let question = null;

export function savedToken() {
  return sessionStorage.getItem(STORAGE_KEY);
}

/** Resolves to whether the user gave a token. Calls that ask at the same time share one dialog. */
export function askForToken() {
  question ??= showDialog().finally(() => (question = null));
  return question;
}

/** @returns {Promise<boolean>} */
function showDialog() {
  const input = el("input", {
    id: "token",
    type: "password",
    required: true,
    pattern: " *[!-~]+ *",
  });
  const dialog = el("dialog", { ariaLabel: "This server needs a token" });
  const form = el(
    "form",
    {},
    el("h2", {}, "This server needs a token"),
    el("p", {}, "A read token is enough. It stays in this tab, and never goes into a link."),
    el("label", { htmlFor: input.id }, "Token"),
    input,
    el("p", { className: "error" }, savedToken() ? "The server refused that token." : ""),
    div(
      "actions",
      el("button", { className: "primary" }, "Continue"),
      button("Cancel", () => dialog.close()),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(STORAGE_KEY, input.value.trim());
    dialog.close("given");
  };
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "given");
    };
  });
}
