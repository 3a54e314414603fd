// Calls the server that served the page. docs/guide/http.md describes the routes.

/** @import { Answers, Diagnosis, Positions, Spec } from "../schema.js" */

import { parseNpy } from "./arrays.js";
import { askForToken, savedToken } from "./token.js";

/** @typedef {Record<string, File | string | null>} Parts Of a form. Empty ones are left out. */

/** The calls of one update, which all end when `signal` does. */
export class Engine {
  /** @param {AbortSignal} [signal] */
  constructor(signal) {
    this.signal = signal;
  }

  /**
   * @template {keyof Answers} Method
   * @param {Method} method
   * @param {object} request
   * @returns {Promise<Answers[Method]>}
   */
  async call(method, request) {
    return (await this.#post(`posenc.v1.${method}`, JSON.stringify(request))).json();
  }

  /** @param {Spec} spec */
  async describe(spec) {
    return (await this.call("EncodingService/Describe", { spec })).encoding;
  }

  /**
   * @param {Spec} spec
   * @param {Positions} positions
   */
  async table(spec, positions) {
    const response = await this.#post("v1/table", JSON.stringify({ spec, positions }));
    return parseNpy(await response.arrayBuffer());
  }

  /**
   * @param {Spec} spec
   * @param {Positions} positions
   * @param {string} format "npy" or "safetensors"
   */
  async tableFile(spec, positions, format) {
    const body = JSON.stringify({ spec, positions });
    const response = await this.#post(`v1/table?format=${format}`, body);
    return new File([await response.blob()], `table.${format}`);
  }

  /**
   * @param {Spec} spec
   * @param {File} file Embeddings.
   */
  async encode(spec, file) {
    const response = await this.#post("v1/encode", upload({ spec }, { file }));
    return parseNpy(await response.arrayBuffer());
  }

  /**
   * @param {object} header A DiagnoseHeader without its dumps.
   * @param {Parts} parts
   * @returns {Promise<Diagnosis>} Its notes include what the server guessed about a CSV file.
   */
  async diagnose(header, parts) {
    const response = await this.#post("v1/diagnose", upload(header, parts));
    const diagnosis = await response.json();
    const guesses = JSON.parse(response.headers.get("Posenc-Notes") ?? "[]");
    return { ...diagnosis, notes: [...guesses, ...(diagnosis.notes ?? [])] };
  }

  /**
   * Throws the server's message if it refuses.
   * @param {string} path
   * @param {string | FormData} body
   * @returns {Promise<Response>}
   */
  async #post(path, body) {
    const token = savedToken();
    const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
    if (typeof body === "string") headers.set("Content-Type", "application/json");
    const request = { method: "POST", headers, body, signal: this.signal };
    const response = await fetch(path, request).catch((cause) => {
      throw new Error("The server does not answer. Check that it is still running.", { cause });
    });
    if (response.ok) return response;
    if (response.status === 401 && (savedToken() !== token || (await askForToken()))) {
      return this.#post(path, body);
    }
    const error = await response.json().catch(() => ({}));
    throw new Error(error.message ?? `The server answered with status ${response.status}.`);
  }
}

/**
 * @param {object} header
 * @param {Parts} parts
 */
function upload(header, parts) {
  const form = new FormData();
  form.append("header", JSON.stringify(header));
  for (const [name, part] of Object.entries(parts)) if (part) form.append(name, part);
  return form;
}
