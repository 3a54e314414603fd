// The fields that choose a model: a type from the catalog, or a file.

/** @import { Engine } from "../lib/engine.js" */
/** @import { Form } from "../lib/form.js" */
/** @import { CatalogEntry } from "../schema.js" */

import { toBase64 } from "../lib/arrays.js";
import { dropZone, textBox } from "../lib/controls.js";
import { el } from "../lib/dom.js";
import { FieldError, MAX_LINK_TEXT, blame } from "../lib/form.js";
import { ggufAsJson, isGguf } from "../lib/gguf.js";

const MAX_CONFIG_BYTES = 2 * 2 ** 20;

/** @type {Record<string, string>} The key that names a type, in each format that has defaults. */
const TYPE_KEYS = {
  CONFIG_FORMAT_TRANSFORMERS: "model_type",
  CONFIG_FORMAT_DIFFUSERS: "_class_name",
  CONFIG_FORMAT_TIMM: "architecture",
};

/** The types of model that can be picked by name. */
export class Catalog {
  suggestions = el("datalist", { id: "catalog" });
  /** @type {CatalogEntry[] | null} In the engine's order, which has transformers' types first. */
  #entries = null;

  /** @param {Engine} engine */
  async load(engine) {
    if (!this.#entries) {
      const { models } = await engine.call("EncodingService/ListModels", {});
      this.#entries = models.filter(({ format }) => format in TYPE_KEYS);
      const names = this.#entries.filter(({ refusal }) => !refusal).map(({ name }) => name);
      this.suggestions.replaceChildren(...names.map((name) => new Option(name, name)));
    }
    return this.#entries;
  }

  /**
   * The config of a type with all its defaults, and what to add if the engine refuses that.
   * @param {string} name
   * @param {Engine} engine
   */
  async configOf(name, engine) {
    const entry = (await this.load(engine)).find((each) => each.name === name);
    const config = JSON.stringify({ [entry ? TYPE_KEYS[entry.format] : "model_type"]: name });
    const advice = entry?.parts ? ". This type is made of other models, so drop its config" : "";
    return { name, content: toBase64(new TextEncoder().encode(config)), advice };
  }
}

/**
 * A dropped model as text, so that a link can carry it: "NAME/CONFIG" with the config in base64,
 * or "NAME/!REASON" if it could not be read.
 * @param {File[]} files
 */
async function readModel(files) {
  const [file] = files;
  try {
    const gguf = await isGguf(file);
    if (!gguf && files.length > 1) throw new Error("give one model at a time");
    const config = gguf ? new Blob([await ggufAsJson(files)]) : file;
    if (config.size > MAX_CONFIG_BYTES) {
      throw new Error(
        "a config may have at most 2 MiB; give config.json, params.json or a GGUF file",
      );
    }
    return `${file.name}/${toBase64(new Uint8Array(await config.arrayBuffer()))}`;
  } catch (error) {
    return `${file.name}/!${/** @type {Error} */ (error).message}`;
  }
}

/** @param {string} dropped */
function splitDropped(dropped) {
  const [name] = dropped.split("/", 1);
  return { name, content: dropped.slice(name.length + 1) };
}

/**
 * @template {Record<string, string | number>} Values
 */
export class ModelPicker {
  #keys;
  #catalog;

  /**
   * @param {Form<Values>} form
   * @param {Catalog} catalog
   * @param {{ type: string, file: string }} keys Of the two settings, which are texts.
   * @param {{ type: string, file: string }} labels
   * @param {Record<string, string>} resets Other settings to change with the model.
   */
  constructor(form, catalog, keys, labels, resets = {}) {
    this.#keys = keys;
    this.#catalog = catalog;
    const texts = /** @type {Form<Record<string, string>>} */ (/** @type {unknown} */ (form));
    const name = textBox({ placeholder: "Search the catalog", suggestions: catalog.suggestions });
    const zone = dropZone({
      prompt: "Drop config.json or a GGUF file, or choose one",
      empty: "",
      multiple: true,
      read: readModel,
      nameOf: (/** @type {string} */ dropped) =>
        splitDropped(dropped).name +
        (dropped.length > MAX_LINK_TEXT ? " (too large for a link)" : ""),
    });
    this.typeField = texts.field(keys.type, labels.type, name, {
      resets: { ...resets, [keys.file]: "" },
    });
    this.fileField = texts.field(keys.file, labels.file, zone, {
      resets: { ...resets, [keys.type]: "" },
    });
  }

  /**
   * The chosen model, or null.
   * @param {Values} values
   * @param {Engine} engine
   */
  async resolve(values, engine, layerType = "") {
    const [type, file] = [String(values[this.#keys.type]).trim(), String(values[this.#keys.file])];
    if (!type && !file) return null;
    const key = file ? this.#keys.file : this.#keys.type;
    const { name, content, advice } = file
      ? { ...splitDropped(file), advice: "" }
      : await this.#catalog.configOf(type, engine);
    if (content.startsWith("!"))
      throw new FieldError(key, `Cannot read ${name}: ${content.slice(1)}.`);
    const request = { configJson: content, layerType, describe: true };
    const model = await blame(key, engine.call("EncodingService/ResolveModel", request), advice);
    return { name, request, model, isFile: Boolean(file) };
  }
}

/** @typedef {NonNullable<Awaited<ReturnType<ModelPicker<{}>["resolve"]>>>} Picked */
