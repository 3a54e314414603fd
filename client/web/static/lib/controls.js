// The inputs of a form.

import { sequence } from "./arrays.js";
import { button, div, el } from "./dom.js";
import { parseNumber, whole } from "./format.js";

/**
 * @template Value
 * @typedef {object} Control
 * @property {string} kind Its class in the style sheet.
 * @property {HTMLElement[]} parts
 * @property {HTMLElement} input The part that the label names.
 * @property {(value: Value) => void} show
 * @property {(value: Value) => string} [problem] What is wrong with a value, if anything is.
 * @property {(value: Value) => void} [onChange] The form sets this.
 */

/** @typedef {{ min?: number, max?: number, integer?: boolean }} Limits */

/**
 * Four stops in each doubling: 16, 20, 24, 28, 32 and so on.
 * @param {number} first A power of two.
 * @param {number} last
 */
export function doublings(first, last) {
  const count = 4 * Math.log2(last / first) + 1;
  return sequence(count).map((i) => first * 2 ** Math.floor(i / 4) * (1 + (i % 4) / 4));
}

/**
 * Six stops in each power of ten: 10, 15, 20, 30, 50, 70, 100 and so on.
 * @param {number} first A power of ten.
 * @param {number} last
 */
export function decades(first, last) {
  const count = 6 * Math.round(Math.log10(last / first)) + 1;
  return sequence(count).map((i) => first * 10 ** Math.floor(i / 6) * [1, 1.5, 2, 3, 5, 7][i % 6]);
}

/**
 * A box to type a number in.
 * @param {Limits} limits The page's own. The engine checks the rest.
 * @returns {Control<number>}
 */
export function numberBox({ min = -Infinity, max = Infinity, integer = false }) {
  const input = el("input", { type: "text", autocomplete: "off", spellcheck: false });
  /** @type {Control<number>} */
  const control = {
    kind: "number",
    parts: [input],
    input,
    show(value) {
      if (!Number.isNaN(value)) input.value = whole(value);
      input.classList.toggle("long", input.value.length > 9);
    },
    problem(value) {
      if (!Number.isFinite(value)) return "Enter a number, such as 4096, 1e9 or 2^20.";
      if (integer && !Number.isInteger(value)) return "Enter a whole number.";
      return value < min || value > max
        ? `Enter a number from ${whole(min)} to ${whole(max)}.`
        : "";
    },
  };
  input.onchange = () => control.onChange?.(parseNumber(input.value));
  return control;
}

/**
 * A number box, and a slider that moves through `stops`.
 * @param {number[]} stops
 * @param {Limits} limits
 * @returns {Control<number>}
 */
export function slider(stops, limits = {}) {
  const control = numberBox(limits);
  const showInBox = control.show;
  const range = el("input", { type: "range", min: "0", max: String(stops.length - 1) });
  range.oninput = () => control.onChange?.(stops[range.valueAsNumber]);
  control.kind = "slider";
  control.parts.push(range);
  control.show = (value) => {
    showInBox(value);
    const stop = stops.findLastIndex((each) => each <= value);
    range.valueAsNumber = Math.max(0, stop);
    range.ariaValueText = whole(value);
  };
  return control;
}

/**
 * @param {Record<string, string>} labels By value.
 * @param {string} value
 */
function checkChoice(labels, value) {
  return Object.hasOwn(labels, value) ? "" : `There is no choice "${value}". Pick one of these.`;
}

/**
 * A drop-down list.
 * @param {Record<string, string>} labels By value.
 * @returns {Control<string> & { offer: (labels: Record<string, string>) => void }}
 */
export function menu(labels) {
  const input = el("select");
  let shown = "";
  /** @type {ReturnType<typeof menu>} */
  const control = {
    kind: "menu",
    parts: [input],
    input,
    show: (value) => (input.value = shown = value),
    problem: (value) => checkChoice(labels, value),
    offer(choices) {
      labels = choices;
      input.replaceChildren(...Object.entries(labels).map(([key, text]) => new Option(text, key)));
      input.value = shown;
    },
  };
  control.offer(labels);
  input.onchange = () => control.onChange?.(input.value);
  return control;
}

/**
 * Radio buttons that look like chips. The value "" checks none.
 * @param {string} name
 * @param {Record<string, string>} labels By value.
 * @returns {Control<string>}
 */
export function chips(name, labels) {
  const radios = Object.keys(labels).map((value) =>
    el("input", { type: "radio", name, value, onchange: () => control.onChange?.(value) }),
  );
  const input = el("fieldset", {}, ...radios.map((r) => el("label", {}, r, labels[r.value])));
  /** @type {Control<string>} */
  const control = {
    kind: "chips",
    parts: [input],
    input,
    show(value) {
      for (const radio of radios) radio.checked = radio.value === value;
    },
    problem: (value) => checkChoice(labels, value),
  };
  return control;
}

/**
 * @param {{ placeholder?: string, live?: boolean, suggestions?: HTMLDataListElement }} options
 *   A live box reports every keystroke.
 * @returns {Control<string>}
 */
export function textBox({ placeholder = "", live = false, suggestions } = {}) {
  const input = el("input", { type: "text", placeholder, autocomplete: "off", spellcheck: false });
  if (suggestions) input.setAttribute("list", suggestions.id);
  /** @type {Control<string>} */
  const control = {
    kind: "text",
    parts: [input],
    input,
    show(value) {
      if (input.value !== value) input.value = value;
    },
  };
  input.addEventListener(live ? "input" : "change", () => control.onChange?.(input.value));
  return control;
}

/**
 * Takes files that are dropped on it or chosen in a dialog.
 * @template Value
 * @param {object} options
 * @param {string} options.prompt
 * @param {Value} options.empty The value without a file.
 * @param {(value: Value) => string} options.nameOf
 * @param {(files: File[]) => Promise<Value> | Value} options.read It must not throw.
 * @param {boolean} [options.multiple]
 * @returns {Control<Value>}
 */
export function dropZone({ prompt, empty, nameOf, read, multiple = false }) {
  const input = el("input", { type: "file", multiple });
  const text = el("span");
  const remove = button("Remove", () => control.onChange?.(empty));
  const zone = div("zone", input, text, remove);
  let changes = 0;
  /** @type {Control<Value>} */
  const control = {
    kind: "drop",
    parts: [zone],
    input,
    show(value) {
      text.textContent = value === empty ? prompt : nameOf(value);
      remove.hidden = value === empty;
    },
  };
  const take = async (/** @type {File[]} */ files) => {
    zone.classList.remove("over");
    if (!files.length) return;
    const change = ++changes;
    zone.ariaBusy = "true";
    const value = await read(files);
    if (change !== changes) return; // Another file came while this one was being read.
    control.onChange?.(value);
    zone.ariaBusy = "false";
  };
  input.onchange = () => {
    take([...(input.files ?? [])]);
    input.value = ""; // So that choosing the same file again reads it again.
  };
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => take([...(event.dataTransfer?.files ?? [])]);
  return control;
}
