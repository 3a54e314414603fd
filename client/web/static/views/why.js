// The "Why it works" view: a sentence with its encoding, and RoPE as clocks.

/** @import { Matrix } from "../lib/arrays.js" */
/** @import { Address } from "../lib/form.js" */

import { clocks } from "../charts/clocks.js";
import { Figure } from "../charts/figure.js";
import { heatmap } from "../charts/heatmap.js";
import { lines } from "../charts/lines.js";
import { clamp, matrixFromBase64, npyFile, rowOf, sequence } from "../lib/arrays.js";
import { slider, textBox } from "../lib/controls.js";
import { button, div, el, intro } from "../lib/dom.js";
import { FieldError, Form } from "../lib/form.js";
import { whole } from "../lib/format.js";

const DEFAULTS = { sentence: "the dog chased the cat up a tree", position: 20, distance: 3 };

/** @typedef {Form<typeof DEFAULTS>} WhyForm */

// Both are small, and have a low base, so that every pair can be seen to move.
const ADDED = { sinusoidal: { dim: 16, base: 100 } };
const ROPE = { rotary: { headDim: 16, pairing: "PAIRING_HALF", base: 100 } };
const MAX_WORDS = 24;
const SCORED_POSITIONS = 64;

/** @param {Address} address */
export function whyView(address) {
  const form = new Form(DEFAULTS, address);
  return div("view", sentenceSection(form), rotationSection(form));
}

/**
 * Stands in for a learned vector: numbers from -1 to 1 that depend only on the word.
 * @param {string} word
 * @param {number} width
 */
function seededVector(word, width) {
  let state = 0;
  const mix = (/** @type {number} */ input) => {
    state = Math.imul(state ^ input, 0x9e3779b1);
    return (state ^= state >>> 15);
  };
  for (const byte of new TextEncoder().encode(word.toLowerCase())) mix(byte + 1);
  return sequence(width, 256).map((i) => mix(i) / 2 ** 31);
}

/** @param {string} sentence */
function wordsOf(sentence) {
  return sentence.split(/\s+/).filter(Boolean);
}

/** @param {WhyForm} form */
function sentenceSection(form) {
  const swapper = new WordSwapper(form);
  const embeddings = new Figure("Embeddings (illustration)");
  const encoding = new Figure("Encoding");
  const sum = new Figure("Their sum");
  const results = div(
    "results",
    div("gallery three-up", embeddings.element, encoding.element, sum.element),
  );

  form.watch(["sentence"], results, async ({ sentence }, engine) => {
    const words = wordsOf(sentence);
    swapper.show(words.slice(0, MAX_WORDS));
    if (words.length < 1 || words.length > MAX_WORDS) {
      throw new FieldError("sentence", `Type from 1 to ${MAX_WORDS} words.`);
    }
    const [rows, columns] = [words.length, ADDED.sinusoidal.dim];
    const values = Float32Array.from(words.flatMap((word) => seededVector(word, columns)));
    const [table, encoded] = await Promise.all([
      engine.table(ADDED, { range: { start: 0, length: rows } }),
      engine.encode(ADDED, npyFile(values, [rows, columns], "embeddings.npy")),
    ]);

    const names = words.map((text, value) => ({ value, text, strong: swapper.moved(value) }));
    /** @type {(matrix: Matrix, ticks?: typeof names) => ReturnType<typeof heatmap>} */
    const chart = (matrix, ticks) =>
      heatmap({
        matrix,
        rows: { label: "position", names: ticks },
        columns: { label: "channel" },
        scale: { label: "value", from: -2, to: 2 },
        height: () => 48 + Math.max(72, 22 * rows),
      });
    embeddings.show(
      chart({ rows, columns, values }, names),
      "Seeded random vectors, not a model's. A word has the same row wherever it stands.",
    );
    encoding.show(chart(table), "A position has the same row whichever word stands there.");
    sum.show(
      chart(encoded, names),
      "What the model sees. A word that is moved or repeated now has a different row.",
    );
  });

  return el(
    "section",
    {},
    intro(
      "Attention cannot see the order of words",
      "To attention, a sentence is a bag of vectors. Adding a positional encoding marks each with its place.",
    ),
    div(
      "panel across",
      form.field("sentence", "Sentence", textBox({ live: true })),
      swapper.element,
    ),
    results,
  );
}

/** The words as buttons. Pressing two of them swaps them. */
class WordSwapper {
  #form;
  #buttons = el("div", { className: "actions", role: "group", ariaLabel: "Swap two words" });
  /** @type {number | null} */
  #held = null;
  /** @type {{ sentence: string, places: number[] }} */
  #lastSwap = { sentence: "", places: [] };

