// The Encoding view: one table, as a heatmap, as curves, and as the similarity of its rows.

/** @import { Matrix, Region } from "../lib/arrays.js" */
/** @import { Address } from "../lib/form.js" */
/** @import { Range, Spec } from "../schema.js" */
/** @import { Family, Settings } from "./families.js" */

import { Figure } from "../charts/figure.js";
import { heatmap } from "../charts/heatmap.js";
import { lanes, lines } from "../charts/lines.js";
import {
  clamp,
  columnOf,
  crop,
  largestMagnitude,
  matrixFromBase64,
  sequence,
} from "../lib/arrays.js";
import { chips, decades, doublings, menu, numberBox, slider, textBox } from "../lib/controls.js";
import { Snippet, button, card, div, el, intro, saveFile } from "../lib/dom.js";
import { Engine } from "../lib/engine.js";
import { FieldError, Form } from "../lib/form.js";
import { exactFloat32, whole } from "../lib/format.js";
import { DEFAULTS, FAMILIES, SCALINGS, tableOf } from "./families.js";

// The page holds the whole table, which at these limits is 64 MiB.
const MAX_WIDTH = 1024;
const MAX_LENGTH = 16384;
const MAX_START = 9e15; // Leaves room for the longest table below 2^53.
const MAX_COMPARED_POSITIONS = 128;
const MAX_CURVES = 6;
const FADING_ROWS = 512;

/** @param {Address} address */
export function encodingView(address) {
  const form = new Form(DEFAULTS, address);
  const figures = new TableFigures(form);
  const takeAway = new TakeAway();
  const results = div("results", figures.element, takeAway.element);

  const keys = /** @type {(keyof Settings)[]} */ (Object.keys(DEFAULTS));
  form.watch(keys, results, async (settings, engine) => {
    if (settings.family === "grid" && settings.dim % 4 !== 0) {
      throw new FieldError(
        "dim",
        "Each of the two axes needs whole pairs, so use a multiple of 4.",
      );
    }
    const table = tableOf(settings);
    const [description, show] = await Promise.all([
      engine.describe(table.spec),
      figures.load(settings, table, engine),
    ]);
    show();
    takeAway.show(table, description.summary);
  });

  return div(
    "view",
    intro(
      "What an encoding looks like",
      "A positional encoding is a table with a row for each position. Turn the knobs, and watch it change.",
    ),
    div("columns", controls(form), results),
  );
}

/** @param {Form<Settings>} form */
function controls(form) {
  /** @param {string[]} names */
  const only =
    (...names) =>
    (/** @type {Settings} */ { family }) =>
      names.includes(family);
  const titles = (/** @type {Record<string, { title: string }>} */ choices) =>
    Object.fromEntries(Object.entries(choices).map(([key, { title }]) => [key, title]));
  const unzoomed = { zoom: "", channels: "" };
  const sizes = (/** @type {number} */ max) => ({ min: 1, max, integer: true });
  const ranged = only("sinusoidal", "rope", "alibi", "t5");
  const waves = only("sinusoidal", "rope", "grid");
  const scaled = (/** @type {Settings} */ s) => s.family === "rope" && s.scaling !== "none";

  const family = chips("family", titles(FAMILIES));
  const familyField = form.field("family", "Family", family);
  family.onChange = (name) => {
    // Biases are read at distances, and the keys before the query are at negative ones.
    const { length } = form.values;
    const start = { alibi: 1 - length, t5: -Math.floor(length / 2) }[name] ?? 0;
    form.set({ family: name, start, ...unzoomed });
  };

  const start = form.field(
    "start",
    "First position",
    numberBox({ min: -MAX_START, max: MAX_START, integer: true }),
    { when: ranged },
  );
  const jump = (/** @type {string} */ text, /** @type {number} */ start) =>
    button(text, () => form.set({ start }));
  start.append(
    div("actions", el("span", {}, "Jump to"), jump("0", 0), jump("10⁶", 1e6), jump("10⁹", 1e9)),
  );

  return div(
    "panel",
    familyField,
    form.field("dim", "Width", slider([4, 8, 12, ...doublings(16, MAX_WIDTH)], sizes(MAX_WIDTH)), {
      when: waves,
      names: ["dim", "head_dim", "rotary_dim"],
      resets: unzoomed,
    }),
    form.field("heads", "Heads", slider(sequence(64, 1), sizes(MAX_WIDTH)), {
      when: only("alibi"),
      resets: unzoomed,
    }),
    form.field("stack", "Stack", menu({ encoder: "Encoder", decoder: "Decoder" }), {
      when: only("t5"),
    }),
    form.field("base", "Base", slider(decades(10, 1e7)), { when: waves, names: ["base"] }),
    form.field("length", "Length", slider(doublings(4, 8192), sizes(MAX_LENGTH)), {
      when: ranged,
      resets: { zoom: "" },
    }),
    form.field("side", "Patches a side", slider(sequence(63, 2), sizes(Math.sqrt(MAX_LENGTH))), {
      when: only("grid"),
      resets: { zoom: "" },
    }),
    form.field("scale", "Position scale", slider(doublings(1 / 16, 4)), {
      when: only("sinusoidal"),
      names: ["position_scale"],
    }),
    form.field(
      "layout",
      "Layout",
      menu({
        interleaved: "Interleaved",
        sin_cos: "Sines, then cosines",
        cos_sin: "Cosines, then sines",
      }),
      { when: only("sinusoidal") },
    ),
    form.field("scaling", "Scaling", menu(titles(SCALINGS)), { when: only("rope") }),
    form.field("factor", "Factor", slider(doublings(1, 64)), { when: scaled, names: ["factor"] }),
    form.field("trained", "Trained length", slider(doublings(16, 8192), { integer: true }), {
      when: (settings) => scaled(settings) && settings.scaling !== "linear",
      names: ["original_length", "max_length"],
    }),
    start,
    form.field("channels", "Curves to draw", textBox({ placeholder: "such as 0, 8, 32" }), {
      when: only("sinusoidal", "rope", "grid", "alibi"),
    }),
  );
}

