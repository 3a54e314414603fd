// The Diagnose view's built-in dumps. The engine makes each one, with the mistake in it.

/** @import { Engine } from "../lib/engine.js" */
/** @import { Spec } from "../schema.js" */

import { matrixFromBase64, npyFile } from "../lib/arrays.js";

/**
 * @typedef {object} Example
 * @property {string} title
 * @property {string} story What was done to make it.
 * @property {Spec} spec What it should be.
 * @property {(engine: Engine) => Promise<File>} make
 */

const PAPER = { sinusoidal: { dim: 64 } };
const ROPE = { rotary: { headDim: 64, pairing: "PAIRING_HALF" } };
const RANGE = { start: 0, length: 512 };

/**
 * @param {Spec} spec
 * @returns {Example["make"]}
 */
function tableOf(spec, range = RANGE) {
  return (engine) => engine.tableFile(spec, { range }, "npy");
}

/**
 * @param {string} recipe
 * @returns {Example["make"]}
 */
function ropeMadeBy(recipe) {
  return async (engine) => {
    const drift = { ranges: [RANGE], wantRows: true };
    const { recipes } = await engine.call("InspectService/Measure", { spec: ROPE, drift });
    const bytes = recipes?.find((each) => each.recipe === recipe)?.rows;
    const { rows, columns, values } = matrixFromBase64(bytes, ROPE.rotary.headDim);
    return npyFile(values, [rows, 2, columns / 2], "table.npy");
  };
}

/** @type {Record<string, Example>} */
export const EXAMPLES = {
  positions: {
    title: "Positions in bfloat16",
    story: "A RoPE table of head width 64, from code that kept its positions in bfloat16.",
    spec: ROPE,
    make: ropeMadeBy("RECIPE_BFLOAT16_POSITIONS"),
  },
  cast: {
    title: "A cast model",
    story: "A RoPE table of head width 64, from a model that was cast to bfloat16 as a whole.",
    spec: ROPE,
    make: ropeMadeBy("RECIPE_BFLOAT16_FREQUENCIES"),
  },
  base: {
    title: "Wrong base",
    story: "A RoPE table that should have the base 500,000, from code that ignored rope_theta.",
    spec: { rotary: { ...ROPE.rotary, base: 500000 } },
    make: tableOf(ROPE),
  },
  offset: {
    title: "Off by one",
    story: "A sinusoidal table of width 64, from code that counts positions from 1.",
    spec: PAPER,
    make: tableOf(PAPER, { ...RANGE, start: 1 }),
  },
  layout: {
    title: "Wrong layout",
    story: "A sinusoidal table of width 64, from code that joins the sines and the cosines.",
    spec: PAPER,
    make: tableOf({ sinusoidal: { ...PAPER.sinusoidal, layout: "LAYOUT_SIN_COS" } }),
  },
  healthy: {
    title: "Nothing wrong",
    story: "The original Transformer's table, at width 64.",
    spec: PAPER,
    make: tableOf(PAPER),
  },
};