  element = div("field words", el("span", {}, "Pick two words to swap them"), this.#buttons);

  /** @param {WhyForm} form */
  constructor(form) {
    this.#form = form;
  }

  /** @param {string[]} words */
  show(words) {
    const focused = [...this.#buttons.children].findIndex(
      (each) => each === document.activeElement,
    );
    const buttons = words.map((word, place) => button(word, () => this.#press(words, place)));
    this.#buttons.replaceChildren(...buttons);
    this.#hold(null);
    buttons[focused]?.focus();
  }

  /** @param {number} place */
  moved(place) {
    const { sentence, places } = this.#lastSwap;
    return sentence === this.#form.values.sentence && places.includes(place);
  }

  /**
   * @param {string[]} words
   * @param {number} place
   */
  #press(words, place) {
    const held = this.#held;
    this.#hold(held === null ? place : null);
    if (held === null) return;
    const sentence = words.with(held, words[place]).with(place, words[held]).join(" ");
    this.#lastSwap = { sentence, places: [held, place] };
    this.#form.set({ sentence });
  }

  /** @param {number | null} place */
  #hold(place) {
    this.#held = place;
    [...this.#buttons.children].forEach((each, i) => (each.ariaPressed = String(i === place)));
  }
}

/** @param {WhyForm} form */
function rotationSection(form) {
  const pairs = ROPE.rotary.headDim / 2;
  // A key that is like the query, as one that the query is looking for would be.
  const query = seededVector("query", 2 * pairs);
  const key = seededVector("key", 2 * pairs).map((value, i) => query[i] + value / 2);
  let firstScored = 0;

  const dials = new Figure("Each pair turns like the hand of a clock");
  const grid = new Figure("The score at every two positions", {
    onPick: ({ row, column }) => form.set({ position: firstScored + row, distance: row - column }),
  });
  const curve = new Figure("The score by distance", {
    onPick: ({ column }) => form.set({ distance: column + 1 - SCORED_POSITIONS }),
  });
  const score = el("output", { className: "score", ariaLive: "off" });
  const results = div("results", dials.element, div("gallery halves", grid.element, curve.element));

  form.watch(["position", "distance"], results, async ({ position, distance }, engine) => {
    /** @param {number[]} values */
    const scoresAt = async (values) => {
      const scores = { positions: { reals: { values } }, query, key };
      const { matrix } = await engine.call("InspectService/Measure", { spec: ROPE, scores });
      return matrixFromBase64(matrix, values.length);
    };
    const first = Math.floor(position / SCORED_POSITIONS) * SCORED_POSITIONS;
    const distances = sequence(2 * SCORED_POSITIONS - 1, 1 - SCORED_POSITIONS);
    const [description, table, everywhere, around] = await Promise.all([
      engine.describe(ROPE),
      engine.table(ROPE, { reals: { values: [position, position - distance] } }),
      scoresAt(sequence(SCORED_POSITIONS, first)),
      scoresAt(distances.map((each) => position - each)),
    ]);
    firstScored = first;

    const names = [`query at ${whole(position)}`, `key at ${whole(position - distance)}`];
    const [queryHands, keyHands] = names.map((name, row) => {
      const values = rowOf(table, row);
      return { name, cosines: values.slice(0, pairs), sines: values.slice(pairs) };
    });
    dials.show(
      clocks([queryHands, keyHands], (description.waves?.wavelengths ?? []).map(Number)),
      "Each pair of channels turns at its own speed, given here in positions for a full turn. " +
        "Move the position: both hands turn, and the angle between them stays. A shift is a rotation.",
    );

    const byDistance = rowOf(around, distances.indexOf(0));
    const limit = Math.ceil(Math.max(...byDistance.map(Math.abs)));
    const ring = { row: position - first, column: position - distance - first };
    grid.show(
      heatmap({
        matrix: everywhere,
        rows: { label: "query at", first },
        columns: { label: "key at", first },
        scale: { label: "score", from: -limit, to: limit },
        height: (width) => clamp(width - 64, 200, 320),
        ring: ring.column >= 0 && ring.column < SCORED_POSITIONS ? ring : undefined,
      }),
      "One seeded query and key, as an illustration. Each diagonal has one colour. Drag the dot along it.",
    );
    curve.show(
      lines({
        xs: distances,
        x: { label: "distance" },
        y: { label: "score" },
        series: [{ name: "score", values: byDistance }],
        rules: [{ x: distance, text: `distance ${whole(distance)}` }],
        height: 320,
      }),
      "This curve is computed anew at every position, and it never changes.",
    );
    score.textContent = byDistance[distances.indexOf(distance)].toFixed(4);
  });

  const reach = SCORED_POSITIONS - 1;
  return el(
    "section",
    {},
    intro(
      "A shift is a rotation",
      "RoPE (rotary position embedding) adds nothing. It turns each query and key by its position, " +
        "so their score depends only on the distance between them.",
    ),
    div(
      "panel across sticky",
      form.field(
        "position",
        "Position of the query",
        slider(sequence(4 * reach + 1, 0, 0.25), { min: 0, max: 1e12 }),
      ),
      form.field(
        "distance",
        "Distance back to the key",
        slider(sequence(65, -32), { min: -reach, max: reach, integer: true }),
      ),
      el("label", { className: "field" }, el("span", {}, "Attention score"), score),
    ),
    results,
  );
}