/** The table that is shown, as words, a command, Python and files. */
class TakeAway {
  #summary = el("p");
  #command = new Snippet("the command");
  #python = new Snippet("the Python");
  #downloads = div("actions");

  element = card(
    "Make this table yourself",
    this.#summary,
    this.#command.element,
    this.#python.element,
    this.#downloads,
  );

  /**
   * @param {ReturnType<typeof tableOf>} table
   * @param {string} summary
   */
  show({ spec, range, command, python }, summary) {
    this.#summary.textContent = summary;
    this.#command.show(command);
    this.#python.show(python);
    const error = el("span", { className: "error", role: "alert" });
    const buttons = ["npy", "safetensors"].map((format) =>
      button(`Download .${format}`, () => {
        error.textContent = "";
        new Engine().tableFile(spec, { range }, format).then(
          (file) => saveFile(file, file.name),
          (cause) => (error.textContent = cause.message),
        );
      }),
    );
    this.#downloads.replaceChildren(...buttons, error);
  }
}

/** The three figures, which all show the part of the table that is zoomed in on. */
class TableFigures {
  #form;
  #zoomOut = button("Zoom out", () => this.#form.set({ zoom: "" }));
  #heatmap = new Figure("The table", {
    actions: [button("Zoom in", () => this.#zoomIn()), this.#zoomOut],
    onSelect: (region) => this.#zoomTo(region),
    onPick: ({ column }) => this.#toggleCurve(this.#shown.region.left + column),
  });
  #similarity = new Figure("Similarity of positions");
  #curves = new Figure("Single channels");
  /** @type {{ region: Region, channels: number[] }} */
  #shown = { region: { top: 0, left: 0, rows: 1, columns: 1 }, channels: [] };
  /** @type {{ key: string, table: Matrix } | null} So that a zoom downloads nothing. */
  #last = null;

