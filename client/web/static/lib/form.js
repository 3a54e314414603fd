// A view's settings: their fields, their place in the URL, and the work that depends on them.

/** @import { Control } from "./controls.js" */

import { div, el } from "./dom.js";
import { Engine } from "./engine.js";
import { parseNumber } from "./format.js";
import { Updater } from "./updater.js";

/**
 * A view's part of the URL.
 * @typedef {{ query: URLSearchParams, save: (query: URLSearchParams) => void }} Address
 */

/**
 * @template Values
 * @typedef {object} FieldOptions
 * @property {string} [hint]
 * @property {(values: Values) => boolean} [when] Whether the field applies.
 * @property {string[]} [names] What the engine's errors call it, such as "head_dim".
 * @property {Partial<Values>} [resets] Other settings to change with it.
 */

/** A longer setting, such as a large config, is left out of the URL. */
export const MAX_LINK_TEXT = 16_000;

/** An error that belongs beside one field. */
export class FieldError extends Error {
  /**
   * @param {string} key
   * @param {string} message
   */
  constructor(key, message) {
    super(message);
    this.key = key;
  }
}

/**
 * Puts any error of `work` beside the field `key`.
 * @template T
 * @param {string} key
 * @param {Promise<T>} work
 * @param {string} advice Follows the error's own message.
 */
export function blame(key, work, advice = "") {
  return work.catch((error) => Promise.reject(new FieldError(key, error.message + advice)));
}

/**
 * Numbers and texts go into the URL. Files do not.
 * @template {Record<string, number | string | File | null>} Values
 */
export class Form {
  /** @type {Map<string, Field<Values>>} */
  #fields = new Map();
  /** @type {{ keys: string[], update: () => void }[]} */
  #watchers = [];
  /** @type {Map<HTMLElement, FieldError>} By the region whose update failed. */
  #errors = new Map();
  #defaults;
  #address;

  /**
   * @param {Values} defaults
   * @param {Address} address
   */
  constructor(defaults, address) {
    this.#defaults = defaults;
    this.#address = address;
    const given = [...address.query].flatMap(([key, text]) => {
      if (typeof defaults[key] === "number") return [[key, parseNumber(text)]];
      return typeof defaults[key] === "string" ? [[key, text]] : [];
    });
    /** @type {Values} */
    this.values = { ...defaults, ...Object.fromEntries(given) };
  }

  /**
   * Makes the field of one setting.
   * @template {keyof Values & string} Key
   * @param {Key} key
   * @param {string} label
   * @param {Control<Values[Key]>} control
   * @param {FieldOptions<Values>} options
   */
  field(key, label, control, options = {}) {
    const field = new Field(key, label, /** @type {Control<unknown>} */ (control), options);
    control.onChange = (value) => {
      this.set(/** @type {Partial<Values>} */ ({ ...options.resets, [key]: value }));
    };
    this.#fields.set(key, field);
    field.show(this.values);
    return field.element;
  }

  /** @param {Partial<Values>} changes */
  set(changes) {
    const before = this.values;
    this.values = { ...before, ...changes };
    const saved = Object.entries(this.values)
      .filter(([key, value]) => value !== this.#defaults[key] && typeof value !== "object")
      .map(([key, value]) => [key, String(value)])
      .filter(([, text]) => text.length <= MAX_LINK_TEXT);
    this.#address.save(new URLSearchParams(saved));
    for (const field of this.#fields.values()) field.show(this.values);
    for (const { keys, update } of this.#watchers) {
      if (keys.some((key) => !Object.is(before[key], this.values[key]))) update();
    }
  }

  /**
   * Runs `work` to fill `region`, now and whenever one of the settings `keys` changes.
   * @param {(keyof Values & string)[]} keys
   * @param {HTMLElement} region
   * @param {(values: Values, engine: Engine) => Promise<void>} work
   */
  watch(keys, region, work) {
    const alert = el("p", { className: "error banner", role: "alert" });
    region.prepend(alert);
    const fields = () =>
      keys.flatMap((key) => this.#fields.get(key) ?? []).filter((f) => f.applies);
    const updater = new Updater(
      async (signal) => {
        for (const field of fields()) field.check(this.values);
        await work(this.values, new Engine(signal));
      },
      (error) => {
        const placed = error && placeError(error, fields());
        if (placed) this.#errors.set(region, placed);
        else this.#errors.delete(region);
        for (const field of this.#fields.values()) field.showError([...this.#errors.values()]);
        alert.textContent = error && !placed ? error.message : "";
        region.classList.toggle("stale", error !== null);
        region.ariaBusy = "false";
      },
    );
    const update = () => {
      region.ariaBusy = "true";
      updater.request();
    };
    this.#watchers.push({ keys, update });
    queueMicrotask(update); // By then the view has made all its fields.
    return region;
  }
}

/**
 * Finds the field of an error. The engine begins its messages with a path: "spec.rotary.base is".
 * @template Values
 * @param {Error} error
 * @param {Field<Values>[]} fields
 */
function placeError(error, fields) {
  if (error instanceof FieldError) return error;
  const [path] = error.message.split(" ", 1);
  const field = fields.find(({ options }) => options.names?.includes(path.replace(/.*\./, "")));
  return field ? new FieldError(field.key, field.label + error.message.slice(path.length)) : null;
}

/**
 * A control with its label, its hint and its error.
 * @template Values
 */
class Field {
  #control;
  #error;

  /**
   * @param {string} key
   * @param {string} label
   * @param {Control<unknown>} control
   * @param {FieldOptions<Values>} options
   */
  constructor(key, label, control, options) {
    this.key = key;
    this.label = label;
    this.options = options;
    this.#control = control;
    this.#error = el("p", { id: `${key}-error`, className: "error", role: "alert" });
    const hint = el("p", { id: `${key}-hint`, className: "hint" }, options.hint ?? "");
    control.input.id = `${key}-input`; // A view's name as an id would take the focus.
    control.input.setAttribute("aria-describedby", `${this.#error.id} ${hint.id}`);
    for (const part of control.parts)
      if (part.matches("[type=range], fieldset")) part.ariaLabel = label;
    const caption = el("label", { htmlFor: control.input.id }, label);
    this.element = div(`field ${control.kind}`, caption, ...control.parts, this.#error, hint);
  }

  get applies() {
    return !this.element.hidden;
  }

  /** @param {Values} values */
  show(values) {
    this.element.hidden = this.options.when?.(values) === false;
    this.#control.show(this.#valueIn(values));
  }

  /** @param {Values} values */
  check(values) {
    const problem = this.#control.problem?.(this.#valueIn(values));
    if (problem) throw new FieldError(this.key, problem);
  }

  /** @param {FieldError[]} errors Of all the fields. */
  showError(errors) {
    const message = errors.find(({ key }) => key === this.key)?.message ?? "";
    if (message !== this.#error.textContent) this.#error.textContent = message;
    this.#control.input.ariaInvalid = message ? "true" : null;
  }

  /** @param {Values} values */
  #valueIn(values) {
    return values[/** @type {keyof Values} */ (this.key)];
  }
}
