// The Precision view: how far the usual ways to compute RoPE's table are from the exact one.

/** @import { Address } from "../lib/form.js" */
/** @import { Engine } from "../lib/engine.js" */

import { Figure } from "../charts/figure.js";
import { heatmap } from "../charts/heatmap.js";
import { lines } from "../charts/lines.js";
import { columnOf, matrixFromBase64, sequence } from "../lib/arrays.js";
import { decades, doublings, menu, slider } from "../lib/controls.js";
import { card, div, intro, table } from "../lib/dom.js";
import { FieldError, Form } from "../lib/form.js";
import { enumWord, exactFloat32, rounded, whole } from "../lib/format.js";

const DEFAULTS = {
  dim: 128,
  base: 10000,
  position: 4096,
  recipe: "bfloat16_frequencies",
  pair: 10,
};

/** @typedef {typeof DEFAULTS} Settings */

/** @type {Record<string, { name: string, when: string }>} The best first. */
const RECIPES = {
  exact_float32: { name: "posenc, as float32", when: "Exact, then rounded once." },
  float32: { name: "float32 throughout", when: "The usual code." },
  exact_bfloat16: { name: "posenc, as bfloat16", when: "Exact, then rounded once." },
  bfloat16_frequencies: {
    name: "frequencies in bfloat16",
    when: "The whole model was cast, with its inv_freq.",
  },
  bfloat16_positions: {
    name: "positions in bfloat16",
    when: "The position ids took the model's dtype.",
  },
};

const POSITIONS = sequence(30, 1).map((exponent) => 2 ** exponent);
const WINDOW = 128; // An error is the largest in this many positions.
const MAX_WIDTH = 256;

/**
 * Each recipe's errors in the window that ends at each of `ends`, by the recipe's key.
 * @param {Engine} engine
 * @param {Settings} settings
 * @param {number[]} ends
 */
async function measureDrift(engine, { dim, base }, ends, wantRows = false) {
  const ranges = ends.map((end) => ({
    start: windowStart(end),
    length: end + 1 - windowStart(end),
  }));
  const spec = { rotary: { headDim: dim, pairing: "PAIRING_HALF", base } };
  const { recipes = [] } = await engine.call("InspectService/Measure", {
    spec,
    drift: { ranges, wantRows },
  });
  return Object.fromEntries(recipes.map((drift) => [enumWord(drift.recipe, "RECIPE_"), drift]));
}

/** @param {number} end */
function windowStart(end) {
  return Math.max(0, end + 1 - WINDOW);
}

/** @param {Address} address */
export function precisionView(address) {
  const form = new Form(DEFAULTS, address);
  const names = Object.fromEntries(Object.entries(RECIPES).map(([key, { name }]) => [key, name]));
  const controls = div(
    "panel",
    form.field(
      "dim",
      "Head width",
      slider(doublings(32, MAX_WIDTH), { min: 2, max: MAX_WIDTH, integer: true }),
      {
        names: ["head_dim", "rotary_dim"],
      },
    ),
    form.field("base", "Base", slider(decades(100, 1e7)), { names: ["base"] }),
    form.field(
      "position",
      "Position",
      slider(doublings(16, 2 ** 30), { min: 1, max: 2 ** 40, integer: true }),
    ),
    form.field(
      "pair",
      "Pair to look at",
      slider(sequence(64), { min: 0, max: MAX_WIDTH / 2, integer: true }),
    ),
    form.field("recipe", "Recipe to look at", menu(names)),
  );
  return div(
    "view",
    intro(
      "How rounding errors grow",
      "An angle is a position times a frequency, so a tiny error in either grows with the position. " +
        "This is RoPE's table, computed in five ways.",
    ),
    div("columns", controls, div("results", overview(form), closeUp(form))),
  );
}

/** @param {Form<Settings>} form */
function overview(form) {
  const figure = new Figure("Largest error by position", {
    onPick: ({ column }) => form.set({ position: POSITIONS[column] }),
  });
  /** @type {{ key: string, drift: Awaited<ReturnType<typeof measureDrift>> } | null} */
  let last = null; // So that moving the position measures nothing again.
  const region = div("results", figure.element);
  return form.watch(["dim", "base", "position"], region, async (settings, engine) => {
    const key = `${settings.dim} ${settings.base}`;
    if (last?.key !== key) last = { key, drift: await measureDrift(engine, settings, POSITIONS) };
    const { drift } = last;
    figure.show(
      lines({
        xs: POSITIONS,
        x: { label: "position", log: true },
        y: { label: "largest error", log: true },
        series: Object.entries(RECIPES).map(([recipe, { name }]) => ({
          name,
          values: drift[recipe].maxErrors.map(Number),
        })),
        rules: [{ x: settings.position, text: whole(settings.position) }],
        height: 370,
      }),
      `Each point is the worst value in the ${WINDOW} positions up to it. Values lie between -1 ` +
        "and 1, so an error of 2 means that nothing is left. Click to look closer.",
    );
  });
}

/** @param {Form<Settings>} form */
function closeUp(form) {
  const curves = new Figure("One pair, up close");
  const errors = new Figure("Where the errors are", {
    onPick: ({ column }) => form.set({ pair: column % (form.values.dim / 2) }),
  });
  const numbers = div("");
  const region = div("results", div("gallery halves", curves.element, errors.element), numbers);
  const keys = /** @type {(keyof Settings)[]} */ (Object.keys(DEFAULTS));
  return form.watch(keys, region, async (settings, engine) => {
    const { dim, position, recipe, pair } = settings;
    const drift = await measureDrift(engine, settings, [position], true);
    if (pair >= dim / 2)
      throw new FieldError("pair", `This head has the pairs 0 to ${dim / 2 - 1}.`);
    const [made, exact] = [recipe, "exact_float32"].map((key) =>
      matrixFromBase64(drift[key].rows, dim),
    );
    const first = windowStart(position);
    const { name } = RECIPES[recipe];

    curves.show(
      lines({
        xs: sequence(made.rows, first),
        x: { label: "position" },
        y: { label: `cosine of pair ${pair}` },
        series: [
          { name: "exact", values: columnOf(exact, pair) },
          { name, values: columnOf(made, pair), style: Object.keys(RECIPES).indexOf(recipe) },
        ],
        format: exactFloat32,
        height: 260,
      }),
      "A rounded frequency shifts the wave. Rounded positions turn it into steps.",
    );
    const limit = Number(drift[recipe].maxErrors[0]) || 1;
    errors.show(
      heatmap({
        matrix: { ...made, values: made.values.map((value, i) => value - exact.values[i]) },
        rows: { label: "position", first },
        columns: { label: "channel" },
        scale: { label: "error", from: -limit, to: limit },
        height: () => 260,
      }),
      `The table with ${name}, minus the exact float32 table: the cosines, then the sines.`,
    );
    const rows = Object.entries(RECIPES).map(([key, { name, when }]) => {
      return [name, rounded(Number(drift[key].maxErrors[0]), 2), when];
    });
    numbers.replaceChildren(
      card(
        `Near position ${whole(position)}`,
        table(["Recipe", "Largest error", "When it happens"], rows),
      ),
    );
  });
}