  element = div("gallery", this.#heatmap.element, this.#similarity.element, this.#curves.element);

  /** @param {Form<Settings>} form */
  constructor(form) {
    this.#form = form;
  }

  /**
   * Gets the numbers, and returns a function that draws them.
   * @param {Settings} settings
   * @param {{ spec: Spec, range: Range }} source
   * @param {Engine} engine
   */
  async load(settings, { spec, range }, engine) {
    const family = FAMILIES[settings.family];
    const [top, rows] = zoomedSpan(settings.zoom.split("_").slice(0, 2), range.length);
    const first = range.start + top;
    const step = Math.ceil(rows / MAX_COMPARED_POSITIONS);
    const compared = sequence(Math.ceil(rows / step), first, step);
    const key = JSON.stringify([spec, range]);
    const [table, measured] = await Promise.all([
      this.#last?.key === key ? this.#last.table : engine.table(spec, { range }),
      family.bias
        ? null
        : engine.call("InspectService/Measure", {
            spec,
            similarity: { reals: { values: compared } },
          }),
    ]);
    this.#last = { key, table };
    const [left, columns] = zoomedSpan(settings.zoom.split("_").slice(2), table.columns);
    const region = { top, left, rows, columns };
    const channels = chooseChannels(settings.channels, family, region, table.columns);

    return () => {
      this.#shown = { region, channels };
      this.#zoomOut.disabled = !settings.zoom;
      this.element.classList.toggle("two-up", measured !== null);
      const similarity = measured && matrixFromBase64(measured.matrix, compared.length);
      this.#showSimilarity(family, similarity, first, step);
      this.#showTable(family, table, first);
    };
  }

  /**
   * @param {Family} family
   * @param {Matrix} table
   * @param {number} first The first position that is shown.
   */
  #showTable(family, table, first) {
    const { region, channels } = this.#shown;
    const to = largestMagnitude(table.values) || 1;
    const from = table.values instanceof Int32Array ? 0 : -to;
    this.#heatmap.show(
      heatmap({
        matrix: crop(table, region),
        rows: { label: family.row, first },
        columns: { label: family.column, first: region.left },
        scale: { label: family.bias ?? "value", from, to },
        height: (width) => clamp(width * 0.7, 280, 360),
      }),
      [
        family.about,
        region.rows > FADING_ROWS && !family.bias ? "Waves that are too fast to draw fade." : "",
        table.columns > 1 ? `Drag to zoom, or click a ${family.column} to draw its curve.` : "",
      ].join(" "),
    );
    const rows = crop(table, { ...region, left: 0, columns: table.columns });
    const curves = {
      xs: sequence(region.rows, first),
      x: { label: family.row },
      series: channels.map((c) => ({ name: `${family.column} ${c}`, values: columnOf(rows, c) })),
      format: exactFloat32,
    };
    this.#curves.show(
      family.bias
        ? lines({ ...curves, y: { label: family.bias }, height: 260 })
        : lanes({ ...curves, label: family.column, from, to }),
      "Each curve is one column of the table.",
    );
  }

  /**
   * @param {Family} family
   * @param {Matrix | null} matrix
   * @param {number} first
   * @param {number} step
   */
  #showSimilarity(family, matrix, first, step) {
    const index = { label: family.row, first, step };
    const least = Math.min(0.9, ...(matrix?.values ?? []));
    const from = least < 0 ? -1 : Math.floor(10 * least) / 10;
    const scale = { label: "cosine similarity", from, to: 1 };
    const height = (/** @type {number} */ width) => clamp(width - 64, 200, 360);
    const sampling = step > 1 ? ` It compares one ${family.row} in ${whole(step)}.` : "";
    this.#similarity.show(
      matrix && heatmap({ matrix, rows: index, columns: index, scale, height }),
      `Neighbours have similar rows, and that is how a model can tell near from far.${sampling}`,
    );
  }

  /** Shows half as much each way, around the cursor. */
  #zoomIn() {
    const { region } = this.#shown;
    const { row, column } = this.#heatmap.cursor;
    const [rows, columns] = [Math.ceil(region.rows / 2), Math.ceil(region.columns / 2)];
    const top = clamp(row - (rows >> 1), 0, region.rows - rows);
    const left = clamp(column - (columns >> 1), 0, region.columns - columns);
    this.#heatmap.cursor = { row: row - top, column: column - left };
    this.#zoomTo({ top, left, rows, columns });
  }

  /** @param {Region} part Of what is shown now. */
  #zoomTo({ top, left, rows, columns }) {
    const { region } = this.#shown;
    this.#form.set({ zoom: [region.top + top, rows, region.left + left, columns].join("_") });
  }

  /** @param {number} channel */
  #toggleCurve(channel) {
    const { channels } = this.#shown;
    const others = channels.filter((each) => each !== channel);
    const chosen =
      others.length < channels.length ? others : [...others.slice(1 - MAX_CURVES), channel];
    this.#form.set({ channels: chosen.sort((a, b) => a - b).join(", ") });
  }
}

/**
 * The first cell and the number of cells that a zoom shows along one axis.
 * @param {string[]} zoom Those two, as the URL has them.
 * @param {number} size
 */
function zoomedSpan(zoom, size) {
  const first = clamp(parseInt(zoom[0]) || 0, 0, size - 1);
  return [first, clamp(parseInt(zoom[1]) || size, 1, size - first)];
}

/**
 * The channels that the user listed, or else a few of those in `region`.
 * @param {string} list
 * @param {Family} family
 * @param {Region} region
 * @param {number} width
 */
function chooseChannels(list, { curveStep }, { left, columns }, width) {
  const listed = list
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(Number);
  if (
    listed.length > MAX_CURVES ||
    !listed.every((c) => Number.isInteger(c) && c >= 0 && c < width)
  ) {
    throw new FieldError("channels", `List up to ${MAX_CURVES} numbers from 0 to ${width - 1}.`);
  }
  const spread = sequence(4, 0, curveStep).map((part) => left + Math.floor(part * columns));
  return [...new Set(listed.length ? listed : spread)];
}
