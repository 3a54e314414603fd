// Builds elements. Text is only ever appended as text, so nothing in a user's file becomes markup.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {Child[]} children
 */
export function div(className, ...children) {
  return el("div", { className }, ...children);
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export function button(text, onclick) {
  return el("button", { type: "button", onclick }, text);
}

/**
 * The top of a view.
 * @param {string} title
 * @param {string} text
 */
export function intro(title, text) {
  return div("intro", el("h1", {}, title), el("p", {}, text));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return el("section", { className: "card" }, el("h2", {}, title), ...children);
}

/** @param {Child[]} items */
export function bullets(items) {
  return el("ul", { className: "bullets" }, ...items.map((item) => el("li", {}, item)));
}

/**
 * A table whose first column names the rows.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = el("tr", {}, ...headings.map((text) => el("th", { scope: "col" }, text)));
  const body = rows.map(([name, ...cells]) => {
    const colSpan = cells.length === 1 ? headings.length - 1 : 1;
    const data = cells.map((cell) => el("td", { colSpan }, cell));
    return el("tr", {}, el("th", { scope: "row" }, name), ...data);
  });
  return div("scrolls", el("table", {}, el("thead", {}, head), el("tbody", {}, ...body)));
}

/** Code with a button that copies it. */
export class Snippet {
  #code = el("code");
  #copy = button("Copy", () => this.#copyCode());

  /** @param {string} name */
  constructor(name) {
    this.#copy.ariaLabel = `Copy ${name}`;
    this.#copy.onblur = () => (this.#copy.textContent = "Copy");
    this.element = div("snippet", el("pre", { title: name }, this.#code), this.#copy);
  }

  /** @param {string} text */
  show(text) {
    this.#code.textContent = text;
    this.#copy.textContent = "Copy";
  }

  async #copyCode() {
    try {
      await navigator.clipboard.writeText(this.#code.textContent);
      this.#copy.textContent = "Copied";
    } catch {
      // A page that came from another machine without TLS has no clipboard.
      getSelection()?.selectAllChildren(this.#code);
      this.#copy.textContent = "Selected";
    }
  }
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
